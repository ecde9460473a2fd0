package figure

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// The axes that figures know by name.
const (
	TLS    = "tls"
	RTT    = "rtt_ms"
	Loss   = "loss_pct"
	MTU    = "mtu"
	Repeat = "repeat"
)

// maxConfigurations is how many series a panel can hold and still be read.
const maxConfigurations = 10

// Target is the values wanted on numeric axes that a figure does not show.
type Target map[string]float64

// PaperPath is the path of the paper's Figure 1.
var PaperPath = Target{RTT: 50, MTU: 1500, Loss: 0}

// View is some rows of a table, and a record of how they were chosen.
type View struct {
	Rows []table.Record
	Axes []table.Column
	// fixed and omissions are for the caption.
	fixed, omissions []string
	// IrrelevantFlag is about a column that the figure does not draw.
	IrrelevantFlag string
}

// Known is false for NaN.
func Known(x float64) bool { return !math.IsNaN(x) }

// Where keeps the rows that pass a test.
func (v View) Where(keep func(table.Record) bool) View { return v.holding(lists.Where(v.Rows, keep)) }

func (v View) holding(rows []table.Record) View {
	v.Rows = rows
	return v
}

// With keeps the rows that have a value.
func (v View) With(column, value string) View {
	return v.Where(func(r table.Record) bool { return r.Text(column) == value })
}

// Text is a column's value in a view whose rows agree on it.
func (v View) Text(column string) string { return v.Rows[0].Text(column) }

// Number is a column's value in a view of one row, and NaN in an empty one.
func (v View) Number(column string) float64 {
	if len(v.Rows) == 0 {
		return math.NaN()
	}
	return v.Rows[0].Float(column)
}

// Numbers lists the values of some columns, row by row.
func (v View) Numbers(columns ...string) []float64 {
	return lists.Gather(v.Rows, func(r table.Record) []float64 { return lists.Map(columns, r.Float) })
}

// Split groups rows that agree on the columns, in the table's order.
func (v View) Split(columns ...string) []View {
	return lists.Map(lists.Group(v.Rows, func(r table.Record) string { return strings.Join(lists.Map(columns, r.Text), "\x00") }), v.holding)
}

// Values lists a column's distinct values in the table's order.
func (v View) Values(column string) []string {
	return lists.Map(v.Split(column), func(group View) string { return group.Text(column) })
}

// Levels lists a numeric column's distinct values from the smallest.
func (v View) Levels(column string) []string {
	return slices.SortedStableFunc(slices.Values(v.Values(column)), func(a, b string) int { return cmp.Compare(stats.Number(a), stats.Number(b)) })
}

// Varies reports whether the rows differ in a column.
func (v View) Varies(column string) bool {
	v = v.Where(appliesTo(column))
	return slices.ContainsFunc(v.Rows, func(r table.Record) bool { return r.Text(column) != v.Text(column) })
}

// appliesTo tests for the rows in which a column means something.
func appliesTo(column string) func(table.Record) bool {
	tcpOnly := axis.Of(column).Has(axis.TCPOnly)
	return func(r table.Record) bool { return !tcpOnly || r.Text("transport") != axis.QUIC }
}

// isRedundant reports whether an axis only spells out the configuration, or
// repeats an earlier axis. Fixing it would throw away what a figure shows.
func (v View) isRedundant(key table.Column) bool {
	if axis.Of(key.Name).Has(axis.PartOfTLS) {
		return !slices.ContainsFunc(v.Split(TLS), func(one View) bool { return one.Varies(key.Name) })
	}
	if declared := axis.Of(key.Name); declared.Has(axis.Fixed) && !declared.Has(axis.SetUp) || !v.Varies(key.Name) {
		return false
	}
	return slices.ContainsFunc(v.Axes[:slices.Index(v.Axes, key)], func(earlier table.Column) bool {
		return !slices.ContainsFunc(v.Rows, func(r table.Record) bool { return r.Text(earlier.Name) != r.Text(key.Name) })
	})
}

