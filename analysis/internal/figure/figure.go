// Package figure chooses and draws the rows of computed tables. It computes no
// statistic, so a figure cannot disagree with a table.
package figure

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/chart"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/table"
)

// Figure is a drawing and the words that must travel with it. Title and
// Caption are plain text, and may hold names from a grid.
type Figure struct {
	// Name is a file stem.
	Name, Title, Caption string

	Chart chart.Chart
}

// Write writes the figure, 7 inches wide, as "svg", "pdf" or "png" (300 dpi).
// The same figure gives the same bytes.
func (f Figure) Write(w io.Writer, format string) (err error) {
	defer table.Catch(&err) // panels read their columns as they are drawn
	return f.Chart.Write(w, format, f.Title)
}

// WithCaption returns the figure with its words drawn in, for a file that travels alone.
func (f Figure) WithCaption() Figure {
	f.Chart.Caption = f.Title + ". " + f.Caption
	return f
}

// Maker makes a figure, or returns nil where the data does not support it.
type Maker func(*Tables) *Figure

// Make returns the figures that the tables support. tables may return nil for one that has no rows.
func Make(tables func(name string) *table.Table, makers ...Maker) (figures []Figure, err error) {
	defer table.Catch(&err)
	s := &Tables{tables: tables, read: map[string]View{}}
	for _, maker := range makers {
		if f := maker(s); f != nil {
			figures = append(figures, *f)
		}
	}
	return figures, s.err
}

// Tables is the tables, and what all figures of them share.
type Tables struct {
	tables func(name string) *table.Table
	read   map[string]View
	// err is the first failure to read a table, which then looks empty.
	err error
}

// View returns the rows of a table that have a number in a column.
func (s *Tables) View(name, measured string) View {
	return s.Whole(name).Where(func(r table.Record) bool { return Known(r.Float(measured)) })
}

// namedByWire renames each configuration whose packets showed something else,
// so that no legend passes it off as what was asked for.
func namedByWire(t *table.Table) *table.Table {
	index := func(name string) int {
		return slices.IndexFunc(t.Columns, func(c table.Column) bool { return c.Name == name })
	}
	tls, wire := index(TLS), index(axis.Wire)
	if tls < 0 || wire < 0 {
		return t
	}
	return t.Edited(func(cells []table.Cell) []table.Cell {
		cells[tls] = table.Text(english.OnWire(cells[tls].String(), cells[wire].String()))
		return cells
	})
}

// Whole returns every row of a table.
func (s *Tables) Whole(name string) View {
	if v, ok := s.read[name]; ok {
		return v
	}
	var v View
	if t := s.tables(name); t != nil {
		var err error
		if v.Rows, err = namedByWire(t).Records(); err != nil {
			s.err = cmp.Or(s.err, fmt.Errorf("table %s: %w", name, err))
		}
		v.Axes = lists.Where(t.Columns, func(c table.Column) bool { return c.Axis && c.Name != axis.Wire })
		v.Axes = slices.DeleteFunc(slices.Clone(v.Axes), v.isRedundant)
		// Axes are fixed in order, and these two decide what the others mean.
		for _, name := range []string{"drop", "archive"} {
			if i := slices.IndexFunc(v.Axes, func(c table.Column) bool { return c.Name == name }); i > 0 {
				v.Axes = slices.Concat(v.Axes[i:i+1], v.Axes[:i], v.Axes[i+1:])
			}
		}
	}
	s.read[name] = v
	return v
}

// The colours and markers that all figures share.
var (
	// configurationColours is the palette of Okabe and Ito, less its yellow,
	// which is too faint for a line, and its black, which predictions take.
	configurationColours = []chart.Colour{0x0072b2, 0x009e73, 0xd55e00, 0xcc79a7, 0xe69f00, 0x56b4e9}
	// Five markers and six colours make thirty pairs.
	markers = []chart.Marker{chart.Circle, chart.Square, chart.Triangle, chart.Diamond, chart.Wedge}

	// PartColours is Paul Tol's muted palette, also safe for colour-blind
	// readers. It keeps a part of a bar from passing for a configuration.
	PartColours = []chart.Colour{0x332288, 0x88ccee, 0x44aa99, 0xddcc77, 0xcc6677, 0x117733, 0xaa4499, 0x999933, 0x882255}
)

// Grey is for the part that matters least.
const Grey chart.Colour = 0xdddddd

// presets look the same in every study that has them.
var presets = []string{"classical", "hybrid", "fullpqc"}

// Style is a configuration's look in every figure.
func (s *Tables) Style(configuration string) chart.Style {
	names := s.Whole("profiles").Values(TLS)
	order := lists.Map(presets, func(preset string) string { return When(slices.Contains(names, preset), preset) })
	for _, name := range append(names, configuration) {
		if slices.Contains(order, name) {
			continue
		}
		if free := slices.Index(order, ""); free >= 0 {
			order[free] = name
		} else {
			order = append(order, name)
		}
	}
	i := slices.Index(order, configuration)
	return chart.Style{Colour: configurationColours[i%len(configurationColours)], Marker: markers[i%len(markers)]}
}

// Legend has a key for each configuration of a view.
func (s *Tables) Legend(v View) []chart.Key {
	return lists.Map(v.Values(TLS), func(name string) chart.Key { return chart.Key{Label: name, Style: s.Style(name)} })
}
