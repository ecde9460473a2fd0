package report

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/internal/table"
)

// screenWidth is what a Lead keeps to on a terminal.
const screenWidth = 100

// Lead is an answer that fits a screen or a printed sheet. It opens a page, and is also written as text.
type Lead struct {
	Headline string
	Parts    []Part
}

// Part is a stretch of a Lead. It has some of these, which come in this order.
type Part struct {
	// Heading is left out on a terminal.
	Heading string
	Entries []Entry
	// Figures are left out on a terminal too.
	Figures []figure.Figure
	Grid    *Grid
	Notes   []string
}

// Entry is a sentence or two, after a name if it has one. Tone is "good", "bad" or "".
type Entry struct{ Name, Text, Tone string }

// Grid is a small table of finished text. Its first column names the rows, and the rest are figures.
type Grid struct {
	// Spans, if any, head runs of columns.
	Spans    []Span
	Headings []string
	Rows     [][]string
}

// Span is a heading over so many columns.
type Span struct {
	Heading string
	Columns int
}

// Edited passes the text of every entry and note through edit, and returns the lead.
func (l *Lead) Edited(edit func(string) string) *Lead {
	for _, part := range l.Parts {
		for i := range part.Entries {
			part.Entries[i].Text = edit(part.Entries[i].Text)
		}
		for i, note := range part.Notes {
			part.Notes[i] = edit(note)
		}
	}
	return l
}

func width(text string) int { return utf8.RuneCountInString(text) }

// WriteText writes the lead for a terminal.
func (l *Lead) WriteText(w io.Writer) error {
	lines := wrap("", 0, l.Headline)
	for _, part := range l.Parts {
		lines = append(lines, "")
		var longest int
		for _, e := range part.Entries {
			longest = max(longest, min(width(e.Name), screenWidth/4))
		}
		for _, e := range part.Entries {
			opening, indent := fmt.Sprintf("%-*s  ", longest, table.Visible(e.Name)), longest+2
			if longest == 0 {
				opening = ""
			}
			lines = append(lines, wrap(opening, indent, e.Text)...)
		}
		if part.Grid != nil {
			lines = append(lines, part.Grid.lines()...)
		}
		if len(part.Notes) > 0 {
			lines = append(lines, wrap("", 0, strings.Join(part.Notes, " "))...)
		}
	}
	_, err := fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}

// wrap breaks a text into lines, of which the first has an opening and the rest an indent.
func wrap(opening string, indent int, text string) (lines []string) {
	line := opening
	for i, word := range strings.Fields(table.Visible(text)) {
		switch {
		case i == 0:
			line += word
		case width(line)+1+width(word) > screenWidth:
			lines, line = append(lines, line), strings.Repeat(" ", indent)+word
		default:
			line += " " + word
		}
	}
	return append(lines, line)
}

func (g *Grid) lines() (lines []string) {
	rows, widths := append([][]string{g.Headings}, g.Rows...), make([]int, len(g.Headings))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(table.Visible(cell)))
		}
	}
	var over string
	rest := widths
	for _, span := range g.Spans {
		room := -2
		for _, columnWidth := range rest[:span.Columns] {
			room += columnWidth + 2
		}
		if rest = rest[span.Columns:]; span.Heading == "" {
			over += strings.Repeat(" ", room+2)
		} else {
			over += span.Heading + " " + strings.Repeat("-", max(room-width(span.Heading)-1, 0)) + "  "
		}
	}
	if over != "" {
		lines = append(lines, strings.TrimRight(over, " "))
	}
	for _, row := range rows {
		line := fmt.Sprintf("%-*s", widths[0], table.Visible(row[0]))
		for i, cell := range row[1:] {
			line += fmt.Sprintf("  %*s", widths[i+1], table.Visible(cell))
		}
		lines = append(lines, strings.TrimRight(line, " "))
	}
	return lines
}
