// Package sweeptest holds what the tests of sweep and its parts share.
package sweeptest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pqlab/pqlab/sweep/grid"
)

// Check ends a test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// File writes a grid into a temporary folder.
func File(t testing.TB, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "grid.yaml")
	Check(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

// Grid reads a grid from its text.
func Grid(t testing.TB, text string) *grid.Grid {
	t.Helper()
	g, err := grid.Load(File(t, text))
	Check(t, err)
	return g
}
