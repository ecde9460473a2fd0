package gate

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/pqlab/pqlab/internal/stats"
)

const (
	// alpha gives 95% intervals.
	alpha = 0.05
	// Past mostRequests, more of them are no advice.
	mostRequests = 1e7

	allFailed    = "every request failed"
	noTimes      = "no success has a time to first byte"
	noRoundTrips = "the packets give no count of round trips"
)

var fractions = map[string]float64{P50: 0.5, P95: 0.95, P99: 0.99}

// judge holds a complete profile to a limit on its own figure.
func (l Limit) judge(s *sample) (Verdict, string) {
	switch {
	// No sample could show that a rate is zero, so 0% asks for no failure.
	case l.Measure == Failures, l.Measure == FailuresPct && l.Max == 0:
		return metIf(float64(s.failures) <= l.Max), fmt.Sprintf("%d of %d requests failed", s.failures, s.requests)
	case l.Measure == FailuresPct:
		share := stats.Share(float64(s.failures), float64(s.requests))
		return l.decide(share.Percent(), s, requestsToSettle(1-l.Max/100, share.Value))
	case s.allFailed():
		return Unmet, allFailed
	case l.Measure == Group:
		return l.judgeGroup(s)
	case l.Measure == RoundTrips && len(s.roundTrips) == 0:
		return Undecided, noRoundTrips
	case l.Measure == RoundTrips:
		counts := s.withFailures(s.roundTrips)
		return l.decide(usualCount(counts), s, requestsToSettle(0.5, shareOver(counts, l.Max)))
	case len(s.times) == 0:
		return Undecided, noTimes
	}
	times, fraction := s.withFailures(s.times), fractions[l.Measure]
	return l.decide(percentile(times, fraction), s, requestsToSettle(fraction, shareOver(times, l.Max)))
}

func (l Limit) judgeGroup(s *sample) (Verdict, string) {
	if len(s.groups) == 0 {
		return Undecided, "the packets show no negotiated group"
	}
	var seen []string
	only := true
	for _, group := range slices.Sorted(maps.Keys(s.groups)) {
		only = only && strings.EqualFold(group, l.Group)
		seen = append(seen, fmt.Sprintf("%s in %d", group, s.groups[group]))
	}
	return metIf(only), fmt.Sprintf("negotiated %s of %d requests", strings.Join(seen, " and "), s.requests)
}

// judgeDifference holds a profile's figure, less its baseline's, to a limit.
func (l Limit) judgeDifference(s, baseline *sample) (Verdict, string) {
	var e stats.Estimate
	switch {
	case l.Measure == Failures, l.Measure == FailuresPct && l.Max == 0:
		return metIf(float64(s.failures-baseline.failures) <= l.Max),
			fmt.Sprintf("%d of %d requests failed, against %d", s.failures, s.requests, baseline.failures)
	case l.Measure == FailuresPct:
		count := func(s *sample) []stats.Count {
			return []stats.Count{{Hits: float64(s.failures), Trials: float64(s.requests)}}
		}
		e = stats.ShareDifference(count(s), count(baseline)).Percent()
	case s.allFailed():
		return Unmet, allFailed
	case baseline.allFailed():
		return Undecided, fmt.Sprintf("every request of %s failed, so there is nothing to compare with", l.Versus)
	case l.Measure == RoundTrips && min(len(s.roundTrips), len(baseline.roundTrips)) == 0:
		return Undecided, noRoundTrips
	case l.Measure == RoundTrips:
		own, base := usualCount(s.withFailures(s.roundTrips)), usualCount(baseline.roundTrips)
		e = stats.Estimate{Value: own.Value - base.Value, Low: own.Low - base.High, High: own.High - base.Low}
	case min(len(s.times), len(baseline.times)) == 0:
		return Undecided, noTimes
	default:
		if e = percentileDifference(s, baseline, fractions[l.Measure]); !e.Bounded() {
			return l.decide(e, s, float64(stats.SamplesToBound(fractions[l.Measure], alpha)+baseline.failures))
		}
	}
	// An interval narrows with the root of the sample; the 2 leaves room for the figure to move.
	reach := e.High - e.Value
	if e.Value > l.Max {
		reach = e.Value - e.Low
	}
	return l.decide(e, s, 2*float64(s.requests)*(reach*reach)/((l.Max-e.Value)*(l.Max-e.Value)))
}

