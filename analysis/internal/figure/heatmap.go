package figure

import (
	"math"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/figure/internal/chart"
	"github.com/pqlab/pqlab/internal/table"
)

// heat darkens steadily, so that it reads in grey too. It is ColorBrewer's Purples.
var heat = []chart.Colour{0xf2f0f7, 0xcbc9e2, 0x9e9ac8, 0x756bb1, 0x54278f}

// heatMap shows p99 over round-trip time and loss.
func heatMap(s *study) *Figure {
	v := s.view("profiles", "p99_ms").where(func(r table.Record) bool { return known(r.Float(rttAxis) + r.Float(lossAxis)) })
	v = v.showing(paperPath, rttAxis, lossAxis).thinned(maxLevels, rttAxis).thinned(maxLevels, lossAxis)
	if !v.varies(rttAxis) || !v.varies(lossAxis) {
		return nil
	}
	rtts, losses := v.levels(rttAxis), v.levels(lossAxis)
	least, most := slices.Min(v.numbers("p99_ms")), slices.Max(v.numbers("p99_ms"))
	// A span of at least double keeps small differences from looking large.
	span := math.Log(max(most/least, 2))
	// Three panels have room for five printed values each.
	c := chart.Chart{Columns: max(1, min(3, 16/len(losses)))}
	for _, configuration := range v.split(tlsAxis) {
		c.Panels = append(c.Panels, chart.Panel{
			Title: configuration.text(tlsAxis) + ": p99 (ms)", Height: 20 * float64(max(len(rtts), 3)),
			X: chart.Levels(axisTitle(lossAxis), losses...), Y: chart.Levels("RTT (ms)", rtts...),
			Draw: func(f chart.Frame) {
				for _, r := range configuration.rows {
					x, y := float64(slices.Index(losses, r.Text(lossAxis))), float64(slices.Index(rtts, r.Text(rttAxis)))
					p99 := r.Float("p99_ms")
					f.Box(chart.Blend(heat, math.Log(p99/least)/span), chart.XY{X: x - 0.5, Y: y - 0.5}, chart.XY{X: x + 0.5, Y: y + 0.5},
						rounded(p99)+when(len(r.Flags) > 0, "*"))
				}
			},
		})
	}
	return &Figure{Name: "heat-map", Title: "Tail latency over round-trip time and loss", chart: c, Caption: v.caption(
		"The 99th percentile of the time to first byte in ms, over successful requests. Darker is slower, on one logarithmic scale for all panels.",
		when(len(v.rows) < len(c.Panels)*len(rtts)*len(losses), "An empty cell was not measured, or had no success."),
		when(v.flagged(), "A value with * has a warning."),
	)}
}
