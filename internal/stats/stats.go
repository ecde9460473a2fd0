// Package stats holds the estimators behind pqlab's tables. Samples are passed
// sorted, and an estimate that they cannot support is NaN.
package stats

import (
	"cmp"
	"math"
	"sort"
	"strconv"

	"gonum.org/v1/gonum/stat/distuv"
)

// Percentile interpolates linearly at the zero-based index (n-1)p, as NumPy
// and R do by default. Neither of gonum's two kinds of quantile is this one.
func Percentile(sorted []float64, p float64) float64 {
	if len(sorted) == 0 {
		return math.NaN()
	}
	whole, fraction := math.Modf(float64(len(sorted)-1) * p)
	below := sorted[int(whole)]
	if fraction == 0 {
		return below
	}
	return below + fraction*(sorted[int(whole)+1]-below)
}

// PercentileInterval bounds a percentile by two order statistics, each wrong
// with a probability of at most alpha/2 whatever the distribution. A side that
// the sample is too small to bound is NaN.
func PercentileInterval(sorted []float64, p, alpha float64) (low, high float64) {
	n := len(sorted)
	low, high = math.NaN(), math.NaN()
	// The number of samples below the true percentile is binomial.
	below := distuv.Binomial{N: float64(n), P: p}
	if rank := sort.Search(n, func(k int) bool { return below.CDF(float64(k)) > alpha/2 }); rank > 0 {
		low = sorted[rank-1]
	}
	if index := sort.Search(n, func(k int) bool { return below.CDF(float64(k)) >= 1-alpha/2 }); index < n {
		high = sorted[index]
	}
	return low, high
}

// PercentileGap is a percentile of one sample less that of another. Each side
// of its interval is wrong at most 2.5% of the time, whatever the distributions.
// A bootstrap is not: where the slow requests begin near the percentile, it
// seldom draws more of them than the sample happened to hold.
func PercentileGap(sample, baseline []float64, p float64) Estimate {
	return Estimate{
		Value: Percentile(sample, p) - Percentile(baseline, p),
		Low:   -mostAbove(baseline, sample, p),
		High:  mostAbove(sample, baseline, p),
	}
}

// mostAbove bounds how far a's percentile lies above b's. The upper bound of one
// and the lower bound of the other share the chance of being wrong: evenly,
// unless a is so small that even its maximum takes more than half.
func mostAbove(a, b []float64, p float64) float64 {
	const rounding = 1 + 1e-9
	upper := max(alpha/4, rounding*math.Pow(p, float64(len(a))))
	if upper >= alpha/2 {
		return math.NaN()
	}
	_, high := PercentileInterval(a, p, 2*upper)
	low, _ := PercentileInterval(b, p, alpha-2*upper)
	return high - low
}

// SamplesToBound is the fewest samples for which PercentileInterval has an upper side.
func SamplesToBound(p, alpha float64) int {
	return int(math.Ceil(math.Log(alpha/2) / math.Log(p)))
}

// RateDisagrees is the exact binomial test of hits in trials against the rate
// p, with alpha/2 in each tail.
func RateDisagrees(hits, trials int, p, alpha float64) bool {
	return trials > 0 && min(AtMost(hits, trials, p), AtLeast(hits, trials, p)) < alpha/2
}

// MedianDisagrees reports whether the median lies beyond tolerance of want,
// with an error rate of alpha. A sample too small for that rate disagrees only
// if all of it lies beyond, on one side.
func MedianDisagrees(sorted []float64, want, tolerance, alpha float64) bool {
	if len(sorted) == 0 {
		return false
	}
	low, high := PercentileInterval(sorted, 0.5, alpha)
	if math.IsNaN(low) || math.IsNaN(high) {
		low, high = sorted[0], sorted[len(sorted)-1]
	}
	return low > want+tolerance || high < want-tolerance
}

// Mode returns the commonest key, and the least of several, so that the answer
// does not depend on the order of a map.
func Mode[T cmp.Ordered](counts map[T]int) (mode T, ok bool) {
	most := 0
	for value, count := range counts {
		if count > most || count == most && value < mode {
			mode, most = value, count
		}
	}
	return mode, most > 0
}

// Total adds up counts.
func Total[T comparable](counts map[T]int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

// Number reads the value of an axis, which is NaN for a word such as "none".
func Number(text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsInf(value, 0) {
		return math.NaN()
	}
	return value
}

// Percent is NaN, and so unknown, for 0 of 0.
func Percent(part, whole int) float64 { return 100 * float64(part) / float64(whole) }

// PercentileOf is a percentile with its 95% interval.
func PercentileOf(sorted []float64, p float64) Estimate {
	low, high := PercentileInterval(sorted, p, alpha)
	return Estimate{Percentile(sorted, p), low, high}
}

// Commonest is the Mode, or the zero value where nothing was counted.
func Commonest[T cmp.Ordered](counts map[T]int) T {
	mode, _ := Mode(counts)
	return mode
}
