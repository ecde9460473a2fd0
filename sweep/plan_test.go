package sweep

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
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
