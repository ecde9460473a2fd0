package figure

import (
	"cmp"
	"fmt"
	"slices"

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

func (s *study) whole(name string) view {
	if v, ok := s.read[name]; ok {
		return v
	}
	var v view
	if t := s.tables(name); t != nil {
		var err error
		if v.rows, err = t.Records(); err != nil {
			s.err = cmp.Or(s.err, fmt.Errorf("table %s: %w", name, err))
		}
		for _, column := range t.Columns {
			if column.Axis {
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
