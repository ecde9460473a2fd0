package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// Resamples is how many a bootstrap draws.
	Resamples = 10_000
	// FewestClusters is the least for which a cluster bootstrap covers as it claims.
	FewestClusters = 12
	// alpha makes every Estimate's interval a 95% one.
	alpha = 0.05
	// seed is fixed, so that an interval depends on its data alone.
	seed = 0x70716c6162
	// Below smallSample, the bootstrap of one median has too few values to choose from.
	smallSample = 100
)

// Estimate is a value with its 95% interval.
type Estimate struct{ Value, Low, High float64 }

// unbounded is an estimate with no interval.
func unbounded(value float64) Estimate { return Estimate{value, math.NaN(), math.NaN()} }

// Bounded reports whether the interval has both sides.
func (e Estimate) Bounded() bool { return !math.IsNaN(e.Low) && !math.IsNaN(e.High) }

// ExcludesZero reports whether the interval shows the value's sign.
func (e Estimate) ExcludesZero() bool { return e.Low > 0 || e.High < 0 }

// StandsOutAmong is ExcludesZero for the largest of so many estimates: the interval
// is stretched until all of them together mislead only once in twenty.
func (e Estimate) StandsOutAmong(estimates int) bool {
	stretch := distuv.UnitNormal.Quantile(alpha/2/float64(estimates)) / distuv.UnitNormal.Quantile(alpha/2)
	return e.Bounded() && Estimate{e.Value, e.Value - stretch*(e.Value-e.Low), e.Value + stretch*(e.High-e.Value)}.ExcludesZero()
}

// Percent turns fractions into percentages.
func (e Estimate) Percent() Estimate { return Estimate{100 * e.Value, 100 * e.Low, 100 * e.High} }

// Widened stretches the interval to hold another.
func (e Estimate) Widened(other Estimate) Estimate {
	return Estimate{e.Value, min(e.Low, other.Low), max(e.High, other.High)}
}

// MedianOf sorts a sample in place and returns its median.
func MedianOf(values []float64) float64 {
	slices.Sort(values)
	return Percentile(values, 0.5)
}

// Median has a percentile-bootstrap interval, which in a small sample is
// widened to that of the order statistics.
func Median(sorted []float64) Estimate {
	e := unbounded(Percentile(sorted, 0.5))
	if !canBound(sorted, 0.5) {
		return e
	}
	e.Low, e.High = middle(resample(sorted, 0.5, 0), alpha)
	if len(sorted) < smallSample {
		return e.Widened(PercentileOf(sorted, 0.5))
	}
	return e
}

// MedianError is the bootstrap standard error of the median.
func MedianError(sorted []float64) float64 {
	if !canBound(sorted, 0.5) {
		return math.NaN()
	}
	return stat.StdDev(resample(sorted, 0.5, 0), nil)
}

// MedianChange compares two independent samples: the difference of their
// medians, and that difference as a fraction of the baseline's.
func MedianChange(sample, baseline []float64) (difference, relative Estimate) {
	median, base := Percentile(sample, 0.5), Percentile(baseline, 0.5)
	difference, relative = unbounded(median-base), unbounded(median/base-1)
	if !canBound(sample, 0.5) || !canBound(baseline, 0.5) {
		return difference, relative
	}
	differences, bases := resample(sample, 0.5, 0), resample(baseline, 0.5, 1)
	floats.Sub(differences, bases)
	if baseline[0] > 0 {
		relative.Low, relative.High = middle(floats.DivTo(bases, differences, bases), alpha)
	}
	difference.Low, difference.High = middle(differences, alpha)
	return difference, relative
}

// Pair is a sample and its baseline. Pairs with equal Draws met the same chances.
type Pair struct {
	Sample, Baseline []float64
	Draws            int
}

// PercentileDifference is the mean, over pairs, of the difference in a percentile.
// Its interval resamples within each sample, in step where pairs met the same
// chances, but for a lone pair's tail, which is PercentileGap's.
func PercentileDifference(pairs []Pair, p float64) Estimate {
	if len(pairs) == 1 && p > 0.5 {
		return PercentileGap(pairs[0].Sample, pairs[0].Baseline, p)
	}
	var sum float64
	sums, bounded := make([]float64, Resamples), true
	for _, pair := range pairs {
		sum += Percentile(pair.Sample, p) - Percentile(pair.Baseline, p)
		if bounded = bounded && canBound(pair.Sample, p) && canBound(pair.Baseline, p); bounded {
			floats.Add(sums, resample(pair.Sample, p, 2*pair.Draws))
			floats.Sub(sums, resample(pair.Baseline, p, 2*pair.Draws+1))
		}
	}
	count := float64(len(pairs))
	if !bounded {
		return unbounded(sum / count)
	}
	low, high := middle(sums, alpha)
	return Estimate{sum / count, low / count, high / count}
}

