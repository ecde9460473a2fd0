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
)

// path is a trial whose losses all came in time to matter.
type path struct {
	// last is the place of its last loss, and 0 without one.
	losses, last, packets int
	// ttfb is +Inf for a failure.
	ttfb float64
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
		p := path{losses: len(trial.Lose), packets: trial.Packets, ttfb: math.Inf(1)}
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
		s, reached := &strata[p.losses], float64(counts[i])*arrive(p.last-p.losses)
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
