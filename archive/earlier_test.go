package archive

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestStartingOverLosesNothingWhereverItIsKilled(t *testing.T) {
	kills := map[string]func(*Writer, []byte){
		"never": func(*Writer, []byte) {},
		"in the copy": func(w *Writer, _ []byte) {
			must(t, w.folder.write(earlierDir+"/"+tempPrefix+"copy/"+manifestFile, []byte("half")))
		},
		"after the copy": func(w *Writer, log []byte) {
			_, err := w.copyToEarlier(log)
			must(t, err)
		},
		"after the commit": func(w *Writer, log []byte) {
			_, err := w.copyToEarlier(log)
			must(t, err)
			must(t, w.folder.write(sumsFile, formatSums(parseSums(log).entries[:1])))
		},
	}
	for moment, kill := range kills {
		dir := t.TempDir()
		_, _, err := fill(dir)
		must(t, err)
		log, err := os.ReadFile(filepath.Join(dir, sumsFile))
		must(t, err)
		w, err := Create(dir, testManifest())
		must(t, err)
		kill(w, log)
		must(t, w.Close())

		w, err = Create(dir, testManifest())
		must(t, err)
		if w.Has("a", 0) {
			_, err = w.StartOver(testManifest())
			must(t, err)
		}
		must(t, w.Close())
		if added, _, err := fill(dir); err != nil || len(added) != testBatches {
			t.Fatalf("killed %s: measured %v again, %v", moment, added, err)
		}
		earlier, err := filepath.Glob(filepath.Join(dir, earlierDir, "*"))
		must(t, err)
		for _, whole := range append(earlier, dir) {
			if v, err := Verify(whole); err != nil || len(earlier) != 1 || !v.Intact() || len(v.Extra) > 0 || v.Requests != 2*testBatches {
				t.Errorf("killed %s: %s of %v: %+v, %v", moment, whole, earlier, v, err)
			}
		}
	}
}

func TestAMergeKeepsEndings(t *testing.T) {
	source, target, ending := t.TempDir(), t.TempDir(), Ending{Profiles: []string{"a"}}
	w, err := resume(source)
	must(t, err)
	must(t, w.AddEnding("r", ending))
	must(t, w.Close())
	for range 2 {
		_, err = Merge(t.Context(), target, source)
		must(t, err)
	}
	w, err = resume(target)
	must(t, err)
	if got, err := w.Ended(); err != nil || !reflect.DeepEqual(got, ending) {
		t.Errorf("got %+v, %v", got, err)
	}
	must(t, w.Close())
}

func TestAnArchiveThatSpellsArgumentsOutResumesAndShowsNone(t *testing.T) {
	old := testManifest()
	old.Settings["client_command"] = `a ["curl" "-H" "x: \"TOKEN\"] [\\"] sha256:00, b ["sh" "TOKEN"], none`
	dir := t.TempDir()
	w, err := Create(dir, old)
	must(t, err)
	must(t, w.Close())

	now := old
	now.Settings = old.PublicSettings()
	if shown := now.Settings["client_command"]; strings.Contains(shown, "TOKEN") || !strings.Contains(shown, `"curl"`) || !strings.Contains(shown, " sha256:00, b ") {
		t.Errorf("shown as %s", shown)
	}
	w, err = Create(dir, now)
	must(t, err)
	must(t, w.Close())
	a, err := Open(dir)
	must(t, err)
	must(t, a.CheckGrid(now))
	if !reflect.DeepEqual(a.Manifest.Settings, old.Settings) {
		t.Errorf("the manifest changed to %v", a.Manifest.Settings)
	}
	now.Settings = map[string]string{"rtt": "50ms", "client_command": strings.Replace(old.Settings["client_command"], "TOKEN", "TOKEN2", 1)}
	if err := a.CheckGrid(now); err == nil || slices.ContainsFunc([]string{"TOKEN", "rtt"}, func(s string) bool { return strings.Contains(err.Error(), s) }) {
		t.Errorf("other arguments gave %v", err)
	}
}
