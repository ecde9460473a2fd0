package archive

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// larger is testManifest with five more requests in a, and a profile c.
func larger() Manifest {
	m := testManifest()
	m.Settings = map[string]string{"rtt": "50ms, 100ms", "requests": "45"}
	m.Profiles[0].Requests, m.Profiles[0].Batches = 2*testBatches+5, testBatches+3
	m.Profiles = append(m.Profiles, Profile{ID: "c", Requests: 2, Batches: 1})
	return m
}

func grow(t *testing.T, dir string, m Manifest) Manifest {
	t.Helper()
	w, err := Create(dir, m)
	must(t, err)
	must(t, errors.Join(w.AddRun(Run{ID: NewRunID()}), w.Close()))
	a, err := Open(dir)
	must(t, err)
	return a.Manifest
}

func TestGrowingKeepsEveryStoredFile(t *testing.T) {
	dir := filled(t)
	log := func() string {
		data, err := os.ReadFile(filepath.Join(dir, sumsFile))
		must(t, err)
		return string(data)
	}
	before := log()
	w, err := Create(dir, larger())
	must(t, errors.Join(err, w.Close()))
	if log() != before {
		t.Error("the plan grew though no run began")
	}
	want := []Size{{2 * testBatches, testBatches}, {2*testBatches + 5, testBatches + 3}}
	for _, m := range []Manifest{larger(), larger(), testManifest()} {
		if plan := grow(t, dir, m); len(plan.Profiles) != 3 || !slices.Equal(plan.Profiles[0].Stages(), want) {
			t.Errorf("the plan is %+v", plan.Profiles)
		}
	}
	if after := log(); !strings.HasPrefix(after, before) || strings.Count(after, plansDir+"/") != 1 {
		t.Errorf("the log is now:\n%s", after)
	}
	wantSound(t, dir)
}

func TestAKillAtAnyPointOfGrowingLeavesOnePlanOrTheOther(t *testing.T) {
	dir := filled(t)
	before, err := os.ReadFile(filepath.Join(dir, sumsFile))
	must(t, err)
	grow(t, dir, larger())
	after, err := os.ReadFile(filepath.Join(dir, sumsFile))
	must(t, err)
	for length := len(before); length < len(after); length += 23 {
		killed := t.TempDir()
		must(t, os.CopyFS(killed, os.DirFS(dir)))
		must(t, os.WriteFile(filepath.Join(killed, sumsFile), after[:length], 0o644))
		a, err := Open(killed)
		must(t, err)
		if grown := strings.Contains(string(after[len(before):length]), "\n"); (len(a.Manifest.Profiles) == 3) != grown {
			t.Errorf("after %d bytes the plan has %d profiles", length, len(a.Manifest.Profiles))
		}
		if plan := grow(t, killed, larger()); len(plan.Profiles) != 3 {
			t.Errorf("after %d bytes the same grid gives %+v", length, plan.Profiles)
		}
		wantSound(t, killed)
	}
}

func TestADamagedPlanIsNamedAndOnlyItsGridRestoresIt(t *testing.T) {
	dir := filled(t)
	grow(t, dir, larger())
	plans, _ := filepath.Glob(filepath.Join(dir, plansDir, "*"))
	edit(t, dir, filepath.Join(plansDir, filepath.Base(plans[0])), spoil)
	_, err := Open(dir)
	wantError(t, err, "is damaged: plans/")
	_, err = Create(dir, testManifest())
	wantError(t, err, "is damaged: plans/")
	grow(t, dir, larger())
	wantSound(t, dir)
}

func TestWhatWouldChangeStoredRowsIsRefusedWithBothValues(t *testing.T) {
	dir := filled(t)
	for want, change := range map[string]func(*Manifest){
		`timeout: "5s" in the archive, "9s" now`:             func(m *Manifest) { m.Settings["timeout"] = "9s" },
		`paired: "false" in the archive, "true" now`:         func(m *Manifest) { m.Settings["paired"] = "true" },
		`rtt: "50ms" in the archive, "50ms, 100ms" now`:      func(m *Manifest) { m.Profiles[1].ID = "d" },
		`seed: 0 in the archive, 2 now`:                      func(m *Manifest) { m.Seed = 2 },
		`profile b: planned in the archive, not planned now`: func(m *Manifest) { m.Profiles[1].ID, m.Settings = "d", testManifest().Settings },
	} {
		m := larger()
		m.Defaults = map[string]string{"timeout": "5s", "paired": "false"}
		change(&m)
		_, err := Create(dir, m)
		wantError(t, err, want)
	}
}

func TestAnUnpairedArchiveStaysSoUnderAGridThatDoesNotAsk(t *testing.T) {
	m := larger()
	m.Settings["paired"], m.PairedByDefault, m.Profiles[0].Draws, m.Profiles[2].Draws = "true", true, "x", "x"
	if plan := grow(t, filled(t), m); plan.Settings["paired"] != "" || plan.Profiles[0].Draws != "" || plan.Profiles[2].Draws != "" {
		t.Errorf("the plan is %+v", plan)
	}
	if plan := grow(t, t.TempDir(), m); plan.Profiles[0].Draws != "x" {
		t.Errorf("a new archive's plan is %+v", plan)
	}
}

func TestArchivesMergeOnlyIfTheyGrewInTheSameSteps(t *testing.T) {
	small, grown, direct, merged := filled(t), t.TempDir(), t.TempDir(), t.TempDir()
	grow(t, grown, testManifest())
	grow(t, grown, larger())
	grow(t, direct, larger())
	result, err := Merge(t.Context(), merged, small, grown)
	if must(t, err); result.PlannedProfiles != 3 || result.Requests != 2*testBatches {
		t.Errorf("merged %+v", result)
	}
	_, err = Merge(t.Context(), t.TempDir(), grown, direct)
	wantError(t, err, "requests: 40 and then 45 in", ", 45 in")
}
