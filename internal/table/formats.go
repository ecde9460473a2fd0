package table

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"strings"
)

// writeCSV puts the notes in a last column, on the first row, because CSV
// readers know no comments.
func (t *Table) writeCSV(out *bufio.Writer) error {
	records := csv.NewWriter(out)
	record := append(t.header(EscapeCSV), "notes")
	if err := records.Write(record); err != nil {
		return err
	}
	notes := EscapeCSV(strings.Join(t.footnotes(), " "))
	err := t.Rows(func(row Row) error {
		record = record[:0]
		for _, cell := range row.Cells {
			record = append(record, cell.precise(EscapeCSV))
		}
		if t.Flags != nil {
			record = append(record, strings.Join(row.flagNames(), " "))
		}
		record, notes = append(record, notes), ""
		return records.Write(record)
	})
	records.Flush()
	return err
}

func (t *Table) writeJSON(out *bufio.Writer) error {
	fmt.Fprintf(out, "{\"table\": %s,\n\"notes\": %s,\n\"rows\": [", encodeJSON(t.Name), encodeJSON(t.footnotes()))
	var keys []string
	for _, column := range t.Columns {
		keys = append(keys, encodeJSON(column.Name)+": ")
	}
	var line []byte
	opening := "\n{"
	err := t.Rows(func(row Row) error {
		line, opening = append(line[:0], opening...), ",\n{"
		for i, cell := range row.Cells {
			if i > 0 {
				line = append(line, ", "...)
			}
			line = append(append(line, keys[i]...), cell.json()...)
		}
		if t.Flags != nil {
			line = append(line, `, "flags": `+encodeJSON(row.flagNames())...)
		}
		_, err := out.Write(append(line, '}'))
		return err
	})
	fmt.Fprint(out, "\n]}\n")
	return err
}

func (c Cell) json() string {
	switch c.kind {
	case unknownKind:
		return "null"
	case jsonKind:
		return VisibleJSON(c.text)
	}
	return c.precise(encodeJSON)
}

func (t *Table) writeMarkdown(out *bufio.Writer) error {
	line := func(cells []string) error {
		_, err := fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
		return err
	}
	_, _ = line(t.header(escapeMarkdown)), line(t.alignments("---", "---:"))
	if err := t.Rows(func(row Row) error { return line(t.spell(row, escapeMarkdown)) }); err != nil {
		return err
	}
	for _, note := range t.footnotes() {
		fmt.Fprintf(out, "\n%s\n", escapeMarkdown(note))
	}
	return nil
}

func (t *Table) alignments(left, right string) []string {
	var marks []string
	for i := range t.header(Visible) {
		if i < len(t.Columns) && t.Columns[i].Numeric {
			marks = append(marks, right)
		} else {
			marks = append(marks, left)
		}
	}
	return marks
}

// spell returns a row as people read it, flags included.
func (t *Table) spell(row Row, escape func(string) string) []string {
	cells := make([]string, 0, len(row.Cells)+1)
	for i, cell := range row.Cells {
		cells = append(cells, cell.rounded(t.Columns[i].Decimals, escape))
	}
	if t.Flags != nil {
		cells = append(cells, escape(strings.Join(row.flagNames(), " ")))
	}
	return cells
}
