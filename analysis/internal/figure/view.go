package figure

import (
	"cmp"
	"math"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/usual"
	"github.com/pqlab/pqlab/internal/table"
)

// The axes that figures know by name.
const (
	tlsAxis    = "tls"
	rttAxis    = "rtt_ms"
	lossAxis   = "loss_pct"
	mtuAxis    = "mtu"
	repeatAxis = "repeat"
)

// setUpAxes say where and how a row was measured.
var setUpAxes = []string{"archive", "stack", "host", "client", "link", "layout"}

// maxConfigurations is how many series a panel can hold and still be read.
const maxConfigurations = 10

// target is the values wanted on numeric axes that a figure does not show.
type target map[string]float64

// paperPath is the path of the paper's Figure 1.
var paperPath = target{rttAxis: 50, mtuAxis: 1500, lossAxis: 0}

// view is some rows of a table, and a record of how they were chosen.
type view struct {
	rows []table.Record
	axes []table.Column
	// fixed and omissions are for the caption.
	fixed, omissions []string
	// irrelevantFlag is about a column that the figure does not draw.
	irrelevantFlag string
}

func known(x float64) bool { return !math.IsNaN(x) }

func (v view) where(keep func(table.Record) bool) view {
	all := v.rows
	v.rows = nil
	for _, r := range all {
		if keep(r) {
			v.rows = append(v.rows, r)
		}
	}
	return v
}

func (v view) with(column, value string) view {
	return v.where(func(r table.Record) bool { return r.Text(column) == value })
}

// text is a column's value in a view whose rows agree on it.
func (v view) text(column string) string { return v.rows[0].Text(column) }

// number is a column's value in a view of one row, and NaN in an empty one.
func (v view) number(column string) float64 {
	if len(v.rows) == 0 {
		return math.NaN()
	}
	return v.rows[0].Float(column)
}

func (v view) numbers(columns ...string) (all []float64) {
	for _, r := range v.rows {
		for _, column := range columns {
			all = append(all, r.Float(column))
		}
	}
	return all
}

// split groups rows that agree on the columns, in the table's order.
func (v view) split(columns ...string) (groups []view) {
	index, empty := map[string]int{}, v
	empty.rows = nil
	var key []byte
	for _, r := range v.rows {
		key = key[:0]
		for _, column := range columns {
			key = append(append(key, r.Text(column)...), 0)
		}
		i, seen := index[string(key)]
		if !seen {
			i, index[string(key)], groups = len(groups), len(groups), append(groups, empty)
		}
		groups[i].rows = append(groups[i].rows, r)
	}
	return groups
}

// values lists a column's distinct values in the table's order.
func (v view) values(column string) (values []string) {
	for _, group := range v.split(column) {
		values = append(values, group.text(column))
	}
	return values
}

// levels lists a numeric column's distinct values from the smallest.
func (v view) levels(column string) (levels []string) {
	groups := v.split(column)
	slices.SortStableFunc(groups, func(a, b view) int { return cmp.Compare(amount(a.text(column)), amount(b.text(column))) })
	for _, group := range groups {
		levels = append(levels, group.text(column))
	}
	return levels
}

func (v view) varies(column string) bool {
	return slices.ContainsFunc(v.rows, func(r table.Record) bool { return r.Text(column) != v.text(column) })
}

// isRedundant reports whether an axis only spells out the configuration, or
// repeats an earlier axis. Fixing it would throw away what a figure shows.
func (v view) isRedundant(axis table.Column) bool {
	if slices.Contains([]string{"group", "cert", "chain"}, axis.Name) {
		return !slices.ContainsFunc(v.split(tlsAxis), func(one view) bool { return one.varies(axis.Name) })
	}
	if slices.Contains([]string{tlsAxis, rttAxis, lossAxis, mtuAxis, repeatAxis}, axis.Name) || !v.varies(axis.Name) {
		return false
	}
	return slices.ContainsFunc(v.axes[:slices.Index(v.axes, axis)], func(earlier table.Column) bool {
		return !slices.ContainsFunc(v.rows, func(r table.Record) bool { return r.Text(earlier.Name) != r.Text(axis.Name) })
	})
}

// showing keeps rows that differ only in their configuration and on the shown
// axes. It fixes every other axis at one value, and records which.
func (v view) showing(wanted target, shown ...string) view {
	return v.showingUpTo(maxConfigurations, wanted, shown...)
}

func (v view) showingUpTo(configurations int, wanted target, shown ...string) view {
	all := v
	for _, axis := range v.axes {
		if axis.Name != tlsAxis && !slices.Contains(shown, axis.Name) && v.varies(axis.Name) {
			v = v.nearest(axis.Name, wanted, shown)
		}
	}
	// Fixing one axis can settle another, so the record comes last.
	for _, axis := range v.axes {
		if len(v.rows) == 0 || axis.Name == tlsAxis || v.varies(axis.Name) {
			continue
		}
		if value := v.text(axis.Name); all.wasChosen(axis.Name, value) || alwaysStated(axis.Name, value) {
			v.fixed = append(slices.Clip(v.fixed), condition(axis.Name, value))
		}
	}
	v = v.noteAbsent(all.values(tlsAxis))
	return v.atMost(configurations, "configurations", tlsAxis)
}

// wasChosen reports whether a value is one of several on an axis, and so needs
// stating. A further axis that is unset, or never leaves its default, does not.
func (v view) wasChosen(axis, value string) bool {
	if usual.Is(axis, value) {
		return !isUnset(value) && slices.ContainsFunc(v.rows, func(r table.Record) bool { return !usual.Is(axis, r.Text(axis)) })
	}
	return v.varies(axis)
}

// nearest keeps one value of an axis: the closest to the target, or else the
// one with no chosen drop, then the one with most to show, then the default, then the first.
func (v view) nearest(axis string, wanted target, shown []string) view {
	cost := func(group view) float64 {
		if goal, ok := wanted[axis]; ok && known(group.number(axis)) {
			return math.Abs(group.number(axis) - goal)
		} else if ok {
			return math.Inf(1)
		}
		if axis == "drop" && isUnset(group.text(axis)) {
			return math.Inf(-1)
		}
		points := float64(len(group.split(append([]string{tlsAxis}, shown...)...)))
		if usual.Is(axis, group.text(axis)) {
			points += 0.5
		}
		return -points
	}
	groups := v.split(axis)
	costs := make([]float64, len(groups))
	for i, group := range groups {
		costs[i] = cost(group)
	}
	return groups[slices.Index(costs, slices.Min(costs))]
}

// atMost keeps the first groups, for a figure that has no room for more.
func (v view) atMost(limit int, what string, columns ...string) view {
	groups := v.split(columns...)
	if len(groups) <= limit {
		return v
	}
	v.rows = nil
	for _, group := range groups[:limit] {
		v.rows = append(v.rows, group.rows...)
	}
	return v.omitting("Only the first %d of %d %s are drawn.", limit, len(groups), what)
}

// at keeps the rows at any of the levels of a column.
func (v view) at(column string, levels []string) view {
	return v.where(func(r table.Record) bool { return slices.Contains(levels, r.Text(column)) })
}

// thinned keeps evenly spread levels of a numeric axis, with its two ends.
func (v view) thinned(limit int, axis string) view {
	levels := v.levels(axis)
	if len(levels) <= limit {
		return v
	}
	var kept []string
	for i := range limit {
		kept = append(kept, levels[i*(len(levels)-1)/(limit-1)])
	}
	return v.at(axis, kept).omitting("Only %d of the %d levels of %s are drawn.", limit, len(levels), axisName(axis))
}
