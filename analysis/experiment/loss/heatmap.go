package loss

import (
	"math"
	"slices"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/chart"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/internal/table"
)

// HeatMap asks where in the grid the tail is long.
var HeatMap = question.Question{
	ID: "grid", Heading: "Heat map",
	Sentence: "Where in the grid the tail is long.",
	Figures:  []figure.Maker{heatMapFigure},
}

// heat darkens steadily, so that it reads in grey too. It is ColorBrewer's Purples.
var heat = []chart.Colour{0xf2f0f7, 0xcbc9e2, 0x9e9ac8, 0x756bb1, 0x54278f}

// heatMapFigure shows p99 over round-trip time and loss.
func heatMapFigure(s *figure.Tables) *figure.Figure {
	v := s.View("profiles", "p99_ms").Where(func(r table.Record) bool { return figure.Known(r.Float(figure.RTT) + r.Float(figure.Loss)) })
	v = v.Showing(figure.PaperPath, figure.RTT, figure.Loss).Thinned(figure.MaxLevels, figure.RTT).Thinned(figure.MaxLevels, figure.Loss)
	if !v.Varies(figure.RTT) || !v.Varies(figure.Loss) {
		return nil
	}
	rtts, losses := v.Levels(figure.RTT), v.Levels(figure.Loss)
	least, most := slices.Min(v.Numbers("p99_ms")), slices.Max(v.Numbers("p99_ms"))
	// A span of at least double keeps small differences from looking large.
	span := math.Log(max(most/least, 2))
	// Three panels have room for five printed values each.
	c := chart.Chart{Columns: max(1, min(3, 16/len(losses)))}
	for _, configuration := range v.Split(figure.TLS) {
		c.Panels = append(c.Panels, chart.Panel{
			Title: configuration.Text(figure.TLS) + ": p99 (ms)", Height: 20 * float64(max(len(rtts), 3)),
			X: chart.Levels(figure.AxisTitle(figure.Loss), losses...), Y: chart.Levels("RTT (ms)", rtts...),
			Draw: func(f chart.Frame) {
				for _, r := range configuration.Rows {
					x, y := float64(slices.Index(losses, r.Text(figure.Loss))), float64(slices.Index(rtts, r.Text(figure.RTT)))
					p99 := r.Float("p99_ms")
					f.Box(chart.Blend(heat, math.Log(p99/least)/span), chart.XY{X: x - 0.5, Y: y - 0.5}, chart.XY{X: x + 0.5, Y: y + 0.5},
						figure.Rounded(p99)+figure.When(len(r.Flags) > 0, "*"))
				}
			},
		})
	}
	return &figure.Figure{Name: "heat-map", Title: "Tail latency over round-trip time and loss", Chart: c, Caption: v.Caption(
		"The 99th percentile of the time to first byte in ms, over successful requests. Darker is slower, on one logarithmic scale for all panels.",
		figure.When(len(v.Rows) < len(c.Panels)*len(rtts)*len(losses), "An empty cell was not measured, or had no success."),
		figure.When(v.Flagged(), "A value with * has a warning."),
	)}
}
