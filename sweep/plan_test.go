package sweep

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/heaptest"
	"github.com/pqlab/pqlab/sweep/engine"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/internal/sweeptest"
)

var check = sweeptest.Check

func jobsOf(t *testing.T, text string) []engine.Job {
	t.Helper()
	plan := planOf(t, text)
	return plan.jobs(plan.Grid.Planned)
}

func TestBatchesCoverEveryRequestAndWarmupOnce(t *testing.T) {
	requests, warmup := map[int]int{}, 0
	for _, j := range jobsOf(t, "tls: hybrid\nrequests: 103\nwarmup: 7\nbatch: 20") {
		warmup += j.Warmup
		for i := range j.Requests {
			requests[j.First+i]++
		}
	}
	for i := range 103 {
		if requests[i] != 1 {
			t.Errorf("request %d is planned %d times", i, requests[i])
		}
	}
	if len(requests) != 103 || warmup != 7 {
		t.Errorf("planned %d requests and %d warm-ups, want 103 and 7", len(requests), warmup)
	}
}

func TestConfigurationsTakeTurnsInASeededOrder(t *testing.T) {
	const text = "tls: [classical, hybrid, fullpqc]\nrtt: [0ms, 20ms, 50ms]\nrequests: 200\n"
	order := func(text string) (ids []string) {
		for _, j := range jobsOf(t, text) {
			ids = append(ids, j.Profile.ID)
		}
		return ids
	}
	if !slices.Equal(order(text), order(text)) || slices.Equal(order(text), order(text+"seed: 2")) {
		t.Error("the order should follow the seed, and nothing else")
	}
	for round := range slices.Chunk(jobsOf(t, text), 3) {
		names := map[string]bool{}
		for _, j := range round {
			names[j.Profile.TLS] = true
			if j.Profile.RTT != round[0].Profile.RTT || j.Index != round[0].Index {
				t.Fatalf("a round mixes %s and %s", j.Profile, round[0].Profile)
			}
		}
		if len(names) != 3 {
			t.Fatalf("a round holds only %v", names)
		}
	}
}

func TestDryRunOfTheLargestGridsHoldsNoBatches(t *testing.T) {
	for _, text := range []string{
		"requests: 250000\nbatch: 1",
		"rate: 0.01\nrequests: 10000000\nbatch: 20000\nrepeats: 49", // longer than a Duration
	} {
		plan := planOf(t, text)
		var out strings.Builder
		if used := heaptest.Allocated(func() { plan.Describe(&out) }); used > 8<<20 || !strings.Contains(out.String(), " h ") {
			t.Errorf("%q allocates %d bytes to say %s", text, used, &out)
		}
	}
}

func load(t testing.TB, file string, only []string, overrides ...grid.Override) *Plan {
	t.Helper()
	g, err := grid.Load(file, overrides...)
	check(t, err)
	plan, err := NewPlan(g, only)
	check(t, err)
	return plan
}

func planOf(t testing.TB, text string) *Plan {
	t.Helper()
	return load(t, sweeptest.File(t, text), nil)
}

func TestMistakesAreInputErrors(t *testing.T) {
	_, only := NewPlan(sweeptest.Grid(t, "rtt: 1"), []string{"loss=1"})
	_, single := Single(grid.Override{Key: "loss", Value: "1"})
	for i, err := range []error{only, single} {
		if mistake, ok := errors.AsType[*grid.Error](err); !ok || err.Error() != mistake.Source+": "+mistake.Message {
			t.Errorf("call %d gives %#v", i, err)
		}
	}
}
