package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

func (s *Study) sampleNotes() []string {
	needed, few := stats.SamplesToBound(0.99, intervalAlpha), 0
	for _, p := range s.profiles {
		if p.timed() && len(p.ttfb) < needed {
			few++
		}
	}
	if few == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Too few successes to bound p99 from above in %d of %s: a 95%% interval needs %d.",
		few, profileCount(len(s.profiles)), needed)}
}

// gapNotes accounts for the planned profiles that have no row.
func (s *Study) gapNotes() (notes []string) {
	for _, from := range s.sources {
		lead, planned := "Not measured", profileCount(len(from.Manifest.Profiles))
		if len(s.sources) > 1 {
			lead += " in " + from.Dir
		}
		rest := len(from.unmeasured)
		for _, gap := range from.Gaps(from.unmeasured) {
			note := fmt.Sprintf("%s: %d of %s%s: %s.", lead, len(gap.Profiles), planned, from.describe(gap.Profiles), strings.TrimSuffix(gap.Reason, "."))
			if gap.Remedy != "" {
				note += " Remedy: " + gap.Remedy
			}
			notes = append(notes, note)
			rest -= len(gap.Profiles)
		}
		if shard := from.shard(); rest > 0 && shard != "" {
			notes = append(notes, fmt.Sprintf("This is shard %s, which leaves %d of %s to other runs; `pqlab archive merge` joins it to them.", shard, rest, planned))
		} else if rest > 0 {
			notes = append(notes, fmt.Sprintf("%s: %d of %s that no run has reached. A sweep of the whole grid into the same folder adds them.", lead, rest, planned))
		}
	}
	return notes
}

// describe names profiles by the axes on which they take only some of the grid's values.
func (from *source) describe(ids []string) string {
	named := map[string]bool{}
	for _, id := range ids {
		named[id] = true
	}
	var parts []string
	for _, key := range from.Manifest.Axes {
		var all, theirs []string
		for _, p := range from.Manifest.Profiles {
			all = append(all, p.Axes[key])
			if named[p.ID] {
				theirs = append(theirs, p.Axes[key])
			}
		}
		if theirs = distinct(theirs); !slices.Equal(theirs, distinct(all)) {
			parts = append(parts, key+"="+strings.Join(theirs, "/"))
		}
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// shard returns the one shard that all of an archive's runs measured, if there is one.
func (from *source) shard() string {
	if len(from.Runs) == 0 || slices.ContainsFunc(from.Runs, func(run archive.Run) bool { return run.Shard != from.Runs[0].Shard }) {
		return ""
	}
	return from.Runs[0].Shard
}

func profileCount(n int) string { return counted(n, "profile") }
