package endpoint

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/pqlab/pqlab/lab/internal/child"
)

// QueryTimeout bounds a program that should answer at once.
const QueryTimeout = 20 * time.Second

// Command is a program to start. Env is its whole environment.
type Command struct {
	Argv, Env []string
	// Unshared says that a persistent client spreads each request over its threads,
	// so that only a process for each session can tell how a request was served.
	Unshared bool
}

// Process prepares the command, which ends with the context.
func (c Command) Process(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	cmd.Env = append([]string{}, c.Env...) // never nil, which would inherit ours
	return cmd
}

// Output runs the command and returns its standard output.
func (c Command) Output(ctx context.Context) (string, error) {
	return child.Output(ctx, c.Process(ctx), child.Run)
}

// The file from which a server gives a response of a chosen size, and its media type,
// which a browser shows where it would save any other.
const (
	PayloadFile = "payload"
	PayloadType = "text/html; charset=utf-8"
)

// Serving writes PayloadFile in dir: the header and then size zero bytes, which take
// no disk. It returns a command that becomes c, in dir and with as many open files
// as the system allows. The files that c names must have absolute paths.
func (c Command) Serving(dir, header string, size int) (_ Command, err error) {
	if dir == "" {
		return c, errors.New("this server needs a folder for its files")
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return c, err
	}
	path := filepath.Join(dir, PayloadFile)
	c.Argv, err = child.ArgvIn(dir, c.Argv)
	return c, cmp.Or(err, os.MkdirAll(dir, 0o700), os.WriteFile(path, []byte(header), 0o600), os.Truncate(path, int64(len(header))+int64(size)))
}
