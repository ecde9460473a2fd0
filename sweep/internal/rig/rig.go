//go:build linux

// Package rig is a lab with a TLS server running in it and a tap on each host.
// It makes requests and turns each one's packets into a record.
package rig

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/persistent"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/stack"
)

const serverPort = 4433

// Setup is everything that a rig is built from.
type Setup struct {
	Lab   lab.Config
	Stack *stack.Stack
	// Endpoint's address and key log are filled in by the rig.
	Endpoint stack.Endpoint
	Timeout  time.Duration
	// Isolate holds each request back until the server is done with the last,
	// and puts both ends ahead of other work on the machine.
	Isolate bool
	// Persistent, if set, provides a client that stays alive.
	Persistent *persistent.Pool
	// Scratch is a private folder for the rig's own files.
	Scratch string
}

// Rig makes one request at a time.
type Rig struct {
	setup Setup
	dir   string
	// ServerCommand and ClientCommand are what is run, for the record.
	ServerCommand, ClientCommand stack.Command

	lab                  *lab.Lab
	clientTap, serverTap *capture.Tap
	server               *server
	sessionMeter         *meter
	session              *persistent.Session
	keyLog, clientErrors *spool
	// idleSockets is how many TCP sockets the server's host has between requests.
	idleSockets int
	// quickestStart is the least time, in ms, that a client has taken to send its SYN.
	quickestStart float64
}

// Open builds the lab and returns once the server listens.
func Open(ctx context.Context, setup Setup) (_ *Rig, err error) {
	r := &Rig{setup: setup, quickestStart: math.Inf(1)}
	defer func() {
		if err != nil {
			_ = r.Close() // the first error is the one to report
		}
	}()
	if r.dir, err = os.MkdirTemp(setup.Scratch, "rig-"); err != nil {
		return nil, err
	}
	if r.keyLog, err = newSpool(filepath.Join(r.dir, "keys.log")); err != nil {
		return nil, err
	}
	if r.clientErrors, err = newSpool(filepath.Join(r.dir, "client.err")); err != nil {
		return nil, err
	}
	if err = r.build(ctx); err == nil && setup.Persistent != nil {
		err = r.openSession(ctx)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Rig) build(ctx context.Context) (err error) {
	if r.lab, err = lab.New(r.setup.Lab); err != nil {
		return err
	}
	if r.clientTap, err = openTap(r.lab.Client); err != nil {
		return err
	}
	if r.serverTap, err = openTap(r.lab.Server); err != nil {
		return err
	}
	endpoint := r.setup.Endpoint
	endpoint.Addr, endpoint.KeyLog = netip.AddrPortFrom(r.lab.Server.Addr, serverPort), r.keyLog.Name()
	if r.ServerCommand, err = r.setup.Stack.Server(endpoint); err != nil {
		return err
	}
	if r.setup.Persistent != nil {
		r.ClientCommand, err = r.setup.Stack.PersistentClient(ctx, endpoint)
	} else {
		r.ClientCommand, err = r.setup.Stack.Client(endpoint)
	}
	if err != nil {
		return err
	}
	if r.server, err = startServer(ctx, r.lab.Server, r.ServerCommand, filepath.Join(r.dir, "server.err")); err != nil {
		return err
	}
	if r.setup.Isolate {
		tasks{process: r.server.cmd.Process.Pid}.prefer(talkingPriority)
	}
	r.server.meter = tasks{process: r.server.cmd.Process.Pid}.meter()
	r.server.meter.lap()
	r.idleSockets, err = r.lab.Server.TCPSockets()
	return err
}

func openTap(host *lab.Host) (tap *capture.Tap, err error) {
	err = host.Do(func() error {
		tap, err = capture.OpenTap(host.Interface)
		return err
	})
	return tap, err
}

// restart replaces the whole lab, since a killed server's sockets would go on
// retransmitting into the next request.
func (r *Rig) restart(ctx context.Context) error {
	if err := errors.Join(r.dismantle(), r.build(ctx)); err != nil {
		return fmt.Errorf("restart the server: %w", err)
	}
	return nil
}

func (r *Rig) dismantle() (err error) {
	for _, tap := range []*capture.Tap{r.clientTap, r.serverTap} {
		if tap != nil {
			err = errors.Join(err, tap.Close())
		}
	}
	if r.lab != nil {
		err = errors.Join(err, r.lab.Close())
	}
	if r.server != nil {
		err = errors.Join(err, r.server.stop())
	}
	r.clientTap, r.serverTap, r.lab, r.server = nil, nil, nil, nil
	return err
}

// TCPSettings returns the TCP sysctls in force on the server's host.
func (r *Rig) TCPSettings() (map[string]string, error) { return r.lab.Server.TCPSettings() }

// Close ends the server and frees the lab.
func (r *Rig) Close() (err error) {
	if r.session != nil {
		r.sessionMeter.close()
		err = r.session.Close()
	}
	return errors.Join(err, r.dismantle(), r.keyLog.close(), r.clientErrors.close(), os.RemoveAll(r.dir))
}
