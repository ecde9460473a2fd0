package figure

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/terms"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/table"
)

// ClassNames are the delay classes' titles.
var ClassNames = map[string]string{
	"round_trip": "Delayed RTT/2 to 100 ms",
	"sub_second": "Delayed 100–900 ms",
	"one_second": "Delayed 900–1600 ms",
	"longer":     "Delayed 1600 ms or more",
	"failed":     "Failed",
}

// AxisName is what a sentence calls an axis.
func AxisName(key string) string { return cmp.Or(axis.Of(key).Words.Name, key) }

// AxisTitle falls back on the grid's name for an axis, which ends in its unit.
func AxisTitle(key string) string { return cmp.Or(axis.Of(key).Words.Title, key) }

// Condition spells one value of an axis: "RTT 50 ms".
func Condition(key, value string) string {
	if value == "" {
		return AxisName(key) + " not set"
	}
	if value[0] < '0' || value[0] > '9' {
		return AxisName(key) + " " + value
	}
	return AxisName(key) + " " + value + axis.Of(key).Words.Unit
}

func isUnset(value string) bool { return value == "" || value == "none" }

// alwaysStated reports whether a caption needs an axis that never varies.
func alwaysStated(key, value string) bool {
	if axis.Further(key) && key != "isolate" && key != "verify" {
		return !axis.AtDefault(key, value)
	}
	return !isUnset(value) && axis.Of(key).Has(axis.Stated)
}

// SetUpName tells a part of a view from the other parts.
func (v View) SetUpName(part View) string {
	names := []string{part.Text("stack")}
	for _, key := range axis.Columns(axis.SetUp) {
		if key != "stack" && v.Varies(key) {
			names = append(names, Condition(key, part.Text(key)))
		}
	}
	return strings.Join(slices.DeleteFunc(names, isUnset), ", ")
}

func (v View) omitting(format string, args ...any) View {
	v.omissions = append(slices.Clip(v.omissions), fmt.Sprintf(format, args...))
	return v
}

// noteAbsent names the configurations that the view no longer has.
func (v View) noteAbsent(configurations []string) View {
	present := v.Values(TLS)
	absent := slices.DeleteFunc(configurations, func(name string) bool { return slices.Contains(present, name) })
	if len(absent) == 0 {
		return v
	}
	return v.omitting("No value under these conditions: %s.", strings.Join(absent, ", "))
}

// Caption follows a description with the conditions, what was left out, and the rows' warnings.
func (v View) Caption(description ...string) string {
	sentences := slices.Clone(description)
	if len(v.fixed) > 0 {
		sentences = append(sentences, "Conditions: "+strings.Join(v.fixed, ", ")+".")
	}
	sentences = append(sentences, v.omissions...)
	for _, flag := range lists.Once(lists.Gather(v.Rows, func(r table.Record) []table.Flag { return r.Flags })) {
		sentences = append(sentences, When(flag.Name != v.IrrelevantFlag, "Warning, "+flag.String()))
	}
	return table.Visible(strings.Join(slices.DeleteFunc(sentences, isUnset), " "))
}

// When returns a sentence if it applies.
func When(applies bool, sentence string) string {
	if applies {
		return sentence
	}
	return ""
}

// Rounded keeps a decimal only where it is one of three significant digits.
func Rounded(x float64) string {
	if x < 99.95 {
		return fmt.Sprintf("%.1f", x)
	}
	return fmt.Sprintf("%.0f", x)
}

// Terms are the words that hold for the transports of a view's rows.
func (v View) Terms() terms.Words { return terms.Of(v.Values("transport")...) }

// TimeName is what a view's times are of.
func (v View) TimeName() string { return english.MeasureWords[v.Text("measure")] }
