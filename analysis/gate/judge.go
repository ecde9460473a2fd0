package gate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/expect"
)

// Judge holds the archive in dir to the limits. absent is the reason to give
// for a profile that the archive lacks and does not account for.
func (g Gate) Judge(dir, absent string) (Outcome, error) {
	a, err := archive.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := a.CheckGrid(g.Plan); err != nil {
		return nil, err
	}
	var maps []archive.LossMap
	if slices.ContainsFunc(g.Limits, func(l expect.Limit) bool { return l.Measure == expect.Hangs }) {
		maps, err = a.Maps()
	}
	samples := map[string]*sample{}
	outcome := g.checks(func(p archive.Profile) *sample {
		if samples[p.ID] == nil {
			s, readErr := readSample(a, p)
			err = cmp.Or(err, readErr)
			if s.requests < p.Requests {
				s.lacking = lacking(a, p, s.requests, absent)
			}
			if at := slices.IndexFunc(maps, func(m archive.LossMap) bool { return m.ID == archive.SearchID(p.ID) }); at >= 0 {
				s.search = &maps[at]
			}
			samples[p.ID] = s
		}
		return samples[p.ID]
	})
	if err != nil {
		return nil, err
	}
	return outcome, nil
}

// Unmeasured is the outcome where there is no archive to judge.
func (g Gate) Unmeasured(reason string) Outcome {
	return g.checks(func(archive.Profile) *sample { return &sample{lacking: reason} })
}

func lacking(a *archive.Archive, p archive.Profile, measured int, reason string) string {
	if gaps := a.Gaps([]string{p.ID}); len(gaps) > 0 {
		reason = gaps[0].Reason + "; " + gaps[0].Remedy
	}
	if measured > 0 {
		return fmt.Sprintf("only %d of %d requests were measured: %s", measured, p.Requests, reason)
	}
	return reason
}

func (g Gate) checks(read func(archive.Profile) *sample) (outcome Outcome) {
	for _, limit := range g.Limits {
		before, covered := len(outcome), false
		for _, p := range g.Plan.Profiles {
			if !limit.Covers(p.Axes) {
				continue
			}
			covered = true
			if name, selected := g.Selected[p.ID]; selected {
				verdict, detail := g.check(bound{limit}, p, read)
				c := Check{Limit: limit, Profile: name, Verdict: verdict, Detail: detail}
				if verdict == tooFew {
					c.Verdict, c.wantsRequests = Undecided, true
				}
				outcome = append(outcome, c)
			}
		}
		if !covered {
			outcome = append(outcome, Check{Limit: limit, Verdict: NotRun, Detail: "it covers no profile of the grid"})
		} else if len(outcome) == before {
			outcome = append(outcome, Check{Limit: limit, Verdict: Skipped, Detail: "it covers none of the profiles that --only or --shard selects"})
		}
	}
	return outcome
}

func (g Gate) check(limit bound, p archive.Profile, read func(archive.Profile) *sample) (Verdict, string) {
	s := read(p)
	if s.lacking != "" {
		return NotRun, s.lacking
	}
	// These two limits are on the wire itself, whatever the profile asked for.
	if limit.Measure == expect.Group || limit.Measure == expect.Status {
		return s.explain(limit.judge(s))
	}
	if limit.Versus == "" {
		verdict, detail := limit.judge(s)
		if doubt := s.notAsAsked(false); doubt != "" {
			if detail += "; " + doubt; verdict != Unmet {
				verdict = Undecided
			}
		}
		return s.explain(verdict, detail)
	}
	at := slices.IndexFunc(g.Plan.Profiles, func(other archive.Profile) bool {
		return other.Axes["tls"] == limit.Versus && sameConditions(p, other)
	})
	if at < 0 {
		return NotRun, fmt.Sprintf("the grid has no %s profile under the same conditions", limit.Versus)
	}
	baseline := read(g.Plan.Profiles[at])
	if baseline.lacking != "" {
		return NotRun, fmt.Sprintf("its baseline %s is missing: %s", limit.Versus, baseline.lacking)
	}
	if doubt := cmp.Or(s.notAsAsked(true), baseline.notAsAsked(true)); doubt != "" && !s.allFailed() {
		return s.explain(Undecided, doubt)
	}
	return s.explain(limit.judgeDifference(s, baseline))
}

func sameConditions(a, b archive.Profile) bool {
	for column, value := range a.Axes {
		if b.Axes[column] != value && !axis.Of(column).Has(axis.TLS) {
			return false
		}
	}
	return true
}
