package archive

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

// shard writes some batches of profile a, each with one superseded attempt.
func shard(t *testing.T, m Manifest, run, name string, indexes ...int) string {
	t.Helper()
	dir := t.TempDir()
	w, err := Create(dir, m)
	must(t, err)
	must(t, w.AddRun(Run{ID: run, Shard: name, Host: Host{Name: "host-" + run}}))
	for _, index := range indexes {
		first, second := testBatch(index), testBatch(index)
		first.Run, first.Disturbed, second.Run, second.Attempt = run, "late", run, 1
		must(t, w.AddBatch(second, testCaptures, Attempt{first, Captures{ClientFile: tapFile("earlier")}}))
	}
	must(t, w.Close())
	return dir
}

func commitLog(t *testing.T, dir string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, sumsFile))
	must(t, err)
	return string(data)
}

func TestSupersededAttemptsStandOrFallWithTheirBatch(t *testing.T) {
	dir := shard(t, testManifest(), "r", "", 0, 3)
	a, err := Open(dir)
	must(t, err)
	batches, err := a.Batches("a")
	must(t, err)
	earlier, err := a.Superseded(batches[1])
	must(t, err)
	if len(batches) != 2 || batches[1].Attempt != 1 || len(earlier) != 1 || earlier[0].Disturbed != "late" || len(earlier[0].Requests) != 2 {
		t.Fatalf("counted %+v, superseded %+v", batches, earlier)
	}
	if v, err := Verify(dir); err != nil || !v.Intact() || v.Unfinished || v.Requests != 4 || len(v.Extra) > 0 {
		t.Fatalf("got %+v, %v", v, err)
	}
	must(t, os.WriteFile(filepath.Join(dir, "profiles/a/0003.attempt1.csv"), []byte("x"), 0o644))
	if v, _ := Verify(dir); len(v.Damaged) != 1 || v.Requests != 2 {
		t.Errorf("a damaged attempt gave %+v", v)
	}
	w, err := resume(dir)
	must(t, err)
	if !w.Has("a", 0) || w.Has("a", 3) || len(w.SetAside()) != 5 {
		t.Errorf("set aside %v", w.SetAside())
	}
	wantError(t, w.AddBatch(testBatch(3), Captures{}, Attempt{Batch: testBatch(4)}), "cannot supersede batch 4")
	must(t, w.Close())
}

func TestMergeKeepsEverythingAndResumes(t *testing.T) {
	one, three := shard(t, testManifest(), "r1", "1/3", 0, 1), shard(t, testManifest(), "r3", "3/3", 2)
	out, before := filepath.Join(t.TempDir(), "out"), commitLog(t, one)
	m, err := Merge(t.Context(), out, one, one)
	must(t, err)
	if m.Added != 2 || len(m.Overlaps) != 1 || m.Overlaps[0].Batches != 2 || !slices.Equal(m.MissingShards, []string{"2/3", "3/3"}) {
		t.Errorf("got %+v", m)
	}
	// A kill in the last commit leaves its files, and part of its lines.
	log := commitLog(t, out)
	must(t, os.WriteFile(filepath.Join(out, sumsFile), []byte(log[:len(log)-120]), 0o644))
	m, err = Merge(t.Context(), out, one, three)
	must(t, err)
	if m.Added != 2 || m.Present != 1 || m.Requests != 6 || !slices.Equal(m.MissingShards, []string{"2/3"}) || !slices.Equal(m.Incomplete, []string{"a", "b"}) {
		t.Errorf("got %+v", m)
	}
	want := parseSums([]byte(before + commitLog(t, three))).byName
	if got := parseSums([]byte(commitLog(t, out))).byName; !reflect.DeepEqual(got, want) || commitLog(t, one) != before {
		t.Errorf("the merged log is\n%s", commitLog(t, out))
	}
}

func TestMergeRefusesBeforeWriting(t *testing.T) {
	other := testManifest()
	other.Settings["rtt"] = "20ms"
	one, again, broken := shard(t, testManifest(), "r1", "1/2", 0, 1), shard(t, testManifest(), "r2", "1/3", 5, 1), shard(t, testManifest(), "r3", "", 2)
	must(t, os.WriteFile(filepath.Join(broken, "profiles/a/0002.attempt1.client.pcapng"), []byte("x"), 0o644))
	out := filepath.Join(t.TempDir(), "out")
	for source, parts := range map[string][]string{
		again:                                 {"measured twice", "(shard 1/2)", "(shard 1/3)", "batch 1 of a"},
		broken:                                {"is damaged", "0002.attempt1.client.pcapng"},
		shard(t, other, "r4", "", 2):          {`rtt: "50ms" in`, `"20ms" in`},
		shard(t, testManifest(), "r1", "", 2): {"different runs"},
	} {
		_, err := Merge(t.Context(), out, one, source)
		wantError(t, err, parts...)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Merge(cancelled, out, one)
	wantError(t, err, "canceled")
	if _, err := os.Stat(out); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a refused merge made %s", out)
	}
	before := commitLog(t, one)
	_, err = Merge(t.Context(), filepath.Join(one, "inside"), one)
	wantError(t, err, "would change the source")
	_, err = Merge(t.Context(), one, again)
	wantError(t, err, "measured twice")
	if commitLog(t, one) != before {
		t.Error("a refused merge changed its target")
	}
}