// ClusterRatio is the sum of parts over the sum of wholes, with an interval from
// resampling the clusters. Plain percentiles cover too seldom with a few dozen
// clusters, so they are moved out as far as Student's t exceeds the normal.
func ClusterRatio(parts, wholes []float64) Estimate {
	e, n := unbounded(floats.Sum(parts)/floats.Sum(wholes)), len(parts)
	if n < FewestClusters {
		return e
	}
	random, ratios := rand.New(rand.NewPCG(seed, uint64(n))), make([]float64, Resamples)
	for i := range ratios {
		var part, whole float64
		for range n {
			drawn := random.IntN(n)
			part, whole = part+parts[drawn], whole+wholes[drawn]
		}
		ratios[i] = part / whole
	}
	t := distuv.StudentsT{Sigma: 1, Nu: float64(n - 1)}.Quantile(alpha / 2)
	e.Low, e.High = middle(ratios, 2*distuv.UnitNormal.CDF(t*math.Sqrt(float64(n)/float64(n-1))))
	return e
}

// ClusterMean is ClusterRatio for clusters that count equally.
func ClusterMean(values []float64) Estimate {
	return ClusterRatio(values, slices.Repeat([]float64{1}, len(values)))
}

func canBound(sorted []float64, p float64) bool {
	return len(sorted) >= SamplesToBound(max(p, 1-p), alpha)
}

// resample returns the percentile of each of Resamples resamples. Streams start
// at different places in one list of independent draws, so that at each index
// they are independent of one another.
func resample(sorted []float64, p float64, stream int) []float64 {
	_, fraction := math.Modf(float64(len(sorted)-1) * p)
	ranks, values := drawnRanks(len(sorted), p), make([]float64, Resamples)
	for i := range values {
		drawn := ranks[(i+stream)%Resamples]
		values[i] = sorted[drawn[0]] + fraction*(sorted[drawn[1]]-sorted[drawn[0]])
	}
	return values
}

type rankKey struct {
	n int
	p float64
}

// rankCache maps a rankKey to its draws, which no data affect.
var rankCache sync.Map

// drawnRanks says which two of n sorted values each resample interpolates
// between. A resample is the sample read at n uniform places, and the kth least
// of those is Beta(k, n-k+1), so two draws do exactly the work of n.
func drawnRanks(n int, p float64) [][2]int32 {
	if ranks, ok := rankCache.Load(rankKey{n, p}); ok {
		return ranks.([][2]int32)
	}
	source, size := rand.NewPCG(seed^math.Float64bits(p), uint64(n)), float64(n)
	k := math.Floor((size-1)*p) + 1
	kth, random := distuv.Beta{Alpha: k, Beta: size - k + 1, Src: source}, rand.New(source)
	ranks := make([][2]int32, Resamples)
	for i := range ranks {
		place := kth.Rand()
		next := 1 - (1-place)*math.Pow(random.Float64(), 1/(size-k)) // the least of those above it
		ranks[i] = [2]int32{int32(min(place*size, size-1)), int32(min(next*size, size-1))}
	}
	rankCache.Store(rankKey{n, p}, ranks)
	return ranks
}

// middle reorders values, and returns the range that leaves out tails/2 at each end.
func middle(values []float64, tails float64) (low, high float64) {
	cut := int(float64(len(values)-1) * tails / 2)
	return nthLeast(values, cut), nthLeast(values, len(values)-1-cut)
}

// nthLeast is Hoare's selection. Sorting each bootstrap would cost a large report seconds.
func nthLeast(values []float64, n int) float64 {
	for left, right := 0, len(values)-1; left < right; {
		pivot, i, j := values[n], left, right
		for i <= j {
			for values[i] < pivot {
				i++
			}
			for values[j] > pivot {
				j--
			}
			if i <= j {
				values[i], values[j] = values[j], values[i]
				i, j = i+1, j-1
			}
		}
		if j < n {
			left = i
		}
		if n < i {
			right = j
		}
	}
	return values[n]
}