// percentileDifference leaves out the baseline's failures, which would only flatter the profile.
func percentileDifference(s, baseline *sample, fraction float64) stats.Estimate {
	times := s.withFailures(s.times)
	e := stats.PercentileDifference([][]float64{times}, [][]float64{baseline.times}, fraction)
	// The bootstrap is less wary of a few failures than the order statistics are.
	own := percentile(times, fraction)
	if isNever(own.Low) {
		e.Low = never
	}
	if isNever(own.High) {
		e.High = never
	}
	return e
}

func percentile(sorted []float64, fraction float64) stats.Estimate {
	low, high := stats.PercentileInterval(sorted, fraction, alpha)
	return stats.Estimate{Value: stats.Percentile(sorted, fraction), Low: low, High: high}
}

// usualCount is the median. A count of round trips hardly varies, so in a
// sample too small for an interval its range stands in.
func usualCount(sorted []float64) stats.Estimate {
	e := percentile(sorted, 0.5)
	if !e.Bounded() {
		e.Low, e.High = sorted[0], sorted[len(sorted)-1]
	}
	return e
}

func shareOver(sorted []float64, limit float64) float64 {
	within := sort.Search(len(sorted), func(i int) bool { return sorted[i] > limit })
	return float64(len(sorted)-within) / float64(len(sorted))
}

// requestsToSettle is about how many would decide a percentile, given the share that passed the limit.
func requestsToSettle(fraction, over float64) float64 {
	if over == 0 {
		return float64(stats.SamplesToBound(fraction, alpha))
	}
	return stats.SamplesToSettle(fraction, over)
}

// decide goes by the interval. A side that is NaN is open, and decides nothing.
func (l Limit) decide(e stats.Estimate, s *sample, needed float64) (Verdict, string) {
	figure := l.spell(e)
	switch {
	case e.High <= l.Max:
		return Met, figure
	case e.Low > l.Max:
		return Unmet, figure
	case math.IsNaN(e.High):
		figure += fmt.Sprintf("; a sample of %d is too small to bound it", s.requests)
	case isNever(e.High):
		figure += "; failures could hide in the tail"
	default:
		figure += "; the interval straddles the limit"
	}
	if needed <= float64(s.requests) {
		needed = 2 * float64(s.requests)
	}
	switch {
	case needed <= mostRequests:
		return Undecided, fmt.Sprintf("%s; about %.0f requests may decide", figure, math.Ceil(needed))
	case isNever(e.High):
		return Undecided, figure
	}
	return Undecided, figure + "; it is too close to the limit for more requests to help"
}

// spell words an estimate, as in "312 ms (95% interval 305 ms to 340 ms)".
func (l Limit) spell(e stats.Estimate) string {
	number := func(x float64) string {
		text := fmt.Sprintf("%.2f", x)
		if l.Versus != "" {
			text = fmt.Sprintf("%+.2f", x)
		}
		if isNever(x) {
			return "a failure"
		}
		return strings.TrimSuffix(strings.TrimRight(text, "0"), ".") + l.unit()
	}
	figure := "measured " + number(e.Value)
	if isNever(e.Value) {
		figure = "it falls among the failures"
	}
	switch {
	case isNever(e.Low), math.IsNaN(e.Low), e.Low == e.High:
		return figure
	case math.IsNaN(e.High):
		return fmt.Sprintf("%s (95%% interval from %s up)", figure, number(e.Low))
	case l.Measure == RoundTrips:
		return fmt.Sprintf("%s (%s to %s)", figure, number(e.Low), number(e.High))
	}
	return fmt.Sprintf("%s (95%% interval %s to %s)", figure, number(e.Low), number(e.High))
}

func metIf(holds bool) Verdict {
	if holds {
		return Met
	}
	return Unmet
}
