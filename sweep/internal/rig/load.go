//go:build linux

package rig

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/live"
	"github.com/pqlab/pqlab/internal/stack"
	"github.com/pqlab/pqlab/lab"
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
	Lateness             []time.Duration
}

// callers lends out the callers of a load, and makes more up to a limit.
type callers struct {
	idle chan *caller
	all  []*caller
}

// Load runs a load, and then hands over each request's result in order. It hands
// over none if the wall clock stepped meanwhile, and returns ErrClockStepped.
func (r *Rig) Load(ctx context.Context, trial lab.Trial, load Load, each func(int, *Result) error) (loaded Loaded, err error) {
	pool := callers{idle: make(chan *caller, load.Open)}
	defer func() {
		for _, c := range pool.all {
			err = errors.Join(err, c.close())
		}
	}()
	// Those that will surely be needed are made before the clock starts.
	ready := load.Open
	if rtt := r.setup.Lab.ToServer.Delay + r.setup.Lab.ToClient.Delay; load.Rate > 0 {
		ready = min(ready, 8+int(load.Rate*(5*rtt+50*time.Millisecond).Seconds()))
	}
	for range min(ready, load.Requests) {
		c, err := r.newCaller(ctx)
		if err != nil {
			return loaded, err
		}
		if pool.all = append(pool.all, c); r.endpoint.Session == stack.Resumed {
			if _, err := r.call(ctx, c, order{session: stack.Fresh}); err != nil {
				return loaded, err
			}
		}
		pool.idle <- c
	}

	if err := r.lab.Begin(trial); err != nil {
		return loaded, err
	}
	taps := r.startTapping()
	serverBefore := r.server.cpu()
	attempts, err := r.generate(ctx, trial, load, &pool, &loaded)
	loaded.ServerCPU = r.server.cpu() - serverBefore
	if err == nil {
		_, err = r.awaitIdleServer(ctx)
	}
	link, linkErr := r.lab.End()
	if err = errors.Join(err, linkErr, taps.stop(), r.server.alive()); err != nil {
		return loaded, err
	}
	if err := r.checkLoad(attempts); err != nil {
		return loaded, err
	}
	if !clockHeld(loaded.Started, loaded.Ended) {
		return loaded, ErrClockStepped
	}
	loaded.Lateness = link.Lateness
	atClient, atServer := live.ByClientPort(taps.packets[0], serverPort), live.ByClientPort(taps.packets[1], serverPort)
	for i, a := range attempts {
		port := uint16(firstLoadPort + i)
		result := &Result{ClientPackets: atClient[port], ServerPackets: atServer[port]}
		result.Link.Drops = slices.DeleteFunc(slices.Clone(link.Drops), func(d lab.Drop) bool { return d.ClientPort != port })
		r.interpret(result, a, taps.missed+link.Missed, loaded.Ended)
		// The link counts for the whole load; only its log is by connection.
		record := &result.Record
		record.LinkPackets, record.LinkDrops = archive.Optional[int]{}, archive.Optional[int]{Value: len(record.Drops), Known: r.setup.Lab.Link == lab.Builtin}
		if record.ClientCPU = Millis(a.client.ran); load.Rate > 0 {
			record.StartLag = Millis(a.lag)
		}
		if r.setup.Lab.Layout == lab.Direct {
			result.blindToLoss(archive.Optional[int]{}, archive.Optional[int]{})
		}
		loaded.ClientCPU += a.client.ran
		if err := each(i, result); err != nil {
			return loaded, err
		}
	}
	return loaded, nil
}

// checkLoad is checkHealth for all of a load's requests.
func (r *Rig) checkLoad(attempts []attempt) error {
	var failed bool
	var clientErrors []byte
	for _, a := range attempts {
		failed, clientErrors = failed || a.failure != "", append(clientErrors, a.errors...)
	}
	serverErrors, err := r.server.errors.take()
	return errors.Join(err, r.checkHealth(failed, clientErrors, serverErrors))
}

// generate starts the requests. On a schedule, a request's clock runs from when
// it should have started, so a generator that falls behind hides no delay.
func (r *Rig) generate(ctx context.Context, trial lab.Trial, load Load, pool *callers, loaded *Loaded) ([]attempt, error) {
	attempts := make([]attempt, load.Requests)
	group, ctx := errgroup.WithContext(ctx)
	loaded.Started = time.Now()
	var err error
	for i := range attempts {
		var intended time.Time
		if load.Rate > 0 {
			intended = loaded.Started.Add(time.Duration(float64(i) / load.Rate * float64(time.Second)))
		}
		var c *caller
		if c, err = r.nextCaller(ctx, pool, intended); err != nil {
			break
		}
		loaded.PeakOpen = max(loaded.PeakOpen, len(pool.all)-len(pool.idle))
		group.Go(func() (err error) {
			a := &attempts[i]
			*a, err = r.call(ctx, c, order{session: r.sessionFor(trial.SeedToServer + uint64(i)), port: uint16(firstLoadPort + i)})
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

// nextCaller waits until a moment, and then for a caller that is free.
func (r *Rig) nextCaller(ctx context.Context, pool *callers, at time.Time) (*caller, error) {
	if pause := time.Until(at); pause > 0 {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
	if len(pool.idle) == 0 && len(pool.all) < cap(pool.idle) {
		c, err := r.newCaller(ctx)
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

// tapping empties both taps while a load runs, since it would overflow them.
type tapping struct {
	packets [2][]capture.Packet
	missed  int
	err     error
	done    chan struct{}
	running sync.WaitGroup
}

func (r *Rig) startTapping() *tapping {
	t := &tapping{done: make(chan struct{})}
	t.running.Go(func() {
		for last := false; !last && t.err == nil; {
			select {
			case <-t.done:
				last = true
			case <-time.After(100 * time.Millisecond):
			}
			for side, tap := range []*live.Tap{r.clientTap, r.serverTap} {
				packets, missed, err := tap.Drain()
				for _, packet := range packets {
					packet.Data = bytes.Clone(packet.Data)
					t.packets[side] = append(t.packets[side], packet)
				}
				t.missed, t.err = t.missed+missed, errors.Join(t.err, err)
			}
		}
	})
	return t
}

func (t *tapping) stop() error {
	close(t.done)
	t.running.Wait()
	return t.err
}
