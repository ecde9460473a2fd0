package study

import (
	"math"
	"slices"
	"sort"

	"github.com/pqlab/pqlab/internal/stats"
)

// Tail is a profile's p99, and how far it can be trusted.
type Tail struct {
	stats.Estimate
	// InOneSecond is the chance that lost SYNs and SYN-ACKs put p99 in the 1 s class.
	InOneSecond float64
	straddles   bool
	// ToSettle is how many requests would end the straddling, or NaN.
	ToSettle float64
}

// ByChance reports whether the predicted loss alone leaves p99's class open.
func (t Tail) ByChance() bool { return t.InOneSecond > 0.05 && t.InOneSecond < 0.95 }

func (p *Profile) estimateTail() Tail {
	n, predicted := len(p.TTFB), p.PredictedPct()/100
	t := Tail{Estimate: stats.PercentileOf(p.TTFB, 0.99), InOneSecond: stats.PercentileInTail(n, 0.99, predicted), ToSettle: math.NaN()}
	// A queue spreads times evenly, so the borders of the classes mean nothing to it.
	if n == 0 || p.Loaded() && !(predicted > 0) {
		return t
	}
	high, needed := t.High, 0.0
	if math.IsNaN(high) {
		high = p.TTFB[n-1]
	}
	for _, excess := range []float64{SubSecondMS, oneSecondMS, longerMS} {
		border := p.Median.Value + excess - roundingMS
		predictable := excess == oneSecondMS && predicted > 0
		if crossed := t.Low < border && border <= high; !crossed && (!predictable || !t.ByChance()) {
			continue
		}
		t.straddles = true
		// The prediction is free of sampling error, but no guide where it has already failed.
		if predictable && stats.SamplesToSettle(0.99, predicted) > float64(n) {
			needed = max(needed, stats.SamplesToSettle(0.99, predicted))
		} else {
			needed = max(needed, stats.SamplesToSettle(0.99, float64(n-sort.SearchFloat64s(p.TTFB, border))/float64(n)))
		}
	}
	if needed > float64(n) && !math.IsInf(needed, 1) {
		t.ToSettle = needed
	}
	return t
}

// Straddles reports whether p99 lies at the border of two delay classes.
func (p *Profile) Straddles() bool { return p.Tail.straddles }

// DistributionRanks returns the ranks to show, each the first of its value.
func DistributionRanks(sorted []float64) []int {
	n := len(sorted)
	var ranks []int
	for i := range evenPoints {
		ranks = append(ranks, i*n/evenPoints)
	}
	for i := range tailPoints + 1 {
		ranks = append(ranks, n-int(math.Round(math.Pow(max(float64(n)/4, 1), float64(i)/tailPoints))))
	}
	for i, rank := range ranks {
		ranks[i] = sort.SearchFloat64s(sorted, sorted[rank])
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// A distribution is read in even steps, and in equal ratios over its slowest quarter.
const (
	evenPoints = 20
	tailPoints = 45
)
