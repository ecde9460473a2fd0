//go:build linux

package rig

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/sweep/internal/pace"
)

// Result is one request with its evidence. The packets are valid until the
// rig's next request.
type Result struct {
	Record archive.Request
	// Connection is nil where the client opened none.
	Connection                   *capture.Connection
	ClientPackets, ServerPackets iter.Seq[capture.Packet]
	KeyLog                       []byte
	ClientErrors, ServerErrors   []byte
	Link                         lab.LinkLog
	// Launched and Ended bound the client's part, and CPU is what both ends used.
	Launched, Ended time.Time
	CPU             time.Duration
	// Forked is true where a client command exited ahead of processes that it started.
	Forked bool
	// AfterClockStep is true where a step of the wall clock spoilt an earlier try.
	AfterClockStep bool

	// kept is true where the connection was opened before this request.
	clockHeld, kept bool
}

// Request makes one request. A request that fails is a result; an error means
// that the rig itself is broken. A request under which the wall clock stepped
// is made again, with the same losses.
func (r *Rig) Request(ctx context.Context, trial lab.Trial) (*Result, error) {
	return r.RequestAt(ctx, trial, time.Time{})
}

// RequestAt is Request that gets ready at once, and starts no sooner than a given moment.
func (r *Rig) RequestAt(ctx context.Context, trial lab.Trial, start time.Time) (*Result, error) {
	// Only the persistent client can hold a request, and only an isolated trial is the same for opening early.
	if r.setup.Persistent == nil || !r.setup.Isolate || r.endpoint.Session == endpoint.KeptAlive {
		if err := pace.Sleep(ctx, time.Until(start)); err != nil {
			return nil, err
		}
	}
	began := time.Now()
	for try := range MostTries {
		result, free, err := r.request(ctx, trial, order{session: r.sessionFor(trial.SeedToServer), start: start})
		if err == nil && !free {
			result.Record.ServerRestarted = true
			err = r.restart(ctx)
		}
		if err != nil {
			return nil, err
		}
		if result.clockHeld {
			// A thread that is preempted between reading the two clocks also spoils a try, and is no step.
			result.AfterClockStep = try > 0 && !clockHeld(began, time.Now())
			return result, nil
		}
	}
	return nil, ErrClockStepped
}

// sessionFor draws a request's kind of session from a seed.
func (r *Rig) sessionFor(seed uint64) string {
	const stream = 7 // apart from the link's use of the same seed
	if share := r.setup.ResumedShare; r.endpoint.Session == endpoint.Resumed && share < 1 && rand.New(rand.NewPCG(seed*0x9e3779b97f4a7c15, stream)).Float64() >= share {
		return endpoint.Fresh
	}
	return r.endpoint.Session
}

// request also reports whether the server is fit for another.
func (r *Rig) request(ctx context.Context, trial lab.Trial, o order) (result *Result, free bool, err error) {
	// A connection that is kept outlives its trial, and must still meet loss.
	kept := r.endpoint.Session == endpoint.KeptAlive
	trial.Isolated = r.setup.Isolate && !kept
	before, err := r.kernelRetransmissions()
	if err = errors.Join(err, r.lab.Begin(trial)); err != nil {
		return nil, false, err
	}
	taps := r.startTapping(0)
	attempt, err := r.client.call(ctx, o)
	// A request that timed out leaves backed-off timers running.
	free = attempt.failure != timedOut && (!kept || attempt.failure == "")
	if err == nil && free && trial.Isolated {
		free, err = r.awaitIdleServer(ctx)
	}
	if err = errors.Join(err, taps.stop(), r.server.alive()); err != nil {
		return nil, false, err
	}
	if result, err = r.collect(attempt, taps); err != nil {
		return nil, false, err
	}
	if c := result.Connection; free && trial.Isolated && c != nil && !r.ignoresStrays() {
		free = !transportOf(c).Lingers(c, result.Link)
	}
	if err = r.checkHealth(!result.Record.OK, result.ClientErrors, result.ServerErrors); err != nil || r.setup.Lab.Layout != lab.Direct {
		return result, free, err
	}
	after, err := r.kernelRetransmissions()
	result.blindToLoss(archive.Known(after[0]-before[0]), archive.Known(after[1]-before[1]))
	return result, free, err
}

// ignoresStrays reports whether an earlier connection's packets cost a request nothing.
// netem would count them and draw losses for them, and a bandwidth would queue them.
func (r *Rig) ignoresStrays() bool {
	path := r.setup.Lab
	return path.Link == lab.Builtin && path.ToServer.Rate == 0 && path.ToClient.Rate == 0
}

// awaitIdleServer waits, within a bound, until the server's host holds no connection.
func (r *Rig) awaitIdleServer(ctx context.Context) (idle bool, err error) {
	toServer, toClient := r.setup.Lab.ToServer, r.setup.Lab.ToClient
	deadline := time.Now().Add(2*time.Second + 4*(toServer.Delay+toClient.Delay))
	for pause, next := r.transport.Settling(toServer, toClient)+200*time.Microsecond, time.Millisecond; time.Now().Before(deadline); pause, next = next, min(2*next, 32*time.Millisecond) {
		if err := pace.Sleep(ctx, pause); err != nil {
			return false, err
		}
		if sockets, err := r.transport.Held(r.lab.Server, serverPort); err != nil || sockets <= r.idleSockets {
			return true, err
		}
	}
	return false, nil
}

// kernelRetransmissions reads both hosts' counters in the direct layout, whose
// taps sit behind the loss and so never see a first try.
func (r *Rig) kernelRetransmissions() (counts [2]int, err error) {
	if r.setup.Lab.Layout != lab.Direct {
		return counts, nil
	}
	client, clientErr := r.lab.Client.Retransmissions()
	server, serverErr := r.lab.Server.Retransmissions()
	return [2]int{client, server}, errors.Join(clientErr, serverErr)
}

// collect gathers what the link, the taps and the processes saw of an attempt.
func (r *Rig) collect(a attempt, taps *tapping) (*Result, error) {
	result := new(Result)
	var missed int
	var errs [4]error
	result.Link, errs[0] = r.lab.End()
	drained := time.Now()
	missed, errs[1] = taps.drain()
	result.ClientPackets, result.ServerPackets = taps.packets(0)
	result.ServerErrors, errs[2] = r.server.errors.Take()
	var serverKeys []byte
	if serverKeys, errs[3] = r.server.Secrets(); len(a.keyLog) == 0 {
		a.keyLog = serverKeys
	}
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	r.interpret(result, a, missed, drained)
	server := r.server.meter.lap()
	result.CPU = a.standby + a.client.ran + server.ran
	if a.client.known && server.known {
		result.Record.RunQueueWait = Millis(a.client.queued + server.queued)
		result.Record.ClientCPU, result.Record.ServerCPU = Millis(a.client.ran), Millis(server.ran)
	}
	return result, taps.spoolErr()
}
