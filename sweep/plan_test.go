package sweep

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/heaptest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func planOf(t testing.TB, text string) *Plan {
	t.Helper()
	file := filepath.Join(t.TempDir(), "grid.yaml")
	check(t, os.WriteFile(file, []byte(text), 0o600))
	plan, err := Load(file, nil)
	check(t, err)
	return plan
}

func TestBatchesCoverEveryRequestAndWarmupOnce(t *testing.T) {
	requests, warmup := map[int]int{}, 0
	for _, j := range planOf(t, "tls: hybrid\nrequests: 103\nwarmup: 7\nbatch: 20").jobs() {
		warmup += j.warmup
		for i := range j.requests {
			requests[j.first+i]++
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
	const grid = "tls: [classical, hybrid, fullpqc]\nrtt: [0ms, 20ms, 50ms]\nrequests: 200\n"
	order := func(text string) (ids []string) {
		for _, j := range planOf(t, text).jobs() {
			ids = append(ids, j.profile.ID)
		}
		return ids
	}
	if !slices.Equal(order(grid), order(grid)) || slices.Equal(order(grid), order(grid+"seed: 2")) {
		t.Error("the order should follow the seed, and nothing else")
	}
	for round := range slices.Chunk(planOf(t, grid).jobs(), 3) {
		names := map[string]bool{}
		for _, j := range round {
			names[j.profile.TLS] = true
			if j.profile.RTT != round[0].profile.RTT || j.index != round[0].index {
				t.Fatalf("a round mixes %s and %s", j.profile, round[0].profile)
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

func TestMistakesAreInputErrors(t *testing.T) {
	bad := Override{Key: "loss", Value: "1"}
	_, load := Load("demo", nil, bad)
	_, only := Load("demo", []string{"loss=1"})
	_, flags := FromFlags("", nil, bad)
	_, single := Single(bad)
	_, selected := Select(planOf(t, "rtt: 1").grid.Manifest(), []string{"loss=1"})
	_, builtin := FindBuiltinGrid("absent")
	for i, err := range []error{load, only, flags, single, selected, builtin} {
		if mistake, ok := errors.AsType[*InputError](err); !ok || err.Error() != mistake.Source+": "+mistake.Message {
			t.Errorf("call %d gives %#v", i, err)
		}
	}
}
