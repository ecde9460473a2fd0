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
	y := chart.Log("Requests taking t or longer (%)", append(v.numbers("share_slower_pct"), 100, 10)...)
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
		"The share of successful requests that took t or longer, with both scales logarithmic; a line crosses 1% at about its p99.",
		"A flat stretch is a range of times that few requests took, or none. Each line ends at its slowest request.",
	)}
}

// steps holds each share back to the previous time, since a slope would invent
// requests between a fast group and a slow one.
func steps(line view) (corners []chart.XY) {
	previous := line.number("ttfb_ms")
	for _, r := range line.rows {
		at := chart.XY{X: r.Float("ttfb_ms"), Y: r.Float("share_slower_pct")}
		corners, previous = append(corners, chart.XY{X: previous, Y: at.Y}, at), at.X
	}
	return corners
}

func drawSteps(f chart.Frame, style chart.Style, line view) {
	corners, nextMark := steps(line), 50.0
	f.Line(style, corners...)
	style.Hollow = line.flagged()
	for i := 1; i < len(corners); i += 2 {
		if at := corners[i]; at.Y <= nextMark || i == len(corners)-1 {
			f.Mark(style, at)
			nextMark = at.Y / 5
		}
	}
}
