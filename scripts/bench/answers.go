//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

func onWire(r archive.Request) float64 { return r.TTFB.Value - r.Startup.Value }

func (p profile) condition() string { return p.axes["tls"] + " at " + p.axes["rtt_ms"] + " ms" }

// lossFree gathers, by condition and sorted, the times from first SYN to first
// byte of the requests that lost no packet, whatever their profile's loss rate.
func (r *run) lossFree(skipFlagged bool) map[string][]float64 {
	times := map[string][]float64{}
	for _, p := range r.profiles {
		for _, request := range p.requests {
			if request.OK && request.LinkDrops.Value == 0 && (!skipFlagged || !p.flagged) {
				times[p.condition()] = append(times[p.condition()], onWire(request))
			}
		}
	}
	for _, sample := range times {
		slices.Sort(sample)
	}
	return times
}

// sameAnswers compares requests without loss, and then the classes of the others.
// Medians are compared for each
// condition. A p99 needs more requests than one serial condition has, so it is
// taken over all of them, as the excess over their condition's serial median.
func (b *bench) sameAnswers(fast, serial *run, skipFlagged bool) {
	fastTimes, serialTimes := fast.lossFree(skipFlagged), serial.lossFree(false)
	var worstMedian float64
	var fastExcess, serialExcess []float64
	for condition, times := range fastTimes {
		median := stats.Percentile(serialTimes[condition], 0.5)
		if shift := stats.Percentile(times, 0.5) - median; math.Abs(shift) > math.Abs(worstMedian) {
			worstMedian = shift
		}
		for _, t := range times {
			fastExcess = append(fastExcess, t-median)
		}
		for _, t := range serialTimes[condition] {
			serialExcess = append(serialExcess, t-median)
		}
	}
	slices.Sort(fastExcess)
	slices.Sort(serialExcess)
	fmt.Printf("%s: the median moved by %+.2f ms over all conditions, and by %+.2f ms in the worst\n", fast.name, stats.Percentile(fastExcess, 0.5), worstMedian)
	b.atMost(fast.name+": median's shift over all conditions, ms", math.Abs(stats.Percentile(fastExcess, 0.5)), 1)
	b.atMost(fast.name+": median's shift in the worst condition, ms", math.Abs(worstMedian), 1)
	b.atMost(fast.name+": p99's shift, ms", math.Abs(stats.Percentile(fastExcess, 0.99)-stats.Percentile(serialExcess, 0.99)), 5)

	var delayed, unflagged float64
	for _, p := range fast.profiles {
		median := stats.Percentile(serialTimes[p.condition()], 0.5)
		for _, request := range p.requests {
			if request.LinkDrops.Value == 0 && (!skipFlagged || !p.flagged) && (!request.OK || onWire(request)-median >= 100) {
				if delayed++; !request.Disturbed {
					unflagged++
				}
			}
		}
	}
	b.atMost(fmt.Sprintf("%s: %% of %d delayed by 100 ms without loss", fast.name, len(fastExcess)), 100*delayed/float64(len(fastExcess)), 0.05)
	b.atMost(fast.name+": of those, not marked by the guard", unflagged, 0)
	b.sameClasses(fast, serial)
}

var classes = []string{"sub_second", "one_second", "longer or failed"}

// classCounts pools the profiles with loss.
func (r *run) classCounts() (counts [3]float64, total float64) {
	clean := r.lossFree(false)
	for _, p := range r.profiles {
		if p.axes["loss_pct"] == "0" {
			continue
		}
		median := stats.Percentile(clean[p.condition()], 0.5)
		for _, request := range p.requests {
			switch excess := onWire(request) - median; {
			case !request.OK || excess >= 1600:
				counts[2]++
			case excess >= 900:
				counts[1]++
			case excess >= 100:
				counts[0]++
			}
			total++
		}
	}
	return counts, total
}

// wilson is a share's 99.9% interval, in percent.
func wilson(hits, n float64) (low, high float64) {
	const z = 3.2905
	centre, half := (hits+z*z/2)/(n+z*z), z*math.Sqrt(hits*(n-hits)/n+z*z/4)/(n+z*z)
	return 100 * (centre - half), 100 * (centre + half)
}

func (b *bench) sameClasses(fast, serial *run) {
	fastCounts, fastTotal := fast.classCounts()
	serialCounts, serialTotal := serial.classCounts()
	for i, class := range classes {
		share := 100 * fastCounts[i] / fastTotal
		low, high := wilson(serialCounts[i], serialTotal)
		b.atMost(fmt.Sprintf("%s: %s %.2f%%, outside serial's %.2f to %.2f by", fast.name, class, share, low, high), max(low-share, share-high, 0), 0)
	}
}

func (b *bench) survivesHog(hogged, serial *run) {
	var flagged int
	for _, p := range hogged.profiles {
		if p.flagged {
			flagged++
		}
	}
	fmt.Printf("%s: %d of %d profiles are flagged, and left out below\n", hogged.name, flagged, len(hogged.profiles))
	b.atLeast(hogged.name+": warnings of other work or disturbance", float64(strings.Count(hogged.warnings, "other work")+strings.Count(hogged.warnings, "too busy")), 1)
	b.sameAnswers(hogged, serial, true)
}
