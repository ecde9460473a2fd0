package grid

import (
	"maps"

	"github.com/pqlab/pqlab/archive"
)

// Manifest describes the archive that the grid fills.
func (g *Grid) Manifest() archive.Manifest {
	m := archive.Manifest{
		Format:   archive.FormatVersion,
		Name:     g.Name,
		Settings: maps.Clone(g.canonical),
		Grid:     g.Text,
		Seed:     g.Seed,
	}
	for _, a := range axes {
		m.Axes = append(m.Axes, a.columnName())
	}
	for _, p := range g.Profiles {
		m.Profiles = append(m.Profiles, archive.Profile{ID: p.ID, Axes: p.Columns(), Requests: g.RequestsOf(p), Batches: g.BatchesOf(p)})
	}
	return m
}
