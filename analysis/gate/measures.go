package gate

import (
	"fmt"
	"math"
	"sort"
	"strings"

	"github.com/pqlab/pqlab/internal/expect"
	"github.com/pqlab/pqlab/internal/stats"
)

const (
	// alpha gives 95% intervals.
	alpha = 0.05
	// Past mostRequests, more of them are no advice.
	mostRequests = 1e7

	allFailed = "every request failed"
)

// bound is a limit, as something to judge a sample by.
type bound struct{ expect.Limit }

var fractions = map[string]float64{expect.RoundTrips: 0.5, expect.P50: 0.5, expect.P95: 0.95, expect.P99: 0.99}

// series picks the figures that a limit on times or round trips bounds, and names one.
func (l bound) series(s *sample) (figures series, name string) {
	switch {
	case l.Measure == expect.RoundTrips:
		return s.roundTrips, "count of round trips"
	case l.WithoutStartup:
		return s.fromSYN, "time from the first SYN"
	}
	return s.times, "time to first byte"
}

// countsFailures holds for 0% too, since no sample could show that a rate is zero.
func (l bound) countsFailures() bool {
	return l.Measure == expect.Failures || l.Measure == expect.FailuresPct && l.Max == 0
}

// judge holds a complete profile to a limit on its own figure.
func (l bound) judge(s *sample) (Verdict, string) {
	switch {
	case l.Measure == expect.Status:
		return l.judgeStatus(s)
	case l.Measure == expect.Hangs:
		return l.judgeHangs(s.search)
	case l.countsFailures():
		return l.judgeFailures(s, s.failures, fmt.Sprintf("%d of %d requests failed", s.failures, s.requests))
	case l.Measure == expect.FailuresPct:
		share := stats.Share(float64(s.failures), float64(s.requests))
		return l.decide(share.Percent(), s, requestsToSettle(1-l.Max/100, share.Value))
	case s.allFailed():
		return Unmet, allFailed
	case l.Measure == expect.Group:
		return l.judgeGroup(s)
	}
	figures, name := l.series(s)
	if len(figures.known) == 0 {
		return Undecided, "the packets give no " + name
	}
	e := l.estimate(figures.measured())
	e.Low, e.High = l.estimate(figures.atBest()).Low, l.estimate(figures.atWorst()).High
	if figures.unknown > 0 {
		return l.decideDespite(e, figures.unknown, name)
	}
	return l.decide(e, s, requestsToSettle(fractions[l.Measure], shareOver(figures.measured(), l.Max)))
}

// judgeFailures does not let a second attempt at a batch wipe out the failures of the first.
func (l bound) judgeFailures(s *sample, failures int, detail string) (Verdict, string) {
	if float64(failures) <= l.Max && float64(failures+s.setAside) > l.Max {
		return Undecided, fmt.Sprintf("%s, but %d more did in attempts that the guard had measured again; the superseded table has them", detail, s.setAside)
	}
	return metIf(float64(failures) <= l.Max), detail
}

// judgeDifference holds a profile's figure, less its baseline's, to a limit.
func (l bound) judgeDifference(s, baseline *sample) (Verdict, string) {
	var e stats.Estimate
	switch {
	case s.allFailed():
		return Unmet, allFailed
	case baseline.allFailed():
		return Undecided, fmt.Sprintf("every request of %s failed, so there is nothing to compare with", l.Versus)
	case l.countsFailures():
		return l.judgeFailures(s, s.failures-baseline.failures, fmt.Sprintf("%d of %d requests failed, against %d", s.failures, s.requests, baseline.failures))
	case l.Measure == expect.FailuresPct:
		count := func(s *sample) []stats.Count {
			return []stats.Count{{Hits: float64(s.failures), Trials: float64(s.requests)}}
		}
		e = stats.ShareDifference(count(s), count(baseline)).Percent()
	default:
		own, name := l.series(s)
		base, _ := l.series(baseline)
		if min(len(own.known), len(base.known)) == 0 {
			return Undecided, "the packets give no " + name
		}
		base.failures = 0 // they would only flatter the profile
		e = l.gap(own.measured(), base.measured())
		if unknown := own.unknown + base.unknown; unknown > 0 {
			e.Low, e.High = l.gap(own.atBest(), base.atWorst()).Low, l.gap(own.atWorst(), base.atBest()).High
			return l.decideDespite(e, unknown, name)
		}
		if !e.Bounded() {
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

func (l bound) gap(sorted, baseline []float64) stats.Estimate {
	if l.Measure != expect.RoundTrips {
		return stats.PercentileGap(sorted, baseline, fractions[l.Measure])
	}
	own, base := l.estimate(sorted), l.estimate(baseline)
	return stats.Estimate{Value: own.Value - base.Value, Low: own.Low - base.High, High: own.High - base.Low}
}

// estimate is the limit's percentile. A count of round trips hardly varies, so
// in a sample too small for an interval its range stands in.
func (l bound) estimate(sorted []float64) stats.Estimate {
	e := stats.Estimate{Value: stats.Percentile(sorted, fractions[l.Measure])}
	if e.Low, e.High = stats.PercentileInterval(sorted, fractions[l.Measure], alpha); l.Measure == expect.RoundTrips && !e.Bounded() {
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
func (l bound) decide(e stats.Estimate, s *sample, needed float64) (Verdict, string) {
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
		return tooFew, fmt.Sprintf("%s; about %.0f requests may decide", figure, math.Ceil(needed))
	case isNever(e.High):
		return Undecided, figure
	}
	return Undecided, figure + "; it is too close to the limit for more requests to help"
}

// decideDespite goes by an interval that allows any value for each figure that is unknown.
func (l bound) decideDespite(e stats.Estimate, unknown int, name string) (Verdict, string) {
	verdict := Undecided
	if e.High <= l.Max {
		verdict = Met
	} else if e.Low > l.Max {
		verdict = Unmet
	}
	e.Low = math.NaN() // bounds that rest on stand-ins are no figures to show
	return verdict, fmt.Sprintf("%s, but the packets give no %s for %d of the successes, which could have any", l.spell(e), name, unknown)
}

// spell words an estimate, as in "312 ms (95% interval 305 ms to 340 ms)".
func (l bound) spell(e stats.Estimate) string {
	number := func(x float64) string {
		text := fmt.Sprintf("%.2f", x)
		if l.Versus != "" {
			text = fmt.Sprintf("%+.2f", x)
		}
		if isNever(x) {
			return "a failure"
		}
		return strings.TrimSuffix(strings.TrimRight(text, "0"), ".") + l.Unit()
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
	case l.Measure == expect.RoundTrips:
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
