package invoker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// walk goes down dir by descriptors, so that no step can be swapped behind it.
// It returns the folder that it reached, or else the first symbolic link.
func (u User) walk(dir string, create bool) (reached fs.FileInfo, link string, err error) {
	if dir == "" {
		return nil, "", &fs.PathError{Op: "open", Path: dir, Err: unix.ENOENT}
	}
	start, walked := ".", ""
	if dir[0] == '/' {
		start, walked = "/", "/"
	}
	at, err := openStep(unix.AT_FDCWD, start)
	if err != nil {
		return nil, "", &fs.PathError{Op: "open", Path: start, Err: err}
	}
	for name := range strings.FieldsFuncSeq(dir, func(r rune) bool { return r == '/' }) {
		walked += name
		next, err := openStep(at, name)
		if errors.Is(err, unix.ENOENT) && create {
			next, err = u.makeStep(at, name)
		}
		isLink := false
		if err != nil {
			_, linkErr := unix.Readlinkat(at, name, make([]byte, 1))
			isLink = linkErr == nil
		}
		_ = unix.Close(at)
		if isLink {
			return nil, walked, nil
		} else if err != nil {
			return nil, "", &fs.PathError{Op: "open", Path: walked, Err: err}
		}
		at, walked = next, walked+"/"
	}
	last := os.NewFile(uintptr(at), dir)
	reached, err = last.Stat()
	return reached, "", errors.Join(err, last.Close())
}

func openStep(parent int, name string) (int, error) {
	return unix.Openat(parent, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

func (u User) makeStep(parent int, name string) (int, error) {
	if err := unix.Mkdirat(parent, name, 0o777); errors.Is(err, unix.EEXIST) {
		return openStep(parent, name)
	} else if err != nil {
		return -1, err
	}
	made, err := openStep(parent, name)
	if err != nil {
		return -1, err
	}
	if err := unix.Fchownat(made, "", u.UID, u.GID, unix.AT_EMPTY_PATH); err != nil {
		_ = unix.Close(made)
		return -1, err
	}
	return made, nil
}

// withOwnRights runs work on a thread that the file systems take for the user's.
// The rest of the process stays root.
func (u User) withOwnRights(work func() error) error {
	runtime.LockOSThread()
	uid, gid := fileIdentity()
	if uid == u.UID {
		defer runtime.UnlockOSThread()
		return work()
	}
	groups, err := unix.Getgroups()
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	if err = setFileIdentity(u.UID, u.GID, u.groups()); err == nil {
		err = work()
	}
	if restoreErr := setFileIdentity(uid, gid, groups); restoreErr != nil {
		return errors.Join(err, restoreErr) // still locked, the thread serves no other goroutine
	}
	runtime.UnlockOSThread()
	return err
}

// fileIdentity reads the thread's identity, which only a failed change reports.
func fileIdentity() (uid, gid int) {
	uid, _ = unix.SetfsuidRetUid(-1)
	gid, _ = unix.SetfsgidRetGid(-1)
	return uid, gid
}

// setFileIdentity changes this thread alone, where package syscall would change all.
func setFileIdentity(uid, gid int, groups []int) error {
	err := errors.Join(unix.Setgroups(groups), unix.Setfsgid(gid), unix.Setfsuid(uid))
	if nowUID, nowGID := fileIdentity(); err == nil && (nowUID != uid || nowGID != gid) {
		err = unix.EPERM
	}
	if err != nil {
		return fmt.Errorf("cannot take the rights of user %d: %w", uid, err)
	}
	return nil
}

// groups lists the user's groups, as far as the system's files name them.
func (u User) groups() []int {
	ids := []int{u.GID}
	_, groups := u.Account()
	for _, id := range groups {
		ids = append(ids, int(id))
	}
	return ids
}

// checkWritable makes a refusal come before any work.
func checkWritable(dir string) error {
	if err := unix.Faccessat2(unix.AT_FDCWD, dir, unix.W_OK, unix.AT_EACCESS); errors.Is(err, unix.EACCES) {
		return &fs.PathError{Op: "write in", Path: dir, Err: err}
	}
	return nil // an older kernel refuses at the first write
}

func (u User) own(path string) error {
	file, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	var stat unix.Stat_t
	switch err = unix.Fstat(int(file.Fd()), &stat); {
	case err != nil:
	case stat.Mode&unix.S_IFMT != unix.S_IFDIR && stat.Nlink > 1 && int(stat.Uid) != u.UID:
		err = errors.New("it is a hard link to another's file; remove it")
	default:
		err = unix.Fchownat(int(file.Fd()), "", u.UID, u.GID, unix.AT_EMPTY_PATH)
	}
	if err != nil {
		return &fs.PathError{Op: "chown", Path: path, Err: err}
	}
	return nil
}
