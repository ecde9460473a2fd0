package table

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// Record is a row whose cells are read by column name. Reading a name that the
// table neither has nor lists as Optional panics with an UnknownName.
type Record struct {
	Flags []Flag

	cells   []Cell
	columns map[string]int
	table   *Table
}

// UnknownName is a misspelt column, axis or table. Names are read in the middle of
// expressions, so the reader panics with it, and Catch makes it its caller's error.
type UnknownName struct{ Kind, Name string }

func (e UnknownName) Error() string {
	return fmt.Sprintf("there is no %s named %q; this is a fault in pqlab", e.Kind, e.Name)
}

// Catch turns a panic with an UnknownName into an error. It must be deferred.
func Catch(err *error) {
	if raised := recover(); raised != nil {
		unknown, ok := raised.(UnknownName)
		if !ok {
			panic(raised)
		}
		*err = unknown
	}
}

// Records holds the whole table in memory.
func (t *Table) Records() ([]Record, error) {
	columns := make(map[string]int, len(t.Columns))
	for i, column := range t.Columns {
		columns[column.Name] = i
	}
	var records []Record
	err := t.Rows(func(row Row) error {
		records = append(records, Record{Flags: row.Flags, cells: slices.Clone(row.Cells), columns: columns, table: t})
		return nil
	})
	return records, err
}

func (r Record) cell(column string) Cell {
	if i, ok := r.columns[column]; ok {
		return r.cells[i]
	} else if !slices.Contains(r.table.Optional, column) {
		panic(UnknownName{"column of the table " + r.table.Name, column})
	}
	return Cell{}
}

// Float returns a number, or NaN where the cell is unknown or no number.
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

// Text returns any cell unescaped, or "" where it is unknown.
func (r Record) Text(column string) string {
	return r.cell(column).String()
}

// String returns the cell unescaped.
func (c Cell) String() string { return c.precise(func(s string) string { return s }) }

// Axes names the columns that identify the row.
func (r Record) Axes() (names []string) {
	if r.table == nil {
		return nil
	}
	for _, column := range r.table.Columns {
		if column.Axis {
			names = append(names, column.Name)
		}
	}
	return names
}

// Has reports whether the table has a column, for code that serves any table.
func (r Record) Has(column string) bool {
	_, has := r.columns[column]
	return has
}
