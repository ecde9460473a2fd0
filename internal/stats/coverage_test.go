package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// latencies draws a skewed body with median 100, plus a shift.
func latencies(random *rand.Rand, n int, shift float64) []float64 {
	sample := make([]float64, n)
	for i := range sample {
		sample[i] = 90 + shift + 10*math.Exp(0.5*random.NormFloat64())
	}
	slices.Sort(sample)
	return sample
}

func hits(random *rand.Rand, n, p float64) float64 {
	return distuv.Binomial{N: n, P: p, Src: random}.Rand()
}

// What losing each packet costs at a round trip of 50 ms, with a small flight and with a large one.
var (
	smallFlight = []float64{1020, 1020, 290, 60, 290, 290, 60, 60, 60, 60, 60, 60}
	largeFlight = []float64{1020, 1020, 290, 60, 60, 60, 60, 60, 60, 60, 60, 290, 290, 60, 60, 60, 60, 60, 60}
)

func extraCost(loss float64) float64 {
	return loss * (floats.Sum(largeFlight) - floats.Sum(smallFlight))
}

// lossyTimes gives the packets of each request the draws of a seed, in order, as the link does.
func lossyTimes(seed uint64, costs []float64, n int, loss float64) []float64 {
	times := make([]float64, n)
	for i := range times {
		draws := rand.New(rand.NewPCG(seed, uint64(i)*0x9e3779b97f4a7c15))
		for _, cost := range costs {
			if draws.Float64() < loss {
				times[i] += cost
			}
		}
	}
	return times
}

func pairedMean(n int, loss float64) func(*rand.Rand) Estimate {
	return func(r *rand.Rand) Estimate {
		seed := r.Uint64()
		differences := lossyTimes(seed, largeFlight, n, loss)
		floats.Sub(differences, lossyTimes(seed, smallFlight, n, loss))
		return Average([]Mean{MeanOf(differences, 300)})
	}
}

func unpairedMean(n int, loss float64) func(*rand.Rand) Estimate {
	return func(r *rand.Rand) Estimate {
		large, small := lossyTimes(r.Uint64(), largeFlight, n, loss), lossyTimes(r.Uint64(), smallFlight, n, loss)
		return Average([]Mean{MeanOf(large, 1100).Less(MeanOf(small, 1100))})
	}
}

// simulation draws data whose true value is known, and estimates it.
type simulation struct {
	name     string
	truth    float64
	estimate func(*rand.Rand) Estimate
}

func simulations() []simulation {
	median := func(n int) func(*rand.Rand) Estimate {
		return func(r *rand.Rand) Estimate { return Median(latencies(r, n, 0)) }
	}
	change := func(n, which int) func(*rand.Rand) Estimate {
		return func(r *rand.Rand) Estimate {
			difference, relative := MedianChange(latencies(r, n, 5), latencies(r, n, 0))
			return []Estimate{difference, relative}[which]
		}
	}
	percentiles := func(pairs int, p float64) func(*rand.Rand) Estimate {
		return func(r *rand.Rand) Estimate {
			samples := make([]Pair, pairs)
			for i := range samples {
				samples[i] = Pair{latencies(r, 1000, float64(50*i+5)), latencies(r, 1000, float64(50*i)), i}
			}
			return PercentileDifference(samples, p)
		}
	}
	mean := func(clusters int) func(*rand.Rand) Estimate {
		return func(r *rand.Rand) Estimate {
			values := make([]float64, clusters)
			for i := range values {
				values[i] = 5 + r.NormFloat64()
			}
			return ClusterMean(values)
		}
	}
	// Each cluster's own rate lies within spread of the mean rate.
	share := func(clusters int, rate, spread float64) func(*rand.Rand) Estimate {
		return func(r *rand.Rand) Estimate {
			counts := make([]float64, clusters)
			for i := range counts {
				counts[i] = hits(r, 1000, rate+spread*(2*r.Float64()-1))
			}
			return PooledShare(counts, slices.Repeat([]float64{1000}, clusters))
		}
	}
	shares := func(pairs int, spread float64) func(*rand.Rand) Estimate {
		return func(r *rand.Rand) Estimate {
			var counts, baselines []Count
			for i := range pairs {
				n := float64(200 + 800*(i%2))
				counts, baselines = append(counts, Count{hits(r, n, 0.05+spread*(2*r.Float64()-1)), n}), append(baselines, Count{hits(r, 1000, 0.02), 1000})
			}
			return ShareDifference(counts, baselines)
		}
	}
	return []simulation{
		{"median of 20", 100, median(20)},
		{"median of 1000", 100, median(1000)},
		{"difference of medians of 20", 5, change(20, 0)},
		{"difference of medians of 1000", 5, change(1000, 0)},
		{"relative difference of medians of 20", 0.05, change(20, 1)},
		{"p99 of 1000", 90 + 10*math.Exp(0.5*distuv.UnitNormal.Quantile(0.99)), func(r *rand.Rand) Estimate {
			low, high := PercentileInterval(latencies(r, 1000, 0), 0.99, alpha)
			return Estimate{Low: low, High: high}
		}},
		{"difference in p50 over 3 pairs", 5, percentiles(3, 0.5)},
		{"difference in p99 over 2 pairs", 5, percentiles(2, 0.99)},
		{"paired mean of 1000 at 2% loss", extraCost(0.02), pairedMean(1000, 0.02)},
		{"paired mean of 100 at 2% loss", extraCost(0.02), pairedMean(100, 0.02)},
		{"unpaired mean of 1000 at 2% loss", extraCost(0.02), unpairedMean(1000, 0.02)},
		{"paired share of 300", 0.01, func(r *rand.Rand) Estimate {
			differences := make([]float64, 300)
			for i := range differences {
				if draw := r.Float64(); draw < 0.012 {
					differences[i] = 1
				} else if draw < 0.014 {
					differences[i] = -1
				}
			}
			return Average([]Mean{MeanOf(differences, 1)})
		}},
		{"mean of 12 clusters", 5, mean(FewestClusters)},
		{"mean of 48 clusters", 5, mean(48)},
		{"share over 2 clusters", 0.02, share(2, 0.02, 0)},
		{"rare share over 12 clusters", 0.0002, share(12, 0.0002, 0)},
		{"uneven share over 48 clusters", 0.05, share(48, 0.05, 0.04)},
		{"difference in share over 2 pairs", 0.03, shares(2, 0)},
		{"uneven difference in share over 24 pairs", 0.03, shares(24, 0.04)},
	}
}

