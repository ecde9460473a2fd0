// Package predict turns a loss map into the distribution of the time to first
// byte at any independent loss rate p.
//
// A request is a sequence of packets, each lost with probability p, that stops
// at the first byte. One that loses k of its n packets has the probability
// p^k (1-p)^(n-k). The map tries each number of losses apart, at evenly drawn
// places, so a trial only needs weighting by how likely the packets that it did
// not lose were to arrive. Nothing is fitted.
package predict

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

// path is a trial whose losses all came in time to matter.
type path struct {
	// last is the place of its last loss, and 0 without one.
	losses, last, packets int
	// ttfb is +Inf for a failure.
	ttfb, weight float64
}

// Model is a loss map, ready for questions.
type Model struct {
	// paths are in order of time.
	paths   []path
	spans   []int
	timeout float64
	// counts says how often each path is taken: once, and then in each resample.
	counts [][]uint16
}

const resamples = 200

// New prepares a map. The same map always gives the same answers.
func New(m archive.LossMap) *Model {
	model := &Model{spans: m.Spans, timeout: m.Timeout}
	for _, trial := range m.Trials {
		p := path{losses: len(trial.Lose), packets: trial.Packets, ttfb: math.Inf(1), weight: cmp.Or(trial.Weight, 1)}
		if p.losses > 0 {
			p.last = trial.Lose[p.losses-1]
		}
		if trial.TTFB.Known {
			p.ttfb = trial.TTFB.Value
		}
		if p.last <= p.packets {
			model.paths = append(model.paths, p)
		}
	}
	slices.SortStableFunc(model.paths, func(a, b path) int { return cmp.Compare(a.ttfb, b.ttfb) })
	model.resample()
	return model
}

// resample draws as the map did: apart for each number of losses, and for each single loss.
func (m *Model) resample() {
	index := map[[2]int]int{}
	var groups [][]int
	once := make([]uint16, len(m.paths))
	for i, p := range m.paths {
		key := [2]int{p.losses, 0}
		if p.losses == 1 {
			key[1] = p.last
		}
		if _, seen := index[key]; !seen {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]], once[i] = append(groups[index[key]], i), 1
	}
	m.counts = [][]uint16{once}
	random := rand.New(rand.NewPCG(1, 2))
	for range resamples {
		counts := make([]uint16, len(m.paths))
		for _, group := range groups {
			for range group {
				counts[group[random.IntN(len(group))]]++
			}
		}
		m.counts = append(m.counts, counts)
	}
}

// outcomes is a distribution over a model's paths.
type outcomes struct {
	model *Model
	mass  []float64
	// unexplored is the probability of more losses, or later ones, than the map tried.
	unexplored float64
}

// at weighs the paths. It works down the number of losses: the requests that
// reach their k-th loss either finish without another, as that stratum's trials
// did, or go on to the next. So the masses add up to 1 by construction.
func (m *Model) at(loss float64, counts []uint16) outcomes {
	powers := []float64{1}
	arrive := func(packets int) float64 {
		for len(powers) <= packets {
			powers = append(powers, powers[len(powers)-1]*(1-loss))
		}
		return powers[max(packets, 0)]
	}
	type stratum struct{ reached, finished, escaped, scale float64 }
	strata := make([]stratum, len(m.spans))
	o := outcomes{model: m, mass: make([]float64, len(m.paths))}
	for i, p := range m.paths {
		s, reached := &strata[p.losses], p.weight*float64(counts[i])*arrive(p.last-p.losses)
		o.mass[i] = reached * arrive(p.packets-p.last)
		s.reached, s.finished = s.reached+reached, s.finished+o.mass[i]
		if next := p.losses + 1; next < len(m.spans) && m.spans[next] < p.packets {
			s.escaped += reached*arrive(m.spans[next]-p.last) - o.mass[i]
		}
	}
	reach := 1.0
	for k := 0; k < len(strata) && strata[k].reached > 0; k++ {
		s := &strata[k]
		s.scale = reach / s.reached
		o.unexplored += s.scale * s.escaped
		reach -= s.scale * (s.finished + s.escaped)
	}
	o.unexplored += max(reach, 0)
	for i, p := range m.paths {
		o.mass[i] *= strata[p.losses].scale
	}
	return o
}

// between is the probability of a time in [from, to). Failures lie at +Inf, which to includes if from is +Inf too.
func (o outcomes) between(from, to float64) (mass float64) {
	for i, p := range o.model.paths {
		if p.ttfb >= from && (p.ttfb < to || math.IsInf(from, 1)) {
			mass += o.mass[i]
		}
	}
	return mass
}

// guess is where the unexplored requests are taken to lie.
type guess int

const (
	likeTheRest guess = iota
	fastest
	slowest
)

// extra returns the mass that a guess puts before and after the successes.
func (o outcomes) extra(g guess) (before, after float64) {
	switch g {
	case fastest:
		return o.unexplored, 0
	case slowest:
		return 0, o.unexplored
	}
	return 0, 0
}

// percentile is over successes, as in a sweep.
func (o outcomes) percentile(fraction float64, g guess) float64 {
	below, after := o.extra(g)
	wanted := fraction * (below + o.between(0, math.Inf(1)) + after)
	for i, p := range o.model.paths {
		if below += o.mass[i]; below >= wanted && o.mass[i] > 0 && !math.IsInf(p.ttfb, 1) {
			return p.ttfb
		}
	}
	if after > 0 {
		return o.model.timeout
	}
	return math.NaN()
}

func (o outcomes) mean(g guess) float64 {
	before, after := o.extra(g)
	total, sum := before+after, after*o.model.timeout
	for i, p := range o.model.paths {
		if !math.IsInf(p.ttfb, 1) {
			total, sum = total+o.mass[i], sum+o.mass[i]*p.ttfb
		}
	}
	if before > 0 && len(o.model.paths) > 0 {
		sum += before * min(o.model.paths[0].ttfb, o.model.timeout)
	}
	return sum / total
}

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
	// A packet's few repeats can miss a rare cost, and so can their resamples. The bounds take in a fiftieth more and less of the tail.
	slack := map[guess]float64{fastest: -(1 - fraction) / 50, slowest: (1 - fraction) / 50}
	return bound(p.draws, func(o outcomes, g guess) float64 { return o.percentile(fraction+slack[g], g) })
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
