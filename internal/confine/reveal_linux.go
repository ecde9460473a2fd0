package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// view is the calling thread's own picture of the file system.
type view struct {
	// covered holds what lies under each folder that has been replaced by an empty one.
	covered map[string]*os.File
}

// reveal makes paths reachable for the spare user, on the calling thread alone.
// Stacks usually lie in a home that others cannot enter. Each such folder on the
// way is covered by an open one, which holds only the next step of the path.
func reveal(paths []string) (err error) {
	v := view{covered: map[string]*os.File{}}
	defer func() {
		for _, under := range v.covered {
			err = errors.Join(err, under.Close())
		}
	}()
	// Links are followed first, while all that they lead to is still in sight.
	var targets []string
	for _, path := range paths {
		target, err := filepath.EvalSymlinks(path)
		if err != nil {
			return err
		}
		targets = append(targets, target)
	}
	for _, path := range append(targets, paths...) {
		dir := "/"
		for name := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
			if err := v.open(dir, name); err != nil {
				return err
			}
			if dir, err = filepath.EvalSymlinks(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// open lets the spare user get from dir to one name in it.
func (v *view) open(dir, name string) error {
	if v.covered[dir] == nil {
		if closed, err := isClosed(dir); err != nil || !closed {
			return err
		}
		if err := v.cover(dir); err != nil {
			return err
		}
	}
	source, shown := fmt.Sprintf("/proc/thread-self/fd/%d/%s", v.covered[dir].Fd(), name), filepath.Join(dir, name)
	if _, err := os.Lstat(shown); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	info, err := os.Lstat(source)
	switch {
	case err != nil:
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(source)
		return errors.Join(err, os.Symlink(target, shown))
	case info.IsDir():
		err = os.Mkdir(shown, 0o755)
	default:
		err = os.WriteFile(shown, nil, 0o644)
	}
	if err != nil {
		return err
	}
	return os.NewSyscallError("bind "+shown, unix.Mount(source, shown, "", unix.MS_BIND|unix.MS_REC, ""))
}

func isClosed(dir string) (bool, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return false, err
	}
	enter := fs.FileMode(0o001)
	if info.Sys().(*syscall.Stat_t).Gid == spareID {
		enter = 0o010
	}
	return info.Mode()&enter == 0, nil
}

func (v *view) cover(dir string) error {
	if len(v.covered) == 0 {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return os.NewSyscallError("make a mount namespace", err)
		}
		// No mount made from here on may reach the machine's own namespace.
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			return os.NewSyscallError("make mounts private", err)
		}
	}
	under, err := os.OpenFile(dir, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	v.covered[dir] = under
	return os.NewSyscallError("cover "+dir, unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0755,size=64k"))
}
