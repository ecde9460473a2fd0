package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep/rig"
)

// measureUndisturbed measures a batch, and again while the guard distrusts it.
// Each attempt has the same seeds, so the choice cannot favour lucky losses.
// The last attempt is the one that counts.
func (r *runner) measureUndisturbed(ctx context.Context, j job) (attempts []archive.Attempt, err error) {
	for {
		batch, captures, err := r.measureWhole(ctx, j)
		// This comes first, since a stack that is being replaced also makes a batch fail.
		if err := checkUnchanged(r.setups[j.profile.ID]); err != nil {
			return nil, r.explainShortage(err)
		}
		if err = r.explainShortage(err); err != nil && !r.plan.single {
			if r.plan.HasCommands() {
				return nil, fmt.Errorf("%s: %w; what is finished is kept", j.profile, err)
			}
			return nil, fmt.Errorf("%s: %w; what is finished is kept, and the same command resumes", j.profile, err)
		} else if err != nil {
			return nil, err
		}
		if batch.Attempt = len(attempts); batch.Disturbed != "" {
			r.lanes.noteDisturbed(batch.Disturbed)
		}
		attempts = append(attempts, archive.Attempt{Batch: batch, Captures: captures})
		if batch.Disturbed == "" || batch.Attempt == r.plan.grid.Remeasure || r.plan.single {
			return attempts, nil
		}
		r.lanes.expect(j.profile, j.warmup+j.requests)
	}
}

// measureWhole starts a batch over if it broke off through a fault that has passed.
func (r *runner) measureWhole(ctx context.Context, j job) (archive.Batch, archive.Captures, error) {
	for try := 1; ; try++ {
		began := time.Now()
		batch, captures, err := r.measure(ctx, j)
		switch {
		case err == nil || ctx.Err() != nil || try == rig.MostTries:
			return batch, captures, err
		case underLoad(j.profile) && errors.Is(err, rig.ErrClockStepped):
			r.lanes.noteClockStep()
		case r.lanes.stoodStill(began): // which runs out the wait for a server or a worker
		default:
			return batch, captures, err
		}
	}
}

// mostDrops bounds a record's list of lost packets, as far as a ladder goes. Its count stays whole.
const mostDrops = 1000

// measure runs one batch in a lab of its own.
func (r *runner) measure(ctx context.Context, j job) (batch archive.Batch, captures archive.Captures, err error) {
	if j.profile.Primitive != "" {
		batch, err = r.timePrimitive(ctx, j)
		return batch, captures, err
	}
	setup := r.setups[j.profile.ID]
	if err := rig.CheckRoom(setup.Scratch); err != nil {
		return batch, captures, err
	}
	started := time.Now()
	bench, err := rig.Open(ctx, setup)
	if err != nil {
		return batch, captures, err
	}
	defer func() { err = errors.Join(err, bench.Close()) }()
	batch = archive.Batch{
		Profile: j.profile.ID, Index: j.index, Run: r.runID, Started: started.UTC(), Link: setup.Lab.Link, Warmup: j.warmup,
	}
	bench.Describe(&batch)
	kept := r.plan.grid.Capture
	if j.trials != nil {
		kept = "none"
	}
	keeper, err := newKeeper(setup.Scratch, kept, j.profile.RTT)
	if err != nil {
		return batch, captures, err
	}
	defer func() { err = errors.Join(err, keeper.close()) }()
	var spans [][2]time.Time
	keep := func(i int, result *rig.Result) error {
		result.Record.Index = j.first + i
		result.KeyLog = archivedKeys(r.plan.grid, j.profile, result.KeyLog)
		result.ClientPackets, result.ServerPackets = archivedPackets(r.plan.grid, j.profile, result.ClientPackets, result.ServerPackets)
		if err := keeper.offer(result); err != nil {
			return err
		}
		if j.trials != nil {
			observe(&j.trials[i], result)
		}
		r.drops.note(j.profile, result)
		r.options.Trace(traceOf(bench, result))
		if len(result.Record.Drops) > mostDrops {
			result.Record.Drops = slices.Clone(result.Record.Drops[:mostDrops])
		}
		batch.Requests, spans = append(batch.Requests, result.Record), append(spans, [2]time.Time{result.Launched, result.Ended})
		keeper.learn(result.Record)
		return nil
	}

	late := lateness{}
	for i := -j.warmup; i < 0 || i < j.requests && !underLoad(j.profile); i++ {
		result, err := r.lanes.request(ctx, bench, j.profile, j.warmup+i, r.plan.trial(j, i))
		if err == nil && i >= 0 {
			late.add(result.Link.Lateness)
			err = keep(i, result)
		}
		if err != nil {
			return batch, captures, err
		}
		keeper.learn(result.Record)
	}
	if underLoad(j.profile) {
		// Waiting for the CPU is what a load measures, so the guard stands aside.
		if err := r.applyLoad(ctx, bench, j, &batch, late, keep); err != nil {
			return batch, captures, err
		}
	} else {
		r.lanes.machine.CatchUp()
		for i, span := range spans {
			batch.Requests[i].Stolen = rig.Millis(r.lanes.machine.Stolen(span[0], span[1]))
		}
		batch.Disturbed, batch.Seconds = guard(batch.Requests), time.Since(started).Seconds()
	}
	batch.LinkLateP99, batch.Priority = late.p99(), bench.Priority()
	return batch, keeper.captures(), nil
}

// trial seeds the link for a batch's request i, which is negative for a warm-up.
func (p *Plan) trial(j job, i int) lab.Trial {
	if j.trials != nil {
		return j.linkTrial(i)
	}
	request := []int{j.first + max(i, 0), min(i, 0)}
	return lab.Trial{
		SeedToServer: p.seed(j.profile.ID, request, "to server"),
		SeedToClient: p.seed(j.profile.ID, request, "to client"),
		Drops:        j.profile.Drops,
	}
}
