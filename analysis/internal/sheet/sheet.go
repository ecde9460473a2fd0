// Package sheet fills a table whose rows open with a profile's axes and end with its warnings.
package sheet

import (
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Sheet is a table being filled, whose rows open with their axes.
type Sheet struct {
	Axes    []string
	Columns []table.Column
	known   []string
	rows    []table.Row
}

// New starts a table on some axes. One whose name a measured column has gets
// the prefix "grid_", so that what was asked is never read as what happened.
func New(s *study.Study, axes []string, measured ...[]table.Column) *Sheet {
	columns, profiles := slices.Concat(measured...), s.RowProfiles()
	opening := lists.Map(axes, func(key string) table.Column {
		column := table.Column{Name: key, Numeric: s.IsNumeric(key), Axis: true, AtDefault: study.AllAtDefault(key, profiles)}
		if key == "flags" || key == "notes" || slices.ContainsFunc(columns, func(c table.Column) bool { return c.Name == key }) {
			column.Name = "grid_" + key
		}
		return column
	})
	return &Sheet{Axes: axes, Columns: append(opening, columns...), known: s.KnownAxes()}
}

// For starts a table of some profiles. Of the further axes it has
// those named, and those on which a profile leaves the default.
func For(s *study.Study, profiles []*study.Profile, always []string, measured ...[]table.Column) *Sheet {
	t := New(s, lists.Where(s.Axes(), func(key string) bool { return slices.Contains(always, key) || !study.AllAtDefault(key, profiles) }), measured...)
	for i := range t.Axes {
		t.Columns[i].AtDefault = false
	}
	return t
}

// Opening returns p's values on the axes.
func (t *Sheet) Opening(p *study.Profile) (cells []table.Cell) {
	for i, key := range t.Axes {
		cell := table.Text(p.On(key))
		if t.Columns[i].Numeric && p.On(key) == axis.Inapplicable {
			cell = table.Cell{}
		} else if t.Columns[i].Numeric && p.On(key) != "" {
			cell = table.Exact(p.Asked(key))
		}
		cells = append(cells, cell)
	}
	return cells
}

// Add appends a row of p. The values are as Cell takes them, or estimates, which fill three columns.
func (t *Sheet) Add(p *study.Profile, flags []table.Flag, values ...any) {
	cells := t.Opening(p)
	for _, value := range values {
		if e, ok := value.(stats.Estimate); ok {
			cells = append(cells, table.Float(e.Value), table.Float(e.Low), table.Float(e.High))
		} else {
			cells = append(cells, Cell(value))
		}
	}
	t.rows = append(t.rows, table.Row{Cells: cells, Flags: flags})
}

// Say appends a row to a table that has no axes.
func (t *Sheet) Say(values ...any) { t.Add(nil, nil, values...) }

// Finish returns the table, with its notes.
func (t *Sheet) Finish(notes ...string) *table.Table {
	var occurring []table.Flag
	if len(t.Axes) > 0 {
		occurring = []table.Flag{}
	}
	occurring = append(occurring, lists.Once(lists.Gather(t.rows, func(row table.Row) []table.Flag { return row.Flags }))...)
	return &table.Table{Columns: t.Columns, Optional: t.known, Flags: occurring, Notes: notes, Rows: func(yield func(table.Row) error) error {
		for _, row := range t.rows {
			if err := yield(row); err != nil {
				return err
			}
		}
		return nil
	}}
}

// Text declares columns of words.
func Text(names ...string) []table.Column {
	return lists.Map(names, func(name string) table.Column { return table.Column{Name: name} })
}

// Numbers declares columns of numbers.
func Numbers(decimals int, names ...string) []table.Column {
	return lists.Map(names, func(name string) table.Column { return table.Column{Name: name, Numeric: true, Decimals: decimals} })
}

// Estimate declares the three columns of an estimate. unit is a suffix, such as "_ms".
func Estimate(decimals int, name, unit string) []table.Column {
	return Numbers(decimals, name+unit, name+"_low"+unit, name+"_high"+unit)
}

// Cell spells a value. Counts give their commonest key.
func Cell(value any) table.Cell {
	switch v := value.(type) {
	case string:
		return table.Text(v)
	case int:
		return table.Int(v)
	case float64:
		return table.Float(v)
	case bool:
		return table.Bool(v)
	case archive.Optional[int]:
		return IfKnown(v.Value, v.Known)
	case archive.Optional[float64]:
		return IfKnown(v.Value, v.Known)
	case map[int]int:
		return IfKnown(stats.Mode(v))
	case map[string]int:
		return IfKnown(stats.Mode(v))
	}
	return value.(table.Cell)
}

// IfKnown is the value's cell, or else an empty one.
func IfKnown(value any, known bool) table.Cell {
	if !known {
		return table.Cell{}
	}
	return Cell(value)
}
