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
	RequestAt(context.Context, lab.Trial, time.Time) (*rig.Result, error)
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
		made, err := e.attempt(ctx, t, t.Remeasure-len(attempts))
		if err != nil {
			if faults++; ctx.Err() != nil || faults == rig.MostTries || !e.hasPassed(t.Profile, err, began) {
				return nil, err
			}
			continue
		}
		for _, attempt := range made {
			attempt.Batch.Attempt = len(attempts)
			attempts = append(attempts, attempt)
		}
		reason := attempts[len(attempts)-1].Batch.Disturbed
		if faults = 0; reason == "" {
			return attempts, nil
		}
		e.warn("disturbed", "this machine was too busy to time a batch of requests: %s", reason)
		if len(attempts) > t.Remeasure {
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

// attempt runs one batch in a lab of its own. Where a pause of the machine spoilt only
// a few requests, it makes those again, and returns them ahead of the batch as attempts of their own.
func (e *Engine) attempt(ctx context.Context, t Task, spare int) (made []archive.Attempt, err error) {
	if err := spool.CheckRoom(e.scratch); err != nil {
		return nil, err
	}
	started := time.Now()
	bench, err := t.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, bench.Close()) }()
	m := &measuring{engine: e, task: t, bench: bench, late: lateness{}}
	m.batch = archive.Batch{Profile: t.Profile.ID, Index: t.Index, Started: started.UTC(), Warmup: t.Warmup, Priority: bench.Priority()}
	bench.Describe(&m.batch)
	if m.keeper, err = newKeeper(e.scratch, t.Capture, t.Profile.RTT); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, m.keeper.close()) }()
	var turns []int
	for i := -t.Warmup; i < 0 || i < t.Requests && !UnderLoad(t.Profile); i++ {
		turns = append(turns, i)
	}
	if err := m.request(ctx, turns); err != nil {
		return nil, err
	}
	if UnderLoad(t.Profile) {
		// Waiting for the CPU is what a load measures, so the guard stands aside.
		err = e.applyLoad(ctx, bench, t, &m.batch, m.late, m.keep)
	} else {
		made, err = m.mend(ctx, spare)
		m.batch.Seconds = time.Since(started).Seconds()
	}
	if err != nil {
		return nil, err
	}
	m.batch.LinkLateP99 = m.late.p99()
	return append(made, archive.Attempt{Batch: m.batch, Captures: m.keeper.captures()}), nil
}

// measuring is a batch under way.
type measuring struct {
	engine *Engine
	task   Task
	bench  Lab
	keeper *keeper
	late   lateness
	batch  archive.Batch
	// spans has when each request began and ended.
	spans [][2]time.Time
}

// request makes some of the batch's requests in turn. Negative ones warm it up.
func (m *measuring) request(ctx context.Context, turns []int) error {
	for turn, i := range turns {
		result, err := m.engine.request(ctx, m.bench, m.task.Profile, turn, m.task.Trial(i))
		if err == nil && i >= 0 {
			m.late.add(result.Link.Lateness)
			err = m.keep(i, result)
		}
		if err != nil {
			return err
		}
		m.keeper.learn(result.Record)
	}
	return nil
}

// keep adds a request to the batch, or replaces an earlier try at it.
func (m *measuring) keep(i int, result *rig.Result) error {
	result.Record.Index = m.task.First + i
	m.task.Observe(i, result)
	err := m.keeper.offer(result)
	if len(result.Record.Drops) > mostDrops {
		result.Record.Drops = slices.Clone(result.Record.Drops[:mostDrops])
	}
	m.keeper.learn(result.Record)
	if span := [2]time.Time{result.Launched, result.Ended}; i < len(m.spans) && !UnderLoad(m.task.Profile) {
		m.batch.Requests[i], m.spans[i] = result.Record, span
	} else {
		m.batch.Requests, m.spans = append(m.batch.Requests, result.Record), append(m.spans, span)
	}
	return err
}

// mend has the guard judge the batch, and so many times replaces the few requests that spoil it.
func (m *measuring) mend(ctx context.Context, spare int) (replaced []archive.Attempt, err error) {
	machine := m.engine.machine
	for err == nil {
		machine.CatchUp()
		for i, span := range m.spans {
			m.batch.Requests[i].Stolen = rig.Millis(machine.Stolen(span[0], span[1]))
		}
		m.batch.Disturbed = guard(m.batch.Requests)
		turns := fewSpoilt(m.batch.Requests)
		if turns == nil || len(replaced) >= spare {
			break
		}
		spoilt := m.batch
		spoilt.Requests = nil
		for _, i := range turns {
			spoilt.Requests = append(spoilt.Requests, m.batch.Requests[i])
			spoilt.Requests[len(spoilt.Requests)-1].Captured = false // the attempt has no files of its own
		}
		replaced = append(replaced, archive.Attempt{Batch: spoilt})
		m.engine.Expect(m.task.Profile, len(turns))
		err = m.request(ctx, turns)
	}
	return replaced, err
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
