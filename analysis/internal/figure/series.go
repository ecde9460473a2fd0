package figure

import (
	"math"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/figure/internal/chart"
	"github.com/pqlab/pqlab/internal/table"
)

const (
	// maxLevels is how many values of an axis fit across a panel.
	maxLevels   = 12
	panelHeight = 130
	levelsNote  = "The tested levels are evenly spaced, and each level's points stand side by side."
)

// estimates draws a column against the evenly spaced levels of an axis, with a
// line for each configuration and repeat, side by side.
type estimates struct {
	axis   string
	levels []string
	// low and high name the bounds of value, if it has any.
	value, low, high string
	// openEnded says that a missing bound is infinite, and not merely unknown.
	openEnded bool
	// unordered says that the levels are kinds, which no line should join.
	unordered bool
}

func (e estimates) xAxis() chart.Axis { return chart.Levels(axisTitle(e.axis), e.levels...) }

func (e estimates) draw(f chart.Frame, s *study, v view) {
	var lines []view
	for _, configuration := range v.split(tlsAxis) {
		lines = append(lines, configuration.split(repeatAxis)...)
	}
	// Fewer levels are wider, so the same gap in points is less of one.
	spacing := min(0.03*float64(len(e.levels)), 0.62/float64(len(lines)))
	var marks []func()
	for i, line := range lines {
		style, offset := s.style(line.text(tlsAxis)), spacing*(float64(i)-float64(len(lines)-1)/2)
		places := e.places(line, e.value, offset)
		if !e.unordered { // the line only guides the eye
			f.Line(chart.Style{Colour: chart.Blend([]chart.Colour{style.Colour, chart.White}, 0.55)}, places...)
		}
		for _, r := range line.rows {
			marks = append(marks, func() { e.mark(f, style, r, places[slices.Index(e.levels, r.Text(e.axis))]) })
		}
	}
	for _, mark := range marks { // over every line
		mark()
	}
}

// places has NaN at each level that was not measured, so that no line crosses it.
func (e estimates) places(v view, column string, offset float64) (places []chart.XY) {
	for i, level := range e.levels {
		places = append(places, chart.XY{X: float64(i) + offset, Y: v.with(e.axis, level).number(column)})
	}
	return places
}

func (e estimates) mark(f chart.Frame, style chart.Style, r table.Record, at chart.XY) {
	low, high := r.Float(e.low), r.Float(e.high)
	if e.openEnded && !known(low) {
		low = math.Inf(-1)
	}
	if e.openEnded && !known(high) {
		high = math.Inf(1)
	}
	f.Interval(style.Colour, at, low, high)
	style.Hollow = len(r.Flags) > 0
	f.Mark(style, at)
}

func (v view) flagged() bool {
	return slices.ContainsFunc(v.rows, func(r table.Record) bool { return len(r.Flags) > 0 })
}

// hollowKey explains the hollow markers, if there are any.
func (v view) hollowKey() []chart.Key {
	if !v.flagged() {
		return nil
	}
	return []chart.Key{{Label: "hollow: has a warning", Style: chart.Style{Marker: chart.Circle, Hollow: true}}}
}
