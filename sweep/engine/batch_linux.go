package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint/spool"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/rig"
)

// Lab is what the engine needs of a rig.
type Lab interface {
	Request(context.Context, lab.Trial) (*rig.Result, error)
	Load(context.Context, lab.Trial, rig.Load, func(int, *rig.Result) error) (rig.Loaded, error)
	Describe(*archive.Batch)
	Priority() string
	Close() error
}

// Task is a job, and the means to measure it.
type Task struct {
	Job
	// Open builds a new lab for each attempt.
	Open func(context.Context) (Lab, error)
	// Trial sets the link up for request i, which is negative for a warm-up.
	Trial func(i int) lab.Trial
	// Observe is given each measured request, and may change what is kept of it.
	Observe func(i int, result *rig.Result)
	// Capture says whose packets are kept, as a grid does.
	Capture string
	// Remeasure is how many more attempts a disturbed batch may have.
	Remeasure int
}

// Measure measures a batch, and again while the guard distrusts it or after a
// fault that has passed. Each attempt has the same seeds, so the choice cannot
// favour lucky losses. The last attempt is the one that counts.
func (e *Engine) Measure(ctx context.Context, t Task) (attempts []archive.Attempt, err error) {
	for faults := 0; ; {
		began := time.Now()
		batch, captures, err := e.attempt(ctx, t)
		if err != nil {
			if faults++; ctx.Err() != nil || faults == rig.MostTries || !e.hasPassed(t.Profile, err, began) {
				return nil, err
			}
			continue
		}
		batch.Attempt, faults = len(attempts), 0
		attempts = append(attempts, archive.Attempt{Batch: batch, Captures: captures})
		if batch.Disturbed == "" {
			return attempts, nil
		}
		if e.pacer != nil {
			e.pacer.BackOff()
		}
		e.warn("disturbed", "the guard distrusts a batch: %s", batch.Disturbed)
		if batch.Attempt == t.Remeasure {
			return attempts, nil
		}
		e.Expect(t.Profile, t.Warmup+t.Requests)
	}
}

// hasPassed reports whether a batch broke off through a step of the clock, or a
// standstill, which runs out the wait for a server or a worker.
func (e *Engine) hasPassed(p *grid.Profile, fault error, began time.Time) bool {
	if UnderLoad(p) && errors.Is(fault, rig.ErrClockStepped) {
		e.noteClockStep()
		return true
	}
	return e.stoodStill(began)
}

// mostDrops bounds a record's list of lost packets, as far as a ladder goes. Its count stays whole.
const mostDrops = 1000

// attempt runs one batch in a lab of its own.
func (e *Engine) attempt(ctx context.Context, t Task) (batch archive.Batch, captures archive.Captures, err error) {
	if err := spool.CheckRoom(e.scratch); err != nil {
		return batch, captures, err
	}
	started := time.Now()
	bench, err := t.Open(ctx)
	if err != nil {
		return batch, captures, err
	}
	defer func() { err = errors.Join(err, bench.Close()) }()
	batch = archive.Batch{Profile: t.Profile.ID, Index: t.Index, Started: started.UTC(), Warmup: t.Warmup}
	bench.Describe(&batch)
	keeper, err := newKeeper(e.scratch, t.Capture, t.Profile.RTT)
	if err != nil {
		return batch, captures, err
	}
	defer func() { err = errors.Join(err, keeper.close()) }()
	var spans [][2]time.Time
	keep := func(i int, result *rig.Result) error {
		result.Record.Index = t.First + i
		t.Observe(i, result)
		err := keeper.offer(result)
		if len(result.Record.Drops) > mostDrops {
			result.Record.Drops = slices.Clone(result.Record.Drops[:mostDrops])
		}
		batch.Requests, spans = append(batch.Requests, result.Record), append(spans, [2]time.Time{result.Launched, result.Ended})
		keeper.learn(result.Record)
		return err
	}

	late := lateness{}
	for i := -t.Warmup; i < 0 || i < t.Requests && !UnderLoad(t.Profile); i++ {
		result, err := e.request(ctx, bench, t.Profile, t.Warmup+i, t.Trial(i))
		if err == nil && i >= 0 {
			late.add(result.Link.Lateness)
			err = keep(i, result)
		}
		if err != nil {
			return batch, captures, err
		}
		keeper.learn(result.Record)
	}
	if UnderLoad(t.Profile) {
		// Waiting for the CPU is what a load measures, so the guard stands aside.
		if err := e.applyLoad(ctx, bench, t, &batch, late, keep); err != nil {
			return batch, captures, err
		}
	} else {
		e.machine.CatchUp()
		for i, span := range spans {
			batch.Requests[i].Stolen = rig.Millis(e.machine.Stolen(span[0], span[1]))
		}
		batch.Disturbed, batch.Seconds = guard(batch.Requests), time.Since(started).Seconds()
	}
	batch.LinkLateP99, batch.Priority = late.p99(), bench.Priority()
	return batch, keeper.captures(), nil
}

// lateness counts a batch's packets by how late the link released them, to the microsecond.
type lateness map[time.Duration]int

func (l lateness) add(packets []time.Duration) {
	for _, late := range packets {
		l[late.Round(time.Microsecond)]++
	}
}

func (l lateness) p99() archive.Optional[float64] {
	var total, seen int
	for _, packets := range l {
		total += packets
	}
	for _, late := range slices.Sorted(maps.Keys(l)) {
		if seen += l[late]; 100*seen >= 99*total {
			return rig.Millis(late)
		}
	}
	return archive.Optional[float64]{}
}
