package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/usual"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// methodAxes say how a condition was measured. Archives may differ in them and
// still be compared, since that is often the question.
var methodAxes = []string{"host", "link", "layout", "isolate", "verify", "stack", "client_cpus", "server_cpus"}

// absentMeans is the condition of an archive that does not have the axis.
var absentMeans = func() map[string]string {
	means := maps.Clone(usual.Values)
	means["client"] = "s_client"
	return means
}()

// matchedIfKnown are axes that an archive may leave unrecorded, as the paper's does its loopback's MTU.
var matchedIfKnown = append([]string{"mtu"}, tlsAxes...)

// archivePair is a profile with its match in the first archive.
type archivePair struct{ profile, baseline *profile }

// matchArchives pairs profiles of the same condition. Stacks must match too,
// unless the archives have none in common. Of several matches, those closest in
// method count.
func (s *Study) matchArchives() (pairs []archivePair) {
	axes := s.axesBut(append([]string{"archive"}, methodAxes...))
	condition := func(p *profile) string {
		var values []string
		for _, a := range axes {
			if a.key == "tls" || !slices.Contains(matchedIfKnown, a.key) {
				values = append(values, cmp.Or(a.value(p), absentMeans[a.key]))
			}
		}
		return strings.Join(values, "\x00")
	}
	of := func(from *source) []*profile {
		return where(s.profiles, func(p *profile) bool { return p.source == from && p.succeeded() && p.asAsked() })
	}
	first, byCondition := of(s.sources[0]), map[string][]*profile{}
	for _, p := range first {
		byCondition[condition(p)] = append(byCondition[condition(p)], p)
	}
	stacks := valuesOn("stack", first)
	for _, from := range s.sources[1:] {
		profiles := of(from)
		sharesStack := slices.ContainsFunc(profiles, func(p *profile) bool { return slices.Contains(stacks, p.on("stack")) })
		for _, p := range profiles {
			matches := where(byCondition[condition(p)], func(b *profile) bool {
				return agreeWhereKnown(p, b) && (!sharesStack || p.on("stack") == b.on("stack"))
			})
			for _, b := range matches {
				if !slices.ContainsFunc(matches, func(other *profile) bool { return len(methodFlags(p, other)) < len(methodFlags(p, b)) }) {
					pairs = append(pairs, archivePair{p, b})
				}
			}
		}
	}
	return pairs
}

func agreeWhereKnown(a, b *profile) bool {
	return !slices.ContainsFunc(matchedIfKnown, func(key string) bool {
		return a.on(key) != "" && b.on(key) != "" && !strings.EqualFold(a.on(key), b.on(key))
	})
}

func methodFlags(a, b *profile) (flags []table.Flag) {
	for _, key := range methodAxes {
		flags = flagIf(flags, a.on(key) != b.on(key) && a.on(key) != "" && b.on(key) != "",
			table.Flag{Name: key + "-differs", Meaning: "the two profiles differ in " + key + ", which may account for the difference."})
	}
	return flags
}

func (s *Study) comparisonTable() *table.Table {
	t := s.sheetBut([]string{"archive"}, textColumns("archive", "baseline_archive", "baseline_host", "baseline_stack"),
		numberColumns(1, "p50_ms", "baseline_p50_ms"), estimateColumns(2, "difference", "_ms"), numberColumns(1, "p99_ms", "baseline_p99_ms"))
	for _, pair := range s.matchArchives() {
		p, b := pair.profile, pair.baseline
		difference, _ := stats.MedianChange(p.ttfb, b.ttfb)
		flags := flagIf(methodFlags(p, b), p.flagged() || b.flagged(), flagFlagged)
		flags = flagIf(flagIf(flags, p.straddles() || b.straddles(), flagStraddles), !p.tail.Bounded() || !b.tail.Bounded(), flagFewSamples)
		t.add(p, flags, cellsOf(p.source.Dir, b.source.Dir, b.on("host"), b.on("stack"), p.median.Value, b.median.Value, difference, p.tail.Value, b.tail.Value)...)
	}
	return t.finish("Each profile stands against those of the first archive with the same conditions and kind of client. The difference is in the median.", withinRunNote)
}
