package sweep

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/stack"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/rig"
)

const (
	// Trials with losses are slow, so a map's batches are short.
	mapBatch = 22
	// mapsAtOnce keeps the lanes busy while one map waits for its last trials.
	mapsAtOnce = 6
	// usualPackets stands in for the length of an exchange until it is known.
	usualPackets = 24
)

// MapLosses makes the loss maps that the archive still lacks: one for each
// profile of the plan, whatever its loss rate and repeat. With no client named
// it takes the persistent one where the stack allows.
func (p *Plan) MapLosses(ctx context.Context, options Options, client string) error {
	var profiles []grid.Profile
	for _, profile := range p.profiles {
		if profile.Response == grid.NoResponse || profile.Session == stack.KeptAlive {
			return &InputError{Source: p.Name(), Message: profile.String() + " cannot be mapped: a map follows a new connection to its first response byte; leave it out with --only"}
		}
		if mapped := profile.ForMap(client); !slices.ContainsFunc(profiles, func(other grid.Profile) bool { return other.ID == mapped.ID }) {
			profiles = append(profiles, mapped)
		}
	}
	r := &runner{plan: p, options: options, anyClient: client == ""}
	lacking := func() []grid.Profile {
		profiles = slices.DeleteFunc(profiles, func(profile grid.Profile) bool { return r.writer != nil && r.writer.HasMap(profile.ID) })
		return profiles
	}
	return r.run(ctx, "every map", lacking, func() error {
		profiles = slices.DeleteFunc(profiles, func(profile grid.Profile) bool { return r.setups[profile.ID].Stack == nil })
		fmt.Fprintf(r.options.Log, "making %s in %s\n", count(len(profiles), "loss map"), options.Out)
		r.lanes = startLanes(r.options.Log, p.grid.Lanes)
		defer r.lanes.stop()
		for i := range profiles {
			r.lanes.expect(&profiles[i], expectedTrials())
		}
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(mapsAtOnce)
		// Long round trips need lanes and short ones CPU, so they do best mixed.
		for _, i := range rand.New(rand.NewPCG(p.seed("maps"), 0)).Perm(len(profiles)) {
			group.Go(func() error { return r.mapLosses(ctx, &profiles[i]) })
		}
		return group.Wait()
	})
}

// expectedTrials is about how many requests a map makes, before its packets are counted.
func expectedTrials() int {
	trials := cleanTrials + singleRepeats*usualPackets
	for _, count := range multipleTrials {
		trials += count
	}
	return trials + trials/mapBatch
}

// mapLosses works in three rounds, since each tells how many packets the next can lose.
func (r *runner) mapLosses(ctx context.Context, p *grid.Profile) error {
	m := archive.LossMap{ID: p.ID, Run: r.runID, Axes: p.Columns(), Timeout: rig.Millis(r.plan.grid.Timeout).Value, Spans: []int{0}}
	delete(m.Axes, "loss_pct")
	delete(m.Axes, "repeat")
	if r.setups[p.ID].Persistent == nil {
		m.Axes["client"] = "s_client"
	}
	random := rand.New(rand.NewPCG(r.plan.seed(p.ID, "map"), 0))
	round := func(trials []archive.Trial) error {
		// Shuffled, the batches take about equally long, and a bad moment is not one packet's alone.
		random.Shuffle(len(trials), func(a, b int) { trials[a], trials[b] = trials[b], trials[a] })
		err := r.try(ctx, p, &m, trials)
		m.Trials = append(m.Trials, trials...)
		return err
	}

	if err := round(make([]archive.Trial, cleanTrials)); err != nil {
		return err
	}
	clean := mostPackets(m.Trials)
	if clean == 0 {
		return fmt.Errorf("%s: no request succeeds even without loss, so there is nothing to map; `pqlab run` shows why", p)
	}
	singles := singleLosses(clean)
	r.lanes.expect(p, (len(singles)-singleRepeats*usualPackets)*(mapBatch+1)/mapBatch)
	if err := round(singles); err != nil {
		return err
	}
	// A loss lengthens the exchange by its retransmission and a few ACKs.
	const growth = 2
	m.Spans = append(m.Spans, clean)
	var multiple []archive.Trial
	for i, count := range multipleTrials {
		span := max(mostPackets(m.Trials)+i*growth, i+2)
		m.Spans, multiple = append(m.Spans, span), append(multiple, multipleLosses(random, i+2, span, count)...)
	}
	if err := round(multiple); err != nil {
		return err
	}
	return r.writer.AddMap(m)
}

// try runs trials in lanes, and fills in how each went.
func (r *runner) try(ctx context.Context, p *grid.Profile, m *archive.LossMap, trials []archive.Trial) error {
	var jobs []job
	for batch := range slices.Chunk(trials, mapBatch) {
		jobs = append(jobs, job{profile: p, requests: len(batch), warmup: 1, trials: batch})
	}
	var tally sync.Mutex
	return r.lanes.run(ctx, jobs, func(ctx context.Context, j job) error {
		attempts, err := r.measureUndisturbed(ctx, j)
		if err != nil {
			return err
		}
		tally.Lock()
		defer tally.Unlock()
		m.Batches++
		m.Remeasured += min(len(attempts)-1, 1)
		if attempts[len(attempts)-1].Batch.Disturbed != "" {
			m.Disturbed++
		}
		return nil
	})
}

// linkTrial sets the link up for a map's request i, which is negative for a warm-up.
func (j job) linkTrial(i int) lab.Trial {
	if i < 0 {
		return lab.Trial{}
	}
	return lab.Trial{Places: j.trials[i].Lose}
}

// observe notes how a trial went.
func observe(trial *archive.Trial, result *rig.Result) {
	*trial = archive.Trial{Lose: trial.Lose, Packets: result.Link.Packets}
	if result.Record.OK {
		trial.TTFB = result.Record.TTFB
	}
	c := result.Connection
	if c == nil {
		return
	}
	ladder := c.Ladder()
	if result.Record.OK && c.FirstByte > 0 {
		trial.Packets = 0
		for _, segment := range ladder {
			if segment.At <= c.FirstByte {
				trial.Packets++
			}
		}
	}
	if len(trial.Lose) != 1 || len(result.Record.Drops) != 1 {
		return
	}
	trial.Packet, trial.Bytes = result.Record.Drops[0].Packet, result.Record.Drops[0].Length
	for _, segment := range ladder {
		if segment.Lost {
			trial.Message = strings.Join(segment.Messages, ", ")
			break
		}
	}
	for _, wait := range result.Record.Waits {
		if wait.Packet == trial.Packet {
			trial.Recovery = wait.Recovery
		}
	}
}
