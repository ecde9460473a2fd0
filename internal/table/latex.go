package table

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// In points, for the article class at \footnotesize.
const (
	textWidth      = 340.0
	cellPadding    = 6.0
	widestUnbroken = 110.0
	proseWidth     = 150.0
	linesOnAPage   = 46
)

// printed is a column as LaTeX sets it.
type printed struct {
	heading []string
	cells   []string
	numeric bool
	// width is that of its text, and wraps says that longer cells are broken to it.
	width float64
	wraps bool
}

// pointsOf errs on the wide side of Computer Modern at 8 points.
func pointsOf(text string) (width float64) {
	for _, r := range text {
		switch {
		case strings.ContainsRune(" .,:;'!()[]il-", r):
			width += 3.4
		case unicode.IsDigit(r) || unicode.IsLower(r) && r != 'm' && r != 'w' && r < unicode.MaxASCII:
			width += 4.75
		case strings.ContainsRune("MW", r):
			width += 8.8
		default:
			width += 7.2
		}
	}
	return width
}

// writeLaTeX writes tabulars that need no package. A table that is too wide or
// too long for an article's page is cut into several, each with the rows' names.
func (t *Table) writeLaTeX(out *bufio.Writer) error {
	var page []Row
	flush := func() {
		if len(page) > 0 {
			t.writeLaTeXRows(out, page)
		}
		page = nil
	}
	fmt.Fprint(out, "\\begingroup\\footnotesize\\setlength{\\tabcolsep}{3pt}\\setlength{\\parindent}{0pt}\\raggedright\n")
	err := t.Rows(func(row Row) error {
		if page = append(page, Row{slices.Clone(row.Cells), row.Flags}); len(page) == pageRows {
			flush()
		}
		return nil
	})
	flush()
	for _, note := range t.footnotes() {
		fmt.Fprintf(out, "%s\\par\n", breakable(note))
	}
	fmt.Fprint(out, "\\endgroup\n")
	return err
}

func (t *Table) writeLaTeXRows(out *bufio.Writer, rows []Row) {
	names, figures, common := t.printedColumns(rows)
	if (widthOf(names) > textWidth/2 || !tellApart(names, len(rows))) && widthOf(names)+widthOf(figures) > textWidth {
		// Numbers lead from one part to the next, where names would leave no room or would not tell the rows apart.
		numbers := printed{heading: []string{"Row"}, numeric: true, width: pointsOf("Row0")}
		for i := range rows {
			numbers.cells = append(numbers.cells, fmt.Sprint(i+1))
		}
		names, figures = []printed{numbers}, append(names, figures...)
	}
	for first := true; first || len(figures) > 0; first = false {
		count := min(1, len(figures))
		for count < len(figures) && widthOf(names)+widthOf(figures[:count+1]) <= textWidth {
			count++
		}
		writeTabulars(out, slices.Concat(names, figures[:count]), len(rows))
		figures = figures[count:]
	}
	if common != nil {
		fmt.Fprintf(out, "%s\\par\n", breakable("In every row above: "+strings.Join(common, "; ")+"."))
	}
}

// printedColumns sets aside the axes that have one value, and leaves out what is empty, unless it was chosen.
func (t *Table) printedColumns(rows []Row) (names, figures []printed, common []string) {
	columns := t.Columns
	if len(t.Flags) > 0 {
		columns = append(slices.Clip(columns), Column{Name: "warnings"})
	}
	plain := func(text string) string { return text }
	spelt := make([][]string, len(rows))
	for i, row := range rows {
		spelt[i] = t.spell(row, plain)
	}
	for at, column := range columns {
		label, unit := Heading(column.Name)
		p := printed{heading: strings.Fields(label), numeric: column.Numeric}
		if unit != "" {
			p.heading = append(p.heading, "("+unit+")")
		}
		for i := range rows {
			p.cells = append(p.cells, spelt[i][at])
		}
		constant := len(slices.Compact(slices.Clone(p.cells))) == 1
		for _, text := range slices.Concat(p.heading, p.cells) {
			p.width = max(p.width, pointsOf(Visible(text)))
		}
		if p.wraps = p.width > widestUnbroken; p.wraps {
			p.width = min(p.width, proseWidth)
		}
		switch {
		case !t.chosen && constant && p.cells[0] == "":
		case !t.chosen && constant && column.Axis:
			common = append(common, strings.TrimSpace(label+" "+p.cells[0]+" "+unit))
		case column.Axis:
			names = append(names, p)
		default:
			figures = append(figures, p)
		}
	}
	return names, figures, common
}

