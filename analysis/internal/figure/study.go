package figure

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/usual"
	"github.com/pqlab/pqlab/internal/table"
)

// study is the tables, and what all figures of them share.
type study struct {
	tables func(name string) *table.Table
	read   map[string]view
	// err is the first failure to read a table, which then looks empty.
	err error
}

// view returns the rows of a table that have a number in a column.
func (s *study) view(name, measured string) view {
	return s.whole(name).where(func(r table.Record) bool { return known(r.Float(measured)) })
}

// namedByWire renames each configuration whose packets showed something else,
// so that no legend passes it off as what was asked for.
func namedByWire(t *table.Table) *table.Table {
	index := func(name string) int {
		return slices.IndexFunc(t.Columns, func(c table.Column) bool { return c.Name == name })
	}
	tls, wire, named := index(tlsAxis), index(usual.WireAxis), *t
	if tls < 0 || wire < 0 {
		return t
	}
	named.Rows = func(yield func(table.Row) error) error {
		return t.Rows(func(row table.Row) error {
			row.Cells = slices.Clone(row.Cells)
			row.Cells[tls] = table.Text(usual.Configuration(row.Cells[tls].String(), row.Cells[wire].String()))
			return yield(row)
		})
	}
	return &named
}

func (s *study) whole(name string) view {
	if v, ok := s.read[name]; ok {
		return v
	}
	var v view
	if t := s.tables(name); t != nil {
		var err error
		if v.rows, err = namedByWire(t).Records(); err != nil {
			s.err = cmp.Or(s.err, fmt.Errorf("table %s: %w", name, err))
		}
		for _, column := range t.Columns {
			if column.Axis && column.Name != usual.WireAxis {
				v.axes = append(v.axes, column)
			}
		}
		v.axes = slices.DeleteFunc(slices.Clone(v.axes), v.isRedundant)
		// Axes are fixed in order, and these two decide what the others mean.
		for _, name := range []string{"drop", "archive"} {
			if i := slices.IndexFunc(v.axes, func(c table.Column) bool { return c.Name == name }); i > 0 {
				v.axes = slices.Concat(v.axes[i:i+1], v.axes[:i], v.axes[i+1:])
			}
		}
	}
	s.read[name] = v
	return v
}
