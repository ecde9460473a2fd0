package figure

import (
	"github.com/pqlab/pqlab/analysis/internal/figure/internal/chart"
	"github.com/pqlab/pqlab/internal/table"
)

// distribution shows the share of requests slower than each time.
func distribution(s *study) *Figure {
	v := s.view("distribution", "ttfb_ms").where(func(r table.Record) bool { return positive(r.Float("ttfb_ms")) })
	v = v.showing(paperPath, lossAxis).thinned(3, lossAxis)
	if !v.varies("ttfb_ms") {
		return nil
	}
	x := chart.Log("Time to first byte, t (ms)", v.numbers("ttfb_ms")...)
	y := chart.Log("Requests slower than t (%)", append(v.numbers("share_slower_pct"), 100, 10)...)
	c := chart.Chart{Legend: append(s.legend(v), v.hollowKey()...), Columns: 3}
	for _, loss := range v.levels(lossAxis) {
		rows := v.with(lossAxis, loss)
		c.Panels = append(c.Panels, chart.Panel{
			Title: when(loss != "", "Loss "+loss+"%"), X: x, Y: y, Height: panelHeight,
			Draw: func(f chart.Frame) {
				for _, line := range rows.split(tlsAxis) {
					drawSteps(f, s.style(line.text(tlsAxis)), line)
				}
			},
		})
	}
	return &Figure{Name: "distribution", Title: "Distribution of the time to first byte", chart: c, Caption: v.caption(
		"The share of successful requests slower than t, with both scales logarithmic; a line crosses 1% at its p99.",
		"A flat stretch is a range of times that no request took. The markers only tell the lines apart.",
	)}
}

// drawSteps holds each share until the next time, since a slope would invent
// requests between a fast group and a slow one.
func drawSteps(f chart.Frame, style chart.Style, line view) {
	share := 100.0
	var steps, marks []chart.XY
	nextMark := 50.0
	for _, r := range line.rows {
		t, next := r.Float("ttfb_ms"), r.Float("share_slower_pct")
		steps = append(steps, chart.XY{X: t, Y: share}, chart.XY{X: t, Y: next})
		if share = next; share <= nextMark && share > 0 {
			marks, nextMark = append(marks, chart.XY{X: t, Y: share}), share/5
		}
	}
	f.Line(style, steps...)
	style.Hollow = line.flagged()
	for _, at := range marks {
		f.Mark(style, at)
	}
}