func TestIntervalsCover(t *testing.T) {
	const trials = 400
	for i, s := range simulations() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			random, covered := rand.New(rand.NewPCG(4, uint64(i))), 0
			for range trials {
				if e := s.estimate(random); e.Low <= s.truth && s.truth <= e.High {
					covered++
				}
			}
			t.Logf("covers %.1f%%", 100*float64(covered)/trials)
			// An interval that always covers is too wide to be of use.
			if AtMost(covered, trials, 1-alpha) < 0.005 || covered == trials {
				t.Errorf("covered %d times in %d", covered, trials)
			}
		})
	}
}

// Most of these runs meet no loss, or one, so an interval that is honest nearly always covers.
func TestAMeanAllowsForTheLossesThatARunMissed(t *testing.T) {
	for _, s := range []simulation{
		{"paired, 100 at 0.1%", extraCost(0.001), pairedMean(100, 0.001)},
		{"paired, 20 at 1%", extraCost(0.01), pairedMean(20, 0.01)},
		{"unpaired, 100 at 0.1%", extraCost(0.001), unpairedMean(100, 0.001)},
	} {
		random, missed := rand.New(rand.NewPCG(4, 5)), 0
		for range 400 {
			if e := s.estimate(random); !(e.Low <= s.truth && s.truth <= e.High) {
				missed++
			}
		}
		if missed > 20 {
			t.Errorf("%s: missed %d times in 400", s.name, missed)
		}
	}
}

func TestDrawnRanksMatchPlainResampling(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, c := range []rankKey{{20, 0.5}, {21, 0.5}, {90, 0.95}} {
		sample, plain := latencies(random, c.n, 0), make([]float64, Resamples)
		for i := range plain {
			drawn := make([]float64, c.n)
			for j := range drawn {
				drawn[j] = sample[random.IntN(c.n)]
			}
			slices.Sort(drawn)
			plain[i] = Percentile(drawn, c.p)
		}
		quick := resample(sample, c.p, 0)
		low, high := middle(quick, 0.5)
		slices.Sort(plain)
		slices.Sort(quick)
		if low != quick[2499] || high != quick[7500] {
			t.Errorf("%v: selection gave %v and %v, sorting %v and %v", c, low, high, quick[2499], quick[7500])
		}
		for _, value := range quick {
			a, _ := slices.BinarySearch(plain, value+1e-9)
			b, _ := slices.BinarySearch(quick, value+1e-9)
			if math.Abs(float64(a-b)) > 0.028*Resamples { // Kolmogorov and Smirnov's bound at 0.1%
				t.Fatalf("%v: %d plain and %d quick resamples reach %v", c, a, b, value)
			}
		}
	}
}

func TestSamplesToSettle(t *testing.T) {
	for _, share := range []float64{0.002, 0.007, 0.0199, 0.0396} {
		n := int(SamplesToSettle(0.99, share))
		ranks := make([]float64, n)
		for i := range ranks {
			ranks[i] = float64(i)
		}
		low, high := PercentileInterval(ranks, 0.99, alpha)
		if settled := AtLeast(n-int(low), n, share) + AtMost(n-int(high)-1, n, share); settled < 0.93 {
			t.Errorf("with a tail of %v, %d samples settle p99 with probability %.3f", share, n, settled)
		}
	}
}
