// Package table holds one computed table and writes it in every format, so
// that the formats cannot disagree.
package table

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Table is a stream of rows, and the caveats that must travel with them.
type Table struct {
	Name    string
	Columns []Column
	// Rows yields each row in turn, and stops at the first error. It may
	// reuse a row's cells.
	Rows func(yield func(Row) error) error
	// Flags lists the warnings that rows carry. Nil means that the table has
	// no flags column; an empty list, that no row is flagged.
	Flags []Flag
	// Headlines stand before the rows on a terminal, and are the first notes elsewhere.
	Headlines, Notes []string
	// Optional names what a Record may be asked for although no column has it, such as a pooled axis.
	Optional []string
	// chosen says that a user picked the columns, so no format leaves one out.
	chosen bool
}

// Column describes the cells at one position of every row.
type Column struct {
	Name string
	// Heading, if set, replaces Name on a terminal. It may have two lines.
	Heading string
	Numeric bool
	// Axis marks a column that identifies the row, as opposed to measuring it.
	Axis bool
	// AtDefault marks an axis that no row varies or sets. Only the formats for
	// programs have it, since some thirty of these would bury the figures.
	AtDefault bool
	// Decimals is how many a Float shows in the formats that people read.
	Decimals int
}

// Row is one line of a table.
type Row struct {
	Cells []Cell
	Flags []Flag
}

// Flag is a warning on a row.
type Flag struct{ Name, Meaning string }

type kind int

const (
	unknownKind kind = iota
	textKind
	literalKind // a number or a Boolean, spelt as in JSON
	floatKind
	jsonKind
)

// Cell is a typed value. The zero Cell is unknown, and is written empty.
type Cell struct {
	kind   kind
	text   string
	number float64
}

// Text is a cell that no format may interpret. An empty one is unknown.
func Text(s string) Cell {
	if s == "" {
		return Cell{}
	}
	return Cell{kind: textKind, text: s}
}

// Int is a count.
func Int(n int) Cell { return Cell{kind: literalKind, text: strconv.Itoa(n)} }

// Bool is true or false.
func Bool(b bool) Cell { return Cell{kind: literalKind, text: strconv.FormatBool(b)} }

// Float is a measurement. NaN is unknown.
func Float(x float64) Cell {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return Cell{}
	}
	return Cell{kind: floatKind, number: x}
}

// Exact is a finite number that no format rounds, such as a setting.
func Exact(x float64) Cell {
	return Cell{kind: literalKind, text: strconv.FormatFloat(x, 'f', -1, 64)}
}

// JSON is an encoded list or object: nested in JSON, and text elsewhere.
func JSON(encoded []byte) Cell { return Cell{kind: jsonKind, text: string(encoded)} }

// Edited returns the cell with its text passed through edit. Other kinds of cell stay as they are.
func (c Cell) Edited(edit func(string) string) Cell {
	if c.kind != textKind {
		return c
	}
	return Text(edit(c.text))
}

// precise spells a cell for programs. Six decimals of a millisecond are the
// clock's nanoseconds; further digits are rounding error.
func (c Cell) precise(escape func(string) string) string {
	if c.kind == floatKind {
		return strconv.FormatFloat(math.Round(c.number*1e6)/1e6, 'f', -1, 64)
	}
	return c.rounded(0, escape)
}

// rounded spells a cell for people.
func (c Cell) rounded(decimals int, escape func(string) string) string {
	switch c.kind {
	case floatKind:
		return strconv.FormatFloat(c.number, 'f', decimals, 64)
	case textKind, jsonKind:
		return escape(c.text)
	}
	return c.text
}

// Formats lists what Write takes.
var Formats = []string{"text", "csv", "json", "markdown", "latex"}

// Write streams the table in one of Formats.
func (t *Table) Write(w io.Writer, format string) error {
	if format != "csv" && format != "json" {
		t = t.withoutDefaults()
	}
	write := map[string]func(*bufio.Writer) error{
		"text": t.writeText, "csv": t.writeCSV, "json": t.writeJSON, "markdown": t.writeMarkdown, "latex": t.writeLaTeX,
	}[format]
	if write == nil {
		return fmt.Errorf("there is no format %q; choose from %s", format, strings.Join(Formats, ", "))
	}
	// A bufio.Writer keeps its first error, so the formats check once a row.
	out := bufio.NewWriterSize(w, 64<<10)
	if err := write(out); err != nil {
		return err
	}
	return out.Flush()
}

// Empty reports whether the table is known to have no row.
func (t *Table) Empty() bool { return t.Rows(func(Row) error { return io.EOF }) == nil }

// Edited returns the table with the cells of each row passed through edit, which may change them in place.
func (t *Table) Edited(edit func([]Cell) []Cell) *Table {
	edited := *t
	edited.Rows = func(yield func(Row) error) error {
		var cells []Cell
		return t.Rows(func(row Row) error {
			cells = append(cells[:0], row.Cells...)
			return yield(Row{Cells: edit(cells), Flags: row.Flags})
		})
	}
	return &edited
}

func (t *Table) withoutDefaults() *Table {
	var places []int
	for i, c := range t.Columns {
		if !c.AtDefault || t.chosen {
			places = append(places, i)
		}
	}
	return t.keeping(places)
}

// Choose returns the table with some of its columns, in the order given. Rows keep their flags.
func (t *Table) Choose(names []string) (*Table, error) {
	var places []int
	for _, name := range names {
		at := slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
		switch {
		case at >= 0 && !slices.Contains(places, at):
			places = append(places, at)
		case at < 0 && (name != "flags" || t.Flags == nil):
			return nil, fmt.Errorf("the table %s has no column %q; it has %s", t.Name, name, strings.Join(t.header(Visible), ", "))
		}
	}
	chosen := t.keeping(places)
	chosen.chosen = true
	return chosen, nil
}

func (t *Table) keeping(places []int) *Table {
	short := t.Edited(func(cells []Cell) []Cell {
		kept := make([]Cell, len(places))
		for i, at := range places {
			kept[i] = cells[at]
		}
		return kept
	})
	short.Columns = make([]Column, len(places))
	for i, at := range places {
		short.Columns[i] = t.Columns[at]
	}
	return short
}

func (t *Table) header(escape func(string) string) []string {
	var names []string
	for _, column := range t.Columns {
		names = append(names, escape(column.Name))
	}
	if t.Flags != nil {
		names = append(names, "flags")
	}
	return names
}

// footnotes is the notes, then the meaning of each flag.
func (t *Table) footnotes() []string {
	notes := append(append([]string{}, t.Headlines...), t.Notes...)
	for _, flag := range t.Flags {
		notes = append(notes, flag.String())
	}
	return notes
}

func (f Flag) String() string { return f.Name + ": " + f.Meaning }

func (r Row) flagNames() []string {
	names := []string{}
	for _, flag := range r.Flags {
		names = append(names, flag.Name)
	}
	return names
}
