package engine

import (
	"fmt"
	"slices"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/words"
)

// The guard's limits, in ms, on how much the lab itself held a request up.
const (
	// severeInterference in any request could make up a tail.
	severeInterference = 20
	// mildInterference in more than mildShare of a batch could move its percentiles.
	mildInterference = 5
	mildShare        = 0.1
)

// Interference is how long the lab held a request up, in ms. It leaves out stolen time,
// which comes in ticks of 10 ms, too coarse for the mild limit.
func Interference(r *archive.Request) float64 { return r.RunQueueWait.Value + r.LinkLate.Value }

// guard marks the requests that the lab disturbed, and says why it distrusts
// their batch, if it does. It never looks at how long a request took, nor at
// whether it failed.
func guard(requests []archive.Request) (reason string) {
	var mild int
	var worst float64
	for i := range requests {
		r := &requests[i]
		interference := Interference(r)
		if interference > mildInterference {
			mild++
		}
		r.Disturbed = interference > mildInterference || r.Stolen.Value > severeInterference || r.TapMissed.Value > 0
		switch severity := max(interference, r.Stolen.Value); {
		case r.TapMissed.Value > 0 && worst == 0:
			reason = fmt.Sprintf("the taps missed %s", words.Count(r.TapMissed.Value, "packet"))
		case severity <= max(worst, severeInterference):
		case severity == r.Stolen.Value:
			worst, reason = severity, fmt.Sprintf("the hypervisor took %.0f ms", severity)
		case r.LinkLate.Value > r.RunQueueWait.Value:
			worst, reason = severity, fmt.Sprintf("the link ran %.0f ms late", r.LinkLate.Value)
		default:
			worst, reason = severity, fmt.Sprintf("a request waited %.0f ms for a CPU", r.RunQueueWait.Value)
		}
	}
	if reason == "" && mild > 1 && float64(mild) > mildShare*float64(len(requests)) {
		return fmt.Sprintf("%d of %d requests were held up by over %d ms", mild, len(requests), mildInterference)
	}
	return reason
}

// fewSpoilt lists the requests that alone make the guard distrust their batch, if they are few.
// Where many were held up a little, keeping the others would favour those that need least CPU.
// A failure is never replaced alone, since the gate weighs the failures of whole attempts.
func fewSpoilt(requests []archive.Request) (turns []int) {
	if guard(requests) == "" {
		return nil
	}
	const handful = 2
	marked := len(slices.DeleteFunc(slices.Clone(requests), func(r archive.Request) bool { return !r.Disturbed }))
	mended := slices.Clone(requests)
	for i, r := range mended {
		if r.OK && r.Disturbed && (marked <= handful || guard(mended[i:i+1]) != "") {
			turns, mended[i] = append(turns, i), archive.Request{}
		}
	}
	if len(turns) == len(requests) || float64(len(turns)) > max(handful, mildShare*float64(len(requests))) || guard(mended) != "" {
		return nil
	}
	return turns
}
