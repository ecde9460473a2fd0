package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/terms"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/table"
)

// foldAbove is the most rows that a table shows before it is asked to.
const foldAbove = 18

const unknown = "–"

// Listing is a table on a page.
type Listing struct {
	Table *table.Table
	Title string
	// Open keeps a long table unfolded.
	Open bool
	// Lead, if set, makes the table sortable and filterable, and names the
	// measures shown until the reader asks for all.
	Lead []string
	// Terms word the headings, and are TCP's if unset.
	Terms terms.Words
}

type tableView struct {
	Name, Title, Size       string
	Open, Long, Interactive bool
	Columns                 []columnView
	Rows                    []rowView
	Notes                   []string
	Flags                   []table.Flag
}

type columnView struct {
	table.Column
	Label, Unit, Class string
	// Bounded says that the columns low and high are shown within this one.
	Bounded   bool
	low, high string
}

type rowView struct {
	Cells []cellView
	Flags []table.Flag
}

type cellView struct{ Text, Interval, Class, Verdict string }

// verdicts gives the words that deserve a colour, in the columns that hold a verdict.
var verdicts = map[string]string{"pass": "good", "agrees": "good", "warn": "bad", "fail": "bad", "higher": "bad", "lower": "bad", "yes": "good", "no": "bad", "partly": "bad"}

func (p Page) viewTable(l Listing) (*tableView, error) {
	t, stated := l.Table, p.Scope
	records, err := t.Records()
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(l.Lead, func(name string) bool { return !records[0].Has(name) }); at >= 0 {
		return nil, table.UnknownName{Kind: "column of the table " + t.Name, Name: l.Lead[at]}
	}
	view := &tableView{
		Name: t.Name, Title: l.Title, Size: english.Counted(len(records), "row"), Flags: t.Flags,
		Long: len(records) > foldAbove, Open: l.Open || len(records) <= foldAbove, Interactive: l.Lead != nil,
	}
	var common, empty []string
	for _, c := range withIntervals(t.Columns) {
		firsts := firstOfEach(records, c.Name)
		value, constant := firsts[0].Text(c.Name), len(firsts) == 1
		switch {
		case c.Axis && (constant && value == "" || !slices.ContainsFunc(firsts, func(r table.Record) bool { return !stated.covers(r, c.Name) })):
		case constant && value == "":
			empty = append(empty, c.Name)
		case constant && (c.Axis && c.Name != axis.Wire || c.Name == "archive" || c.Name == "measure" || c.Name == "compared"):
			common = append(common, c.Name+"="+value)
		default:
			c.Label, c.Unit = heading(c.Name, cmp.Or(l.Terms, terms.TCP))
			c.Class = classOf(c, firsts)
			if view.Interactive && !c.Axis && !slices.Contains(l.Lead, c.Name) && !calledFor(c.Name, records) {
				c.Class = strings.TrimSpace(c.Class + " more")
			}
			view.Columns = append(view.Columns, c)
		}
	}
	if common != nil {
		view.Notes = append(view.Notes, "Every row: "+strings.Join(common, ", ")+".")
	}
	if empty != nil {
		view.Notes = append(view.Notes, "Unknown in every row: "+strings.Join(empty, ", ")+".")
	}
	view.Notes = append(view.Notes, t.Notes...)
	for _, r := range records {
		view.Rows = append(view.Rows, rowView{lists.Map(view.Columns, func(c columnView) cellView { return c.cell(r) }), r.Flags})
	}
	view.alignIntervals()
	return view, nil
}

// calledFor reports whether some row makes a measure one of the first to read.
func calledFor(column string, records []table.Record) bool {
	return slices.ContainsFunc(records, func(r table.Record) bool {
		return strings.HasSuffix(column, "_from_syn_ms") && r.Has("client") && r.Text("client") == "command" ||
			column == "status" && r.Float(column) >= 300 || strings.HasPrefix(column, "alert")
	})
}

// alignIntervals pads each interval to its column's longest, so that the estimates before them line up.
func (v *tableView) alignIntervals() {
	const digitWideSpace = "\u2007"
	for i := range v.Columns {
		longest := 0
		for _, row := range v.Rows {
			longest = max(longest, utf8.RuneCountInString(row.Cells[i].Interval))
		}
		for _, row := range v.Rows {
			row.Cells[i].Interval += strings.Repeat(digitWideSpace, longest-utf8.RuneCountInString(row.Cells[i].Interval))
		}
	}
}

// withIntervals folds each pair such as p99_low_ms and p99_high_ms into p99_ms.
func withIntervals(columns []table.Column) []columnView {
	views := lists.Map(columns, func(c table.Column) columnView { return columnView{Column: c} })
	find := func(name string) int {
		return slices.IndexFunc(views, func(v columnView) bool { return v.Name == name && !v.Axis })
	}
	for _, c := range columns {
		before, after, isLow := strings.Cut(c.Name, "_low")
		high := before + "_high" + after
		if i := find(before + after); isLow && !c.Axis && i >= 0 && find(high) >= 0 {
			views[i].Bounded, views[i].low, views[i].high = true, c.Name, high
			views = slices.DeleteFunc(views, func(v columnView) bool { return v.Name == c.Name || v.Name == high })
		}
	}
	return views
}

// heading words a column's name for the transports in use. Names are TCP's, whatever the transport.
func heading(name string, over terms.Words) (label, unit string) {
	return table.Heading(strings.NewReplacer("segments", over.Packet+"s", "from_syn", "from_"+over.Opening).Replace(name))
}

// classOf aligns numbers to the right, and lets sentences wrap.
func classOf(c columnView, records []table.Record) string {
	const longestName, longestPhrase = 32, 120
	switch {
	case c.Numeric:
		return "n"
	case c.Name == "diagnosis" && slices.ContainsFunc(records, func(r table.Record) bool { return len(r.Text(c.Name)) > longestPhrase }):
		return "prose wide" // squeezed by the columns before it, it would make every row tall
	case c.Name != "profile" && slices.ContainsFunc(records, func(r table.Record) bool { return len(r.Text(c.Name)) > longestName }):
		return "prose"
	}
	return ""
}

func (c columnView) cell(r table.Record) cellView {
	cell := cellView{Text: c.spell(r, c.Name), Class: c.Class}
	if c.Bounded && r.Text(c.low)+r.Text(c.high) != "" {
		cell.Interval = "[" + c.spell(r, c.low) + ", " + c.spell(r, c.high) + "]"
	}
	if !c.Axis && (c.Name == "result" || c.Name == "survived" || strings.HasSuffix(c.Name, "verdict")) {
		cell.Verdict = verdicts[cell.Text]
	}
	return cell
}

// spell rounds as the other formats for people do.
func (c columnView) spell(r table.Record, name string) string {
	if x := r.Float(name); c.Numeric && !c.Axis && !math.IsNaN(x) {
		return strconv.FormatFloat(x, 'f', c.Decimals, 64)
	}
	return cmp.Or(r.Text(name), unknown)
}
