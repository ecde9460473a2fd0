// Package invoker identifies the person behind the process: under sudo, the
// user who called it. What pqlab writes belongs to that user.
package invoker

import (
	"cmp"
	"errors"
	"io"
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

// Account returns the user's name and groups, as far as the system's files give
// them. Fewer groups only mean fewer rights.
func (u User) Account() (name string, groups []uint32) {
	account, err := user.LookupId(strconv.Itoa(u.UID))
	if err != nil {
		return "", nil
	}
	ids, _ := account.GroupIds()
	for _, text := range ids {
		if id, err := strconv.ParseUint(text, 10, 32); err == nil {
			groups = append(groups, uint32(id))
		}
	}
	return account.Username, groups
}

// Own gives a path that pqlab has just created to the user. It follows no link
// at the path's end, and refuses a hard link to another's file.
func (u User) Own(path string) error {
	if !u.Sudo {
		return nil
	}
	return u.own(path)
}

// MkdirAll creates a folder and its parents. Those it creates become the user's.
// Folder has the rule for links.
func (u User) MkdirAll(dir string) error {
	f, err := u.CreateFolder(dir)
	if err != nil {
		return err
	}
	return f.Close()
}

// WriteFile replaces path in one step with a file that belongs to the user.
// A link at path is replaced, not followed; Folder has the rule for one on the way.
func (u User) WriteFile(path string, data []byte) error {
	return u.StreamFile(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// StreamFile is WriteFile for contents too large to hold in memory.
func (u User) StreamFile(path string, write func(io.Writer) error) error {
	dir, name := filepath.Split(path) // Dir would drop "link/.."
	f, err := u.OpenFolder(cmp.Or(dir, "."))
	if err != nil {
		return err
	}
	return errors.Join(f.Replace(name, write), f.Close())
}
