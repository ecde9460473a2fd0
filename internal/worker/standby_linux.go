package worker

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

// Standby is a job that is started ahead of its time, so that the start-up of the
// binary, which grows with all that it links, is over before the job's clock starts.
type Standby struct {
	ours   *net.UnixConn
	theirs *os.File
}

// NewStandby makes the command of a RegisterWith job, not yet started, wait for Begin.
func NewStandby(cmd *exec.Cmd) (*Standby, error) {
	ours, theirs, err := SocketPair()
	cmd.Args, cmd.ExtraFiles = append(cmd.Args, standby), []*os.File{theirs}
	return &Standby{ours, theirs}, err
}

// Await returns when the started job is ready. One that died or hangs shows in its own outcome.
func (s *Standby) Await(limit time.Duration) {
	_, _ = s.theirs.Close(), s.ours.SetReadDeadline(time.Now().Add(limit))
	_, _ = s.ours.Read(make([]byte, 1))
}

// Begin has the job run as a command line of ArgvWith says, and closes s.
func (s *Standby) Begin(argv []string) {
	_, _ = s.ours.Write([]byte(argv[len(argv)-1])) // as in Await
	_ = s.Close()
}

// Close ends a job that has not begun.
func (s *Standby) Close() error {
	_ = s.theirs.Close() // Await may have
	return s.ours.Close()
}

// SocketPair connects this process with a child. Each write arrives as one message.
func SocketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(pair[0]), "pair"), os.NewFile(uintptr(pair[1]), "pair")
	conn, err := net.FileConn(file)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn.(*net.UnixConn), theirs, nil
}
