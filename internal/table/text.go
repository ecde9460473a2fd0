package table

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pretty "github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

const (
	// Aligning needs the rows in memory, so a long table is set in pages.
	pageRows  = 1000
	noteWidth = 100
)

// writeText shows flags as footnote numbers, to keep a summary within a terminal.
func (t *Table) writeText(out *bufio.Writer) error {
	var page []pretty.Row
	gap := ""
	for _, headline := range t.Headlines {
		fmt.Fprint(out, wrap(Visible(headline)), "\n")
		gap = "\n"
	}
	flush := func() (err error) {
		if len(page) > 0 {
			_, err = fmt.Fprint(out, gap, t.render(page), "\n")
			page, gap = nil, "\n"
		}
		return err
	}
	err := t.Rows(func(row Row) error {
		if page = append(page, t.textRow(row)); len(page) == pageRows {
			return flush()
		}
		return nil
	})
	if err = cmp.Or(err, flush()); err != nil {
		return err
	}
	notes := slices.Clone(t.Notes)
	for i, flag := range t.Flags {
		notes = append(notes, fmt.Sprintf("[%d] %s", i+1, flag))
	}
	for _, note := range notes {
		fmt.Fprint(out, gap, wrap(Visible(note)), "\n")
		gap = ""
	}
	return nil
}

func (t *Table) textRow(row Row) pretty.Row {
	var cells pretty.Row
	for _, cell := range t.spell(row, Visible)[:len(t.Columns)] {
		cells = append(cells, cell)
	}
	if len(t.Flags) == 0 {
		return cells
	}
	marks := ""
	for _, flag := range row.Flags {
		marks += "[" + strconv.Itoa(slices.Index(t.Flags, flag)+1) + "]"
	}
	return append(cells, strings.ReplaceAll(marks, "][", ","))
}

func (t *Table) render(rows []pretty.Row) string {
	var header pretty.Row
	var configs []pretty.ColumnConfig
	for i, column := range t.Columns {
		header = append(header, cmp.Or(column.Heading, Visible(column.Name)))
		if column.Numeric {
			configs = append(configs, pretty.ColumnConfig{Number: i + 1, Align: text.AlignRight, AlignHeader: text.AlignRight})
		}
	}
	if len(t.Flags) > 0 {
		header = append(header, "flags")
	}
	w := pretty.NewWriter()
	style := w.Style()
	style.Format.Header = text.FormatDefault
	style.Options.DrawBorder = false
	style.Box.PaddingLeft, style.Box.PaddingRight = "", ""
	style.Box.MiddleVertical, style.Box.MiddleSeparator = "  ", "  "
	w.SuppressTrailingSpaces()
	w.SetColumnConfigs(configs)
	w.AppendHeader(header)
	w.AppendRows(rows)
	return w.Render()
}

// wrap breaks a note between words only, so that a path in a remedy stays whole.
func wrap(note string) string {
	var out strings.Builder
	width := 0
	for _, word := range strings.Fields(note) {
		size := text.StringWidth(word)
		switch {
		case width == 0:
		case width+1+size > noteWidth:
			out.WriteString("\n  ")
			width = 2
		default:
			out.WriteByte(' ')
			width++
		}
		out.WriteString(word)
		width += size
	}
	return out.String()
}
