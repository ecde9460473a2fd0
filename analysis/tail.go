package analysis

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// tail is a profile's p99, and how far it can be trusted.
type tail struct {
	stats.Estimate
	// inOneSecond is the chance that lost SYNs and SYN-ACKs put p99 in the 1 s class.
	inOneSecond float64
	straddles   bool
	// toSettle is how many requests would end the straddling, or NaN.
	toSettle float64
}

// byChance reports whether the predicted loss alone leaves p99's class open.
func (t tail) byChance() bool { return t.inOneSecond > 0.05 && t.inOneSecond < 0.95 }

func (p *profile) estimateTail() tail {
	n, predicted := len(p.ttfb), p.predictedPct()/100
	t := tail{inOneSecond: stats.PercentileInTail(n, 0.99, predicted), toSettle: math.NaN()}
	t.Value = p.percentile(0.99)
	t.Low, t.High = stats.PercentileInterval(p.ttfb, 0.99, intervalAlpha)
	// A queue spreads times evenly, so the borders of the classes mean nothing to it.
	if n == 0 || p.loaded() && !(predicted > 0) {
		return t
	}
	high, needed := t.High, 0.0
	if math.IsNaN(high) {
		high = p.ttfb[n-1]
	}
	for _, excess := range []float64{subSecondMS, oneSecondMS, longerMS} {
		border := p.median.Value + excess - roundingMS
		predictable := excess == oneSecondMS && predicted > 0
		if crossed := t.Low < border && border <= high; !crossed && (!predictable || !t.byChance()) {
			continue
		}
		t.straddles = true
		// The prediction is free of sampling error, but no guide where it has already failed.
		if predictable && stats.SamplesToSettle(0.99, predicted) > float64(n) {
			needed = max(needed, stats.SamplesToSettle(0.99, predicted))
		} else {
			needed = max(needed, stats.SamplesToSettle(0.99, float64(n-sort.SearchFloat64s(p.ttfb, border))/float64(n)))
		}
	}
	if needed > float64(n) && !math.IsInf(needed, 1) {
		t.toSettle = needed
	}
	return t
}

func (p *profile) straddles() bool { return p.tail.straddles }

func (p *profile) tailFlags() []table.Flag {
	return flagIf(flagIf(nil, p.timed() && !p.tail.Bounded(), flagFewSamples), p.straddles(), flagStraddles)
}

func (s *Study) straddleNotes() []string {
	straddling := where(s.profiles, (*profile).straddles)
	if len(straddling) == 0 {
		return nil
	}
	note := fmt.Sprintf("In %d of %s, p99 straddles two delay classes.", len(straddling), profileCount(len(s.profiles)))
	open := where(straddling, func(p *profile) bool { return p.tail.byChance() })
	if len(open) == 0 {
		if known := where(straddling, func(p *profile) bool { return p.tail.toSettle > 0 }); len(known) > 0 {
			most := slices.MaxFunc(known, func(a, b *profile) int { return int(a.tail.toSettle - b.tail.toSettle) })
			note += fmt.Sprintf(" Settling it could take %s requests a profile, or more.", roughly(most.tail.toSettle))
		}
		return []string{note}
	}
	// The example is the fullest profile, since failures shift the probability.
	p := slices.MaxFunc(open, func(a, b *profile) int { return len(a.ttfb) - len(b.ttfb) })
	return []string{note + fmt.Sprintf(" At %s and %s successes it lands in the 1 s class with probability %.2f; settling that takes about %s requests.",
		p.lossWords(), thousands(len(p.ttfb)), p.tail.inOneSecond, roughly(stats.SamplesToSettle(0.99, p.predictedPct()/100)))}
}
