// Package confine starts TLS endpoints without pqlab's privileges.
package confine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/thread"
)

// Account is who endpoints run as. They never hold a capability, and cannot gain
// one. The zero value keeps pqlab's own user.
type Account struct {
	user *syscall.Credential
	// revealed are paths that the user may read, but could not otherwise reach.
	revealed []string
}

// IsRoot reports whether endpoints keep user id 0, and so still own root's files.
func (a Account) IsRoot() bool { return a.user == nil && os.Geteuid() == 0 }

func (a Account) String() string {
	id := os.Geteuid()
	if a.user != nil {
		id = int(a.user.Uid)
	}
	return fmt.Sprintf("user id %d, with no capabilities", id)
}

// Enter prepares the calling thread, for good, to start commands from Apply.
// The thread itself keeps its privileges.
func (a Account) Enter() error {
	if err := reveal(a.revealed); err != nil {
		return fmt.Errorf("show an endpoint its files: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("forbid an endpoint new privileges", err)
	}
	sets, err := shedInherited()
	if err != nil || !a.IsRoot() {
		return err
	}
	// Root gets back at exec whatever it holds and the bounding set allows.
	for capability := range 64 {
		if sets[capability/32].Permitted&(1<<(capability%32)) == 0 {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(capability), 0, 0, 0); err != nil {
			return fmt.Errorf("taking an endpoint's capabilities away needs CAP_SETPCAP: %w", err)
		}
	}
	return nil
}

// ShedInherited keeps the calling thread's capabilities from the programs that
// it starts as an ordinary user.
func ShedInherited() error {
	_, err := shedInherited()
	return err
}

func shedInherited() (sets [2]unix.CapUserData, err error) {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	if err = unix.Capget(&header, &sets[0]); err == nil {
		sets[0].Inheritable, sets[1].Inheritable = 0, 0 // which empties the ambient set too
		err = unix.Capset(&header, &sets[0])
	}
	return sets, os.NewSyscallError("shed capabilities", err)
}

// Apply makes a command the account's. Start it from a thread that has called Enter.
func (a Account) Apply(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Credential = a.user
}

// Launch has launch start or run a command as the account, on a thread made for that.
func (a Account) Launch(cmd *exec.Cmd, launch func(*exec.Cmd) error) error {
	a.Apply(cmd)
	done := make(chan error)
	thread.Disposable(func() {
		err := a.Enter()
		if err == nil {
			err = launch(cmd)
		}
		done <- err
	})
	return <-done
}

// Lend lets the account read some of pqlab's own files, and pass through some
// of its folders. It skips an empty name.
func (a Account) Lend(paths ...string) error { return a.openToGroup(paths, 0o040, 0o010) }

// LendToWrite is Lend for files and folders that an endpoint writes. pqlab must
// not write by name in such a folder afterwards, since a link may lie there.
func (a Account) LendToWrite(paths ...string) error { return a.openToGroup(paths, 0o060, 0o070) }

func (a Account) openToGroup(paths []string, file, folder os.FileMode) error {
	for _, path := range paths {
		if a.user == nil || path == "" {
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		rights := file
		if info.IsDir() {
			rights = folder
		}
		if err := os.Chown(path, -1, spareID); err != nil {
			return err
		}
		if err := os.Chmod(path, info.Mode().Perm()|rights); err != nil {
			return err
		}
	}
	return nil
}

// LendFolder lends a server its working folder to write in, and what is there now to read.
func (a Account) LendFolder(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, a.Lend(dir+"/"+entry.Name()))
	}
	return errors.Join(err, a.LendToWrite(dir))
}
