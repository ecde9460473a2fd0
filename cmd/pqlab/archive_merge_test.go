package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/archivetest"
)

func TestMergeWarnsOfGapsAndWritesTheReport(t *testing.T) {
	source := func(measured, requests int, seed uint64) string {
		return archivetest.Write(t, archivetest.Grid{
			Stacks: []string{"go"}, MTUs: []int{1500}, RTTsMS: []float64{50}, LossPcts: []float64{1}, Repeats: 1, Measured: measured, Requests: requests, Seed: seed,
		})
	}
	out := filepath.Join(t.TempDir(), "merged")
	for _, step := range []struct {
		sources []string
		code    int
		says    string
	}{
		{nil, 2, "name the merged archive"},
		{[]string{t.TempDir()}, 2, "not a pqlab archive"},
		{[]string{source(2, 5, 0)}, 0, "warning: incomplete profiles: p0002;"},
		{[]string{source(3, 5, 1)}, 2, `seed: 0 in ` + out},
		{[]string{source(3, 5, 0)}, 0, "batches added 1, already there 2; 3 of 3 profiles are complete"},
	} {
		var stdout, stderr bytes.Buffer
		code := run(t.Context(), append([]string{"pqlab", "archive", "merge", "--out", out}, step.sources...), nil, &stdout, &stderr)
		if code != step.code || !strings.Contains(stderr.String(), step.says) {
			t.Errorf("want exit code %d and %q, got %d and %s", step.code, step.says, code, &stderr)
		}
	}
	if page, err := os.ReadFile(filepath.Join(out, reportName)); !bytes.Contains(page, []byte("3 profiles · 15 requests")) {
		t.Errorf("the report is not of the merged archive: %v", err)
	}
}
