//go:build linux

package rig

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/pqlab/pqlab/internal/realtime"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/spool"
)

// stackServer is one process, whose words are fit for an archive.
type stackServer struct {
	*spool.File
	rig *Rig
}

func (r *Rig) newStackServer() (s *server, err error) {
	// A server may write in its folder, so a restart takes a new one.
	if r.endpoint.Dir, err = os.MkdirTemp(r.dir, "server-"); err != nil {
		return nil, err
	}
	line, err := r.setup.Stack.Server(r.endpoint)
	if err = cmp.Or(err, r.Account.LendFolder(r.endpoint.Dir), r.lab.Server.Do(r.Account.Enter)); err != nil {
		return nil, err
	}
	said, err := spool.New(filepath.Join(r.dir, "server.err"))
	return &server{serving: stackServer{said, r}, line: line, cmd: r.command(line), errors: said, limit: startLimit}, err
}

// command prepares one of a stack's endpoints, which the rig ends itself.
func (r *Rig) command(line endpoint.Command) *exec.Cmd {
	cmd := line.Process(context.Background())
	r.Account.Apply(cmd)
	return cmd
}

func (s stackServer) settle(process int) *meter {
	s.rig.prefer(process, realtime.Serving)
	return newMeter(process, realtime.Working(process)...)
}

func (stackServer) cpu(process int) time.Duration        { return served(process).ran }
func (stackServer) ending(state *os.ProcessState) string { return state.String() }
func (stackServer) Secrets() ([]byte, error)             { return nil, nil }

func (stackServer) failure(state, words string) StartError {
	return StartError{Reason: fmt.Sprintf("%s (%s)", cmp.Or(words, "no error output"), state)}
}
