package figure

import (
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/figure/internal/chart"
	"github.com/pqlab/pqlab/internal/table"
)

// tailLatency is the paper's Figure 1a and 1b.
func tailLatency(s *study) *Figure {
	all := s.view("profiles", "p99_ms")
	candidates := []string{lossAxis, rttAxis}
	for _, axis := range all.axes {
		// Loads and sizes of response have figures of their own.
		if axis.Numeric && !slices.Contains([]string{repeatAxis, "workers", "rate", "response"}, axis.Name) {
			candidates = append(candidates, axis.Name)
		}
	}
	for _, axis := range candidates {
		v := all.where(func(r table.Record) bool { return known(r.Float(axis)) })
		v = v.showing(paperPath, append([]string{axis, repeatAxis}, setUpAxes...)...)
		if v.varies(axis) {
			return tailAgainst(s, axis, v.atMost(6, "set-ups", setUpAxes...).atMost(3, "repeats", repeatAxis).thinned(maxLevels, axis))
		}
	}
	return nil
}

func tailAgainst(s *study, axis string, v view) *Figure {
	e := tailEstimates
	e.axis, e.levels = axis, v.levels(axis)
	y := chart.Log("p99 time to first byte (ms)", v.numbers(e.value, e.low, e.high)...)
	c := chart.Chart{Legend: append(s.legend(v), v.hollowKey()...), Columns: 2}
	for _, setUp := range v.split(setUpAxes...) {
		c.Panels = append(c.Panels, chart.Panel{
			Title: v.setUpName(setUp), X: e.xAxis(), Y: y, Height: 1.2 * panelHeight,
			Draw: func(f chart.Frame) { e.draw(f, s, setUp) },
		})
	}
	unbounded := slices.ContainsFunc(v.numbers(e.low, e.high), func(bound float64) bool { return !known(bound) })
	return &Figure{Name: "p99-vs-loss", Title: "Tail latency against " + table.Visible(axisName(axis)), chart: c, Caption: v.caption(
		"The 99th percentile of the time to first byte, over successful requests, on a logarithmic scale.", levelsNote,
		"Bars are 95% order-statistic intervals within one run.",
		when(unbounded, "A dotted bar has no bound: the run had too few requests."),
		when(v.varies(repeatAxis), "Each repeat has its own line."),
	)}
}
