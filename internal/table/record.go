package table

import (
	"math"
	"slices"
	"strconv"
)

// Record is a row whose cells are read by column name.
type Record struct {
	Flags []Flag

	cells   []Cell
	columns map[string]int
}

// Records holds the whole table in memory. A nil table has none.
func (t *Table) Records() ([]Record, error) {
	if t == nil || t.Rows == nil {
		return nil, nil
	}
	columns := make(map[string]int, len(t.Columns))
	for i, column := range t.Columns {
		columns[column.Name] = i
	}
	var records []Record
	err := t.Rows(func(row Row) error {
		records = append(records, Record{Flags: row.Flags, cells: slices.Clone(row.Cells), columns: columns})
		return nil
	})
	return records, err
}

func (r Record) cell(column string) Cell {
	if i, ok := r.columns[column]; ok {
		return r.cells[i]
	}
	return Cell{}
}

// Float returns a number, or NaN where the cell is unknown, absent or no number.
func (r Record) Float(column string) float64 {
	switch c := r.cell(column); c.kind {
	case floatKind:
		return c.number
	case literalKind:
		if x, err := strconv.ParseFloat(c.text, 64); err == nil {
			return x
		}
	}
	return math.NaN()
}

// Text returns any cell unescaped, or "" where it is unknown or absent.
func (r Record) Text(column string) string {
	return r.cell(column).String()
}

// String returns the cell unescaped.
func (c Cell) String() string { return c.precise(func(s string) string { return s }) }
