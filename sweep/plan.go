// Package sweep turns a grid into a plan, and runs the plan into an archive.
package sweep

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/sweep/grid"
)

// Override replaces a key of a grid with the value of the flag --Key.
type Override struct{ Key, Value string }

// Flag is the name and help of a flag that sets an axis.
type Flag struct{ Name, Help string }

// InputError is a mistake in a grid or a flag.
type InputError struct {
	// Source is the file or the flag, such as "--rtt".
	Source string
	// Line counts from 1, and is 0 for a flag or a file as a whole.
	Line int
	// Message is the cause, then the remedy.
	Message string
}

func (e *InputError) Error() string { return (*grid.Error)(e).Error() }

// asInputError gives a mistake that the grid reader found its public type.
func asInputError(err error) error {
	if mistake, ok := errors.AsType[*grid.Error](err); ok {
		return (*InputError)(mistake)
	}
	return err
}

func gridOverrides(overrides []Override) []grid.Override {
	converted := make([]grid.Override, len(overrides))
	for i, o := range overrides {
		converted[i] = o
	}
	return converted
}

// Plan is a checked grid, and the profiles of it that are to be run.
type Plan struct {
	grid     *grid.Grid
	profiles []grid.Profile
	// single marks a plan from flags, whose errors should not speak of a sweep.
	single bool
	// shard is the part of the grid that profiles was narrowed to.
	shard Shard
}

// Load reads a grid file or, where there is none, the built-in grid of that
// name. Filters of the form AXIS=VALUE select a slice of it.
func Load(file string, only []string, overrides ...Override) (*Plan, error) {
	g, err := grid.Load(file, gridOverrides(overrides)...)
	if err != nil {
		return nil, asInputError(err)
	}
	return planOnly(g, only)
}

// FromFlags plans a grid that has no file. Unless the flags name another, its configuration is hybrid.
func FromFlags(name string, only []string, overrides ...Override) (*Plan, error) {
	if !slices.ContainsFunc(overrides, func(o Override) bool { return slices.Contains([]string{"tls", "group", "cert", "chain"}, o.Key) }) {
		overrides = append(slices.Clip(overrides), Override{Key: "tls", Value: "hybrid"})
	}
	g, err := grid.FromFlags(name, gridOverrides(overrides)...)
	if err != nil {
		return nil, asInputError(err)
	}
	return planOnly(g, only)
}

func planOnly(g *grid.Grid, only []string) (*Plan, error) {
	profiles, err := g.Only(only)
	if err == nil {
		err = g.CheckWorkers(profiles)
	}
	if err != nil {
		return nil, asInputError(err)
	}
	return &Plan{grid: g, profiles: profiles}, nil
}

// LossRates reads a list of loss rates as --loss takes them, and returns them in percent.
func LossRates(text string) (rates []float64, err error) {
	plan, err := FromFlags("", nil, Override{Key: "loss", Value: text})
	if err != nil {
		return nil, err
	}
	for _, profile := range plan.profiles {
		rate, err := strconv.ParseFloat(profile.Columns()["loss_pct"], 64)
		if err != nil {
			return nil, err
		}
		rates = append(rates, rate)
	}
	return rates, nil
}

// ProfileFlags lists the flags that describe one profile.
func ProfileFlags() []Flag {
	var flags []Flag
	for _, key := range grid.Axes() {
		flags = append(flags, Flag(key))
	}
	return flags
}

// Single plans one profile from flags. Unless they say otherwise, it is one
// hybrid request with no warm-up, and every packet is kept.
func Single(overrides ...Override) (*Plan, error) {
	g, err := grid.Single("run", gridOverrides(overrides)...)
	if err == nil {
		err = g.CheckWorkers(g.Profiles)
	}
	if err != nil {
		return nil, asInputError(err)
	}
	return &Plan{grid: g, profiles: g.Profiles, single: true}, nil
}

// Select returns the IDs of an archive's profiles that match filters of the form AXIS=VALUE.
func Select(m archive.Manifest, only []string) ([]string, error) {
	ids, err := grid.Archived(m, only)
	return ids, asInputError(err)
}

// Name is the grid's name.
func (p *Plan) Name() string { return p.grid.Name }

// job is one batch of one profile.
type job struct {
	profile *grid.Profile
	index   int
	// first is the index of the batch's first request in its profile.
	first, requests, warmup int
	// trials, for a loss map, say what each request loses, and take its outcome.
	trials []archive.Trial
}

func underLoad(p *grid.Profile) bool { return p.Workers > 0 || p.Rate > 0 }

// runsAlone reports whether a profile measures the CPU itself, and so can share it with no other.
func runsAlone(p *grid.Profile) bool {
	return underLoad(p) || p.Primitive != "" || p.ClientCPUs != nil || p.ServerCPUs != nil
}

// weight is how many seconds a job is expected to hold its lane.
func (j job) weight() float64 { return float64(j.warmup+j.requests) * requestSeconds(j.profile) }

// job cuts a profile's requests into batches, each with its share of the
// warm-up, because each has a new server.
func (p *Plan) job(profile *grid.Profile, index int) job {
	g := p.grid
	if profile.Primitive != "" {
		return job{profile: profile, requests: g.Timings}
	}
	first, end := g.BatchStart(*profile, index), g.BatchStart(*profile, index+1)
	warmedBy := func(request int) int { return (request*g.Warmup + g.Requests - 1) / g.Requests }
	return job{profile: profile, index: index, first: first, requests: end - first, warmup: warmedBy(end) - warmedBy(first)}
}

// jobs lists every batch in running order. Network conditions come in a seeded
// order, and within one the configurations take turns batch by batch, so that
// drift in the machine cannot favour any of them.
func (p *Plan) jobs() []job {
	cells := map[string][]*grid.Profile{}
	for i := range p.profiles {
		cell := p.profiles[i].Cell()
		cells[cell] = append(cells[cell], &p.profiles[i])
	}
	type rankedCell struct {
		profiles []*grid.Profile
		rank     uint64
	}
	var order []rankedCell
	for cell, profiles := range cells {
		order = append(order, rankedCell{profiles, p.seed("order", cell)})
	}
	slices.SortFunc(order, func(a, b rankedCell) int {
		return cmp.Or(cmp.Compare(a.profiles[0].Repeat, b.profiles[0].Repeat), cmp.Compare(a.rank, b.rank))
	})
	var jobs []job
	for _, cell := range order {
		random := rand.New(rand.NewPCG(cell.rank, 0))
		for index := range p.grid.Batches() {
			for _, turn := range random.Perm(len(cell.profiles)) {
				if profile := cell.profiles[turn]; index < p.grid.BatchesOf(*profile) {
					jobs = append(jobs, p.job(profile, index))
				}
			}
		}
	}
	return jobs
}

// seed derives an independent random stream from the grid's seed and a name.
func (p *Plan) seed(name ...any) uint64 {
	sum := sha256.Sum256(fmt.Appendln(nil, p.grid.Seed, name))
	return binary.LittleEndian.Uint64(sum[:])
}

// mostLanes bounds the labs that `lanes: auto` keeps open, and so its memory.
const mostLanes = 128

// finishTogether orders the last jobs longest first, so that the sweep does not
// end on a few slow lanes. A cell's configurations take about equally long, and stay together.
func finishTogether(jobs []job) {
	slices.SortStableFunc(jobs[max(len(jobs)-3*mostLanes, 0):], func(a, b job) int {
		return cmp.Or(cmp.Compare(b.profile.RTT, a.profile.RTT), cmp.Compare(b.profile.Loss, a.profile.Loss))
	})
}
