//go:build linux

package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/confine"
	"github.com/pqlab/pqlab/internal/worker"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
)

const supervisorJob = "supervisor"

func init() { worker.RegisterWith(supervisorJob, supervised.run) }

// supervised is a user's command under a supervisor: the first process of a PID
// namespace, whose end makes the kernel kill everything that the command forked.
// The command is not that process itself, because it would then ignore signals,
// and could shed the signal that ties it to pqlab's life.
type supervised struct {
	Argv, Env []string
	Dir       string
	// User is nil to stay who pqlab is.
	User *syscall.Credential
}

// Outcome is what a supervisor has told so far.
type Outcome struct {
	// Began is the command's launch by persistent.Now, or 0 if it never came to that.
	Began, Ended time.Duration
	// Status words any end other than exit code 0, and Code is the exit code.
	Status string
	Code   int
	// Forked is true where the command ended ahead of processes that it had started.
	Forked bool
}

// Process returns the supervisor of one run, which finds nothing of the last.
func (c *Command) Process() (*exec.Cmd, error) {
	argv, err := worker.ArgvWith(supervisorJob, c.supervised)
	if err = errors.Join(err, c.emptyPrivate()); err != nil {
		return nil, err
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stderr, cmd.ExtraFiles = []string{}, c.Errors.File, []*os.File{c.reports.File}
	if c.input != "" {
		cmd.Stdin = strings.NewReader(c.input)
	}
	// A session of its own keeps a prompt for a password off the terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWPID, Unshareflags: unix.CLONE_NEWNS}
	return cmd, nil
}

func (s supervised) run() error {
	if os.Getpid() != 1 {
		return errors.New("not in a PID namespace of its own")
	}
	const reportsFD = 3
	unix.CloseOnExec(reportsFD)
	reports := json.NewEncoder(os.NewFile(reportsFD, "reports"))
	// Programs look themselves up in /proc by the ids that they have here.
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mount /proc for the command: %w", err)
	}
	// Without root, pqlab's capabilities would pass to the command.
	if err := confine.ShedInherited(); err != nil {
		return err
	}
	state := Outcome{Began: persistent.Now()}
	command, err := syscall.ForkExec(s.Argv[0], s.Argv, &syscall.ProcAttr{
		Dir: s.Dir, Env: s.Env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Credential: s.User},
	})
	if err != nil {
		return reports.Encode(Outcome{Status: fmt.Sprintf("cannot run %s in the grid's folder: %v", filepath.Base(s.Argv[0]), err)})
	}
	if err := reports.Encode(state); err != nil {
		return err
	}
	var status syscall.WaitStatus
	for ended := 0; ended != command; {
		if ended, err = syscall.Wait4(-1, &status, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("wait", err)
		}
	}
	if state.Ended = persistent.Now(); status.Signaled() {
		state.Status = "signal: " + status.Signal().String()
	} else if status.ExitStatus() != 0 {
		state.Status, state.Code = fmt.Sprint("exit status ", status.ExitStatus()), status.ExitStatus()
	}
	for ended := command; ended > 0; {
		ended, _ = syscall.Wait4(-1, nil, syscall.WNOHANG, nil) // fails once there is no child
		state.Forked = ended == 0
	}
	return reports.Encode(state)
}
