package study

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
)

const preferredBaseline = "classical"

// Matching pairs profiles with those of the baseline configuration that agree
// on every other axis. Both of a pair have a success, and ran as asked.
type Matching struct {
	Profiles []*Profile
	Baseline map[*Profile]*Profile
}

// MatchConfigurations takes "classical" as each archive's baseline, or else its first configuration.
func (s *Study) MatchConfigurations() Matching {
	m := Matching{Baseline: map[*Profile]*Profile{}}
	names := map[*Source]string{}
	timed := lists.Where(s.Profiles, (*Profile).Timed)
	for _, p := range timed {
		if _, chosen := names[p.Source]; !chosen || p.On("tls") == preferredBaseline {
			names[p.Source] = p.On("tls")
		}
	}
	for _, cell := range GroupBy(s.AxesBut(axis.Columns(axis.TLS)...), lists.Where(timed, func(p *Profile) bool { return p.Succeeded() && p.AsAsked() })) {
		at := slices.IndexFunc(cell, func(p *Profile) bool { return p.On("tls") == names[p.Source] })
		for i, p := range cell {
			if at >= 0 && i != at {
				m.Baseline[p] = cell[at]
			}
		}
	}
	m.Profiles = lists.Where(timed, func(p *Profile) bool { return m.Baseline[p] != nil })
	return m
}

// With returns the profiles followed by their baselines.
func (m Matching) With(pool []*Profile) []*Profile {
	return slices.Concat(pool, lists.Map(pool, func(p *Profile) *Profile { return m.Baseline[p] }))
}

// Percentile is the mean difference from the baseline, in ms.
func (m Matching) Percentile(pool []*Profile, fraction float64) stats.Estimate {
	sets := ByDraws(pool)
	if len(sets) < stats.FewestClusters {
		var pairs []stats.Pair
		for draws, alike := range sets {
			for _, p := range alike {
				pairs = append(pairs, stats.Pair{Sample: p.Times(), Baseline: m.Baseline[p].Times(), Draws: draws})
			}
		}
		return stats.PercentileDifference(pairs, fraction)
	}
	sums, counts := make([]float64, len(sets)), make([]float64, len(sets))
	for i, alike := range sets {
		for _, p := range alike {
			sums[i], counts[i] = sums[i]+stats.Percentile(p.Times(), fraction)-stats.Percentile(m.Baseline[p].Times(), fraction), counts[i]+1
		}
	}
	return stats.ClusterRatio(sums, counts)
}

// ArchivePair is a profile with its match in the first archive.
type ArchivePair struct {
	Profile, Baseline *Profile
	// Across lists the axes on which the two archives have no value in common.
	Across []string
}

// MatchArchives pairs profiles of the same condition, but for the axes on which the archives
// have no value in common. Of several matches, those closest in method count.
func (s *Study) MatchArchives() (pairs []ArchivePair) {
	absent := s.absentValues()
	valueOf := func(p *Profile, key string) string { return cmp.Or(p.On(key), axis.Absent(key), absent[key]) }
	of := func(from *Source) []*Profile {
		return lists.Where(s.Profiles, func(p *Profile) bool { return p.Source == from && p.Succeeded() && p.AsAsked() })
	}
	first := of(s.Sources[0])
	for _, from := range s.Sources[1:] {
		profiles := of(from)
		apart := func(key string) bool {
			theirs := lists.Distinct(lists.Map(first, func(p *Profile) string { return valueOf(p, key) }))
			return !slices.Contains(theirs, "") && !slices.ContainsFunc(profiles, func(p *Profile) bool { return valueOf(p, key) == "" || slices.Contains(theirs, valueOf(p, key)) })
		}
		// Two kinds of client start their clocks at different moments.
		across := lists.Where(s.AxesBut(append(axis.Columns(axis.Method|axis.PartOfTLS), "archive", "client")...), apart)
		free := lists.Gather(across, GoesWith)
		axes := lists.Where(append(s.AxesBut(append(axis.Columns(axis.Method|axis.MatchedIfKnown), "archive")...), "tls"), func(key string) bool { return !slices.Contains(free, key) || key == "client" })
		if !apart("stack") {
			axes = append(axes, "stack")
		}
		condition := func(p *Profile) string {
			return strings.Join(lists.Map(axes, func(key string) string { return valueOf(p, key) }), "\x00")
		}
		byCondition := map[string][]*Profile{}
		for _, p := range first {
			byCondition[condition(p)] = append(byCondition[condition(p)], p)
		}
		for _, p := range profiles {
			matches := lists.Where(byCondition[condition(p)], func(b *Profile) bool { return agreeWhereKnown(p, b, free) })
			for _, b := range matches {
				if !slices.ContainsFunc(matches, func(other *Profile) bool { return len(MethodDifferences(p, other)) < len(MethodDifferences(p, b)) }) {
					pairs = append(pairs, ArchivePair{p, b, across})
				}
			}
		}
	}
	return pairs
}

// absentValues finds the defaults of axes that only a later release declares. A profile's
// ID leaves out each axis that is at its default, so a namesake that lacks the axis shows it.
func (s *Study) absentValues() map[string]string {
	values := map[string]string{}
	for _, namesakes := range lists.Group(s.Profiles, func(p *Profile) string { return p.Planned.ID }) {
		for _, p := range namesakes {
			for key, value := range p.Planned.Axes {
				if axis.Of(key).Key == "" && slices.ContainsFunc(namesakes, func(other *Profile) bool { return other.On(key) == "" }) {
					values[key] = value
				}
			}
		}
	}
	return values
}

func agreeWhereKnown(a, b *Profile, but []string) bool {
	return !slices.ContainsFunc(axis.Columns(axis.MatchedIfKnown), func(key string) bool {
		return !slices.Contains(but, key) && a.On(key) != "" && b.On(key) != "" && !strings.EqualFold(a.On(key), b.On(key))
	})
}

// MethodDifferences lists the axes of method on which two profiles are known to differ.
func MethodDifferences(a, b *Profile) []string {
	return lists.Where(axis.Columns(axis.Method), func(key string) bool { return a.On(key) != b.On(key) && a.On(key) != "" && b.On(key) != "" })
}

// PooledButLoss are the axes that the tables of causes pool.
func PooledButLoss() []string { return append(axis.Columns(axis.Pooled), "loss_pct") }
