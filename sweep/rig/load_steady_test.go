//go:build linux

package rig

import (
	"math"
	"slices"
	"testing"
	"time"
)

// simulate runs a load against a server that takes its requests one at a time,
// beyond a path of some delay. Every 25th request loses its SYN, if asked.
func simulate(load Load, service, path time.Duration, lossy bool) (turns []turn) {
	free := make([]time.Duration, load.Open)
	var serverFree time.Duration
	for i := range load.Requests {
		worker := slices.Index(free, slices.Min(free))
		start := free[worker]
		if load.Rate > 0 {
			start = time.Duration(float64(i) / load.Rate * float64(time.Second))
		}
		serverFree = max(serverFree, start) + service
		if free[worker] = serverFree + path; lossy && i%25 == 24 {
			free[worker] += time.Second
		}
		turns = append(turns, turn{free[worker], true})
	}
	return turns
}

func TestThroughputHasNoRampOrDrainInIt(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		load          Load
		service, path time.Duration
		lossy         bool
		want          float64
	}{
		"workers in one wave":            {Load{Requests: 200, Open: 200}, 0, 400 * ms, false, 500},
		"workers in a wave and a part":   {Load{Requests: 250, Open: 200}, 0, 400 * ms, false, 500},
		"workers in two waves":           {Load{Requests: 400, Open: 200}, 0, 400 * ms, false, 500},
		"workers held up by lost SYNs":   {Load{Requests: 1000, Open: 100}, 0, 360 * ms, true, 250},
		"workers at the server's limit":  {Load{Requests: 400, Open: 200}, 10 * ms, 400 * ms, false, 100},
		"arrivals on a long path":        {Load{Requests: 200, Open: 200, Rate: 100}, ms, 900 * ms, false, 100},
		"arrivals with stragglers":       {Load{Requests: 200, Open: 200, Rate: 100}, ms, 3 * ms, true, 100},
		"arrivals just above the limit":  {Load{Requests: 500, Open: 500, Rate: 110}, 10 * ms, 900 * ms, false, 100},
		"arrivals far above, with a few": {Load{Requests: 500, Open: 500, Rate: 400}, 10 * ms, 900 * ms, true, 100},
	} {
		successes, seconds := steadyPart(c.load, simulate(c.load, c.service, c.path, c.lossy))
		if got := float64(successes) / seconds; !(math.Abs(got/c.want-1) < 0.03) {
			t.Errorf("%s: %.1f a second, want %.0f", name, got, c.want)
		}
	}
}

func TestAFailureIsNoThroughput(t *testing.T) {
	for _, load := range []Load{{Requests: 400, Open: 100}, {Requests: 400, Open: 400, Rate: 100}} {
		turns := simulate(load, 0, time.Second, false)
		for i := range turns {
			turns[i].ok = i%2 == 0
		}
		if successes, seconds := steadyPart(load, turns); math.Abs(float64(successes)/seconds-50) > 1 {
			t.Errorf("%+v: %d in %.2f s, want 50 a second", load, successes, seconds)
		}
	}
}
