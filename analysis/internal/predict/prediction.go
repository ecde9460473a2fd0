package predict

import (
	"math"
	"slices"

	"github.com/pqlab/pqlab/internal/stats"
)

// Prediction answers questions about one loss rate. Each estimate's bounds hold
// the 95% range of the resamples, with the unexplored requests at their best
// for the lower bound and at their worst for the upper.
type Prediction struct {
	// draws holds the map's own outcomes, then those of each resample.
	draws []outcomes
}

// At predicts for a loss rate, a fraction in each direction.
func (m *Model) At(loss float64) Prediction {
	var p Prediction
	for _, counts := range m.counts {
		p.draws = append(p.draws, m.at(loss, counts))
	}
	return p
}

// Unexplored is the probability of a pattern of losses that the map did not try.
func (p Prediction) Unexplored() float64 { return p.draws[0].unexplored }

func bound[Draw any](draws []Draw, of func(Draw, guess) float64) stats.Estimate {
	var lows, highs []float64
	for _, draw := range draws[1:] {
		lows, highs = append(lows, of(draw, fastest)), append(highs, of(draw, slowest))
	}
	slices.Sort(lows)
	slices.Sort(highs)
	value := of(draws[0], likeTheRest)
	return stats.Estimate{Value: value, Low: min(lows[resamples/40], value), High: max(highs[resamples-1-resamples/40], value)}
}

// Percentile is of the time to first byte, over successes, in ms.
func (p Prediction) Percentile(fraction float64) stats.Estimate {
	return bound(p.draws, func(o outcomes, g guess) float64 { return o.percentile(fraction, g) })
}

// Mean is of the time to first byte, over successes, in ms.
func (p Prediction) Mean() stats.Estimate { return bound(p.draws, outcomes.mean) }

// Share is the fraction of requests whose excess over the median lies in
// [from, to) ms. Both at +Inf give the failures.
func (p Prediction) Share(from, to float64) stats.Estimate {
	share := bound(p.draws, func(o outcomes, g guess) float64 {
		median := o.percentile(0.5, likeTheRest)
		if math.IsNaN(median) {
			median = 0
		}
		mass := o.between(median+from, median+to)
		switch g {
		case fastest:
			return mass
		case slowest:
			return mass + o.unexplored
		}
		return mass / (1 - o.unexplored)
	})
	if share.Value == 0 {
		// Resampling cannot find what no trial met; the rule of three bounds it.
		var heaviest float64
		for i, path := range p.draws[0].model.paths {
			if path.losses > 1 {
				heaviest = max(heaviest, p.draws[0].mass[i])
			}
		}
		share.High += 3 * heaviest
	}
	return share
}

// Point is a time in ms, with the share of successes that take as long or longer.
type Point struct{ TTFB, Slower float64 }

// Tail traces the distribution in equal ratios, down to a share of one in ten thousand.
func (p Prediction) Tail() (points []Point) {
	const steps = 60
	for i := range steps + 1 {
		slower := math.Pow(1e-4, float64(i)/steps)
		ttfb := p.draws[0].percentile(1-slower, likeTheRest)
		if math.IsNaN(ttfb) || slower < p.Unexplored() {
			break
		}
		points = append(points, Point{ttfb, slower})
	}
	return points
}

// MostLoss is the highest rate that Crossing looks at.
const MostLoss = 0.2

// Crossing is the loss rate at which a percentile passes a budget in ms: 0 if it
// does without loss, and +Inf if it does not by MostLoss.
func (m *Model) Crossing(fraction, budget float64) stats.Estimate {
	// Slow unexplored requests bring the crossing forward, so the guesses swap.
	opposite := map[guess]guess{fastest: slowest, slowest: fastest}
	return bound(m.counts, func(counts []uint16, g guess) float64 {
		passes := func(loss float64) bool { return !(m.at(loss, counts).percentile(fraction, opposite[g]) <= budget) }
		if passes(0) {
			return 0
		}
		low, high := 0.0, 0.001
		for ; !passes(high); low, high = high, min(2*high, MostLoss) {
			if high == MostLoss {
				return math.Inf(1)
			}
		}
		for range 10 {
			if middle := (low + high) / 2; passes(middle) {
				high = middle
			} else {
				low = middle
			}
		}
		return high
	})
}
