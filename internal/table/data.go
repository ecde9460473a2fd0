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
