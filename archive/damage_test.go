package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// snapshot lists every file under dir with its hash.
func snapshot(t *testing.T, dir string) string {
	t.Helper()
	var entries []entry
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		entries = append(entries, newEntry(name, data))
		return err
	}))
	return string(formatSums(entries))
}

func damagedNames(v Verdict) (names []string) {
	for _, fault := range v.Damaged {
		names = append(names, fault.File)
	}
	return names
}

func wantNames(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

// rewrite changes a file together with its line, so that its hash passes.
func rewrite(t *testing.T, dir, name string, change func(string) string) {
	t.Helper()
	edit(t, dir, name, change)
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	changeLine(t, dir, name, func(string) string { return string(formatSums([]entry{newEntry(name, data)})) })
}

func changeLine(t *testing.T, dir, name string, change func(string) string) {
	t.Helper()
	edit(t, dir, sumsFile, func(log string) (changed string) {
		for line := range strings.Lines(log) {
			if strings.HasSuffix(line, "  "+name+"\n") {
				line = change(line)
			}
			changed += line
		}
		return changed
	})
}

const kindBatches = 12

// everyKind writes an archive with each kind of file. The last batch and the
// map "late" are of a run of their own, and so is the batch before.
func everyKind(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	w, err := resume(dir)
	must(t, err)
	must(t, errors.Join(w.AddRun(Run{ID: "second"}), w.AddRun(Run{ID: "third"})))
	for i := range kindBatches {
		b := testBatch(i)
		b.Requests[0].Captured = true
		if i >= kindBatches-2 {
			b.Run = []string{"third", "second"}[kindBatches-1-i]
		}
		must(t, w.AddBatch(b, testCaptures, Attempt{Batch: b}))
	}
	for id, run := range map[string]string{"sound": "r", "spoilt": "r", "gone": "r", "absurd": "r", "late": "third"} {
		must(t, w.AddMap(LossMap{ID: id, Run: run, Spans: []int{0}}))
	}
	must(t, w.Close())
	return dir
}

func TestEveryFaultIsNamedAtOnceAndCostsOnlyItsBatch(t *testing.T) {
	dir := everyKind(t)
	spoilt := []string{manifestFile, "runs/second.json", "profiles/a/0001.csv", "profiles/a/0002.client.pcapng", "profiles/a/0003.attempt1.csv", "maps/spoilt.json"}
	gone := []string{"runs/third.json", "profiles/a/0004.csv", "profiles/a/0005.server.pcapng", "maps/gone.json"}
	extra := []string{"notes.txt", "runs/stray.json", "profiles/a/0099.csv", "maps/stray.json"}
	for _, name := range slices.Concat(spoilt, extra) {
		edit(t, dir, name, spoil)
	}
	for _, name := range gone {
		must(t, os.Remove(filepath.Join(dir, name)))
	}
	rewrite(t, dir, "maps/absurd.json", func(s string) string { return strings.Replace(s, "[0]", "[]", 1) })
	unlisted := []string{"profiles/a/0006.csv", "profiles/a/0007.client.pcapng"}
	for _, name := range unlisted {
		changeLine(t, dir, name, func(line string) string { return "?" + line })
	}

	v, err := Verify(dir)
	must(t, err)
	wantNames(t, "damaged", damagedNames(v), append(spoilt, sumsFile, "maps/absurd.json", "profiles/a/0007.csv")...)
	wantNames(t, "missing", v.Missing, gone...)
	wantNames(t, "extra", v.Extra, append(extra, unlisted...)...)
	if want := "lines [32 34] are not"; !strings.HasPrefix(v.Damaged[0].Problem, want) {
		t.Errorf("%+v does not start with %q", v.Damaged[0], want)
	}

	w, err := Create(dir, testManifest())
	must(t, err)
	var kept []string
	for i := range kindBatches {
		if w.Has("a", i) {
			kept = append(kept, fmt.Sprint(i))
		}
	}
	for _, id := range []string{"sound", "spoilt", "gone", "absurd", "late"} {
		if w.HasMap(id) {
			kept = append(kept, id)
		}
	}
	must(t, w.Close())
	wantNames(t, "kept", kept, "0", "8", "9", "sound")
	if v, err = Verify(dir); err != nil || !v.Intact() || v.Unfinished || v.Requests != 2*3 {
		t.Errorf("after the resume: %+v, %v", v, err)
	}
	wantNames(t, "extra after the resume", v.Extra, "notes.txt")
}

func TestASpoiltLineForTheManifestCostsNothing(t *testing.T) {
	dir := filled(t)
	changeLine(t, dir, manifestFile, func(line string) string { return "?" + line })
	edit(t, dir, "notes.txt", spoil)
	v, err := Verify(dir)
	must(t, err)
	wantNames(t, "damaged", damagedNames(v), sumsFile, sumsFile)
	wantNames(t, "extra", v.Extra, manifestFile, "notes.txt")
	added, _, err := fill(dir)
	must(t, errors.Join(err, os.Remove(filepath.Join(dir, "notes.txt"))))
	if len(added) > 0 {
		t.Errorf("measured %v again", added)
	}
	wantSound(t, dir)
}

func TestNamesThatLeadOutAreDamage(t *testing.T) {
	dir := everyKind(t)
	for _, id := range []string{"..", "../../out", "/tmp/out", `..\\out`, "c:out", ""} {
		rewrite(t, dir, manifestFile, func(string) string { return `{"format": 1, "profiles": [{"id": "` + id + `"}]}` })
		_, err := Open(dir)
		wantError(t, err, "not safe as a file name")
		_, err = Merge(t.Context(), filepath.Join(t.TempDir(), "out"), dir)
		wantError(t, err, "not safe as a file name")
	}

	dir = everyKind(t)
	leadOut := func(key, old string) func(string) string {
		return func(s string) string {
			return strings.Replace(strings.ReplaceAll(s, `": "`, `":"`), `"`+key+`":"`+old+`"`, `"`+key+`":"../../out"`, 1)
		}
	}
	rewrite(t, dir, "runs/third.json", leadOut("id", "third"))
	rewrite(t, dir, "maps/absurd.json", leadOut("id", "absurd"))
	rewrite(t, dir, "profiles/a/0001.csv", leadOut("profile", "a"))
	rewrite(t, dir, "profiles/a/0002.csv", leadOut("run", "r"))
	edit(t, dir, sumsFile, func(log string) string {
		return log + string(formatSums([]entry{{name: "../out"}, {name: "/tmp/out"}, {name: "profiles/a/../../../out"}}))
	})
	v, err := Verify(dir)
	must(t, err)
	wantNames(t, "damaged", damagedNames(v), sumsFile, "runs/third.json", "maps/absurd.json", "profiles/a/0001.csv", "profiles/a/0002.csv")

	w, err := resume(dir)
	must(t, err)
	wantError(t, w.AddRun(Run{ID: "../out"}), "not safe")
	wantError(t, w.AddMap(LossMap{ID: "../out", Run: "r"}), "not safe")
	wantError(t, w.AddBatch(Batch{Profile: "../out", Run: "r"}, Captures{}), "not in the archive's plan")
	must(t, w.Close())
}
