package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/worker"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep/preflight"
)

const labTrialJob = "try-lab"

func init() { worker.Register(labTrialJob, func([]string) error { return preflight.TryLab() }) }

// inLab wraps the action of a command that builds labs. For an ordinary user it
// runs the same command line again in a user namespace, where it may. A process
// with threads cannot enter one itself.
func inLab(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		outliveReaders(c)
		if os.Geteuid() == 0 || lab.CheckPrivilege() == nil {
			return action(c)
		}
		// The signal that ties a child to this process follows the starting thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := tryUserNamespace(c.Context); err != nil {
			fmt.Fprintf(c.App.ErrWriter, "this system allows no lab in a user namespace (%v)\n", err)
			return action(c) // which still finds mistakes in the input, and then asks for sudo
		}
		fmt.Fprintln(c.App.ErrWriter, "running without root, in a user namespace; with sudo, other work disturbs the timing less")
		cmd := inUserNamespace(c.Context, os.Args[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
			return fmt.Errorf("in its user namespace: %w", err)
		}
		os.Exit(cmd.ProcessState.ExitCode()) // it has said all that there is to say
		return nil
	}
}

// tryUserNamespace builds a whole lab, since some systems grant the namespace
// and then refuse what it is for.
func tryUserNamespace(ctx context.Context) error {
	argv, err := worker.Argv(labTrialJob)
	if err != nil {
		return err
	}
	var complaint bytes.Buffer
	cmd := inUserNamespace(ctx, argv[1:]...)
	cmd.Stderr = &complaint
	switch err := cmd.Run(); {
	case errors.Is(err, syscall.ENOSPC):
		return errors.New("the limit user.max_user_namespaces is reached")
	case err != nil && complaint.Len() > 0:
		reason, _, _ := strings.Cut(strings.TrimPrefix(complaint.String(), labTrialJob+": "), "\n")
		return errors.New(reason)
	default:
		return err
	}
}

// inUserNamespace is pqlab under the user's own ids, with the capabilities that
// a lab needs. They count only for the namespaces that it goes on to make.
func inUserNamespace(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", args...)
	if path, err := os.Executable(); err == nil {
		cmd.Path = path // so that ps shows its name
	}
	cmd.Args[0] = os.Args[0]
	same := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER, UidMappings: same(os.Geteuid()), GidMappings: same(os.Getegid()),
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_RAW},
		Pdeathsig:   syscall.SIGKILL,
	}
	return cmd
}
