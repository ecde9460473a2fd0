package worker

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Standby is a job that is started ahead of its time, so that the start-up of the
// binary, which grows with all that it links, is over before the job's clock starts.
type Standby struct{ ours, theirs *os.File }

// NewStandby makes the command of a RegisterWith job, not yet started, wait for Begin.
func NewStandby(cmd *exec.Cmd) (*Standby, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	_ = syscall.SetNonblock(pair[0], true) // for the deadline; it cannot fail on a new socket
	s := &Standby{os.NewFile(uintptr(pair[0]), "cue"), os.NewFile(uintptr(pair[1]), "cue")}
	cmd.Args, cmd.ExtraFiles = append(cmd.Args, standby), []*os.File{s.theirs}
	return s, nil
}

// Await returns when the started job is ready. One that died or hangs shows in its own outcome.
func (s *Standby) Await(limit time.Duration) {
	_, _ = s.theirs.Close(), s.ours.SetReadDeadline(time.Now().Add(limit))
	_, _ = s.ours.Read(make([]byte, 1))
}

// Begin has the job run as a command line of ArgvWith says, and closes s.
func (s *Standby) Begin(argv []string) {
	_, _ = s.ours.WriteString(argv[len(argv)-1]) // as in Await
	_ = s.Close()
}

// Close ends a job that has not begun.
func (s *Standby) Close() error {
	_ = s.theirs.Close() // Await may have
	return s.ours.Close()
}
