package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/inspect"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/archive"
)

// judgeHangs holds a profile's search to a limit. A loss that decides nothing may be a hang.
func (l bound) judgeHangs(search *archive.LossMap) (Verdict, string) {
	if search == nil {
		return NotRun, "no sweep with this limit has looked for hangs in it"
	}
	if !slices.ContainsFunc(search.Trials, func(t archive.Trial) bool { return t.TTFB.Known }) {
		return Undecided, "no request succeeds even without loss"
	}
	open := lists.Where(search.Suspects, func(s archive.Suspect) bool { return s.Fate() != archive.Recovers })
	hangs := lists.Where(open, func(s archive.Suspect) bool { return s.Fate() == archive.Hangs })
	describe := func(suspects []archive.Suspect) string {
		return strings.Join(lists.Map(suspects, func(s archive.Suspect) string {
			return fmt.Sprintf("%s; to repeat it: `%s`", english.Suspect(s, search.Patience), inspect.Repeat(s))
		}), "; ")
	}
	switch {
	case float64(len(hangs)) > l.Max:
		return Unmet, describe(hangs)
	case float64(len(open)) > l.Max:
		return Undecided, describe(open)
	}
	return Met, fmt.Sprintf("%s among the single losses of %s", english.Counted(len(hangs), "hang"), english.Counted(search.Spans[len(search.Spans)-1], "packet"))
}
