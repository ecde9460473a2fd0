package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pqlab/pqlab/internal/words"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/internal/load"
	"github.com/pqlab/pqlab/sweep/internal/pace"
	"github.com/pqlab/pqlab/sweep/internal/progress"
	"github.com/pqlab/pqlab/sweep/rig"
)

// Engine is what the labs that run side by side share.
type Engine struct {
	// scratch is where captures wait.
	scratch string
	// connections is the most that are open at once under a rate.
	connections int
	// slots holds a token for each lab that is open.
	slots   chan struct{}
	room    *room
	costs   *Costs
	machine *load.Monitor
	// pacer is nil for the serial method.
	pacer *pace.Pacer
	meter *progress.Meter
	// gcPercent is the setting to restore.
	gcPercent int
	// ballast is never touched, and so takes no memory. It keeps a small heap from being collected many times a second.
	ballast []byte

	mu sync.Mutex
	// warned holds when each kind of warning was last given.
	warned map[string]time.Time
	// wanted is how many cores the open lanes would take if the pacer never held them back.
	wanted float64
}

// laneGCPercent trades a little CPU, none of it timed, for a smaller heap.
const laneGCPercent = 40

// Start makes room for a grid's lanes, as far as the open-file limit allows, and shows progress on log.
func Start(g *grid.Grid, scratch string, log io.Writer) *Engine {
	limit := cmp.Or(g.Lanes, mostLanes())
	e := &Engine{
		scratch: scratch, connections: g.Connections,
		gcPercent: debug.SetGCPercent(laneGCPercent), ballast: make([]byte, 24<<20),
		machine: load.Start(), meter: progress.Start(log, "requests"),
		slots: make(chan struct{}, max(min(limit, lanesForDescriptors()), 1)),
		room:  newRoom(), costs: MachineCosts(), warned: map[string]time.Time{},
	}
	if cap(e.slots) < limit {
		e.meter.Printf("the limit of %d open files leaves room for %s; for more, %s", descriptorLimit(), words.Count(cap(e.slots), "lane"), raiseDescriptors)
	}
	if cap(e.slots) > 1 {
		e.pacer = pace.New(func() float64 {
			// Even a full machine gives a process its share, and the guard tells if that is too little.
			return max(e.machine.Free(), e.machine.Cores()/4)
		})
	}
	return e
}

// Stop ends the display and the watch on the machine.
func (e *Engine) Stop() {
	e.meter.Stop()
	e.machine.Stop()
	e.costs.remember()
	debug.SetGCPercent(e.gcPercent)
}

// Run does the jobs in order, each in a lane of its own as room appears.
// Several calls may share the lanes.
func (e *Engine) Run(ctx context.Context, jobs []Job, do func(context.Context, Job) error) error {
	group, ctx := errgroup.WithContext(ctx)
	last := e.costs.lastWave(jobs, e.machine.Cores())
	for i, j := range jobs {
		leave, err := e.room.enter(ctx, j)
		if err != nil {
			break
		}
		if e.admit(ctx, i >= last || e.want(0) < e.machine.Free()) != nil {
			leave()
			break
		}
		paced, unhindered := e.costs.seconds(j)
		e.want(paced / unhindered)
		group.Go(func() error {
			defer e.want(-paced / unhindered)
			defer leave()
			defer func() { <-e.slots }()
			return do(ctx, j)
		})
	}
	interrupted := ctx.Err()
	return cmp.Or(group.Wait(), interrupted)
}

// Sweep does the jobs that can share the machine in lanes, and then the others one by one.
func (e *Engine) Sweep(ctx context.Context, jobs []Job, do func(context.Context, Job) error) error {
	var shared, alone []Job
	for _, j := range jobs {
		if e.Expect(j.Profile, j.Warmup+j.Requests); runsAlone(j.Profile) {
			alone = append(alone, j)
		} else {
			shared = append(shared, j)
		}
	}
	if e.pacer != nil {
		finishTogether(shared)
	}
	err := e.Run(ctx, shared, do)
	for ; err == nil && len(alone) > 0; alone = alone[1:] {
		err = do(ctx, alone[0])
	}
	return err
}

// finishTogether orders the last jobs longest first, so that the sweep does not
// end on a few slow lanes. A cell's configurations take about equally long, and stay together.
func finishTogether(jobs []Job) {
	slices.SortStableFunc(jobs[max(len(jobs)-3*mostLanes(), 0):], func(a, b Job) int {
		return cmp.Or(cmp.Compare(b.Profile.RTT, a.Profile.RTT), cmp.Compare(b.Profile.Loss, a.Profile.Loss))
	})
}

// want adds to the cores that are wanted, and returns the sum.
func (e *Engine) want(cores float64) float64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.wanted += cores
	return e.wanted
}

