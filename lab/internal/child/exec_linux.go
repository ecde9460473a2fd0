package child

import (
	"errors"
	"os"
	"syscall"

	"github.com/pqlab/pqlab/internal/worker"
)

const execJob = "exec-in"

// An init function runs on the main thread, so the exec keeps the death signal.
func init() { worker.Register(execJob, execIn) }

// ArgvIn returns a command line that moves to dir, lifts the soft limit on open
// files and then becomes argv, under the same process id.
func ArgvIn(dir string, argv []string) ([]string, error) {
	return worker.Argv(execJob, append([]string{dir}, argv...)...)
}

func execIn(args []string) error {
	if len(args) < 2 {
		return errors.New("expected a folder and a command")
	}
	if err := os.Chdir(args[0]); err != nil {
		return err
	}
	// nginx raises the usual 1,024 only in the workers that it forks.
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	limit.Cur = limit.Max
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	return &os.PathError{Op: "exec", Path: args[1], Err: syscall.Exec(args[1], args[1:], os.Environ())}
}
