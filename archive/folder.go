package archive

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/pqlab/pqlab/internal/invoker"
)

// maxReadBytes bounds a file that is read whole. Captures are only streamed.
const maxReadBytes = 256 << 20

var errWrongHash = errors.New("its contents do not match " + sumsFile)

// folder is the only way to an archive's files. It goes through os.Root, so
// that no name and no symbolic link leads outside.
type folder struct {
	*os.Root
	owner invoker.User
}

func openFolder(dir string) (folder, error) {
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return folder{}, fmt.Errorf("%s is %w: there is no such folder", dir, ErrNotArchive)
	case err == nil && !info.IsDir():
		return folder{}, fmt.Errorf("%s is %w: it is a file, and an archive is a folder", dir, ErrNotArchive)
	}
	root, err := os.OpenRoot(dir)
	return folder{Root: root}, err
}

// close has nothing to report: the handle holds no unwritten data.
func (f folder) close() { _ = f.Close() }

// copyTo refuses all but regular files, because opening a pipe would block.
func (f folder) copyTo(w io.Writer, name string) error {
	if _, err := f.size(name); err != nil {
		return err
	}
	file, err := f.Open(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, file)
	return errors.Join(err, file.Close())
}

func (f folder) size(name string) (int64, error) {
	info, err := f.Lstat(name)
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, errors.New("it is not a regular file")
	}
	return info.Size(), nil
}

func (f folder) read(name string) ([]byte, error) {
	size, err := f.size(name)
	if err != nil {
		return nil, err
	}
	if size > maxReadBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxReadBytes>>20)
	}
	return f.ReadFile(name)
}

// readChecked returns a file's contents only if they have the committed hash.
func (f folder) readChecked(e entry) ([]byte, error) {
	data, err := f.read(e.name)
	if err == nil && sha256.Sum256(data) != e.hash {
		return nil, errWrongHash
	}
	return data, err
}

// check hashes a file without holding it in memory.
func (f folder) check(e entry) error {
	hash := sha256.New()
	if err := f.copyTo(hash, e.name); err != nil {
		return err
	}
	if [sha256.Size]byte(hash.Sum(nil)) != e.hash {
		return errWrongHash
	}
	return nil
}

// write puts a whole file in place, durably, or leaves nothing.
func (f folder) write(name string, data []byte) error {
	dir := path.Dir(name)
	if err := f.makeDir(dir); err != nil {
		return err
	}
	temp := path.Join(dir, tempPrefix+rand.Text())
	file, err := f.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil {
		err = errors.Join(f.own(temp), file.Chmod(0o644), file.Sync())
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = f.Rename(temp, name)
	}
	if err != nil {
		_ = f.Remove(temp)
		return err
	}
	f.syncDir(dir)
	return nil
}

func (f folder) makeDir(dir string) error {
	if _, err := f.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if dir == "." {
		return fs.ErrNotExist
	}
	if err := f.makeDir(path.Dir(dir)); err != nil {
		return err
	}
	if err := f.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	f.syncDir(path.Dir(dir))
	return f.own(dir)
}

func (f folder) own(name string) error {
	if !f.owner.Sudo {
		return nil
	}
	return f.Lchown(name, f.owner.UID, f.owner.GID)
}

// syncDir is best effort, since some systems cannot sync a folder. A rename
// that a power cut undoes shows as a missing file, and is measured again.
func (f folder) syncDir(dir string) {
	if file, err := f.Open(dir); err == nil {
		_ = file.Sync()
		_ = file.Close()
	}
}
