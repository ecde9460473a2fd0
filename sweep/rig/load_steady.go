//go:build linux

package rig

import (
	"cmp"
	"slices"
	"time"
)

// turn is how one request of a load ended, and when, counted from the load's start.
type turn struct {
	ended time.Duration
	ok    bool
}

// steadyPart returns the successes of the part of a load that ran at full
// strength, and the seconds that the load took to serve that part. Requests end
// in waves, so a count between two fixed moments would depend on where they fell.
func steadyPart(load Load, turns []turn) (successes int, seconds float64) {
	byEnd := slices.SortedFunc(slices.Values(turns), func(a, b turn) int { return cmp.Compare(a.ended, b.ended) })
	if load.Rate > 0 {
		return steadyArrivals(load.Rate, turns, byEnd)
	}
	workers := min(load.Open, len(turns))
	if len(turns) < 2*workers {
		// Only the first wave had every worker beside it to the end.
		return succeeded(byEnd[:workers]), byEnd[workers-1].ended.Seconds()
	}
	// The first wave meets an idle server, and the last an emptying one. Each
	// request between holds a worker from the moment that an earlier one freed it.
	end := max(len(turns)-workers, 2*workers)
	for i := workers; i < end; i++ {
		seconds += (turns[i].ended - byEnd[i-workers].ended).Seconds() / float64(workers)
	}
	return succeeded(turns[workers:end]), seconds
}

// steadyArrivals is steadyPart for a schedule. A server that keeps up takes as long
// over the late requests as over the early ones, and so serves them as they arrive.
func steadyArrivals(rate float64, turns, byEnd []turn) (successes int, seconds float64) {
	took := make([]float64, len(turns))
	for i, t := range turns {
		took[i] = t.ended.Seconds() - float64(i)/rate
	}
	// The lower quartile is deaf to requests that lost a packet.
	usual := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/4] }
	seconds = float64(len(turns)) / rate
	var fellBehind float64
	if half := len(turns) / 2; half > 0 {
		fellBehind = max(2*(usual(took[half:])-usual(took[:half])), 0)
	}
	if fellBehind < seconds/4 {
		return succeeded(turns), seconds + fellBehind
	}
	// An overloaded server works from the first request on, in whatever order, until only stragglers are left.
	served := byEnd[:len(turns)-len(turns)/20]
	return succeeded(served), max(served[len(served)-1].ended.Seconds()-slices.Min(took), float64(len(served))/rate)
}

func succeeded(turns []turn) (count int) {
	for _, t := range turns {
		if t.ok {
			count++
		}
	}
	return count
}
