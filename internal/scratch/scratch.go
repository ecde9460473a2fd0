//go:build unix

// Package scratch provides a private temporary folder that is removed however
// the process ends, kill -9 included.
package scratch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/pqlab/pqlab/internal/worker"
)

func init() { worker.Register("scratch", keep) }

// Folder is a temporary folder. A small process makes it, and removes it when
// its pipe from this process closes.
type Folder struct {
	Path   string
	keeper *exec.Cmd
	hold   io.Closer
}

// New makes a folder that only its owner can enter.
func New() (*Folder, error) {
	argv, err := worker.Argv("scratch")
	if err != nil {
		return nil, err
	}
	var complaint bytes.Buffer
	keeper := exec.Command(argv[0], argv[1:]...)
	keeper.Stderr, keeper.SysProcAttr = &complaint, &syscall.SysProcAttr{Setpgid: true}
	hold, holdErr := keeper.StdinPipe()
	answer, answerErr := keeper.StdoutPipe()
	if err := errors.Join(holdErr, answerErr, keeper.Start()); err != nil {
		return nil, fmt.Errorf("make a temporary folder: %w", err)
	}
	path, err := bufio.NewReader(answer).ReadString('\n')
	if err != nil {
		_ = keeper.Wait() // its complaint says more than its status
		return nil, fmt.Errorf("make a temporary folder: %s; set TMPDIR to a writable one", bytes.TrimSpace(complaint.Bytes()))
	}
	return &Folder{Path: strings.TrimSuffix(path, "\n"), keeper: keeper, hold: hold}, nil
}

// Remove deletes the folder and all that is in it.
func (f *Folder) Remove() error {
	return errors.Join(f.hold.Close(), f.keeper.Wait())
}

func keep([]string) error {
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	parent, err := filepath.Abs(os.TempDir()) // servers change their working folder
	if err != nil {
		return err
	}
	path, err := os.MkdirTemp(parent, "pqlab-")
	if err != nil {
		return err
	}
	fmt.Println(path)
	_, _ = io.Copy(io.Discard, os.Stdin) // any end of the pipe means the same
	// A dying child of pqlab may still add a file.
	for range 20 {
		if err = os.RemoveAll(path); err == nil {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}
