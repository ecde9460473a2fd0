package sweep

import (
	"strings"

	"github.com/pqlab/pqlab/sweep/grid"
)

// BuiltinGrid is a grid that comes with pqlab.
type BuiltinGrid struct {
	// Name has no extension.
	Name string
	// Summary is the grid's first comment line.
	Summary  string
	Profiles int
	// Text is the grid's file.
	Text string
}

// BuiltinGrids returns every built-in grid.
func BuiltinGrids() ([]BuiltinGrid, error) {
	var grids []BuiltinGrid
	for _, name := range grid.Builtins() {
		g, err := FindBuiltinGrid(name)
		if err != nil {
			return nil, err
		}
		grids = append(grids, g)
	}
	return grids, nil
}

// FindBuiltinGrid returns the built-in grid of a name, with or without ".yaml".
// It never reads a file of that name.
func FindBuiltinGrid(name string) (BuiltinGrid, error) {
	g, err := grid.LoadBuiltin(name)
	if err != nil {
		return BuiltinGrid{}, asInputError(err)
	}
	first, _, _ := strings.Cut(g.Text, "\n")
	return BuiltinGrid{Name: g.Name, Summary: strings.TrimPrefix(first, "# "), Profiles: len(g.Profiles), Text: g.Text}, nil
}

// GridSchema returns a JSON Schema of grid files, for editors.
func GridSchema() ([]byte, error) { return grid.Schema() }
