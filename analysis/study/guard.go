package study

import (
	"maps"
	"math"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

// Interference is what the guard recorded of the batches that count.
type Interference struct {
	// Batches and requests count those that the guard watched, which leaves out imported ones and loads.
	Batches, Remeasured, Distrusted int
	Requests, Marked                int
	RunQueueWait, LinkLate          Histogram
}

// Histogram counts times by hundredths of a millisecond, rounded up, so that
// a percentile can be pooled over profiles without keeping every request.
type Histogram map[float64]int

func (h Histogram) add(ms archive.Optional[float64]) {
	if ms.Known {
		h[math.Ceil(ms.Value*100-1e-9)/100]++
	}
}

// P99 is by nearest rank.
func (h Histogram) P99() (ms float64, known bool) {
	total, seen := stats.Total(h), 0
	for _, ms := range slices.Sorted(maps.Keys(h)) {
		if seen += h[ms]; 100*seen >= 99*total {
			return math.Abs(ms), true // rounding 0 up gives -0
		}
	}
	return 0, false
}

func newInterference(batches []archive.Batch) Interference {
	found := Interference{RunQueueWait: Histogram{}, LinkLate: Histogram{}}
	for _, b := range batches {
		watched := func(r archive.Request) bool { return r.Disturbed || r.RunQueueWait.Known || r.Stolen.Known }
		if b.Load != nil || b.Attempt == 0 && b.Disturbed == "" && !slices.ContainsFunc(b.Requests, watched) {
			continue
		}
		found.Batches++
		found.Requests += len(b.Requests)
		if b.Attempt > 0 {
			found.Remeasured++
		}
		if b.Disturbed != "" {
			found.Distrusted++
		}
		for i := range b.Requests {
			r := &b.Requests[i]
			if r.Disturbed {
				found.Marked++
			}
			found.RunQueueWait.add(r.RunQueueWait)
			found.LinkLate.add(r.LinkLate)
		}
	}
	return found
}

// Disturbed reports whether the guard distrusts a batch that counts.
func (p *Profile) Disturbed() bool { return p.Guard.Distrusted > 0 }

// Interference pools what the guard recorded of every profile.
func (s *Study) Interference() (all Interference) {
	for _, p := range s.Profiles {
		g := p.Guard
		all.Batches, all.Remeasured, all.Distrusted = all.Batches+g.Batches, all.Remeasured+g.Remeasured, all.Distrusted+g.Distrusted
		all.Requests, all.Marked = all.Requests+g.Requests, all.Marked+g.Marked
	}
	all.RunQueueWait = lists.Pool(s.Profiles, func(p *Profile) map[float64]int { return p.Guard.RunQueueWait })
	all.LinkLate = lists.Pool(s.Profiles, func(p *Profile) map[float64]int { return p.Guard.LinkLate })
	return all
}
