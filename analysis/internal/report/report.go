// Package report lays finished tables and figures out as one HTML file that
// works offline. It computes no statistic.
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
	"github.com/pqlab/pqlab/capture"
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

// Content is what a page is made from.
type Content struct {
	Title string
	// Table returns a table by name, or nil.
	Table   func(name string) *table.Table
	Figures []figure.Figure
	// Gaps says what was planned and not measured. It is stated once, at the top.
	Gaps []string
	// Leading names the sections that go first, since the study is about them.
	Leading []string
	// Credits name the authors of imported measurements.
	Credits []string
	// Replay gives the packets of a row of the table "slowest".
	Replay func(table.Record) (*capture.Connection, error)
}

type page struct {
	Title, Policy           string
	Style                   template.CSS
	Script                  template.JS
	Findings, Gaps, Credits []string
	// Caveats are the notes of the findings.
	Caveats  []string
	Scope    scope
	Sections []sectionView
}

type sectionView struct {
	ID, Heading, Sentence string
	Figures               []figureView
	Tables                []*tableView
	Ladders               []ladderView
	Notes                 []string
}

type figureView struct {
	Name, Title, Caption string
	Image                image
}

// Write writes the page.
func Write(w io.Writer, content Content) error {
	layout, err := template.New("page").Funcs(template.FuncMap{"visible": table.Visible}).Parse(pageSource)
	if err != nil {
		return err
	}
	p := page{
		Title: content.Title, Gaps: content.Gaps, Credits: content.Credits, Style: template.CSS(style), Script: template.JS(script),
		Policy: fmt.Sprintf("default-src 'none'; img-src data:; style-src %s; script-src %s; base-uri 'none'; form-action 'none'", digest(style), digest(script)),
	}
	findings, records, err := content.read("findings")
	if err != nil {
		return err
	}
	for _, r := range records {
		p.Findings = append(p.Findings, r.Text("finding"))
	}
	p.Caveats = content.notes(findings)
	profiles, records, err := content.read("profiles")
	if err != nil {
		return err
	}
	p.Scope = scopeOf(profiles, records)
	for _, s := range ordered(content.Leading) {
		view, err := content.fill(s, p.Scope)
		if err != nil {
			return err
		}
		if len(view.Figures)+len(view.Tables)+len(view.Ladders) > 0 {
			p.Sections = append(p.Sections, view)
		}
	}
	out := bufio.NewWriterSize(w, 64<<10)
	if err := layout.Execute(out, p); err != nil {
		return err
	}
	return out.Flush()
}

func ordered(leading []string) []section {
	rank := func(s section) int { return slices.Index(append(slices.Clip(leading), s.id), s.id) }
	return slices.SortedStableFunc(slices.Values(sections), func(a, b section) int { return rank(a) - rank(b) })
}

// digest lets the page's policy admit its own style or script, and no other.
func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// read returns a table with its rows. One that the study lacks is empty.
func (c Content) read(name string) (*table.Table, []table.Record, error) {
	t := c.Table(name)
	if t == nil {
		return &table.Table{}, nil, nil
	}
	records, err := t.Records()
	if err != nil {
		return nil, nil, fmt.Errorf("table %s: %w", name, err)
	}
	return t, records, nil
}

// notes returns those of a table's notes that the top of the page does not state.
func (c Content) notes(t *table.Table) []string {
	return slices.DeleteFunc(slices.Clone(t.Notes), func(note string) bool { return slices.Contains(c.Gaps, note) })
}

func (c Content) fill(s section, stated scope) (sectionView, error) {
	view := sectionView{ID: s.id, Heading: s.heading, Sentence: s.sentence}
	for _, f := range c.Figures {
		if !slices.Contains(s.figures, f.Name) && (!s.unclaimed || isClaimed(f.Name)) {
			continue
		}
		drawn, err := embedSVG(figureZoom, func(w io.Writer) error { return f.Write(w, "svg") })
		if err != nil {
			return view, fmt.Errorf("figure %s: %w", f.Name, err)
		}
		view.Figures = append(view.Figures, figureView{f.Name, f.Title, f.Caption, drawn})
	}
	for _, l := range s.tables {
		t, records, err := c.read(l.name)
		if err != nil {
			return view, err
		}
		if len(records) > 0 {
			l.open = l.open || slices.Contains(c.Leading, s.id)
			view.Tables = append(view.Tables, viewTable(l, t, records, c.notes(t), stated))
		}
	}
	if s.ladders {
		t, records, err := c.read("slowest")
		if err != nil {
			return view, err
		}
		view.Notes = c.notes(t)
		for _, r := range records {
			view.Ladders = append(view.Ladders, c.viewLadder(t, r, stated))
		}
	}
	return view, nil
}

func isClaimed(name string) bool {
	return slices.ContainsFunc(sections, func(s section) bool { return slices.Contains(s.figures, name) })
}
