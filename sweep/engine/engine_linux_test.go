package engine

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/internal/sweeptest"
	"github.com/pqlab/pqlab/sweep/rig"
)

// fakeLab answers at once. The same one serves every attempt.
type fakeLab struct {
	opened, closed int
	seeds          []uint64
	// disturbed and broken are how many attempts begin so.
	disturbed, broken int
	fault             error
	// paused is the number of the one request, from 1, under which the machine pauses.
	paused int
}

func (l *fakeLab) open(context.Context) (Lab, error) {
	l.opened++
	return l, nil
}

func (l *fakeLab) RequestAt(_ context.Context, trial lab.Trial, _ time.Time) (*rig.Result, error) {
	if l.opened <= l.broken {
		return nil, l.fault
	}
	l.seeds = append(l.seeds, trial.SeedToServer)
	result := &rig.Result{Record: archive.Request{OK: true}}
	if l.opened <= l.disturbed || len(l.seeds) == l.paused {
		result.Record.LinkLate = archive.Known(30.0)
	}
	return result, nil
}

func (l *fakeLab) Load(ctx context.Context, trial lab.Trial, load rig.Load, each func(int, *rig.Result) error) (rig.Loaded, error) {
	loaded := rig.Loaded{Started: time.Now().Add(-time.Second), Ended: time.Now()}
	for i := range load.Requests {
		result, err := l.RequestAt(ctx, trial, time.Time{})
		if err == nil {
			err = each(i, result)
		}
		if err != nil {
			return loaded, err
		}
	}
	return loaded, nil
}

func (*fakeLab) Describe(*archive.Batch) {}
func (*fakeLab) Priority() string        { return "normal" }

func (l *fakeLab) Close() error {
	l.closed++
	return nil
}

// taskOf is a grid's first batch, without a lab.
func taskOf(t *testing.T, text string) Task {
	g := sweeptest.Grid(t, text)
	return Task{
		Job: Jobs(g, &g.Profiles[0], g.Planned(g.Profiles[0]))[0], Capture: "none", Remeasure: g.Remeasure,
		Trial: func(i int) lab.Trial { return lab.Trial{SeedToServer: uint64(i + 10)} }, Observe: func(int, *rig.Result) {},
	}
}

func start(t *testing.T, lanes int) *Engine {
	e := Start(&grid.Grid{Lanes: lanes}, t.TempDir(), io.Discard)
	t.Cleanup(e.Stop)
	return e
}

func TestADisturbedBatchIsMeasuredAgainWithTheSameSeeds(t *testing.T) {
	for disturbed, want := range map[int]int{0: 1, 1: 2, 9: 3} {
		fake, task := &fakeLab{disturbed: disturbed}, taskOf(t, "requests: 2\nwarmup: 1\nremeasure: 2")
		task.Open = fake.open
		attempts, err := start(t, 1).Measure(t.Context(), task)
		sweeptest.Check(t, err)
		if len(attempts) != want || fake.closed != want || !slices.Equal(fake.seeds, slices.Repeat([]uint64{9, 10, 11}, want)) {
			t.Fatalf("%d attempts in %+v, want %d", len(attempts), fake, want)
		}
		for i, a := range attempts {
			if a.Batch.Attempt != i || len(a.Batch.Requests) != 2 || (a.Batch.Disturbed != "") != (i < disturbed) {
				t.Errorf("attempt %d of which %d are disturbed: %+v", i, disturbed, a.Batch)
			}
		}
	}
}

func TestAPauseCostsOnlyTheRequestThatItHit(t *testing.T) {
	for remeasure, seeds := range map[string]int{"2": 21, "0": 20} {
		fake, task := &fakeLab{paused: 4}, taskOf(t, "requests: 20\nwarmup: 0\nremeasure: "+remeasure)
		task.Open = fake.open
		attempts, err := start(t, 1).Measure(t.Context(), task)
		sweeptest.Check(t, err)
		first, last := attempts[0].Batch, attempts[len(attempts)-1].Batch
		if len(fake.seeds) != seeds || fake.opened != 1 || len(last.Requests) != 20 || last.Requests[3].Index != 3 || first.Disturbed == "" {
			t.Fatalf("remeasure %s: %d attempts in %+v", remeasure, len(attempts), fake)
		}
		if mended := seeds > 20; mended && (fake.seeds[20] != fake.seeds[3] || len(first.Requests) != 1 || first.Requests[0].Index != 3 || last.Disturbed != "" || last.Attempt != 1) {
			t.Errorf("the attempts are %+v and %+v", first, last)
		}
	}
}

func TestOnlyAFaultThatPassesStartsABatchOver(t *testing.T) {
	died := errors.New("the server died")
	for _, c := range []struct {
		broken, opened int
		fault, want    error
	}{
		{1, 2, rig.ErrClockStepped, nil},
		{99, rig.MostTries, rig.ErrClockStepped, rig.ErrClockStepped},
		{1, 1, died, died},
	} {
		fake, task := &fakeLab{broken: c.broken, fault: c.fault}, taskOf(t, "requests: 4\nwarmup: 0\nworkers: 2")
		task.Open = fake.open
		attempts, err := start(t, 1).Measure(t.Context(), task)
		if !errors.Is(err, c.want) || fake.opened != c.opened || fake.closed != c.opened || (len(attempts) == 1) != (err == nil) {
			t.Errorf("%+v: %d attempts in %+v, and %v", c, len(attempts), fake, err)
		}
	}
}

func TestLanesFillAndWhatMeasuresTheCPURunsAlone(t *testing.T) {
	const lanes = 3
	shared, alone := taskOf(t, "rtt: 20ms").Job, taskOf(t, "workers: 2").Job
	var mu sync.Mutex
	var open, most, done int
	full := make(chan struct{})
	fill := sync.OnceFunc(func() { close(full) })
	jobs := append([]Job{alone}, slices.Repeat([]Job{shared}, 2*lanes)...)
	sweeptest.Check(t, start(t, lanes).Sweep(t.Context(), jobs, func(_ context.Context, j Job) error {
		mu.Lock()
		open++
		if most = max(most, open); j == alone && (open > 1 || done < 2*lanes) {
			t.Errorf("a load began with %d lanes open and %d batches done", open, done)
		}
		if open == lanes || j == alone {
			fill()
		}
		mu.Unlock()
		<-full
		mu.Lock()
		defer mu.Unlock()
		open, done = open-1, done+1
		return nil
	}))
	if most != lanes || done != len(jobs) {
		t.Errorf("%d jobs were done, up to %d at once", done, most)
	}
}
