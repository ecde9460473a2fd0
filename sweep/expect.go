package sweep

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/expect"
	"github.com/pqlab/pqlab/sweep/grid"
)

// HasLimits reports whether the grid has an expect key.
func (p *Plan) HasLimits() bool { return len(p.grid.Expect) > 0 }

// HasCommands reports whether a user's program is in any profile that the plan selects.
func (p *Plan) HasCommands() bool { return slices.ContainsFunc(p.profiles, grid.Profile.HasCommand) }

// Measured returns when the first and the last batch of the archive in dir began,
// which is zero if it holds none. An archive of another grid gives a *archive.MismatchError.
func (p *Plan) Measured(dir string) (first, last time.Time, err error) {
	a, err := archive.Open(dir)
	if err == nil {
		err = a.CheckGrid(p.grid.Manifest())
	}
	if err != nil {
		return first, last, err
	}
	for _, profile := range a.Manifest.Profiles {
		batches, err := a.Batches(profile.ID)
		if err != nil {
			return first, last, err
		}
		for _, batch := range batches {
			if first.IsZero() || batch.Started.Before(first) {
				first = batch.Started
			}
			if batch.Started.After(last) {
				last = batch.Started
			}
		}
	}
	return first, last, nil
}

// Expectations returns the grid's limits, its whole plan, and the names of the selected profiles by ID.
func (p *Plan) Expectations() (limits []expect.Limit, whole archive.Manifest, selected map[string]string) {
	selected = map[string]string{}
	for _, profile := range p.profiles {
		selected[profile.ID] = profile.String()
	}
	return p.grid.Expect, p.grid.Manifest(), selected
}
