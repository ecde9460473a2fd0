package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis"
)

// enterFormat1 works in a copy of the archives that every release must open: sweep and experiments.
func enterFormat1(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join("..", "..", "archive", "testdata", "format1"))); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
}

func TestEveryCommandReadsFormat1(t *testing.T) {
	enterFormat1(t)
	for _, dir := range []string{"sweep", "experiments"} {
		expectRun(t, "archive verify "+dir, 0, "\ncomplete: ")
		for _, table := range analysis.TableNames() {
			expectRun(t, "export "+dir+" --format json --table "+table, 0, `"table": "`+table+`"`)
		}
		expectRun(t, "archive merge --out merged-"+dir+" "+dir, 0, "already there 0")
		source, _ := os.ReadFile(filepath.Join(dir, "SHA256SUMS"))
		for line := range strings.Lines(string(source)) {
			if !strings.HasSuffix(line, " archive.json\n") { // a later release may add keys to it
				expectFile(t, filepath.Join("merged-"+dir, "SHA256SUMS"), line)
			}
		}
	}
	expectRun(t, "export sweep --table requests", 0, ",true,,1115.261,36.718,1035.247,")
	expectRun(t, "export sweep --table lossmap", 0, ",syn,0,,timeout,24,0,1014.534,")
	expectRun(t, "export experiments --table superseded", 0, "a request waited 21 ms for a CPU")
	expectRun(t, "ladder sweep --only tls=classical --only loss=10% --svg ladder.svg", 0, "1015.02 ms  syn-lost")
	expectFile(t, "ladder.svg", "<svg")
	expectRun(t, "ladder sweep --only tls=fullpqc", 0, "complete, decrypted")
	expectRun(t, "report experiments", 0, "report: ")
	expectRun(t, "report sweep", 0, "report: ")
	expectFile(t, "sweep/report.html", "The packets of tls=fullpqc")
}

func TestVerifyNamesEveryFault(t *testing.T) {
	enterFormat1(t)
	t.Chdir("sweep")
	find := func(pattern string, i int) string {
		names, _ := filepath.Glob(pattern)
		if i >= len(names) {
			t.Fatalf("too few files match %s", pattern)
		}
		return filepath.ToSlash(names[i])
	}
	const record, capture = "profiles/*/0000.csv", "profiles/*/0000.client.pcapng"
	var findings []string
	for finding, names := range map[string][]string{
		"damaged: ": {"SHA256SUMS", "archive.json", find("runs/*", 0), find(record, 0), find(capture, 1), find("maps/*", 0)},
		"missing: ": {find("runs/*", 1), find(record, 1), find(capture, 2)},
		"extra: ":   {"notes.txt", "runs/stray.json", "maps/stray.json"},
	} {
		for _, name := range names {
			data, _ := os.ReadFile(name)
			err := os.WriteFile(name, append(data, "more\n"...), 0o644)
			if finding == "missing: " {
				err = os.Remove(name)
			}
			if err != nil {
				t.Fatal(err)
			}
			findings = append(findings, finding+name)
		}
	}
	var out strings.Builder
	code := run(t.Context(), []string{"pqlab", "archive", "verify", "."}, nil, &out, &out)
	for _, finding := range findings {
		if !strings.Contains(out.String(), finding) {
			t.Errorf("%q is not in\n%s", finding, &out)
		}
	}
	if lines := strings.Count(out.String(), "\n"); code != 1 || lines != len(findings)+1 {
		t.Errorf("exit code %d, and %d lines for %d faults:\n%s", code, lines, len(findings), &out)
	}
}
