package gate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

// never stands for the time of a request that failed, which ranks above every
// success. It is finite so that it can be interpolated and subtracted.
const never = 1e30

// isNever also holds for a value that was interpolated towards never.
func isNever(x float64) bool { return x > 1e15 }

// sample is what the gate keeps of a profile's requests.
type sample struct {
	// lacking says why the profile is not complete, if it is not.
	lacking            string
	requests, failures int
	// times and roundTrips are those of the successes, sorted.
	times, roundTrips []float64
	groups            map[string]int
	// reasons counts the failures by diagnosis, or else by error.
	reasons   map[string]int
	disturbed bool
}

func newSample(p archive.Profile, batches []archive.Batch) *sample {
	s := &sample{groups: map[string]int{}, reasons: map[string]int{}}
	for _, b := range batches {
		s.disturbed = s.disturbed || b.Disturbed != ""
		for _, r := range b.Requests {
			if s.requests++; !r.OK {
				s.failures++
				s.reasons[cmp.Or(r.Diagnosis, r.Error)]++
				continue
			}
			elapsed := r.TTFB
			if p.Axes["response"] == "none" {
				elapsed = r.Total
			}
			if elapsed.Known {
				s.times = append(s.times, elapsed.Value)
			}
			if r.RoundTrips.Known {
				s.roundTrips = append(s.roundTrips, float64(r.RoundTrips.Value))
			}
			if r.Group != "" {
				s.groups[r.Group]++
			}
		}
	}
	slices.Sort(s.times)
	slices.Sort(s.roundTrips)
	return s
}

func (s *sample) allFailed() bool { return s.failures == s.requests }

// withFailures ranks the failures after some sorted values.
func (s *sample) withFailures(sorted []float64) []float64 {
	return slices.Concat(sorted, slices.Repeat([]float64{never}, s.failures))
}

// explain adds to a verdict other than met what may lie behind it.
func (s *sample) explain(verdict Verdict, detail string) (Verdict, string) {
	if verdict == Met {
		return verdict, detail
	}
	if reason, _ := stats.Mode(s.reasons); reason != "" {
		detail += fmt.Sprintf("; %d of %d failed with: %s", s.reasons[reason], s.requests, reason)
	}
	if s.disturbed {
		detail += "; the lab's own machine disturbed a batch, so times may be too high"
	}
	return verdict, detail
}
