package analysis

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/table"
)

// interference is what the guard recorded of the batches that count.
type interference struct {
	// batches and requests count those that the guard watched, which leaves out imported ones and loads.
	batches, remeasured, distrusted int
	requests, marked                int
	runQueueWait, linkLate          histogram
}

// histogram counts times by hundredths of a millisecond, rounded up, so that
// a percentile can be pooled over profiles without keeping every request.
type histogram map[float64]int

func (h histogram) add(ms archive.Optional[float64]) {
	if ms.Known {
		h[math.Ceil(ms.Value*100-1e-9)/100]++
	}
}

// p99 is by nearest rank.
func (h histogram) p99() (ms float64, known bool) {
	total, seen := 0, 0
	for _, n := range h {
		total += n
	}
	for _, ms := range slices.Sorted(maps.Keys(h)) {
		if seen += h[ms]; 100*seen >= 99*total {
			return math.Abs(ms), true // rounding 0 up gives -0
		}
	}
	return 0, false
}

func newInterference(batches []archive.Batch) interference {
	found := interference{runQueueWait: histogram{}, linkLate: histogram{}}
	for _, b := range batches {
		watched := func(r archive.Request) bool { return r.Disturbed || r.RunQueueWait.Known || r.Stolen.Known }
		if b.Load != nil || b.Attempt == 0 && b.Disturbed == "" && !slices.ContainsFunc(b.Requests, watched) {
			continue
		}
		found.batches++
		found.requests += len(b.Requests)
		if b.Attempt > 0 {
			found.remeasured++
		}
		if b.Disturbed != "" {
			found.distrusted++
		}
		for i := range b.Requests {
			r := &b.Requests[i]
			if r.Disturbed {
				found.marked++
			}
			found.runQueueWait.add(r.RunQueueWait)
			found.linkLate.add(r.LinkLate)
		}
	}
	return found
}

// guardCount is a column that is unknown for a profile that no guard watched.
func guardCount(name string, of func(interference) int) measure {
	return measure{table.Column{Name: name, Numeric: true}, func(p *profile) table.Cell {
		return intCell(archive.Optional[int]{Value: of(p.guard), Known: p.guard.batches > 0})
	}}
}

func (p *profile) disturbed() bool { return p.guard.distrusted > 0 }

// guardValidity says in one sentence how far the run can be trusted.
func (s *Study) guardValidity() validity {
	all := newInterference(nil)
	for _, p := range s.profiles {
		g := p.guard
		all.batches, all.remeasured, all.distrusted = all.batches+g.batches, all.remeasured+g.remeasured, all.distrusted+g.distrusted
		all.requests, all.marked = all.requests+g.requests, all.marked+g.marked
		for ms, n := range g.runQueueWait {
			all.runQueueWait[ms] += n
		}
		for ms, n := range g.linkLate {
			all.linkLate[ms] += n
		}
	}
	v := validity{check: "The guard trusts every batch that counts", measured: all.batches > 0, warn: all.distrusted > 0}
	verdict, still, batches := "The guard trusts this run", "none", "batches"
	if len(all.runQueueWait) == 0 {
		verdict = "The guard could not see waits for a CPU, and found nothing else against this run"
	}
	if v.warn {
		verdict = "The guard distrusts " + profileCount(len(where(s.profiles, (*profile).disturbed))) + ", flagged disturbed"
		still = thousands(all.distrusted)
	}
	if all.batches == 1 {
		batches = "batch"
	}
	v.detail = fmt.Sprintf("%s: it had %s of %s %s measured again, found %s still disturbed, and marked %s of %s",
		verdict, thousands(all.remeasured), thousands(all.batches), batches, still, thousands(all.marked), counted(all.requests, "request"))
	var held []string
	if ms, known := all.runQueueWait.p99(); known {
		held = append(held, fmt.Sprintf("waited %.2f ms for a CPU", ms))
	}
	if ms, known := all.linkLate.p99(); known {
		held = append(held, fmt.Sprintf("had a packet leave the link %.2f ms late", ms))
	}
	if held != nil {
		v.detail += "; at p99, a request " + listed(held)
	}
	v.detail += "."
	return v
}
