package analysis

import (
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/table"
)

// fixedAxes open every table, whichever axes the archives have.
var fixedAxes = []string{"stack", "tls", "mtu", "rtt_ms", "loss_pct", "repeat", "host", "link", "layout", "client"}

// axis is a column that says which profile a row belongs to.
type axis struct {
	table.Column
	key string
}

// axes returns the study's axes. One whose name a measured column has gets
// the prefix "grid_", so that what was asked is never read as what happened.
func (s *Study) axes(measured []table.Column) []axis {
	keys := slices.Clone(fixedAxes)
	for _, from := range s.sources {
		keys = append(keys, from.Manifest.Axes...)
	}
	if len(s.sources) > 1 {
		keys = append(keys, "archive")
	}
	var axes []axis
	for i, key := range keys {
		if slices.Index(keys, key) < i {
			continue
		}
		a := axis{table.Column{Name: key, Numeric: s.isNumeric(key)}, key}
		if key == "flags" || key == "notes" || slices.ContainsFunc(measured, func(c table.Column) bool { return c.Name == key }) {
			a.Name = "grid_" + key
		}
		axes = append(axes, a)
	}
	return axes
}

func (s *Study) isNumeric(key string) bool {
	// A configuration called "1" is still a name.
	if slices.Contains([]string{"stack", "tls", "host", "link", "archive"}, key) {
		return false
	}
	numbers := false
	for _, p := range s.profiles {
		if p.planned.Axes[key] == "" {
			continue
		}
		if numbers = !math.IsNaN(p.asked(key)); !numbers {
			return false
		}
	}
	return numbers
}

func (a axis) value(p *profile) string {
	switch a.key {
	case "host":
		return strings.Join(p.hosts, "+")
	case "link":
		return strings.Join(p.links, "+")
	case "archive":
		return p.source.Dir
	}
	return p.planned.Axes[a.key]
}

func (a axis) cell(p *profile) table.Cell {
	if value := a.value(p); !a.Numeric || value == "" {
		return table.Text(value)
	}
	return table.Exact(p.asked(a.key))
}

func axisColumns(axes []axis) (columns []table.Column) {
	for _, a := range axes {
		columns = append(columns, a.Column)
	}
	return columns
}

func axisCells(axes []axis, p *profile) (cells []table.Cell) {
	for _, a := range axes {
		cells = append(cells, a.cell(p))
	}
	return cells
}
