package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/table"
)

// Scope says once what was measured, so that no table need repeat it.
type Scope struct {
	Axes []axisValues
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

// ScopeOf gathers the values on the axes of a table.
func ScopeOf(profiles *table.Table) (Scope, error) {
	s := Scope{fixed: map[string]string{}}
	records, err := profiles.Records()
	if len(records) == 0 {
		return s, err
	}
	s.spelt = lists.Where(records[0].Axes(), func(name string) bool { return axis.Of(name).Has(axis.PartOfTLS) && followsTLS(records, name) })
	for _, c := range profiles.Columns {
		if !c.Axis || slices.Contains(s.spelt, c.Name) {
			continue
		}
		firsts := firstOfEach(records, c.Name)
		if len(firsts) == 1 && c.Name != axis.Wire { // every table shows that one
			s.fixed[c.Name] = firsts[0].Text(c.Name)
		}
		if !slices.ContainsFunc(firsts, func(r table.Record) bool { return !axis.AtDefault(c.Name, r.Text(c.Name)) }) {
			s.unremarkable = append(s.unremarkable, c.Name)
			continue
		}
		if c.Numeric {
			slices.SortStableFunc(firsts, func(a, b table.Record) int { return cmp.Compare(a.Float(c.Name), b.Float(c.Name)) })
		}
		shown := axisValues{Name: c.Name}
		for _, r := range firsts {
			if value := r.Text(c.Name); value != "" && c.Name == "tls" {
				shown.Values = append(shown.Values, value+s.spell(r))
			} else if value != "" || len(firsts) > 1 {
				shown.Values = append(shown.Values, cmp.Or(value, "(unset)"))
			}
		}
		if shown.Values != nil {
			s.Axes = append(s.Axes, shown)
		}
	}
	return s, err
}

// spell gives the algorithms behind the name of a row's TLS configuration.
func (s Scope) spell(r table.Record) string {
	chosen := lists.Where(s.spelt, func(name string) bool { return !axis.AtDefault(name, r.Text(name)) })
	parts := lists.WithoutBlanks(lists.Once(lists.Map(chosen, r.Text)))
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, " + ") + ")"
}

// covers reports whether the top of the page already gives a row's value of an axis.
func (s Scope) covers(r table.Record, name string) bool {
	value, fixed := s.fixed[name]
	return slices.Contains(s.unremarkable, name) && axis.AtDefault(name, r.Text(name)) ||
		fixed && value == r.Text(name) || slices.Contains(s.spelt, name) && r.Text("tls") != ""
}

// firstOfEach returns the first row with each value of a column.
func firstOfEach(records []table.Record, column string) []table.Record {
	return lists.Map(lists.Group(records, func(r table.Record) string { return r.Text(column) }), func(alike []table.Record) table.Record { return alike[0] })
}

// followsTLS reports whether each named configuration has one value of a column.
func followsTLS(records []table.Record, column string) bool {
	return !slices.ContainsFunc(lists.Group(records, func(r table.Record) string { return r.Text("tls") }), func(alike []table.Record) bool {
		return alike[0].Text("tls") == "" || len(firstOfEach(alike, column)) > 1
	})
}
