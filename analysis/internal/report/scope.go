package report

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/pqlab/pqlab/analysis/internal/usual"
	"github.com/pqlab/pqlab/internal/table"
)

// scope says once what was measured, so that no table need repeat it.
type scope struct {
	Totals string
	Axes   []axisValues
	// fixed holds the axes with one value, and spelt those that only spell out a TLS configuration's name.
	fixed map[string]string
	spelt []string
	// unremarkable holds the further axes that never leave their default.
	unremarkable []string
}

type axisValues struct {
	Name   string
	Values []string
}

func scopeOf(profiles *table.Table, records []table.Record) scope {
	s := scope{fixed: map[string]string{}}
	if len(records) == 0 {
		return s
	}
	var requests, failures int
	for _, r := range records {
		requests += int(r.Float("requests"))
		failures += int(r.Float("failures"))
	}
	s.Totals = counted(len(records), "profile") + " · " + counted(requests, "request") + " · " + counted(failures, "failure")
	for _, c := range profiles.Columns {
		if c.Axis && slices.Contains([]string{"group", "cert", "chain"}, c.Name) && followsTLS(records, c.Name) {
			s.spelt = append(s.spelt, c.Name)
		}
	}
	for _, c := range profiles.Columns {
		if !c.Axis || slices.Contains(s.spelt, c.Name) {
			continue
		}
		firsts := firstOfEach(records, c.Name)
		if len(firsts) == 1 && c.Name != usual.WireAxis { // every table shows that one
			s.fixed[c.Name] = firsts[0].Text(c.Name)
		}
		if !slices.ContainsFunc(firsts, func(r table.Record) bool { return !usual.Is(c.Name, r.Text(c.Name)) }) {
			s.unremarkable = append(s.unremarkable, c.Name)
			continue
		}
		if c.Numeric {
			slices.SortStableFunc(firsts, func(a, b table.Record) int { return cmp.Compare(a.Float(c.Name), b.Float(c.Name)) })
		}
		axis := axisValues{Name: c.Name}
		for _, r := range firsts {
			if value := r.Text(c.Name); value != "" && c.Name == "tls" {
				axis.Values = append(axis.Values, value+s.spell(r))
			} else if value != "" || len(firsts) > 1 {
				axis.Values = append(axis.Values, cmp.Or(value, "(unset)"))
			}
		}
		if axis.Values != nil {
			s.Axes = append(s.Axes, axis)
		}
	}
	return s
}

// spell gives the algorithms behind the name of a row's TLS configuration.
func (s scope) spell(r table.Record) string {
	var parts []string
	for _, name := range s.spelt {
		if value := r.Text(name); value != "" && !slices.Contains(parts, value) {
			parts = append(parts, value)
		}
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, " + ") + ")"
}

// covers reports whether the top of the page already gives a row's value of an axis.
func (s scope) covers(r table.Record, axis string) bool {
	value, fixed := s.fixed[axis]
	return slices.Contains(s.unremarkable, axis) && usual.Is(axis, r.Text(axis)) ||
		fixed && value == r.Text(axis) || slices.Contains(s.spelt, axis) && r.Text("tls") != ""
}

func followsTLS(records []table.Record, column string) bool {
	seen := map[string]string{}
	for _, r := range records {
		name, value := r.Text("tls"), r.Text(column)
		if earlier, ok := seen[name]; name == "" || ok && earlier != value {
			return false
		}
		seen[name] = value
	}
	return true
}

// firstOfEach returns the first row with each value of a column.
func firstOfEach(records []table.Record, column string) (firsts []table.Record) {
	seen := map[string]bool{}
	for _, r := range records {
		if value := r.Text(column); !seen[value] {
			seen[value], firsts = true, append(firsts, r)
		}
	}
	return firsts
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return message.NewPrinter(language.English).Sprintf("%d %s", n, noun)
}
