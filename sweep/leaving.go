package sweep

import (
	"strings"

	"github.com/pqlab/pqlab/sweep/grid"
)

// These go once cmd/pqlab calls package grid.
var (
	Select       = grid.Archived
	ProfileFlags = grid.Axes
)

// BuiltinGrids goes likewise.
func BuiltinGrids() (grids []struct{ Name, Summary string }, err error) {
	for _, name := range grid.Builtins() {
		g, err := grid.LoadBuiltin(name)
		if err != nil {
			return nil, err
		}
		summary, _, _ := strings.Cut(strings.TrimPrefix(g.Text, "# "), "\n")
		grids = append(grids, struct{ Name, Summary string }{g.Name, summary})
	}
	return grids, nil
}
