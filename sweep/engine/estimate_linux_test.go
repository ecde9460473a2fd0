package engine

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/pqlab/pqlab/sweep/internal/sweeptest"
)

func TestLanesOpenOnlyAsMemoryAllows(t *testing.T) {
	admitted := func(r *room, j Job) (lanes int) {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		for ; lanes < mostLanes(); lanes++ {
			if _, err := r.enter(ctx, j); err != nil {
				break
			}
		}
		return lanes
	}
	for text, want := range map[string]int{"response: page": min(mostLanes(), 736), "response: 50MB": 3} {
		if got := admitted(newRoom(), taskOf(t, text).Job); got != want {
			t.Errorf("%s: %d lanes, want %d", text, got, want)
		}
	}
	r, own := newRoom(), taskOf(t, "response: page").Job
	own.Profile.ServerCommand = []string{"server"}
	if got := admitted(r, own); got != 1 {
		t.Errorf("%d lanes before a user's server has answered", got)
	}
	r.learn(own.Profile, 50e6)
	if got := admitted(r, own); got != 3 {
		t.Errorf("%d more lanes once it has sent 50 MB", got)
	}
}

func TestTheEstimateAllowsForBandwidthAndSize(t *testing.T) {
	const serial = "requests: 10\nwarmup: 0\nlanes: 1\ntimeout: 30m\nresponse: 1MB\n"
	for text, seconds := range map[string]float64{"bandwidth: 10kbit": 800, "network: mobile-2g": 29, "uplink_bandwidth: 10kbit": 18} {
		g := sweeptest.Grid(t, serial+text)
		if each := new(Costs).Duration(g, g.Profiles).Seconds() / 10 / float64(len(g.Profiles)); each < seconds || each > 1.5*seconds {
			t.Errorf("%s: %.0f s a request, want a little over %.0f", text, each, seconds)
		}
		// Both taps keep the first three requests.
		if bytes := profileBytes(g, &g.Profiles[0]); bytes < 6e6 || bytes > 7.5e6 {
			t.Errorf("%s: %.0f bytes", text, bytes)
		}
	}
}

func TestAnEstimateUsesWhatThisMachineMeasuredBefore(t *testing.T) {
	t.Setenv("PQLAB_HOME", t.TempDir())
	g := sweeptest.Grid(t, "tls: [classical, hybrid]\nrequests: 100000")
	slow, brief := &g.Profiles[0], &g.Profiles[1]
	costs := MachineCosts()
	costs.learn(brief, time.Hour)
	for range 2000 {
		costs.learn(slow, time.Second)
	}
	costs.remember()
	later := MachineCosts()
	if got := later.of(slow); got < 990*time.Millisecond || got > time.Second || later.known[kindOf(brief)] != 0 {
		t.Errorf("remembered %v", later.known)
	}
	if got, least := later.Duration(g, g.Profiles), 100_000*time.Second/time.Duration(runtime.GOMAXPROCS(0)); got < least {
		t.Errorf("the estimate is %v, and the CPU alone takes %v", got, least)
	}
}

func TestOnlyJobsThatWouldOutlastTheRestStartEarly(t *testing.T) {
	early := func(text string, cores float64) int {
		jobs := slices.Repeat([]Job{taskOf(t, text).Job}, 1000)
		return len(jobs) - new(Costs).lastWave(jobs, cores)
	}
	// A request over 100 ms holds its lane for 456 ms, and is booked 3.7 ms of a core.
	const far, near = "client: persistent\nrtt: 100ms", "client: persistent\nrtt: 0ms"
	if two, four, busy := early(far, 2), early(far, 4), early(near, 2); two < 230 || two > 260 || four/2 != two || busy > 4 {
		t.Errorf("%d jobs start early on two cores, %d on four, and %d of those that never wait", two, four, busy)
	}
}
