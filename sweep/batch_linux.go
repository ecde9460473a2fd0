package sweep

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep/internal/rig"
)

// cleanCaptures is how many of a profile's first requests are kept for comparison.
const cleanCaptures = 3

// measureUndisturbed measures a batch, and again while the guard distrusts it.
// Each attempt has the same seeds, so the choice cannot favour lucky losses.
func (r *runner) measureUndisturbed(ctx context.Context, j job) error {
	for attempt := 0; ; attempt++ {
		batch, captures, err := r.measure(ctx, j)
		if err != nil {
			return err
		}
		if batch.Attempt = attempt; batch.Disturbed != "" {
			r.lanes.noteDisturbed(batch.Disturbed)
		}
		if batch.Disturbed == "" || attempt == r.plan.grid.Remeasure || r.plan.single {
			return r.writer.AddBatch(batch, captures)
		}
		r.lanes.meter.Extend(j.warmup+j.requests, j.weight())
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
	keeper := newKeeper(r.plan.grid.Capture, j.profile.RTT)
	var lateness []time.Duration
	var spans [][2]time.Time
	for i := -j.warmup; i < j.requests; i++ {
		result, err := r.lanes.request(ctx, bench, j.profile, r.plan.trial(j, i))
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
	return batch, archive.Captures{Client: keeper.client.Bytes(), Server: keeper.server.Bytes()}, nil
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

// keeper decides, as requests come, whose packets go into the archive.
type keeper struct {
	mode           string
	client, server *capture.Recording
	// A request is slow once it is margin behind the fastest so far, in ms.
	fastest, margin float64
}

func newKeeper(mode string, rtt time.Duration) *keeper {
	return &keeper{
		mode: mode, client: capture.NewRecording("client"), server: capture.NewRecording("server"),
		fastest: math.Inf(1), margin: rig.Millis(min(max(rtt/2, 15*time.Millisecond), 50*time.Millisecond)).Value,
	}
}

func (k *keeper) learn(record archive.Request) {
	// A request that lost a packet may be slow itself, and is no yardstick.
	if record.OK && record.LinkDrops.Value == 0 {
		k.fastest = min(k.fastest, record.TTFB.Value)
	}
}

func (k *keeper) offer(result *rig.Result) error {
	record := &result.Record
	slow := !record.OK || math.IsInf(k.fastest, 1) || record.TTFB.Value > k.fastest+k.margin
	record.Captured = k.mode == "all" || k.mode == "slow" && (slow || record.Index < cleanCaptures)
	if !record.Captured {
		return nil
	}
	return errors.Join(k.client.Add(result.ClientPackets, result.KeyLog), k.server.Add(result.ServerPackets, result.KeyLog))
}
