//go:build linux

package rig

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/sweep/internal/pace"
)

// firstLoadPort is the client port of a load's first request. Each request has
// its own, which is how its packets are found.
const firstLoadPort = 10000

// Load is many requests at once.
type Load struct {
	Requests int
	// Open is the most that may be under way together.
	Open int
	// Rate, in requests a second, starts them on a schedule. With 0, each starts as soon as there is room.
	Rate float64
}

// Loaded is how a load went.
type Loaded struct {
	Started, Ended       time.Time
	ClientCPU, ServerCPU time.Duration
	PeakOpen             int
	// ParallelServer says that the server can use more than one CPU.
	ParallelServer bool
	Lateness       []time.Duration
	// SteadySuccesses over SteadySeconds is the throughput, with no ramp or drain in it.
	SteadySuccesses int
	SteadySeconds   float64

	turns []turn
}

// clients lends out the clients of a load, and makes more up to a limit.
type clients struct {
	idle chan client
	all  []client
}

// Load runs a load, and then hands over each request's result in order. It hands
// over none if the wall clock stepped meanwhile, and returns ErrClockStepped.
func (r *Rig) Load(ctx context.Context, trial lab.Trial, load Load, each func(int, *Result) error) (loaded Loaded, err error) {
	pool := clients{idle: make(chan client, load.Open)}
	defer func() {
		for _, c := range pool.all {
			err = errors.Join(err, c.Close())
		}
	}()
	// Those that will surely be needed are made before the clock starts.
	ready := load.Open
	if rtt := r.setup.Lab.ToServer.Delay + r.setup.Lab.ToClient.Delay; load.Rate > 0 {
		ready = min(ready, 8+int(load.Rate*(5*rtt+50*time.Millisecond).Seconds()))
	}
	for range min(ready, load.Requests) {
		c, err := r.newClient(ctx)
		if err != nil {
			return loaded, err
		}
		if pool.all = append(pool.all, c); r.endpoint.Session == endpoint.Resumed {
			if _, err := c.call(ctx, order{session: endpoint.Fresh}); err != nil {
				return loaded, err
			}
		}
		if err := c.prepare(); err != nil {
			return loaded, err
		}
		pool.idle <- c
	}

	if err := r.lab.Begin(trial); err != nil {
		return loaded, err
	}
	taps := r.startTapping(serverPort)
	serverBefore := r.server.cpu(r.server.cmd.Process.Pid)
	attempts, err := r.generate(ctx, trial, load, &pool, &loaded)
	loaded.ServerCPU = r.server.cpu(r.server.cmd.Process.Pid) - serverBefore
	if err == nil {
		_, err = r.awaitIdleServer(ctx)
	}
	link, linkErr := r.lab.End()
	err = errors.Join(err, linkErr, taps.stop())
	missed, tapErr := taps.drain()
	if err = errors.Join(err, tapErr, r.server.alive()); err != nil {
		return loaded, err
	}
	if err := r.checkLoad(attempts); err != nil {
		return loaded, err
	}
	if !clockHeld(loaded.Started, loaded.Ended) {
		return loaded, ErrClockStepped
	}
	loaded.Lateness, loaded.ParallelServer = link.Lateness, r.setup.Stack.Abilities().Parallel
	drops := map[uint16][]lab.Drop{}
	for _, drop := range link.Drops {
		drops[drop.ClientPort] = append(drops[drop.ClientPort], drop)
	}
	for i, a := range attempts {
		port := uint16(firstLoadPort + i)
		result := &Result{Link: lab.LinkLog{Drops: drops[port]}}
		result.ClientPackets, result.ServerPackets = taps.packets(port)
		r.interpret(result, a, missed+link.Missed, loaded.Ended)
		// The link counts for the whole load; only its log is by connection.
		record := &result.Record
		record.LinkPackets, record.LinkDrops = archive.Optional[int]{}, archive.Optional[int]{Value: len(record.Drops), Known: r.setup.Lab.Link == lab.Builtin}
		if record.ClientCPU = Millis(a.client.ran); load.Rate > 0 {
			record.StartLag = Millis(a.lag)
		}
		if r.setup.Lab.Layout == lab.Direct {
			result.blindToLoss(archive.Optional[int]{}, archive.Optional[int]{})
		}
		loaded.ClientCPU += a.standby + a.client.ran
		loaded.turns[i].ok = record.OK
		if err := errors.Join(each(i, result), taps.spoolErr()); err != nil {
			return loaded, err
		}
	}
	loaded.SteadySuccesses, loaded.SteadySeconds = steadyPart(load, loaded.turns)
	return loaded, nil
}

// checkLoad is checkHealth for all of a load's requests.
func (r *Rig) checkLoad(attempts []attempt) error {
	var failed bool
	for _, a := range attempts {
		if err := r.checkHealth(false, a.errors, nil); err != nil {
			return err
		}
		failed = failed || a.failure != ""
	}
	serverErrors, err := r.server.errors.Take()
	return errors.Join(err, r.checkHealth(failed, nil, serverErrors))
}

// generate starts the requests. On a schedule, a request's clock runs from when
// it should have started, so a generator that falls behind hides no delay.
func (r *Rig) generate(ctx context.Context, trial lab.Trial, load Load, pool *clients, loaded *Loaded) ([]attempt, error) {
	attempts := make([]attempt, load.Requests)
	group, ctx := errgroup.WithContext(ctx)
	loaded.Started, loaded.turns = time.Now(), make([]turn, load.Requests)
	var err error
	for i := range attempts {
		var intended time.Time
		if load.Rate > 0 {
			intended = loaded.Started.Add(time.Duration(float64(i) / load.Rate * float64(time.Second)))
		}
		var c client
		if c, err = r.nextClient(ctx, pool, intended); err != nil {
			break
		}
		loaded.PeakOpen = max(loaded.PeakOpen, len(pool.all)-len(pool.idle))
		group.Go(func() (err error) {
			a := &attempts[i]
			*a, err = c.call(ctx, order{session: r.sessionFor(trial.SeedToServer + uint64(i)), port: uint16(firstLoadPort + i)})
			loaded.turns[i].ended = time.Since(loaded.Started)
			if err == nil && i+1 < load.Requests {
				err = c.prepare()
			}
			if pool.idle <- c; load.Rate > 0 {
				a.lag, a.launched = a.launched.Sub(intended), intended
			}
			return err
		})
	}
	if failure := group.Wait(); failure != nil {
		err = failure
	}
	loaded.Ended = time.Now()
	return attempts, err
}

// nextClient waits until a moment, and then for a client that is free.
func (r *Rig) nextClient(ctx context.Context, pool *clients, at time.Time) (client, error) {
	if err := pace.Sleep(ctx, time.Until(at)); err != nil {
		return nil, err
	}
	if len(pool.idle) == 0 && len(pool.all) < cap(pool.idle) {
		c, err := r.newClient(ctx)
		if err == nil {
			pool.all = append(pool.all, c)
		}
		return c, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case c := <-pool.idle:
		return c, nil
	}
}
