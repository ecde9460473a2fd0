package main

import (
	"bytes"
	"encoding/csv"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
)

func TestImportedRecordsGiveThePapersTable2(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "published")
	var stdout, stderr bytes.Buffer
	for _, args := range [][]string{
		{"pqlab", "archive", "import", "--out", dir, need.Shared(t, "paper", "raw")},
		{"pqlab", "export", dir, "--table", "overhead"},
	} {
		stdout.Reset()
		if code := run(t.Context(), args, nil, &stdout, &stderr); code != 0 {
			t.Fatalf("%v exited with %d: %s", args, code, &stderr)
		}
	}
	rows, err := csv.NewReader(&stdout).ReadAll()
	if err != nil || len(rows) != 2 {
		t.Fatalf("want a header and one row, got %v, %v", rows, err)
	}
	for column, want := range map[string]struct{ value, within float64 }{
		"baseline_p50_ms": {22.0952, 0.001}, "p50_ms": {22.355, 0.001}, "overhead_pct": {1.17555, 0.005},
		// Another seed gives a slightly different bootstrap.
		"overhead_low_pct": {0.523, 0.1}, "overhead_high_pct": {1.696, 0.1},
	} {
		got, err := strconv.ParseFloat(rows[1][slices.Index(rows[0], column)], 64)
		if err != nil || math.Abs(got-want.value) > want.within {
			t.Errorf("%s is %v (%v), and the paper has %v", column, got, err, want.value)
		}
	}
}
