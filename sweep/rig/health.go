//go:build linux

package rig

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/lab/endpoint/spool"
)

// checkHealth returns an error where what a request showed was the lab's doing and not the network's.
func (r *Rig) checkHealth(failed bool, clientErrors, serverErrors []byte) error {
	// This holds for a success too: nginx answers with an error page when it cannot open the real one.
	if err := errors.Join(lackOfDescriptors("client", clientErrors), lackOfDescriptors("server", serverErrors)); err != nil || !failed {
		return err
	}
	if err := spool.CheckRoom(r.dir); err != nil {
		return err
	}
	server := r.server.cmd.Process.Pid
	if isStopped(server) {
		return errors.New("the server hung, stopped by a signal from outside pqlab")
	}
	listening, err := r.transport.Ready(r.lab.Server, serverPort)
	if err == nil && (!listening || isEnding(server)) {
		// A user's server may close its port and live on, and that is its own behaviour.
		select {
		case <-r.server.exited:
		case <-time.After(2 * time.Second):
		}
	}
	return errors.Join(err, r.server.alive())
}

func lackOfDescriptors(side string, output []byte) error {
	if bytes.Contains(bytes.ToLower(output), []byte(unix.EMFILE.Error())) {
		return fmt.Errorf("the %s had %w", side, unix.EMFILE)
	}
	return nil
}
