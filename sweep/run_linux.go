package sweep

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/words"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep/engine"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/rig"
)

// Run measures whatever part of the plan the archive still lacks, and then any further work.
func (p *Plan) Run(ctx context.Context, options Options, further ...Work) error {
	p = p.withBaselines()
	profiles := slices.SortedFunc(slices.Values(p.Profiles), func(a, b grid.Profile) int { return strings.Compare(a.ID, b.ID) })
	drops := dropTally{requests: map[[2]string]int{}, misses: map[[2]string]int{}}
	defer drops.warn(cmp.Or(options.Log, io.Discard), p.Profiles)
	sweep := Work{Profiles: profiles, Measure: func(ctx context.Context, r *Session, profiles []grid.Profile) error {
		links := map[string]bool{}
		for _, profile := range profiles {
			links[r.Setups[profile.ID].Lab.Link] = true
		}
		fmt.Fprintf(r.Log, "measuring %s into %s; link: %s\n", words.Count(len(profiles), "profile"), r.Out, strings.Join(slices.Sorted(maps.Keys(links)), " and "))
		jobs := slices.DeleteFunc(p.jobs(r.planned), func(j engine.Job) bool {
			_, ready := r.Setups[j.Profile.ID]
			return !ready || r.Writer.Has(j.Profile.ID, j.Index)
		})
		cliffs, err := r.findCliffs(ctx, jobs)
		if err != nil {
			return err
		}
		return r.Engine.Sweep(ctx, jobs, func(ctx context.Context, j engine.Job) error { return r.addBatch(ctx, j, &drops, cliffs[j]) })
	}}
	return p.Do(ctx, options, append([]Work{sweep}, further...)...)
}

func (r *Session) addBatch(ctx context.Context, j engine.Job, drops *dropTally, found *archive.Cliff) error {
	attempts, err := r.Measure(ctx, engine.Task{
		Job: j, Capture: r.Plan.Grid.Capture,
		Trial: func(i int) lab.Trial { return r.Plan.trial(j, r.planned(*j.Profile), i) },
		Observe: func(_ int, result *rig.Result) {
			r.Conceal(j.Profile, result)
			drops.note(j.Profile, result)
		},
	})
	if err != nil {
		return err
	}
	defer engine.DiscardCaptures(attempts)
	for i := range attempts {
		r.conceal(j.Profile, &attempts[i].Batch)
	}
	last := len(attempts) - 1
	attempts[last].Batch.Cliff = found
	return engine.ExplainShortage(r.Writer.AddBatch(attempts[last].Batch, attempts[last].Captures, attempts[:last]...), r.scratch)
}

// trial seeds the link for a batch's request i, which is negative for a warm-up.
func (p *Plan) trial(j engine.Job, planned archive.Profile, i int) lab.Trial {
	draws, request := cmp.Or(planned.Draws, planned.ID), []int{j.First + max(i, 0), min(i, 0)}
	return lab.Trial{
		SeedToServer: p.Seed(draws, request, "to server"),
		SeedToClient: p.Seed(draws, request, "to client"),
		Drops:        j.Profile.Drops,
	}
}