// admit waits for a lane. An urgent one takes its turn among the requests, and any other only the time that they leave.
func (e *Engine) admit(ctx context.Context, urgent bool) (err error) {
	if cpu := e.costs.scaled(laneCPU); e.pacer != nil && urgent {
		err = pace.Sleep(ctx, time.Until(e.pacer.Book(time.Now(), cpu, 0)))
	} else if e.pacer != nil {
		err = e.pacer.WaitForRoom(ctx, cpu)
	}
	if err != nil {
		return err
	}
	select {
	case e.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Expect adds a profile's requests to the progress display.
func (e *Engine) Expect(p *grid.Profile, requests int) {
	e.meter.Extend(requests, float64(requests)*e.weight(p))
}

// Step counts one of them as done.
func (e *Engine) Step(p *grid.Profile) { e.meter.Step(e.weight(p)) }

// weight is a request's part in a sweep's time: its CPU, and its share of the waiting.
func (e *Engine) weight(p *grid.Profile) float64 {
	// It must not change as costs are learnt, or the steps would not add up to what was expected.
	cpu := typicalCPU(p)
	if runsAlone(p) {
		return requestSeconds(p, cpu)
	}
	return cpu.Seconds() + requestSeconds(p, cpu)/float64(cap(e.slots))
}

// leastNotice lets a lane get ready for its start, though pqlab itself runs behind the endpoints.
const leastNotice = 8 * time.Millisecond

// untilBusiest is how long after its start a request takes most CPU. A client that
// is a new process does so at once. Otherwise it is the server, when the hello comes.
func untilBusiest(p *grid.Profile) time.Duration {
	switch {
	case p.Client != "persistent":
		return 0
	case p.OverQUIC() && !p.Retry:
		return p.RTT / 2
	}
	return 3 * p.RTT / 2
}

// request makes a lane's next request when the pacer allows, and learns what it cost.
func (e *Engine) request(ctx context.Context, bench Lab, p *grid.Profile, turn int, trial lab.Trial) (*rig.Result, error) {
	cost := time.Duration(float64(e.costs.of(p)) / shareOf(p, bench.Priority() == "real-time"))
	// With no round trip to wait out, a serial run keeps the CPU's caches warm,
	// which is worth a millisecond. Bursts do the same.
	burst := 1
	if p.RTT < time.Millisecond {
		burst = 11
	}
	var start time.Time
	if e.pacer != nil && turn%burst == 0 && !runsAlone(p) {
		start = e.pacer.Book(time.Now().Add(leastNotice), time.Duration(burst)*cost, untilBusiest(p))
		if err := pace.Sleep(ctx, time.Until(start)-2*leastNotice); err != nil {
			return nil, err
		}
	}
	result, err := e.watchedRequest(ctx, bench, trial, start)
	if err != nil {
		return nil, err
	}
	if e.pacer != nil && !runsAlone(p) {
		e.pacer.Report(Interference(&result.Record) > mildInterference || result.Record.TapMissed.Value > 0)
	}
	e.room.learn(p, result.Record.ServerBytes.Value)
	e.Step(p)
	e.machine.Spent(result.CPU)
	if result.Record.OK && result.CPU > 0 {
		e.costs.learn(p, result.CPU)
	}
	if free, cores := e.machine.Free(), e.machine.Cores(); free < cores/2 && !runsAlone(p) {
		e.warn("crowded", "other work leaves %.1f of %.3g cores free, so requests start less often", free, cores)
	}
	return result, nil
}

// watchedRequest makes a request again if pqlab stood still under it: its
// timeout has then run out, and its end was seen late, through no fault of the network.
func (e *Engine) watchedRequest(ctx context.Context, bench Lab, trial lab.Trial, start time.Time) (*rig.Result, error) {
	for range rig.MostTries {
		began := time.Now()
		result, err := bench.RequestAt(ctx, trial, start)
		if err != nil {
			return nil, err
		}
		if result.AfterClockStep {
			e.noteClockStep()
		}
		if !e.stoodStill(began) {
			return result, nil
		}
	}
	return nil, errors.New("pqlab keeps standing still for over a second; give it a machine with some CPU free")
}

func (e *Engine) stoodStill(since time.Time) bool {
	pause := e.machine.Standstill(since)
	if pause > 0 {
		e.warn("standstill", "pqlab stood still for %s, so the requests under way are made again", progress.Words(pause))
	}
	return pause > 0
}

func (e *Engine) noteClockStep() {
	e.warn("clock", "the wall clock stepped, so the requests under way are made again")
}

// warn gives each kind of warning at most once in a while; the summary has the totals.
func (e *Engine) warn(kind, format string, args ...any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if time.Since(e.warned[kind]) > 2*time.Minute {
		e.warned[kind] = time.Now()
		e.meter.Printf(format, args...)
	}
}
