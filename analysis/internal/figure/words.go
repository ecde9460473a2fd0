package figure

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/usual"
	"github.com/pqlab/pqlab/internal/table"
)

var axisWords = map[string]struct{ name, unit, title string }{
	rttAxis:    {"RTT", " ms", "Round-trip time (ms)"},
	lossAxis:   {"loss", "%", "Loss in each direction (%)"},
	mtuAxis:    {"MTU", " bytes", "MTU (bytes)"},
	"path_mtu": {"path MTU", " bytes", "Path MTU (bytes)"},
	"workers":  {"workers", "", "Concurrent workers"},
	"rate":     {"rate", " a second", "Arrivals a second"},
	"session":  {"session", "", "Session asked for"},
	"response": {"response", " bytes", "Size of the response"},
	"initcwnd": {"initial window", " segments", "Initial congestion window (segments)"},
}

var classNames = map[string]string{
	"round_trip": "Delayed RTT/2 to 100 ms",
	"sub_second": "Delayed 100–900 ms",
	"one_second": "Delayed 900–1600 ms",
	"longer":     "Delayed 1600 ms or more",
	"failed":     "Failed",
}

func axisName(axis string) string {
	if words, ok := axisWords[axis]; ok {
		return words.name
	}
	return axis
}

// axisTitle falls back on the grid's name for an axis, which ends in its unit.
func axisTitle(axis string) string {
	if words, ok := axisWords[axis]; ok {
		return words.title
	}
	return axis
}

// condition spells one value of an axis: "RTT 50 ms".
func condition(axis, value string) string {
	if value == "" {
		return axisName(axis) + " not set"
	}
	if value[0] < '0' || value[0] > '9' {
		return axisName(axis) + " " + value
	}
	return axisName(axis) + " " + value + axisWords[axis].unit
}

func isUnset(value string) bool { return value == "" || value == "none" }

// alwaysStated reports whether a caption needs an axis that never varies.
func alwaysStated(axis, value string) bool {
	if _, further := usual.Values[axis]; further && axis != "isolate" && axis != "verify" {
		return !usual.Is(axis, value)
	}
	return !isUnset(value) && slices.Contains([]string{"archive", "stack", "client", "link", rttAxis, lossAxis, mtuAxis}, axis)
}

// setUpName tells a part of a view from the other parts.
func (v view) setUpName(part view) string {
	names := []string{part.text("stack")}
	for _, axis := range setUpAxes {
		if axis != "stack" && v.varies(axis) {
			names = append(names, condition(axis, part.text(axis)))
		}
	}
	return strings.Join(slices.DeleteFunc(names, isUnset), ", ")
}

func (v view) omitting(format string, args ...any) view {
	v.omissions = append(slices.Clip(v.omissions), fmt.Sprintf(format, args...))
	return v
}

// noteAbsent names the configurations that the view no longer has.
func (v view) noteAbsent(configurations []string) view {
	present := v.values(tlsAxis)
	absent := slices.DeleteFunc(configurations, func(name string) bool { return slices.Contains(present, name) })
	if len(absent) == 0 {
		return v
	}
	return v.omitting("No value under these conditions: %s.", strings.Join(absent, ", "))
}

// caption follows a description with the conditions, what was left out, and the rows' warnings.
func (v view) caption(description ...string) string {
	sentences := slices.Clone(description)
	if len(v.fixed) > 0 {
		sentences = append(sentences, "Conditions: "+strings.Join(v.fixed, ", ")+".")
	}
	sentences = append(sentences, v.omissions...)
	var flags []table.Flag
	for _, r := range v.rows {
		for _, flag := range r.Flags {
			if !slices.Contains(flags, flag) && flag.Name != v.irrelevantFlag {
				flags = append(flags, flag)
				sentences = append(sentences, "Warning, "+flag.String())
			}
		}
	}
	return table.Visible(strings.Join(slices.DeleteFunc(sentences, isUnset), " "))
}

// when returns a sentence if it applies.
func when(applies bool, sentence string) string {
	if applies {
		return sentence
	}
	return ""
}

// rounded keeps a decimal only where it is one of three significant digits.
func rounded(x float64) string {
	if x < 99.95 {
		return fmt.Sprintf("%.1f", x)
	}
	return fmt.Sprintf("%.0f", x)
}
