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
				pairs = append(pairs, stats.Pair{Sample: p.TTFB, Baseline: m.Baseline[p].TTFB, Draws: draws})
			}
		}
		return stats.PercentileDifference(pairs, fraction)
	}
	sums, counts := make([]float64, len(sets)), make([]float64, len(sets))
	for i, alike := range sets {
		for _, p := range alike {
			sums[i], counts[i] = sums[i]+p.Percentile(fraction)-m.Baseline[p].Percentile(fraction), counts[i]+1
		}
	}
	return stats.ClusterRatio(sums, counts)
}

// ArchivePair is a profile with its match in the first archive.
type ArchivePair struct{ Profile, Baseline *Profile }

// MatchArchives pairs profiles of the same condition. Stacks must match too,
// unless the archives have none in common. Of several matches, those closest in
// method count.
func (s *Study) MatchArchives() (pairs []ArchivePair) {
	axes := append(s.AxesBut(append(axis.Columns(axis.Method|axis.MatchedIfKnown), "archive")...), "tls")
	absent := s.absentValues()
	condition := func(p *Profile) string {
		return strings.Join(lists.Map(axes, func(key string) string { return cmp.Or(p.On(key), axis.Absent(key), absent[key]) }), "\x00")
	}
	of := func(from *Source) []*Profile {
		return lists.Where(s.Profiles, func(p *Profile) bool { return p.Source == from && p.Succeeded() && p.AsAsked() })
	}
	first, byCondition := of(s.Sources[0]), map[string][]*Profile{}
	for _, p := range first {
		byCondition[condition(p)] = append(byCondition[condition(p)], p)
	}
	stacks := ValuesOn("stack", first)
	for _, from := range s.Sources[1:] {
		profiles := of(from)
		sharesStack := slices.ContainsFunc(profiles, func(p *Profile) bool { return slices.Contains(stacks, p.On("stack")) })
		for _, p := range profiles {
			matches := lists.Where(byCondition[condition(p)], func(b *Profile) bool {
				return agreeWhereKnown(p, b) && (!sharesStack || p.On("stack") == b.On("stack"))
			})
			for _, b := range matches {
				if !slices.ContainsFunc(matches, func(other *Profile) bool { return len(MethodDifferences(p, other)) < len(MethodDifferences(p, b)) }) {
					pairs = append(pairs, ArchivePair{p, b})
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

func agreeWhereKnown(a, b *Profile) bool {
	return !slices.ContainsFunc(axis.Columns(axis.MatchedIfKnown), func(key string) bool {
		return a.On(key) != "" && b.On(key) != "" && !strings.EqualFold(a.On(key), b.On(key))
	})
}

// MethodDifferences lists the axes of method on which two profiles are known to differ.
func MethodDifferences(a, b *Profile) []string {
	return lists.Where(axis.Columns(axis.Method), func(key string) bool { return a.On(key) != b.On(key) && a.On(key) != "" && b.On(key) != "" })
}

// PooledButLoss are the axes that the tables of causes pool.
func PooledButLoss() []string { return append(axis.Columns(axis.Pooled), "loss_pct") }

// MainSetting returns the largest set of profiles that may be pooled or matched with
// one another, how many such sets there are, and the axes that tell them apart.
func (s *Study) MainSetting() (setting []*Profile, settings int, apart []string) {
	axes, succeeded := s.AxesBut(slices.Concat(PooledButLoss(), axis.Columns(axis.TLS))...), lists.Where(s.Profiles, (*Profile).Succeeded)
	all, candidates := GroupBy(axes, succeeded), GroupBy(axes, lists.Where(succeeded, (*Profile).AsAsked))
	if len(all) == 0 {
		return nil, 0, nil
	} else if len(candidates) == 0 {
		candidates = all
	}
	setting = slices.MaxFunc(candidates, func(a, b []*Profile) int {
		return lists.Sum(a, (*Profile).Classified) - lists.Sum(b, (*Profile).Classified)
	})
	return setting, len(all), Varying(axes, succeeded)
}
