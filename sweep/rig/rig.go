//go:build linux

// Package rig is a lab with a TLS server running in it and a tap on each host.
// It makes requests and turns each one's packets into a record.
package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture/tap"
	"github.com/pqlab/pqlab/internal/confine"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
	"github.com/pqlab/pqlab/lab/stack"
)

const serverPort = 4433

// Setup is everything that a rig is built from.
type Setup struct {
	Lab lab.Config
	// Stack is the server's.
	Stack, ClientStack *stack.Stack
	// Endpoint's addresses and files are filled in by the rig.
	Endpoint endpoint.Config
	// ResumedShare of the requests get the endpoint's kind of session, and the rest a fresh one.
	ResumedShare float64
	Timeout      time.Duration
	// Isolate holds each request back until the server is done with the last,
	// and puts both ends ahead of other work on the machine.
	Isolate bool
	// ClientCPUs and ServerCPUs pin the two ends, if set.
	ClientCPUs, ServerCPUs []int
	// Persistent, if set, provides a client that stays alive.
	Persistent *persistent.Pool
	// ClientCommand and ServerCommand, if set, are a user's own programs, with
	// placeholders. They run in CommandDir, in place of the stacks' endpoints.
	ClientCommand, ServerCommand []string
	CommandDir                   string
	// Ready is set where ClientCommand is a ready-made client's, and Reissued where the chain was made from another.
	Ready    *stack.FoundClient
	Reissued *archive.Reissued
	// KeepSecrets lets their error output into the records.
	KeepSecrets bool
	// AskAsBrowser has Open find out which group the server command gives a browser.
	AskAsBrowser bool
	// Statuses are the HTTP errors that fail no request.
	Statuses []int
	// Scratch is a private folder for the rig's own files.
	Scratch string
}

// PerfectLink is the setup's lab with nothing in the way of its packets.
func (s *Setup) PerfectLink() lab.Config {
	return lab.Config{Link: s.Lab.Link, Layout: s.Lab.Layout, IPv6: s.Lab.IPv6}
}

// Rig makes one request at a time, or one load.
type Rig struct {
	setup     Setup
	transport Transport
	dir       string
	// Account is who the stacks' endpoints run as.
	Account confine.Account
	// ServerCommand and ClientCommand are what is run, for the record.
	ServerCommand, ClientCommand endpoint.Command

	endpoint endpoint.Config
	// httpRequest is empty where the client only shakes hands.
	httpRequest          string
	lab                  *lab.Lab
	clientTap, serverTap *tap.Tap
	server               *server
	client               client
	// opening is the request that earned the ticket, or opened the connection that is kept.
	opening      archive.Request
	browserGroup string
	given        chains
	// wholeWorkers are handed out in turn, to wholeClients clients so far.
	wholeWorkers [mostWholeWorkers]wholeWorker
	wholeClients int
	// idleSockets is what the server's host holds open between requests.
	idleSockets int
	// quickestStart is the least time, in ms, that a client has taken to send its first packet.
	quickestStart float64
}

// Open builds the lab and returns once the server listens.
func Open(ctx context.Context, setup Setup) (_ *Rig, err error) {
	setup.ClientStack, setup.Endpoint.Session = cmp.Or(setup.ClientStack, setup.Stack), cmp.Or(setup.Endpoint.Session, endpoint.Fresh)
	r := &Rig{setup: setup, transport: transportFor(setup.Endpoint.QUIC), quickestStart: math.Inf(1)}
	if r.dir, err = os.MkdirTemp(setup.Scratch, "rig-"); err != nil {
		return nil, err
	}
	if err = cmp.Or(r.chooseAccount(ctx), r.weighChains()); err == nil && setup.AskAsBrowser {
		r.browserGroup, err = r.askAsBrowser(ctx)
	}
	if err == nil {
		err = r.build(ctx)
	}
	if err != nil {
		_ = r.Close() // the first error is the one to report
		return nil, err
	}
	return r, nil
}

func (r *Rig) chooseAccount(ctx context.Context) error {
	server, serverErr := r.setup.Stack.Programs(ctx)
	client, err := r.setup.ClientStack.Programs(ctx)
	if err = cmp.Or(serverErr, err); err != nil {
		return err
	}
	lent := slices.Concat([]string{r.setup.Scratch}, r.setup.Endpoint.Credentials.Presented(), r.setup.Endpoint.Fallback.Presented(), r.setup.Endpoint.Mutual.Presented())
	if r.Account, err = confine.Choose(append(server, client...), lent); err != nil {
		return err
	}
	return r.Account.Lend(r.dir)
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
	// A host's thread starts its processes, which inherit its CPUs.
	err = errors.Join(
		r.lab.Client.Do(func() error { return pin(0, r.setup.ClientCPUs) }),
		r.lab.Server.Do(func() error { return pin(0, r.setup.ServerCPUs) }))
	if err != nil {
		return err
	}
	if err := r.buildServer(ctx); err != nil {
		return err
	}
	return r.buildClient(ctx)
}

func (r *Rig) buildClient(ctx context.Context) (err error) {
	if r.setup.Persistent == nil && r.setup.ClientCommand == nil {
		if err := r.lab.Client.Do(r.Account.Enter); err != nil {
			return err
		}
	}
	if r.client, err = r.newClient(ctx); err != nil {
		return err
	}
	if r.ClientCommand = r.client.Line(); r.endpoint.Session == endpoint.Fresh {
		return nil
	}
	opened, _, err := r.request(ctx, lab.Trial{}, order{session: endpoint.Fresh})
	if err == nil {
		r.opening = opened.Record
	}
	return err
}

func openTap(host *lab.Host) (opened *tap.Tap, err error) {
	err = host.Do(func() error {
		opened, err = tap.OpenTap(host.Interface)
		return err
	})
	return opened, err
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
	if r.client != nil {
		err = r.client.Close()
	}
	for _, opened := range []*tap.Tap{r.clientTap, r.serverTap} {
		if opened != nil {
			err = errors.Join(err, opened.Close())
		}
	}
	if r.lab != nil {
		err = errors.Join(err, r.lab.Close())
	}
	if r.server != nil {
		err = errors.Join(err, r.server.stop())
	}
	r.client, r.clientTap, r.serverTap, r.lab, r.server = nil, nil, nil, nil, nil
	return err
}

// TCPSettings returns the TCP sysctls in force on the server's host.
func (r *Rig) TCPSettings() (map[string]string, error) { return r.lab.Server.TCPSettings() }

// Close ends the server and frees the lab.
func (r *Rig) Close() error { return errors.Join(r.dismantle(), os.RemoveAll(r.dir)) }

// Describe notes in a batch what the rig runs.
func (r *Rig) Describe(batch *archive.Batch) {
	batch.ServerCommand, batch.ClientCommand = r.ServerCommand.Argv, r.ClientCommand.Argv
	batch.BrowserGroup, batch.Reissued = r.browserGroup, r.setup.Reissued
	if client := r.setup.Ready; client != nil {
		batch.Client, batch.ClientPinned = client.Release, client.Pinned
	}
}
