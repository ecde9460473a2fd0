// Package sweep turns a grid into a plan, and runs the plan into an archive.
package sweep

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/words"
	"github.com/pqlab/pqlab/sweep/engine"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/internal/progress"
	"github.com/pqlab/pqlab/sweep/preflight"
)

// Plan is a checked grid, and the profiles of it that are to be run.
type Plan struct {
	Grid     *grid.Grid
	Profiles []grid.Profile
	// single marks a plan from flags, whose errors should not speak of a sweep.
	single bool
	// shard is the part of the grid that Profiles was narrowed to.
	shard Shard
}

// NewPlan plans the slice of a grid that filters of the form AXIS=VALUE select.
func NewPlan(g *grid.Grid, only []string) (*Plan, error) {
	profiles, err := g.Only(only)
	if err != nil {
		return nil, err
	}
	return &Plan{Grid: g, Profiles: profiles}, g.CheckWorkers(profiles)
}

// Single plans one profile from flags. Unless they say otherwise, it is one
// hybrid request with no warm-up, and every packet is kept.
func Single(overrides ...grid.Override) (*Plan, error) {
	g, err := grid.Single("run", overrides...)
	if err != nil {
		return nil, err
	}
	return &Plan{Grid: g, Profiles: g.Profiles, single: true}, g.CheckWorkers(g.Profiles)
}

// Pick is Single for the profile that filters select of a grid.
func Pick(load func(...grid.Override) (*grid.Grid, error), only []string, overrides ...grid.Override) (*Plan, error) {
	g, err := grid.Pick(load, only, overrides...)
	if err != nil {
		return nil, err
	}
	return &Plan{Grid: g, Profiles: g.Profiles, single: true}, g.CheckWorkers(g.Profiles)
}

// HasCommands reports whether a user's program is in any profile that the plan selects.
func (p *Plan) HasCommands() bool { return slices.ContainsFunc(p.Profiles, grid.Profile.HasCommand) }

// jobs lists every batch in running order. Network conditions come in a seeded
// order, and within one the configurations take turns batch by batch, so that
// drift in the machine cannot favour any of them.
func (p *Plan) jobs(planned func(grid.Profile) archive.Profile) []engine.Job {
	cells := map[string][]*grid.Profile{}
	for i := range p.Profiles {
		cell := p.Profiles[i].Cell()
		cells[cell] = append(cells[cell], &p.Profiles[i])
	}
	ranks := map[string]uint64{}
	for cell := range cells {
		ranks[cell] = p.Seed("order", cell)
	}
	var jobs []engine.Job
	for _, cell := range slices.SortedFunc(maps.Keys(cells), func(a, b string) int {
		return cmp.Or(cmp.Compare(cells[a][0].Repeat, cells[b][0].Repeat), cmp.Compare(ranks[a], ranks[b]))
	}) {
		random := rand.New(rand.NewPCG(ranks[cell], 0))
		var batches int
		var own [][]engine.Job
		for _, profile := range cells[cell] {
			own = append(own, engine.Jobs(p.Grid, profile, planned(*profile)))
			batches = max(batches, len(own[len(own)-1]))
		}
		for index := range batches {
			for _, turn := range random.Perm(len(own)) {
				if index < len(own[turn]) {
					jobs = append(jobs, own[turn][index])
				}
			}
		}
	}
	return jobs
}

// Seed derives an independent random stream from the grid's seed and a name.
func (p *Plan) Seed(name ...any) uint64 {
	sum := sha256.Sum256(fmt.Appendln(nil, p.Grid.Seed, name))
	return binary.LittleEndian.Uint64(sum[:])
}

// Describe writes what running the plan would take. It needs no privilege.
func (p *Plan) Describe(w io.Writer) {
	requests := fmt.Sprint(p.Grid.Requests)
	if slices.ContainsFunc(p.Profiles, func(own grid.Profile) bool { return own.Primitive == "" && p.Grid.RequestsOf(own) != p.Grid.Requests }) {
		requests = "its case's"
	}
	fmt.Fprintf(w, "%s: %s, each of %s requests after %d to warm up\n", p.Grid.Name, words.Count(len(p.Profiles), "profile"), requests, p.Grid.Warmup)
	fmt.Fprintf(w, "time: about %s\n", progress.Words(engine.MachineCosts().Duration(p.Grid, p.Profiles)))
	fmt.Fprintf(w, "disk: about %s\n", size(engine.DiskBytes(p.Grid, p.Profiles)))
	preflight.DescribeStacks(w, p.Profiles)
}

func size(bytes float64) string {
	if bytes >= 1e9 {
		return fmt.Sprintf("%.1f GB", bytes/1e9)
	}
	return fmt.Sprintf("%.0f MB", max(bytes/1e6, 1))
}

// Measured returns when each batch of the archive in dir began, in order.
// An archive of another grid gives a *archive.MismatchError.
func (p *Plan) Measured(dir string) (began []time.Time, err error) {
	a, err := archive.Open(dir)
	if err == nil {
		err = a.CheckGrid(p.Grid.Manifest())
	}
	if err != nil {
		return nil, err
	}
	for _, profile := range a.Manifest.Profiles {
		batches, err := a.Batches(profile.ID)
		if err != nil {
			return nil, err
		}
		for _, batch := range batches {
			began = append(began, batch.Started)
		}
	}
	slices.SortFunc(began, time.Time.Compare)
	return began, nil
}
