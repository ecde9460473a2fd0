package sweep

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/internal/load"
	"github.com/pqlab/pqlab/sweep/internal/pace"
	"github.com/pqlab/pqlab/sweep/internal/progress"
	"github.com/pqlab/pqlab/sweep/rig"
)

// lanes is what the labs that run side by side share.
type lanes struct {
	// slots holds a token for each lab that is open.
	slots   chan struct{}
	room    *room
	machine *load.Monitor
	// pacer is nil for the serial method.
	pacer *pace.Pacer
	meter *progress.Meter
	// gcPercent is the setting to restore.
	gcPercent int

	mu sync.Mutex
	// costs holds a moving average of the CPU time that each kind of request takes.
	costs map[costKey]time.Duration
	// warned holds when each kind of warning was last given.
	warned map[string]time.Time
}

// laneGCPercent trades a little CPU, none of it timed, for a smaller heap.
const laneGCPercent = 40

type costKey struct {
	stack, tls, client string
	response           int
}

// startLanes makes room for so many labs at once, or for the most if that is 0,
// as far as the open-file limit allows.
func startLanes(log io.Writer, limit int) *lanes {
	limit = cmp.Or(limit, mostLanes)
	l := &lanes{
		gcPercent: debug.SetGCPercent(laneGCPercent),
		machine:   load.Start(), meter: progress.Start(log, "requests"),
		slots: make(chan struct{}, max(min(limit, lanesForDescriptors()), 1)),
		room:  newRoom(), costs: map[costKey]time.Duration{}, warned: map[string]time.Time{},
	}
	if cap(l.slots) < limit {
		l.meter.Printf("the limit of %d open files leaves room for %s; for more, %s", descriptorLimit(), count(cap(l.slots), "lane"), raiseDescriptors)
	}
	if cap(l.slots) > 1 {
		l.pacer = pace.New(func() float64 {
			// Even a full machine gives a process its share, and the guard tells if that is too little.
			return max(l.machine.Free(), l.machine.Cores()/4)
		})
	}
	return l
}

func (l *lanes) stop() {
	l.meter.Stop()
	l.machine.Stop()
	debug.SetGCPercent(l.gcPercent)
}

// run does the jobs in order, each in a lane of its own as room appears.
// Several calls may share the lanes.
func (l *lanes) run(ctx context.Context, jobs []job, do func(context.Context, job) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, j := range jobs {
		leave, err := l.room.enter(ctx, j)
		if err != nil {
			break
		}
		if l.admit(ctx) != nil {
			leave()
			break
		}
		group.Go(func() error {
			defer leave()
			defer func() { <-l.slots }()
			return do(ctx, j)
		})
	}
	interrupted := ctx.Err()
	return cmp.Or(group.Wait(), interrupted)
}

func (l *lanes) admit(ctx context.Context) error {
	if l.pacer != nil {
		if err := l.pacer.WaitForRoom(ctx, laneCPU); err != nil {
			return err
		}
	}
	select {
	case l.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// expect adds a profile's requests to the progress display.
func (l *lanes) expect(p *grid.Profile, requests int) {
	l.meter.Extend(requests, float64(requests)*l.weight(p))
}

// weight is a request's part in a sweep's time: its CPU, and its share of the waiting.
func (l *lanes) weight(p *grid.Profile) float64 {
	if runsAlone(p) {
		return requestSeconds(p)
	}
	return requestCPU(p).Seconds() + requestSeconds(p)/float64(cap(l.slots))
}

// request makes a lane's next request when the pacer allows, and learns what it cost.
func (l *lanes) request(ctx context.Context, bench *rig.Rig, p *grid.Profile, turn int, trial lab.Trial) (*rig.Result, error) {
	key := costKey{p.Stack, p.TLS, p.Client, p.Response}
	l.mu.Lock()
	cost := cmp.Or(l.costs[key], requestCPU(p))
	l.mu.Unlock()
	// With no round trip to wait out, a serial run keeps the CPU's caches warm,
	// which is worth a millisecond. Bursts do the same.
	burst := 1
	if p.RTT < time.Millisecond {
		burst = 11
	}
	if l.pacer != nil && turn%burst == 0 && !runsAlone(p) {
		if err := l.pacer.Wait(ctx, time.Duration(burst)*cost); err != nil {
			return nil, err
		}
	}
	result, err := l.watchedRequest(ctx, bench, trial)
	if err != nil {
		return nil, err
	}
	l.room.learn(p, result.Record.ServerBytes.Value)
	l.meter.Step(l.weight(p))
	l.machine.Spent(result.CPU)
	if result.Record.OK && result.CPU > 0 {
		l.mu.Lock()
		l.costs[key] = cost + (result.CPU-cost)/8
		l.mu.Unlock()
	}
	if free, cores := l.machine.Free(), l.machine.Cores(); free < cores/2 && !runsAlone(p) {
		l.warn("crowded", "other work leaves %.1f of %.3g cores free, so requests start less often", free, cores)
	}
	return result, nil
}

// watchedRequest makes a request again if pqlab stood still under it: its
// timeout has then run out, and its end was seen late, through no fault of the network.
func (l *lanes) watchedRequest(ctx context.Context, bench *rig.Rig, trial lab.Trial) (*rig.Result, error) {
	for range rig.MostTries {
		began := time.Now()
		result, err := bench.Request(ctx, trial)
		if err != nil {
			return nil, err
		}
		if result.AfterClockStep {
			l.noteClockStep()
		}
		if !l.stoodStill(began) {
			return result, nil
		}
	}
	return nil, errors.New("pqlab keeps standing still for over a second; give it a machine with some CPU free")
}

func (l *lanes) stoodStill(since time.Time) bool {
	pause := l.machine.Standstill(since)
	if pause > 0 {
		l.warn("standstill", "pqlab stood still for %s, so the requests under way are made again", progress.Words(pause))
	}
	return pause > 0
}

func (l *lanes) noteClockStep() {
	l.warn("clock", "the wall clock stepped, so the requests under way are made again")
}

func (l *lanes) noteDisturbed(reason string) {
	if l.pacer != nil {
		l.pacer.BackOff()
	}
	l.warn("disturbed", "the guard distrusts a batch: %s", reason)
}

// warn gives each kind of warning at most once in a while; the summary has the totals.
func (l *lanes) warn(kind, format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.warned[kind]) > 2*time.Minute {
		l.warned[kind] = time.Now()
		l.meter.Printf(format, args...)
	}
}
