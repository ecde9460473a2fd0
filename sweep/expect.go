package sweep

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/gate"
	"github.com/pqlab/pqlab/sweep/internal/grid"
)

// Judgement holds a verdict on each limit of a grid's expect key, for each profile that a plan selects.
type Judgement struct {
	grid    string
	outcome gate.Outcome
}

// HasLimits reports whether the grid has an expect key.
func (p *Plan) HasLimits() bool { return len(p.grid.Expect) > 0 }

// Judge holds the archive in dir to the limits. absent is the reason to give for
// a profile that the archive lacks and does not account for.
func (p *Plan) Judge(dir, absent string) (Judgement, error) {
	outcome, err := p.gate().Judge(dir, absent)
	return Judgement{p.Name(), outcome}, err
}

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

// Unmeasured is the judgement where, for some reason, there is no archive to judge.
func (p *Plan) Unmeasured(reason string) Judgement {
	return Judgement{p.Name(), p.gate().Unmeasured(reason)}
}

func (p *Plan) gate() gate.Gate {
	g := gate.Gate{Limits: p.grid.Expect, Plan: p.grid.Manifest(), Selected: map[string]string{}}
	for _, profile := range p.profiles {
		g.Selected[profile.ID] = profile.String()
	}
	return g
}

// Blocks reports whether any limit is unmet, undecided or not run.
func (j Judgement) Blocks() bool { return j.outcome.Blocks() }

// Undecided reports whether more requests could settle a limit.
func (j Judgement) Undecided() bool { return j.outcome.WantsRequests() }

// NotMet words each verdict other than "met".
func (j Judgement) NotMet() (lines []string) {
	for _, check := range j.outcome {
		if check.Verdict != gate.Met {
			lines = append(lines, check.String())
		}
	}
	return lines
}

// String counts the verdicts, as in "1 unmet, 5 met".
func (j Judgement) String() string { return j.outcome.String() }

// JUnit encodes the verdicts as JUnit XML.
func (j Judgement) JUnit() ([]byte, error) { return j.outcome.JUnit(j.grid) }
