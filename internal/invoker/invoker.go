// Package invoker identifies the person behind the process: under sudo, the
// user who called it. What pqlab writes belongs to that user.
package invoker

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
)

// User is the account that results and installed stacks belong to.
type User struct {
	UID, GID int
	Home     string
	// Sudo is true when the process is root on behalf of another user.
	Sudo bool
}

// Current returns the user who called sudo, or else the process's own.
func Current() User {
	home, _ := os.UserHomeDir() // without a home, callers fall back on other folders
	self := User{UID: os.Getuid(), GID: os.Getgid(), Home: home}
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if os.Geteuid() != 0 || uidErr != nil || gidErr != nil || uid == 0 {
		return self
	}
	caller := User{UID: uid, GID: gid, Home: home, Sudo: true}
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		caller.Home = account.HomeDir
	}
	return caller
}

// Own gives a path that pqlab has just created to the user.
func (u User) Own(path string) error {
	if !u.Sudo {
		return nil
	}
	return os.Lchown(path, u.UID, u.GID)
}

// MkdirAll creates a folder and its parents. Those it creates become the user's.
func (u User) MkdirAll(dir string) error {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(dir, 0o755) // succeeds on a folder, and words the error otherwise
	}
	if parent := filepath.Dir(filepath.Clean(dir)); parent != dir {
		if err := u.MkdirAll(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o755); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return u.Own(dir)
}

// WriteFile replaces path in one step with a file that belongs to the user.
// A symbolic link at path is replaced, not followed.
func (u User) WriteFile(path string, data []byte) (err error) {
	file, err := os.CreateTemp(filepath.Dir(path), ".tmp-*")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = os.Remove(file.Name())
		}
	}()
	_, err = file.Write(data)
	if err == nil && u.Sudo {
		err = file.Chown(u.UID, u.GID)
	}
	if err = errors.Join(err, file.Chmod(0o644), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
