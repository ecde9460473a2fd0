package stack

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/pqlab/pqlab/lab/stack/internal/child"
)

const (
	payloadFile = "payload"
	payloadType = "application/octet-stream"
)

// writePayload writes the header and then size zero bytes, which take no disk.
func writePayload(dir, header string, size int) error {
	if dir == "" {
		return errors.New("this server needs a folder for its files")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, payloadFile)
	if err := os.WriteFile(path, []byte(header), 0o600); err != nil {
		return err
	}
	return os.Truncate(path, int64(len(header))+int64(size))
}

// in returns a command that becomes c, in dir and with as many open files as
// the system allows. The files that c names must have absolute paths.
func (c Command) in(dir string) (Command, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Command{}, err
	}
	c.Argv, err = child.ArgvIn(dir, c.Argv)
	return c, err
}
