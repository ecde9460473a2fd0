package sweep

import "github.com/pqlab/pqlab/internal/gate"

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
func (j Judgement) Undecided() bool { return j.outcome.Count(gate.Undecided) > 0 }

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