func tellApart(names []printed, rows int) bool {
	seen := map[string]bool{}
	for row := range rows {
		var name string
		for _, column := range names {
			name += column.cells[row] + "\x00"
		}
		seen[name] = true
	}
	return len(seen) == rows
}

func widthOf(columns []printed) (width float64) {
	for _, c := range columns {
		width += c.width + cellPadding
	}
	return width
}

func writeTabulars(out *bufio.Writer, columns []printed, rows int) {
	// Prose takes what room is left.
	if at := slices.IndexFunc(columns, func(c printed) bool { return c.wraps }); at >= 0 {
		columns[at].width += textWidth - widthOf(columns)
	}
	var specs, headings []string
	for _, c := range columns {
		align := map[bool]string{true: "r", false: "l"}[c.numeric]
		words := make([]string, len(c.heading))
		for i, word := range c.heading {
			words[i] = "\\strut " + escapeLaTeX(word)
		}
		heading := fmt.Sprintf("\\shortstack[%s]{%s}", align, strings.Join(words, "\\\\"))
		if c.wraps {
			align, heading = fmt.Sprintf("p{%.0fpt}", c.width), "\\raggedright "+breakable(strings.Join(c.heading, " "))
		}
		specs, headings = append(specs, align), append(headings, heading)
	}
	const rowEnd = " \\tabularnewline\n"
	for row := 0; row < rows && len(columns) > 0; {
		fmt.Fprintf(out, "\\begin{tabular}{%s}\n\\hline\n%s%s\\hline\n", strings.Join(specs, ""), strings.Join(headings, " & "), rowEnd)
		for lines := 0; row < rows; row++ {
			cells, height := make([]string, len(columns)), 1
			for i, c := range columns {
				if cells[i] = escapeLaTeX(c.cells[row]); c.wraps {
					cells[i], height = "\\raggedright "+breakable(c.cells[row]), max(height, int(1.1*pointsOf(c.cells[row])/c.width)+1)
				}
			}
			if lines > 0 && lines+height > linesOnAPage {
				break
			}
			lines += height
			fmt.Fprint(out, strings.Join(cells, " & "), rowEnd)
		}
		fmt.Fprint(out, "\\hline\n\\end{tabular}\\par\\medskip\n")
	}
}

// breakable escapes a text, and lets a line end within a word that is too long for one, such as a hash.
func breakable(text string) string {
	const longestWord, piece = 24, 8
	words := strings.Split(Visible(text), " ")
	for i, word := range words {
		pieces := []string{escapeLaTeX(word)}
		if runes := []rune(word); len(runes) > longestWord {
			pieces = nil
			for part := range slices.Chunk(runes, piece) {
				pieces = append(pieces, escapeLaTeX(string(part)))
			}
		}
		words[i] = strings.Join(pieces, "\\allowbreak{}")
	}
	return strings.Join(words, " ")
}

var spelledOut = map[string]string{
	"tls": "TLS", "tcp": "TCP", "quic": "QUIC", "icmp": "ICMP", "ip": "IP", "mtu": "MTU", "rtt": "RTT", "syn": "SYN", "ttfb": "TTFB",
	"cpu": "CPU", "cpus": "CPUs", "p999": "p99.9", "0rtt": "0-RTT", "cert": "certificate", "initcwnd": "initial window",
}

// Heading turns a column's name into words and a unit.
func Heading(name string) (label, unit string) {
	words := strings.Split(name, "_")
	if unit = map[string]string{"ms": "ms", "us": "µs", "pct": "%", "mbit": "Mbit/s"}[words[len(words)-1]]; unit != "" {
		words = words[:len(words)-1]
	}
	for i, word := range words {
		words[i] = cmp.Or(spelledOut[word], word)
	}
	return strings.Join(words, " "), unit
}
