package gate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/negotiated"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

// never stands for the time of a request that failed, which ranks above every
// success. It is finite so that it can be interpolated and subtracted.
const never = 1e30

// isNever also holds for a value that was interpolated towards never.
func isNever(x float64) bool { return x > 1e15 }

// series is one figure of each of a profile's requests.
type series struct {
	// known is sorted. unknown counts the successes whose packets could not tell.
	known             []float64
	unknown, failures int
}

func (s *series) add(ok, known bool, value float64) {
	switch {
	case !ok:
		s.failures++
	case !known:
		s.unknown++
	default:
		s.known = append(s.known, value)
	}
}

// ranked puts so many unknown figures before the known ones and so many after, and the failures last.
func (s series) ranked(before, after int) []float64 {
	return slices.Concat(make([]float64, before), s.known, slices.Repeat([]float64{never}, after+s.failures))
}

func (s series) measured() []float64 { return s.ranked(0, 0) }
func (s series) atBest() []float64   { return s.ranked(s.unknown, 0) }
func (s series) atWorst() []float64  { return s.ranked(0, s.unknown) }

// sample is what the gate keeps of a profile's requests.
type sample struct {
	profile archive.Profile
	// lacking says why the profile is not complete, if it is not.
	lacking            string
	requests, failures int
	// setAside is how many more failed in attempts that the guard had measured again.
	setAside                   int
	times, fromSYN, roundTrips series

	wire negotiated.Tally
	// groupless counts the successes whose handshake shows no group.
	groupless int
	// browserGroups counts the batches by BrowserGroup.
	browserGroups map[string]int
	// statuses counts the requests that have one. The rest were unanswered, or their status was not read.
	statuses   map[int]int
	unanswered int
	// peakOpen and generator are as in archive.Load, over all batches.
	peakOpen  archive.Optional[int]
	generator string

	// reasons counts the failures by diagnosis, or else by error.
	reasons   map[string]int
	disturbed bool
	// search is the profile's search for hangs, or nil.
	search *archive.LossMap
}

func readSample(a *archive.Archive, p archive.Profile) (*sample, error) {
	batches, err := a.Batches(p.ID)
	s := &sample{profile: p, wire: negotiated.Count(p, batches), browserGroups: map[string]int{}, statuses: map[int]int{}, reasons: map[string]int{}}
	for _, b := range batches {
		s.disturbed = s.disturbed || b.Disturbed != ""
		s.browserGroups[b.BrowserGroup]++
		if b.Load != nil {
			s.peakOpen, s.generator = archive.Known(max(s.peakOpen.Value, b.Load.PeakOpen)), cmp.Or(s.generator, b.Load.Generator)
		}
		for i := range b.Requests {
			s.add(&b.Requests[i])
		}
		if b.Attempt == 0 {
			continue
		}
		earlier, readErr := a.Superseded(b)
		most := failuresOf(b)
		for _, attempt := range earlier {
			most = max(most, failuresOf(attempt))
		}
		s.setAside, err = s.setAside+most-failuresOf(b), cmp.Or(err, readErr)
	}
	for _, figures := range []series{s.times, s.fromSYN, s.roundTrips} {
		slices.Sort(figures.known)
	}
	return s, err
}

func failuresOf(b archive.Batch) int {
	return len(lists.Where(b.Requests, func(r archive.Request) bool { return !r.OK }))
}

func (s *sample) add(r *archive.Request) {
	elapsed, keptAlive := r.TTFB, r.WireSession == "kept-alive"
	if s.profile.Axes["response"] == "none" {
		elapsed = r.Total
	}
	// What is read from the packets is in doubt where a tap missed some. A client command is timed by them.
	whole := r.TapMissed.Value == 0
	s.times.add(r.OK, elapsed.Known && (whole || s.profile.Axes["client"] != "command"), elapsed.Value)
	s.fromSYN.add(r.OK, elapsed.Known && whole && (r.Startup.Known || keptAlive), elapsed.Value-r.Startup.Value)
	s.roundTrips.add(r.OK, r.RoundTrips.Known && whole, float64(r.RoundTrips.Value))
	if s.requests++; !r.OK {
		s.failures++
		s.reasons[cmp.Or(r.Diagnosis, r.Error)]++
	} else if r.Group == "" && !keptAlive {
		s.groupless++
	}
	if r.Status.Known {
		s.statuses[r.Status.Value]++
	} else if !r.OK && !r.TTFB.Known {
		s.unanswered++
	}
}

func (s *sample) allFailed() bool { return s.failures == s.requests }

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
