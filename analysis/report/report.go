// Package report lays finished tables, figures and ladders out as one HTML file that
// works offline. It computes no statistic, and needs no study.
package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed" // the page's template, style and script
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/table"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// Page is what a page shows. Every part but Command and Title may be empty.
type Page struct {
	// Command is the pqlab command that writes the page.
	Command, Title, Totals string
	// Credits name the authors of imported measurements, and Caveats are the notes of the findings.
	Credits, Findings, Caveats []string
	// Gaps says what was planned and not measured. It is stated once, at the top.
	Gaps     []string
	Scope    Scope
	Sections []Section
	Footer   template.HTML
}

// Section is one part of a page. It is left out where it has no figure, row or ladder.
type Section struct {
	ID, Heading, Sentence string
	Figures               []figure.Figure
	Tables                []Listing
	Ladders               []Ladder
	Notes                 []string
}

// Write writes the page.
func (p Page) Write(w io.Writer) error {
	layout, err := template.New("page").Funcs(template.FuncMap{
		"visible": table.Visible, "table": p.viewTable, "ladder": p.viewLadder, "unstated": p.unstated,
		"drawing": func(f figure.Figure) (image, error) {
			return embedSVG(figureZoom, func(w io.Writer) error { return f.Write(w, "svg") })
		},
		"style":  func() template.CSS { return template.CSS(style) },
		"script": func() template.JS { return template.JS(script) },
		"policy": func() string {
			return fmt.Sprintf("default-src 'none'; img-src data:; style-src %s; script-src %s; base-uri 'none'; form-action 'none'", digest(style), digest(script))
		},
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	p.Sections = slices.Clone(p.Sections)
	for i, s := range p.Sections {
		p.Sections[i].Tables = lists.Where(s.Tables, func(l Listing) bool { return !l.Table.Empty() })
	}
	p.Sections = lists.Where(p.Sections, func(s Section) bool { return len(s.Figures)+len(s.Tables)+len(s.Ladders) > 0 })
	out := bufio.NewWriterSize(w, 64<<10)
	if err := layout.Execute(out, p); err != nil {
		return err
	}
	return out.Flush()
}

// unstated returns the notes that the top of the page does not state.
func (p Page) unstated(notes []string) []string {
	return lists.Where(notes, func(note string) bool { return !slices.Contains(p.Gaps, note) })
}

// digest lets the page's policy admit its own style or script, and no other.
func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