// Showing keeps rows that differ only in their configuration and on the shown
// axes. It fixes every other axis at one value, and records which.
func (v View) Showing(wanted Target, shown ...string) View {
	return v.ShowingUpTo(maxConfigurations, wanted, shown...)
}

// ShowingUpTo is Showing with room for so many configurations.
func (v View) ShowingUpTo(configurations int, wanted Target, shown ...string) View {
	all := v
	for _, key := range v.Axes {
		if key.Name != TLS && !slices.Contains(shown, key.Name) && v.Varies(key.Name) {
			applies := appliesTo(key.Name)
			value := v.Where(applies).nearest(key.Name, wanted, shown).Text(key.Name)
			v = v.Where(func(r table.Record) bool { return !applies(r) || r.Text(key.Name) == value })
		}
	}
	// Fixing one axis can settle another, so the record comes last.
	for _, key := range v.Axes {
		own := v.Where(appliesTo(key.Name))
		if len(own.Rows) == 0 || key.Name == TLS || v.Varies(key.Name) {
			continue
		}
		if value := own.Text(key.Name); all.wasChosen(key.Name, value) || alwaysStated(key.Name, value) {
			v.fixed = append(slices.Clip(v.fixed), Condition(key.Name, value))
		}
	}
	v = v.noteAbsent(all.Values(TLS))
	return v.AtMost(configurations, "configurations", TLS)
}

// wasChosen reports whether a value is one of several on an axis, and so needs
// stating. A further axis that is unset, or never leaves its default, does not.
func (v View) wasChosen(key, value string) bool {
	if axis.AtDefault(key, value) {
		return !isUnset(value) && slices.ContainsFunc(v.Rows, func(r table.Record) bool { return !axis.AtDefault(key, r.Text(key)) })
	}
	return v.Varies(key)
}

// nearest keeps one value of an axis: the closest to the target, or else the
// one with no chosen drop, then the one with most to show, then the default, then the first.
func (v View) nearest(key string, wanted Target, shown []string) View {
	cost := func(group View) float64 {
		if goal, ok := wanted[key]; ok && Known(group.Number(key)) {
			return math.Abs(group.Number(key) - goal)
		} else if ok {
			return math.Inf(1)
		}
		if key == "drop" && isUnset(group.Text(key)) {
			return math.Inf(-1)
		}
		points := float64(len(group.Split(append([]string{TLS}, shown...)...)))
		if axis.AtDefault(key, group.Text(key)) {
			points += 0.5
		}
		return -points
	}
	groups := v.Split(key)
	costs := lists.Map(groups, cost)
	return groups[slices.Index(costs, slices.Min(costs))]
}

// AtMost keeps the first groups, for a figure that has no room for more.
func (v View) AtMost(limit int, what string, columns ...string) View {
	groups := v.Split(columns...)
	if len(groups) <= limit {
		return v
	}
	v.Rows = lists.Gather(groups[:limit], func(group View) []table.Record { return group.Rows })
	return v.omitting("Only the first %d of %d %s are drawn.", limit, len(groups), what)
}

// At keeps the rows at any of the levels of a column.
func (v View) At(column string, levels []string) View {
	return v.Where(func(r table.Record) bool { return slices.Contains(levels, r.Text(column)) })
}

// Thinned keeps evenly spread levels of a numeric axis, with its two ends.
func (v View) Thinned(limit int, key string) View {
	levels := v.Levels(key)
	if len(levels) <= limit {
		return v
	}
	var kept []string
	for i := range limit {
		kept = append(kept, levels[i*(len(levels)-1)/(limit-1)])
	}
	return v.At(key, kept).omitting("Only %d of the %d levels of %s are drawn.", limit, len(levels), AxisName(key))
}

// Along keeps the rows that differ only in set-up, session, repeat, configuration and on an axis.
func (v View) Along(key string) View {
	v = v.Showing(PaperPath, append([]string{key, Repeat}, rowAxes(key)...)...)
	return v.AtMost(4, "set-ups", rowAxes(key)...).AtMost(3, "repeats", Repeat)
}

// Positive is false for NaN.
func Positive(x float64) bool { return x > 0 }
