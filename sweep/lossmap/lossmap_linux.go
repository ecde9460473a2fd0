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
	// A lone map is bound by its slowest batch, and so has many short ones. Maps that share
	// the machine are bound by its CPU, and save labs with batches up to mostStretch times as long.
	batchMS, mostStretch, longestBatch = 3800, 4, 24
	// mapsAtOnce keeps the lanes busy while one map waits for its last trials.
	mapsAtOnce = 6
	// usualTrials stands in for a map's size until its packets are counted, and usualSearch for a search's.
	usualTrials, usualSearch = 1500, 100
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
	usual := map[bool]int{false: usualTrials, true: usualSearch}[search]
	for i := range profiles {
		r.Engine.Expect(&profiles[i], usual)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(mapsAtOnce)
	// Long round trips need lanes and short ones CPU, so they do best mixed.
	for _, i := range rand.New(rand.NewPCG(r.Plan.Seed("maps"), 0)).Perm(len(profiles)) {
		m := &mapping{session: r, profile: &profiles[i], stretch: min(len(profiles), mostStretch), expected: usual}
		group.Go(func() error { return m.make(ctx, search) })
	}
	return group.Wait()
}

// mapping is a map under way.
type mapping struct {
	archive.LossMap
	session *sweep.Session
	profile *grid.Profile
	random  *rand.Rand
	stretch int
	// expected is how many more requests the progress display has been told of.
	expected int
}

// make works in three rounds, since each tells what the next should lose.
func (m *mapping) make(ctx context.Context, search bool) error {
	r, p := m.session, m.profile
	patience := max(leastPatience, patienceFactor*r.Plan.Grid.TimeoutOf(*p))
	m.LossMap = archive.LossMap{ID: p.ID, Run: r.RunID, Axes: p.Columns(), Timeout: rig.Millis(r.Plan.Grid.TimeoutOf(*p)).Value, Spans: []int{0}}
	m.Search, m.Patience = search, rig.Millis(patience).Value
	delete(m.Axes, "loss_pct")
	delete(m.Axes, "repeat")
	if p.ClientCommand == nil && r.Setups[p.ID].Persistent == nil {
		m.Axes["client"] = "s_client"
	}
	m.random = rand.New(rand.NewPCG(r.Plan.Seed(p.ID, "map"), 0))

	if err := m.try(ctx, make([]archive.Trial, pilotTrials), m.stretch, batchMS); err != nil {
		return err
	}
	clean := mostPackets(m.Trials)
	if clean == 0 && search {
		return r.Writer.AddMap(m.LossMap) // the gate says so
	} else if clean == 0 {
		return fmt.Errorf("%s: no request succeeds even without loss, so there is nothing to map; `pqlab run` shows why", p)
	}
	second := singlesAmong(&m.LossMap).lacking(clean, leastRepeats)
	if !search {
		second = append(singlesAmong(&m.LossMap).lacking(clean, firstRepeats), make([]archive.Trial, 2*pilotTrials)...)
	}
	if err := m.try(ctx, second, 4*m.stretch, batchMS/2); err != nil {
		return err
	}
	var third []archive.Trial
	if m.Spans = append(m.Spans, clean); !search {
		third = m.planLastRound()
	}
	failed := suspectsAmong(m.Trials)
	suspects := slices.Concat(failed, skipped(m.Trials))
	group, both := errgroup.WithContext(ctx)
	group.Go(func() error { return examine(both, r, p, suspects, patience) })
	group.Go(func() error { return m.try(both, third, longestBatch, batchMS) })
	if err := group.Wait(); err != nil {
		return err
	}
	// A loss that failed only among the repeats is examined too.
	late := slices.DeleteFunc(suspectsAmong(m.Trials), func(s archive.Suspect) bool {
		return slices.ContainsFunc(failed, func(known archive.Suspect) bool { return known.Packet == s.Packet })
	})
	if err := examine(ctx, r, p, late, patience); err != nil {
		return err
	}
	for i, suspect := range suspects {
		isLate := slices.ContainsFunc(late, func(s archive.Suspect) bool { return s.Packet == suspect.Packet })
		if i < len(failed) || suspect.Failures > 0 && !isLate {
			m.Suspects = append(m.Suspects, suspect)
		}
	}
	m.Suspects = append(m.Suspects, late...)
	weighSingles(&m.LossMap)
	return r.Writer.AddMap(m.LossMap)
}

// planLastRound lists the single losses that are still uncertain, and the trials with several.
func (m *mapping) planLastRound() []archive.Trial {
	// A loss lengthens the exchange by its retransmission and a few ACKs.
	const growth = 2
	known := singlesAmong(&m.LossMap)
	m.Spans[1] = mostPackets(slices.DeleteFunc(slices.Clone(m.Trials), func(t archive.Trial) bool { return t.Lose != nil }))
	trials := append(known.lacking(m.Spans[1], firstRepeats), make([]archive.Trial, cleanTrials-len(known[0]))...)
	for i, count := range multipleTrials {
		span := max(mostPackets(m.Trials)+i*growth, i+2)
		drawn := multipleLosses(m.random, i+2, span, count)
		if m.Spans = append(m.Spans, span); i == 0 {
			drawn = known.thinned(drawn)
		}
		trials = append(trials, drawn...)
	}
	return trials
}

// try runs trials in lanes, in batches of at most a size and about a time, and adds them to the map.
func (m *mapping) try(ctx context.Context, trials []archive.Trial, size, ms int) error {
	r, batches := m.session, singlesAmong(&m.LossMap).dealt(m.random, trials, size, float64(m.stretch*ms))
	var jobs []engine.Job
	for i, batch := range batches {
		jobs = append(jobs, engine.Job{Profile: m.profile, Index: i, Span: grid.Span{Requests: len(batch), Warmup: 1}})
	}
	if m.expected -= len(trials) + len(batches); size == longestBatch { // the last round, so now all is known
		r.Engine.Expect(m.profile, -m.expected)
	}
	var tally sync.Mutex
	err := r.Engine.Run(ctx, jobs, func(ctx context.Context, j engine.Job) error {
		batch := batches[j.Index]
		attempts, err := r.Measure(ctx, engine.Task{
			Job: j, Capture: "none",
			Trial: func(i int) lab.Trial {
				if i < 0 {
					return lab.Trial{}
				}
				return lab.Trial{Places: batch[i].Lose}
			},
			Observe: func(i int, result *rig.Result) { observe(&batch[i], result) },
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
	m.Trials = append(m.Trials, slices.Concat(batches...)...)
	return err
}

// observe notes how a trial went.
func observe(trial *archive.Trial, result *rig.Result) {
	*trial = archive.Trial{Lose: trial.Lose, Weight: trial.Weight, Packets: result.Link.Packets}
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
