// Package lossmap loses each packet of a request in turn, and then several, and stores what each loss costs.
package lossmap

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/words"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/sweep"
	"github.com/pqlab/pqlab/sweep/engine"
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

// Make makes the loss maps that the archive still lacks: one for each
// profile of the plan, whatever its loss rate and repeat. With no client named
// it takes the persistent one where the stack allows.
func Make(ctx context.Context, p *sweep.Plan, options sweep.Options, client string) error {
	var profiles []grid.Profile
	for _, profile := range p.Profiles {
		if err := refuseUnmappable(p, profile, "leave it out with --only"); err != nil {
			return err
		}
		if mapped := profile.ForMap(client); !slices.ContainsFunc(profiles, func(other grid.Profile) bool { return other.ID == mapped.ID }) {
			profiles = append(profiles, mapped)
		}
	}
	return p.Do(ctx, options, sweep.Work{Profiles: profiles, Maps: true, AnyClient: client == "", Measure: func(ctx context.Context, r *sweep.Session, profiles []grid.Profile) error {
		fmt.Fprintf(r.Log, "making %s in %s\n", words.Count(len(profiles), "loss map"), r.Out)
		return mapAll(ctx, r, profiles, false)
	}})
}

func refuseUnmappable(p *sweep.Plan, profile grid.Profile, remedy string) error {
	if profile.Response == axis.NoResponse || profile.Session == endpoint.KeptAlive {
		return &grid.Error{Source: p.Grid.Name, Message: profile.String() + " cannot be mapped: a map follows a new connection to its first response byte; " + remedy}
	}
	return nil
}

// mapAll makes maps, or with search only as much of each as finds its hangs.
func mapAll(ctx context.Context, r *sweep.Session, profiles []grid.Profile, search bool) error {
	for i := range profiles {
		r.Engine.Expect(&profiles[i], expectedTrials(search))
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(mapsAtOnce)
	// Long round trips need lanes and short ones CPU, so they do best mixed.
	for _, i := range rand.New(rand.NewPCG(r.Plan.Seed("maps"), 0)).Perm(len(profiles)) {
		group.Go(func() error { return mapLosses(ctx, r, &profiles[i], search) })
	}
	return group.Wait()
}

// extent is how many requests a map makes without loss, how often at most it loses
// each packet, and how many trials have two losses, three, and so on.
func extent(search bool) (clean, repeats int, multiple []int) {
	if search {
		return searchClean, leastRepeats, nil
	}
	return cleanTrials, singleRepeats, multipleTrials
}

// expectedTrials is about how many requests a map makes, before its packets are counted.
func expectedTrials(search bool) int {
	clean, repeats, multiple := extent(search)
	trials := clean + repeats*usualPackets
	for _, count := range multiple {
		trials += count
	}
	return trials + trials/mapBatch
}

// mapLosses works in three rounds, since each tells how many packets the next can lose.
func mapLosses(ctx context.Context, r *sweep.Session, p *grid.Profile, search bool) error {
	cleanCount, repeats, multipleCounts := extent(search)
	patience := max(leastPatience, patienceFactor*r.Plan.Grid.TimeoutOf(*p))
	m := archive.LossMap{ID: p.ID, Run: r.RunID, Axes: p.Columns(), Timeout: rig.Millis(r.Plan.Grid.TimeoutOf(*p)).Value, Spans: []int{0}}
	m.Search, m.Patience = search, rig.Millis(patience).Value
	delete(m.Axes, "loss_pct")
	delete(m.Axes, "repeat")
	if p.ClientCommand == nil && r.Setups[p.ID].Persistent == nil {
		m.Axes["client"] = "s_client"
	}
	random := rand.New(rand.NewPCG(r.Plan.Seed(p.ID, "map"), 0))
	round := func(ctx context.Context, trials []archive.Trial) error {
		// Shuffled, the batches take about equally long, and a bad moment is not one packet's alone.
		random.Shuffle(len(trials), func(a, b int) { trials[a], trials[b] = trials[b], trials[a] })
		err := try(ctx, r, p, &m, trials)
		m.Trials = append(m.Trials, trials...)
		return err
	}

	if err := round(ctx, make([]archive.Trial, cleanCount)); err != nil {
		return err
	}
	clean := mostPackets(m.Trials)
	if clean == 0 && search {
		return r.Writer.AddMap(m) // the gate says so
	} else if clean == 0 {
		return fmt.Errorf("%s: no request succeeds even without loss, so there is nothing to map; `pqlab run` shows why", p)
	}
	singles := singleLosses(clean, repeats)
	r.Engine.Expect(p, (len(singles)-repeats*usualPackets)*(mapBatch+1)/mapBatch)
	if err := round(ctx, singles); err != nil {
		return err
	}
	// A loss lengthens the exchange by its retransmission and a few ACKs.
	const growth = 2
	m.Spans = append(m.Spans, clean)
	var multiple []archive.Trial
	for i, count := range multipleCounts {
		span := max(mostPackets(m.Trials)+i*growth, i+2)
		m.Spans, multiple = append(m.Spans, span), append(multiple, multipleLosses(random, i+2, span, count)...)
	}
	failed := suspectsAmong(m.Trials)
	suspects := slices.Concat(failed, skipped(m.Trials))
	group, both := errgroup.WithContext(ctx)
	group.Go(func() error { return examine(both, r, p, suspects, patience) })
	group.Go(func() error { return round(both, multiple) })
	if err := group.Wait(); err != nil {
		return err
	}
	for i, suspect := range suspects {
		if i < len(failed) || suspect.Failures > 0 {
			m.Suspects = append(m.Suspects, suspect)
		}
	}
	return r.Writer.AddMap(m)
}

// try runs trials in lanes, and fills in how each went.
func try(ctx context.Context, r *sweep.Session, p *grid.Profile, m *archive.LossMap, trials []archive.Trial) error {
	var jobs []engine.Job
	for first := 0; first < len(trials); first += mapBatch {
		jobs = append(jobs, engine.Job{Profile: p, Span: grid.Span{First: first, Requests: min(mapBatch, len(trials)-first), Warmup: 1}})
	}
	var tally sync.Mutex
	return r.Engine.Run(ctx, jobs, func(ctx context.Context, j engine.Job) error {
		attempts, err := r.Measure(ctx, engine.Task{
			Job: j, Capture: "none",
			Trial: func(i int) lab.Trial {
				if i < 0 {
					return lab.Trial{}
				}
				return lab.Trial{Places: trials[j.First+i].Lose}
			},
			Observe: func(i int, result *rig.Result) { observe(&trials[j.First+i], result) },
		})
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

// observe notes how a trial went.
func observe(trial *archive.Trial, result *rig.Result) {
	*trial = archive.Trial{Lose: trial.Lose, Packets: result.Link.Packets}
	if result.Record.OK {
		trial.TTFB = result.Record.TTFB
	}
	if drop, lost := chosenDrop(result); lost && len(trial.Lose) == 1 {
		trial.Packet, trial.Bytes = drop.Packet, drop.Length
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
