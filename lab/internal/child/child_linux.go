package child

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pqlab/pqlab/internal/invoker"
)

// Run runs a command made by exec.CommandContext. The program dies with pqlab,
// and with everything it started when the context ends.
func Run(cmd *exec.Cmd) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pdeathsig = true, syscall.SIGKILL
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	// The death signal comes when the spawning thread ends, so hold on to it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return cmd.Run()
}

// AsUser makes a command run as the user who called sudo, if anyone did.
func AsUser(cmd *exec.Cmd, caller invoker.User) {
	if !caller.Sudo {
		return
	}
	credential := &syscall.Credential{Uid: uint32(caller.UID), Gid: uint32(caller.GID)}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
	// Variables that point into root's home would be unwritable.
	rootHome := os.Getenv("HOME")
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		_, value, _ := strings.Cut(variable, "=")
		return rootHome != caller.Home && strings.HasPrefix(value, rootHome+"/") && !strings.HasPrefix(variable, "PATH=") && rootHome != ""
	})
	cmd.Env = append(cmd.Env, "HOME="+caller.Home)
	var name string
	if name, credential.Groups = caller.Account(); name != "" {
		cmd.Env = append(cmd.Env, "USER="+name, "LOGNAME="+name)
	}
}

// Lock takes an exclusive lock, and calls waiting once if it has to wait. The
// lock lasts until every process that holds the file has closed it or died.
func Lock(ctx context.Context, path string, waiting func()) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o644)
	if err != nil {
		return nil, err
	}
	err = invoker.Current().Own(path)
	for first := true; err == nil; first = false {
		if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return file, nil
		} else if !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		if first {
			waiting()
		}
		time.Sleep(50 * time.Millisecond)
		err = ctx.Err()
	}
	return nil, errors.Join(err, file.Close())
}
