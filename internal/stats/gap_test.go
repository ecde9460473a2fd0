package stats

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
)

// twoSpeeds is a population in which a share of the requests are a second late.
type twoSpeeds struct{ slow float64 }

func (s twoSpeeds) percentile(p float64) float64 {
	base, fast := 100.0, 1-s.slow
	within := p / fast
	if p > fast {
		base, within = 1100, (p-fast)/s.slow
	}
	return base + 10*within
}

// draw returns a sorted sample, from the running sums that space uniform draws.
func (s twoSpeeds) draw(random *rand.Rand, n int) []float64 {
	sample, sum := make([]float64, n), 0.0
	for i := range sample {
		sum += random.ExpFloat64()
		sample[i] = sum
	}
	sum += random.ExpFloat64()
	for i := range sample {
		sample[i] = s.percentile(sample[i] / sum)
	}
	return sample
}

// A limit is wrongly met when the interval's upper side is under the truth, and
// wrongly unmet when its lower side is over it.
func TestPercentileGapIsSeldomWrongWhereSlowRequestsBeginNearThePercentile(t *testing.T) {
	const trials = 2000
	for _, size := range []struct {
		p float64
		n int
	}{{0.5, 20}, {0.5, 200}, {0.95, 72}, {0.95, 100}, {0.95, 400}, {0.99, 368}, {0.99, 500}, {0.99, 1000}} {
		t.Run(fmt.Sprintf("p%g of %d", 100*size.p, size.n), func(t *testing.T) {
			t.Parallel()
			random, tail, worst := rand.New(rand.NewPCG(13, uint64(size.n))), 1-size.p, 0
			// The slow shares, as multiples of the percentile's tail.
			for _, shares := range [][2]float64{{1.01, 0}, {1.01, 0.99}, {1.2, 0.8}, {0.99, 1.01}, {0, 0}} {
				own, base := twoSpeeds{shares[0] * tail}, twoSpeeds{shares[1] * tail}
				truth := own.percentile(size.p) - base.percentile(size.p)
				var met, unmet int
				for range trials {
					e := PercentileGap(own.draw(random, size.n), base.draw(random, size.n), size.p)
					switch {
					case !e.Bounded():
						t.Fatal("no interval")
					case e.High < truth:
						met++
					case e.Low > truth:
						unmet++
					}
				}
				worst = max(worst, met)
				if wrong := max(met, unmet); AtLeast(wrong, trials, alpha/2) < 0.005 {
					t.Errorf("slow shares %v: wrongly met %d and wrongly unmet %d times in %d", shares, met, unmet, trials)
				}
			}
			t.Logf("wrongly met at most %.2f%% of the time", 100*float64(worst)/trials)
		})
	}
}

func TestPercentileGapStillDecidesClearCases(t *testing.T) {
	random := rand.New(rand.NewPCG(13, 0))
	fast := func() []float64 { return latencies(random, 1000, 0) }
	if e := PercentileGap(twoSpeeds{0.04}.draw(random, 1000), fast(), 0.99); e.Low < 900 {
		t.Errorf("4%% of requests a second late gave %+v", e)
	}
	spread := 10 * math.Exp(0.5*distuv.UnitNormal.Quantile(0.99))
	if e := PercentileGap(fast(), fast(), 0.99); e.Low < -spread || e.High > spread || e.ExcludesZero() {
		t.Errorf("like samples gave %+v", e)
	}
	if e := PercentileGap(latencies(random, 367, 0), fast(), 0.99); !math.IsNaN(e.High) {
		t.Errorf("367 requests cannot bound a p99 from above, and gave %+v", e)
	}
}
