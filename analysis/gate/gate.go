// Package gate judges an archive against the limits that a grid's expect key
// sets. Only what the measurements show is met; docs/site.md has the rules.
package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/expect"
	"github.com/pqlab/pqlab/internal/words"
)

// Gate is a grid's limits, with the profiles that they are to be judged on.
type Gate struct {
	Limits []expect.Limit
	// Plan is the whole grid, since a baseline need not be selected.
	Plan archive.Manifest
	// Selected names each profile to be judged, by its ID.
	Selected map[string]string
}

// Verdict is what became of one limit on one profile.
type Verdict string

// The verdicts. Skipped is for a limit whose profiles were all left to another slice of the grid.
const (
	Met       Verdict = "met"
	Unmet     Verdict = "unmet"
	Undecided Verdict = "undecided"
	NotRun    Verdict = "not run"
	Skipped   Verdict = "skipped"

	// tooFew is Undecided where more requests would help. No Check has it.
	tooFew Verdict = "too few"
)

// A Check is the verdict on one limit for one profile.
type Check struct {
	Limit expect.Limit
	// Profile is in words, and empty for a limit that covers none.
	Profile string
	Verdict Verdict
	// Detail gives the figure, or says why there is none.
	Detail string

	wantsRequests bool
}

// String is the check's line for a terminal.
func (c Check) String() string {
	subject := fmt.Sprintf("%s (line %d)", c.Limit, c.Limit.Line)
	if c.Profile != "" {
		subject = c.Profile + ": " + subject
	}
	return fmt.Sprintf("%s: %s: %s", c.Verdict, subject, c.Detail)
}

// Outcome holds every check, by limit and then in the order of the plan.
type Outcome []Check

// Lines words the checks that are not met. What many have in common is said once.
func (o Outcome) Lines() []string {
	alike := lists.Group(lists.Where(o, func(c Check) bool { return c.Verdict != Met }), func(c Check) [3]string {
		if c.Verdict == NotRun && c.Profile != "" {
			return [3]string{string(c.Verdict), c.Detail} // whatever the limit
		}
		return [3]string{string(c.Verdict), c.Detail, fmt.Sprint(c.Limit, c.Limit.Line)}
	})
	return lists.Gather(alike, func(checks []Check) []string {
		const few = 3
		if len(checks) <= few {
			return lists.Map(checks, Check.String)
		}
		return []string{fmt.Sprintf("%s; the same for %s", checks[0], words.Count(len(checks)-1, "more check"))}
	})
}

// Count is the number of checks with a verdict.
func (o Outcome) Count(v Verdict) int {
	return len(lists.Where(o, func(c Check) bool { return c.Verdict == v }))
}

// Blocks reports whether any check is unmet, undecided or not run.
func (o Outcome) Blocks() bool { return o.Count(Met)+o.Count(Skipped) < len(o) }

// WantsRequests reports whether more requests could settle an undecided check.
func (o Outcome) WantsRequests() bool {
	return slices.ContainsFunc(o, func(c Check) bool { return c.wantsRequests })
}

// String counts the verdicts, as in "1 unmet, 5 met".
func (o Outcome) String() string {
	var counts []string
	for _, v := range []Verdict{Unmet, Undecided, NotRun, Met, Skipped} {
		if n := o.Count(v); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, v))
		}
	}
	return strings.Join(counts, ", ")
}
