package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive/internal/plain"
	"github.com/pqlab/pqlab/internal/invoker"
)

// smallFileBytes is the most that is loaded before it is known to be within the limits.
const smallFileBytes = 4 << 20

var errWrongHash = errors.New("its contents do not match " + sumsFile)

// folder is the only way to an archive's files. No name leads outside it, and
// no link in it is followed.
type folder struct{ invoker.Folder }

// openFolder opens an archive to read.
func openFolder(dir string) (folder, error) {
	if err := checkIsFolder(dir); err != nil {
		return folder{}, err
	}
	root, err := os.OpenRoot(dir)
	return folder{invoker.Folder{Root: root}}, err
}

func checkIsFolder(dir string) error {
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s is %w: there is no such folder", dir, ErrNotArchive)
	case err == nil && !info.IsDir():
		return fmt.Errorf("%s is %w: it is a file, and an archive is a folder", dir, ErrNotArchive)
	}
	return nil
}

// close has nothing to report: the handle holds no unwritten data.
func (f folder) close() { _ = f.Close() }

// copyTo streams a file, and stops where it passes a limit.
func (f folder) copyTo(w io.Writer, name string) error {
	file, size, err := plain.Open(f.Root, name, os.O_RDONLY)
	if err != nil {
		return err
	}
	if err = checkSize(name, size); err == nil {
		_, err = io.Copy(io.MultiWriter(newGauge(name), w), io.LimitReader(file, size))
	}
	return errors.Join(err, file.Close())
}

// copyChecked streams a file, and fails at its end unless it had the committed hash.
func (f folder) copyChecked(w io.Writer, e entry) error {
	hash := sha256.New()
	if err := f.copyTo(io.MultiWriter(hash, w), e.name); err != nil {
		return err
	}
	if [sha256.Size]byte(hash.Sum(nil)) != e.hash {
		return errWrongHash
	}
	return nil
}

func (f folder) read(name string) ([]byte, error) {
	return f.load(name, func(w io.Writer) error { return f.copyTo(w, name) })
}

// readChecked returns a file's contents only if they have the committed hash.
func (f folder) readChecked(e entry) ([]byte, error) {
	return f.load(e.name, func(w io.Writer) error { return f.copyChecked(w, e) })
}

func (f folder) readJSON(e entry, into any) error {
	data, err := f.readChecked(e)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// load streams a large file twice, so that one that is refused costs no memory.
func (f folder) load(name string, stream func(io.Writer) error) ([]byte, error) {
	info, err := plain.Stat(f.Root, name)
	if err == nil && info.Size() > smallFileBytes {
		err = stream(io.Discard)
	}
	if err != nil {
		return nil, err
	}
	data := bytes.NewBuffer(make([]byte, 0, info.Size()))
	if err := stream(data); err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// list returns a folder's entries by name. Unlike fs.ReadDir it takes any bytes as a name.
func (f folder) list(dir string) ([]fs.DirEntry, error) {
	file, err := f.openDir(dir)
	if err != nil {
		return nil, err
	}
	entries, err := file.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, errors.Join(err, file.Close())
}

// openDir ends the name in a dot, so that nothing but a folder is opened.
func (f folder) openDir(dir string) (*os.File, error) { return f.Open(dir + "/.") }

// newFile is a file to be written: its line in the log, and a source of its bytes.
type newFile struct {
	entry
	writeTo func(io.Writer) error
}

func fileOf(name string, data []byte) newFile {
	return newFile{newEntry(name, data), func(w io.Writer) error {
		err := checkSize(name, int64(len(data)))
		if err == nil {
			_, err = io.MultiWriter(newGauge(name), w).Write(data)
		}
		if errors.As(err, new(limitError)) {
			err = fmt.Errorf("%s: %w", name, err)
		}
		return err
	}}
}

func (f folder) write(name string, data []byte) error { return f.put(fileOf(name, data)) }

// put places a whole file, durably, or leaves nothing.
func (f folder) put(file newFile) error {
	dir := path.Dir(file.name)
	if err := f.makeDir(dir); err != nil {
		return err
	}
	if err := f.Replace(file.name, file.writeTo); err != nil {
		return err
	}
	f.syncDir(dir)
	return nil
}

// makeDir creates a folder and its parents, and refuses a link in the place of any.
func (f folder) makeDir(dir string) error {
	if dir == "." {
		return nil
	}
	if err := f.makeDir(path.Dir(dir)); err != nil {
		return err
	}
	if err := plain.CheckFolder(f.Root, dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := f.Mkdir(dir, 0o777); errors.Is(err, fs.ErrExist) {
		return plain.CheckFolder(f.Root, dir)
	} else if err != nil {
		return err
	}
	f.syncDir(path.Dir(dir))
	made, err := f.openDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Own(made), made.Close())
}

// syncDir is best effort, since some systems cannot sync a folder. A rename
// that a power cut undoes shows as a missing file, and is measured again.
func (f folder) syncDir(dir string) {
	if file, err := f.openDir(dir); err == nil {
		_ = file.Sync()
		_ = file.Close()
	}
}
