package study

import (
	"cmp"
	"math"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

// outcome is a request's time to first byte and its delay class, which is empty for one that is missing.
type outcome struct {
	ttfb  float32
	class uint8
}

// outcomeClasses gives each class its number.
var outcomeClasses = append([]string{"", ClassNone}, DelayedClasses...)

// remember keeps a paired profile's requests by their numbers. A number past the plan has no partner.
func (p *Profile) remember(r *archive.Request, class string) {
	if p.Planned.Draws == "" || r.Index < 0 || r.Index >= min(p.Planned.Requests, mostRequests) {
		return
	}
	if short := r.Index + 1 - len(p.outcomes); short > 0 {
		p.outcomes = append(p.outcomes, make([]outcome, short)...)
	}
	p.outcomes[r.Index] = outcome{float32(r.TTFB.Value), uint8(slices.Index(outcomeClasses, class))}
}

// mostRequests is the most that a grid can ask of a profile.
const mostRequests = 10_000_000

// PairedWith reports whether two profiles met the same random losses, request by request.
func (p *Profile) PairedWith(other *Profile) bool {
	return p.Planned.Draws != "" && p.Planned.Draws == other.Planned.Draws && p.Source == other.Source
}

// ByDraws gathers the profiles that met the same random losses. Together they tell no more of chance than one does.
func ByDraws(pool []*Profile) [][]*Profile {
	type draws struct {
		from *Source
		name string
	}
	return lists.Group(pool, func(p *Profile) draws { return draws{p.Source, cmp.Or(p.Planned.Draws, p.Planned.ID)} })
}

// onePerDraws keeps the largest profile of each such set.
func onePerDraws(pool []*Profile) []*Profile {
	return lists.Map(ByDraws(pool), func(alike []*Profile) *Profile {
		return slices.MaxFunc(alike, func(a, b *Profile) int { return a.Classified() - b.Classified() })
	})
}

// PooledShare is the percentage of some profiles' requests in a class. Profiles that
// met the same losses count as one, with their common share.
func PooledShare(pool []*Profile, class string) stats.Estimate {
	var hits, trials []float64
	for _, alike := range ByDraws(pool) {
		draws := float64(slices.Max(lists.Map(alike, (*Profile).Classified)))
		hits = append(hits, draws*float64(lists.Sum(alike, InClass(class)))/float64(lists.Sum(alike, (*Profile).Classified)))
		trials = append(trials, draws)
	}
	return stats.PooledShare(hits, trials).Percent()
}

// Paired reports whether every profile of a pool met its baseline's losses.
func (m Matching) Paired(pool []*Profile) bool {
	return !slices.ContainsFunc(pool, func(p *Profile) bool { return !p.PairedWith(m.Baseline[p]) })
}

// byRequest estimates the mean of a figure less the baseline's, from the requests of
// equal number. of gives NaN for a request without that figure.
func (m Matching) byRequest(pool []*Profile, jump func(*Profile) float64, of func(outcome) float64) stats.Estimate {
	return stats.Average(lists.Map(ByDraws(pool), func(alike []*Profile) stats.Mean {
		var differences []float64
		for i := range slices.Max(lists.Map(alike, func(p *Profile) int { return len(p.outcomes) })) {
			var sum, count float64
			for _, p := range alike {
				if baseline := m.Baseline[p].outcomes; i < min(len(p.outcomes), len(baseline)) {
					if difference := of(p.outcomes[i]) - of(baseline[i]); !math.IsNaN(difference) {
						sum, count = sum+difference, count+1
					}
				}
			}
			if count > 0 {
				differences = append(differences, sum/count)
			}
		}
		return stats.MeanOf(differences, jump(alike[0]))
	}))
}

// Mean is the difference from the baseline in the mean time to first byte, in ms.
func (m Matching) Mean(pool []*Profile) stats.Estimate {
	if !m.Paired(pool) {
		return stats.Average(lists.Map(pool, func(p *Profile) stats.Mean {
			return stats.MeanOf(p.TTFB, p.costOfLoss(synTimeoutMS)).Less(stats.MeanOf(m.Baseline[p].TTFB, p.costOfLoss(synTimeoutMS)))
		}))
	}
	// A lost SYN costs both the same.
	return m.byRequest(pool, func(p *Profile) float64 { return p.costOfLoss(probeTimeoutMS) }, func(o outcome) float64 {
		if class := outcomeClasses[o.class]; class == "" || class == ClassFailed {
			return math.NaN()
		}
		return float64(o.ttfb)
	})
}

// What TCP waits before it sends a SYN again, and the last packet of a flight.
const synTimeoutMS, probeTimeoutMS = 1000, 200

// costOfLoss is about what a loss that waits out a timer adds to a request, or 0 where none is lost by chance.
func (p *Profile) costOfLoss(timerMS float64) float64 {
	if !p.LosesByChance() {
		return 0
	}
	return timerMS + 2*p.Asked("rtt_ms")
}

// Share is the mean difference from the baseline in a class, in percentage points.
func (m Matching) Share(pool []*Profile, class string) stats.Estimate {
	if !m.Paired(pool) {
		counts := lists.Map(m.With(pool), func(p *Profile) stats.Count {
			return stats.Count{Hits: float64(p.Classes[class]), Trials: float64(p.Classified())}
		})
		return stats.ShareDifference(counts[:len(pool)], counts[len(pool):]).Percent()
	}
	return m.byRequest(pool, func(*Profile) float64 { return 1 }, func(o outcome) float64 {
		switch outcomeClasses[o.class] {
		case "":
			return math.NaN()
		case class:
			return 1
		}
		return 0
	}).Percent()
}
