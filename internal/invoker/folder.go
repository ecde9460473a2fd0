package invoker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// TempPrefix starts the name of a file that is still being written.
const TempPrefix = ".tmp-"

// ErrLink is wrapped by the error for a path that a symbolic link leads to a
// place where the caller of sudo may not write.
var ErrLink = errors.New("under sudo pqlab follows a link only with your own rights")

// Folder is an open folder to write into. It stays the same folder whatever
// becomes of its path, and no name leads out of it.
//
// Under sudo, a path of real folders is the caller's own word, and root writes
// there. Anyone may have planted a symbolic link, so behind one all is done
// with the caller's rights, and the kernel decides.
type Folder struct {
	*os.Root
	user User
	// link is the first symbolic link on the way, under sudo.
	link string
}

// OpenFolder opens a folder that exists.
func (u User) OpenFolder(dir string) (Folder, error) { return u.open(dir, false) }

// CreateFolder opens a folder, after creating it and its parents for the user.
func (u User) CreateFolder(dir string) (Folder, error) { return u.open(dir, true) }

func (u User) open(dir string, create bool) (f Folder, err error) {
	f.user = u
	var walked fs.FileInfo
	if u.Sudo {
		if walked, f.link, err = u.walk(dir, create); err != nil {
			return Folder{}, err
		}
	}
	err = f.Do(func() (err error) {
		f.Root, err = openRoot(dir, create && walked == nil)
		if err == nil && f.link != "" {
			err = checkWritable(dir)
		}
		return err
	})
	if err == nil && walked != nil {
		if opened, statErr := f.Stat("."); statErr != nil || !os.SameFile(opened, walked) {
			err = fmt.Errorf("%s was replaced while pqlab opened it", dir)
		}
	}
	if err != nil && f.Root != nil {
		_ = f.Close()
	}
	return f, err
}

func openRoot(dir string, create bool) (*os.Root, error) {
	if create {
		err := os.MkdirAll(dir, 0o777)
		if failed, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrExist) {
			if target, linkErr := os.Readlink(failed.Path); linkErr == nil {
				err = fmt.Errorf("%s is a symbolic link to %s, and there is no such folder", failed.Path, target)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	// Opening a pipe would block.
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, &fs.PathError{Op: "open", Path: dir, Err: syscall.ENOTDIR}
	}
	return os.OpenRoot(dir)
}

// Do runs work with the rights that the folder's path allows. Whatever changes
// the folder must run in it, on the same goroutine. Calls may nest.
func (f Folder) Do(work func() error) error {
	if f.link == "" {
		return work()
	}
	err := f.user.withOwnRights(work)
	if errors.Is(err, fs.ErrPermission) && !errors.Is(err, ErrLink) {
		err = fmt.Errorf("%w: %s is a symbolic link, and %w", err, f.link, ErrLink)
	}
	return err
}

// Own gives the user a file or folder that pqlab has created here and holds open.
func (f Folder) Own(file *os.File) error {
	if !f.user.Sudo || f.link != "" {
		return nil // it is the user's already
	}
	return file.Chown(f.user.UID, f.user.GID)
}

// Replace puts a whole file of the user's in place, or leaves nothing. Whatever
// had the name, a link of either kind included, is replaced and not written to.
func (f Folder) Replace(name string, write func(io.Writer) error) error {
	return f.Do(func() error {
		temp := path.Join(path.Dir(name), TempPrefix+rand.Text())
		file, err := f.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		if err = write(file); err == nil {
			err = errors.Join(f.Own(file), file.Sync())
		}
		if err = errors.Join(err, file.Close()); err == nil {
			err = f.Rename(temp, name)
		}
		if err != nil {
			_ = f.Remove(temp)
		}
		return err
	})
}
