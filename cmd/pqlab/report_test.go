package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/archive"
)

func expectRun(t *testing.T, command string, code int, text string) {
	t.Helper()
	var out strings.Builder
	if got := run(t.Context(), strings.Fields("pqlab "+command), nil, &out, &out); got != code || !strings.Contains(out.String(), text) {
		t.Errorf("%s: exit %d, want %d and %q in:\n%.2000s", command, got, code, text, &out)
	}
}

func expectFile(t *testing.T, path, text string) {
	t.Helper()
	if data, err := os.ReadFile(path); err != nil || !strings.Contains(string(data), text) {
		t.Errorf("%s lacks %q: %v", path, text, err)
	}
}

func TestReportFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"a", "b"} {
		w, err := archive.Create(dir, archive.Manifest{Profiles: []archive.Profile{{ID: "p", Requests: 2, Batches: 1}}})
		if err != nil {
			t.Fatal(err)
		}
		requests := []archive.Request{{OK: true, TTFB: archive.Known(12.0)}, {Index: 1, OK: true, TTFB: archive.Known(13.0)}}
		if err := errors.Join(w.AddRun(archive.Run{ID: "r"}), w.AddBatch(archive.Batch{Profile: "p", Run: "r", Requests: requests}, archive.Captures{}), w.Close()); err != nil {
			t.Fatal(err)
		}
	}
	expectRun(t, "report a --figures a/figures/print", 0, "report: "+filepath.Join("a", "report.html"))
	expectFile(t, "a/report.html", `<td class="n">12.5`)
	for format, mark := range map[string]string{"svg": "<svg", "pdf": "%PDF", "png": "\x89PNG"} {
		expectFile(t, "a/figures/print/distribution."+format, mark)
	}
	expectRun(t, "report a b", 0, "report: report.html")
	expectFile(t, "report.html", "<h1>a, b</h1>")
	expectRun(t, "report a --out -", 0, "<!DOCTYPE html>")

	expectRun(t, "report a --out a/archive.json", 2, "among the records")
	expectRun(t, "report a --out b/profiles/p/0000.csv", 2, "among the records")
	expectRun(t, "report a --figures a/runs", 2, "among the records")
	expectRun(t, "report a --figures a/profiles/new/deep", 2, "among the records")
	expectRun(t, "report a --out absent/r.html", 2, "no folder absent")
	expectRun(t, "archive verify a", 0, "complete: 1 of 1")
	expectRun(t, "archive verify b", 0, "complete: 1 of 1")

	if err := os.WriteFile("a/profiles/p/0000.csv", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	expectRun(t, "report a", 1, "a is damaged")
	expectFile(t, "a/report.html", `<td class="n">12.5`)
}
