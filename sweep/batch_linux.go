package sweep

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep/internal/rig"
)

// measureUndisturbed measures a batch, and again while the guard distrusts it.
// Each attempt has the same seeds, so the choice cannot favour lucky losses.
func (r *runner) measureUndisturbed(ctx context.Context, j job) error {
	var superseded []archive.Attempt
	for attempt := 0; ; attempt++ {
		batch, captures, err := r.measure(ctx, j)
		if err != nil {
			return err
		}
		if batch.Attempt = attempt; batch.Disturbed != "" {
			r.lanes.noteDisturbed(batch.Disturbed)
		}
		if batch.Disturbed == "" || attempt == r.plan.grid.Remeasure || r.plan.single {
			return r.writer.AddBatch(batch, captures, superseded...)
		}
		superseded = append(superseded, archive.Attempt{Batch: batch, Captures: captures})
		r.lanes.meter.Extend(j.warmup+j.requests, float64(j.warmup+j.requests)*weight(j.profile, r.lanes.limit))
	}
}

// measure runs one batch in a lab of its own.
func (r *runner) measure(ctx context.Context, j job) (batch archive.Batch, captures archive.Captures, err error) {
	setup := r.setups[j.profile.ID]
	started := time.Now()
	bench, err := rig.Open(ctx, setup)
	if err != nil {
		return batch, captures, err
	}
	defer func() { err = errors.Join(err, bench.Close()) }()
	batch = archive.Batch{
		Profile: j.profile.ID, Index: j.index, Run: r.runID, Started: started.UTC(), Link: setup.Lab.Link, Warmup: j.warmup,
		ServerCommand: bench.ServerCommand.Argv, ClientCommand: bench.ClientCommand.Argv,
	}
	keeper, err := newKeeper(setup.Scratch, r.plan.grid.Capture, j.profile.RTT)
	if err != nil {
		return batch, captures, err
	}
	defer func() { err = errors.Join(err, keeper.close()) }()
	var lateness []time.Duration
	var spans [][2]time.Time
	for i := -j.warmup; i < j.requests; i++ {
		result, err := r.lanes.request(ctx, bench, j.profile, j.warmup+i, r.plan.trial(j, i))
		if err != nil {
			return batch, captures, err
		}
		result.Record.Index = j.first + i
		if i >= 0 {
			if err := keeper.offer(result); err != nil {
				return batch, captures, err
			}
			r.drops.note(j.profile, result)
			r.options.Trace(traceOf(bench, result))
			batch.Requests = append(batch.Requests, result.Record)
			spans = append(spans, [2]time.Time{result.Launched, result.Ended})
			lateness = append(lateness, result.Link.Lateness...)
		}
		keeper.learn(result.Record)
	}
	if len(lateness) > 0 {
		slices.Sort(lateness)
		batch.LinkLateP99 = rig.Millis(lateness[(len(lateness)*99+99)/100-1])
	}
	r.lanes.machine.CatchUp()
	for i, span := range spans {
		batch.Requests[i].Stolen = rig.Millis(r.lanes.machine.Stolen(span[0], span[1]))
	}
	batch.Disturbed = guard(batch.Requests)
	batch.Seconds = time.Since(started).Seconds()
	captures, err = keeper.captures()
	return batch, captures, err
}

// trial seeds the link for a batch's request i, which is negative for a warm-up.
func (p *Plan) trial(j job, i int) lab.Trial {
	request := []int{j.first + max(i, 0), min(i, 0)}
	return lab.Trial{
		SeedToServer: p.seed(j.profile.ID, request, "to server"),
		SeedToClient: p.seed(j.profile.ID, request, "to client"),
		Drops:        j.profile.Drops,
	}
}
