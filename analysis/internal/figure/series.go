package figure

import (
	"math"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/chart"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/table"
)

// What figures along an axis share.
const (
	// MaxLevels is how many values of an axis fit across a panel.
	MaxLevels   = 12
	PanelHeight = 130
	LevelsNote  = "The tested levels are evenly spaced, and each level's points stand side by side."
)

// Estimates draws a column against the evenly spaced levels of an axis, with a
// line for each configuration and repeat, side by side.
type Estimates struct {
	Axis   string
	Levels []string
	// Low and High name the bounds of Value, if it has any.
	Value, Low, High string
	// openEnded says that a missing bound is infinite, and not merely unknown.
	openEnded bool
	// unordered says that the levels are kinds, which no line should join.
	unordered bool
}

// XAxis has a place for each level.
func (e Estimates) XAxis() chart.Axis { return chart.Levels(AxisTitle(e.Axis), e.Levels...) }

// Draw draws the view's rows in a panel.
func (e Estimates) Draw(f chart.Frame, s *Tables, v View) {
	lines := lists.Gather(v.Split(TLS), func(configuration View) []View { return configuration.Split(Repeat) })
	// Fewer levels are wider, so the same gap in points is less of one.
	spacing := min(0.03*float64(len(e.Levels)), 0.62/float64(len(lines)))
	var marks []func()
	for i, line := range lines {
		style, offset := s.Style(line.Text(TLS)), spacing*(float64(i)-float64(len(lines)-1)/2)
		places := e.Places(line, e.Value, offset)
		if !e.unordered { // the line only guides the eye
			f.Line(chart.Style{Colour: chart.Blend([]chart.Colour{style.Colour, chart.White}, 0.55)}, places...)
		}
		for _, r := range line.Rows {
			marks = append(marks, func() { e.mark(f, style, r, places[slices.Index(e.Levels, r.Text(e.Axis))]) })
		}
	}
	for _, mark := range marks { // over every line
		mark()
	}
}

// Places has NaN at each level that was not measured, so that no line crosses it.
func (e Estimates) Places(v View, column string, offset float64) (places []chart.XY) {
	for i, level := range e.Levels {
		places = append(places, chart.XY{X: float64(i) + offset, Y: v.With(e.Axis, level).Number(column)})
	}
	return places
}

func (e Estimates) mark(f chart.Frame, style chart.Style, r table.Record, at chart.XY) {
	low, high := math.NaN(), math.NaN()
	if e.Low != "" {
		low, high = r.Float(e.Low), r.Float(e.High)
	}
	if e.openEnded && !Known(low) {
		low = math.Inf(-1)
	}
	if e.openEnded && !Known(high) {
		high = math.Inf(1)
	}
	f.Interval(style.Colour, at, low, high)
	style.Hollow = len(r.Flags) > 0
	f.Mark(style, at)
}

// Flagged reports whether any row has a warning.
func (v View) Flagged() bool {
	return slices.ContainsFunc(v.Rows, func(r table.Record) bool { return len(r.Flags) > 0 })
}

// HollowKey explains the hollow markers, if there are any.
func (v View) HollowKey() []chart.Key {
	if !v.Flagged() {
		return nil
	}
	return []chart.Key{{Label: "hollow: has a warning", Style: chart.Style{Marker: chart.Circle, Hollow: true}}}
}

// Extent gives every value and bound that is drawn, for a scale to span.
func (e Estimates) Extent(v View) []float64 {
	return v.Numbers(lists.WithoutBlanks([]string{e.Value, e.Low, e.High})...)
}

// Reading is one panel's column, drawn against the levels of an axis.
type Reading struct {
	Estimates
	Title, Label string
	Scale        func(label string, values ...float64) chart.Axis
}

// Against draws a row of panels for each set-up, with a line for each configuration.
// names label the levels.
func Against(s *Tables, v View, key string, levels, names []string, readings ...Reading) chart.Chart {
	c := chart.Chart{Legend: append(s.Legend(v), v.HollowKey()...), Columns: len(readings)}
	for _, setUp := range v.Split(rowAxes(key)...) {
		name := v.SetUpName(setUp)
		if key != "session" && v.Varies("session") {
			name += ", " + setUp.Text("session")
		}
		for _, r := range readings {
			r.Axis, r.Levels, r.unordered = key, levels, key == "session"
			c.Panels = append(c.Panels, chart.Panel{
				Title: r.Title + When(name != "", ", "+name), Height: PanelHeight,
				X: chart.Levels(AxisTitle(key), names...), Y: r.Scale(r.Label, r.Extent(v)...),
				Draw: func(f chart.Frame) { r.Draw(f, s, setUp) },
			})
		}
	}
	return c
}

// rowAxes get a row of panels for each of their values, in a figure along an axis.
func rowAxes(key string) []string {
	if key == "session" {
		return axis.Columns(axis.SetUp)
	}
	return append([]string{"session"}, axis.Columns(axis.SetUp)...)
}

// TailEstimates is p99 with its bounds.
var TailEstimates = Estimates{Value: "p99_ms", Low: "p99_low_ms", High: "p99_high_ms", openEnded: true}

// TailBarsNote explains the bars of TailEstimates.
const TailBarsNote = "Bars on p99 are 95% order-statistic intervals within one run, and dotted where it had too few requests for a bound."
