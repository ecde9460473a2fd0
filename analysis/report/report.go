// Package report lays finished tables, figures and ladders out as one HTML file that
// works offline. It computes no statistic, and needs no study.
package report

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	_ "embed" // the page's template, style and script
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strconv"
	"strings"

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
	// Lead, if set, opens the page.
	Lead *Lead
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
		"narrow": func(f figure.Figure) (image, error) {
			f.Chart.Narrow = true
			return embedSVG(1, func(w io.Writer) error { return f.Write(w, "svg") })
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

// FurtherFindings are those that the lead does not give.
func (p Page) FurtherFindings() []string {
	if p.Lead == nil {
		return p.Findings
	}
	entries := lists.Gather(p.Lead.Parts, func(part Part) []Entry { return part.Entries })
	return lists.Where(p.Findings, func(finding string) bool {
		return !slices.ContainsFunc(entries, func(e Entry) bool { return e.Text == finding })
	})
}

// digest lets the page's policy admit its own style or script, and no other.
func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// figureZoom enlarges figures, whose type is sized for print.
const figureZoom = 1.4

// image is a drawing as an <img> holds it: apart from the page's ids, style and script.
type image struct {
	Source        template.URL
	Width, Height int
}

// Set is the srcset attribute. The template would take the comma of a data URL for the start of another image.
func (i image) Set() template.HTMLAttr { return template.HTMLAttr(`srcset="` + i.Source + `"`) } //nolint:gosec // base64 holds no quote

func embedSVG(zoom float64, draw func(io.Writer) error) (image, error) {
	var svg bytes.Buffer
	if err := draw(&svg); err != nil {
		return image{}, err
	}
	var size struct {
		Width  string `xml:"width,attr"`
		Height string `xml:"height,attr"`
	}
	if err := xml.Unmarshal(svg.Bytes(), &size); err != nil {
		return image{}, err
	}
	return image{
		Source: template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg.Bytes())),
		Width:  int(zoom * pixels(size.Width)), Height: int(zoom * pixels(size.Height)),
	}, nil
}

// pixels reads a length in points or pixels. Any other is 0, and left to the browser.
func pixels(length string) float64 {
	number, inPoints := strings.CutSuffix(length, "pt")
	value, _ := strconv.ParseFloat(number, 64)
	if inPoints {
		return value * 96 / 72
	}
	return value
}
