package figure

import (
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/figure/internal/chart"
	"github.com/pqlab/pqlab/internal/table"
)

var recoveries = []part{{"timeout", partColours[0]}, {"tail-loss probe", partColours[4]}, {"fast retransmit", partColours[1]}, {"other", grey}}

// lossMap shows what losing each packet costs.
func lossMap(s *study) *Figure {
	const negligibleMS = 5
	v := s.view("lossmap", "cost_ms").where(func(r table.Record) bool { return r.Float("bytes") > 0 || r.Float("cost_ms") >= negligibleMS })
	if v = v.showing(paperPath).atMost(4, "configurations", tlsAxis); len(v.rows) == 0 {
		return nil
	}
	x := chart.Linear("Added time to first byte (ms)", v.numbers("cost_ms")...)
	c := chart.Chart{Legend: partKeys(recoveries[:3]), Columns: 2}
	for _, configuration := range v.split(tlsAxis) {
		var bars []bar
		for _, r := range configuration.rows[:min(len(configuration.rows), 40)] {
			b := bar{name: r.Text("drop"), values: slices.Repeat([]float64{math.NaN()}, len(recoveries))}
			if messages := strings.Split(r.Text("message"), ", "); messages[0] != "" {
				b.name = strings.Replace(b.name, "-data:", " ", 1) + ": " + strings.TrimPrefix(messages[len(messages)-1], "NewSession")
			}
			at := slices.IndexFunc(recoveries, func(p part) bool { return p.name == r.Text("recovery") })
			b.values[(at+len(recoveries))%len(recoveries)] = r.Float("cost_ms")
			bars = append(bars, b)
		}
		c.Panels = append(c.Panels, stackedBars(configuration.text(tlsAxis), x, recoveries, bars, rounded))
	}
	return &Figure{Name: "loss-map", Title: "The cost of losing each packet", chart: c, Caption: v.caption(
		"The median time that one lost packet adds, coloured by how TCP recovers. A segment is named by its sender, its number and the last TLS message in it.",
		"Bare ACKs that cost under 5 ms are left out, and so is any packet after the fortieth.",
	)}
}

// predictedTail lays a loss map's tail over the measured one.
func predictedTail(s *study) *Figure {
	v := s.view("tails", "ttfb_ms").where(func(r table.Record) bool { return positive(r.Float("ttfb_ms")) })
	if v = v.showing(paperPath, lossAxis).thinned(2, lossAxis).atMost(3, "configurations", tlsAxis); len(v.rows) == 0 {
		return nil
	}
	// Below the share of one measured request there is nothing to compare with.
	least := slices.Min(v.with("curve", "measured").numbers("share_slower_pct"))
	v = v.where(func(r table.Record) bool { return r.Float("share_slower_pct") >= least })
	x := chart.Log("Time to first byte, t (ms)", v.numbers("ttfb_ms")...)
	y := chart.Log("Taking t or longer (%)", append(v.numbers("share_slower_pct"), 100, 10)...)
	predicted, synOnly := chart.Style{Colour: chart.Black}, chart.Style{Colour: 0x777777, Dashes: []float64{3, 2}}
	c := chart.Chart{
		Legend:  append(s.legend(v), chart.Key{Label: "predicted", Style: predicted}, chart.Key{Label: "SYN only", Style: synOnly}),
		Columns: len(v.values(tlsAxis)),
	}
	for _, loss := range v.levels(lossAxis) {
		for _, rows := range v.with(lossAxis, loss).split(tlsAxis) {
			c.Panels = append(c.Panels, chart.Panel{
				Title: rows.text(tlsAxis) + ", loss " + loss + "%", X: x, Y: y, Height: panelHeight,
				Draw: func(f chart.Frame) {
					drawSteps(f, s.style(rows.text(tlsAxis)), rows.with("curve", "measured"))
					f.Line(synOnly, steps(rows.with("curve", "syn-only"))...)
					f.Line(predicted, steps(rows.with("curve", "predicted"))...)
				},
			})
		}
	}
	return &Figure{Name: "prediction", Title: "The predicted tail over the measured one", chart: c, Caption: v.caption(
		"In colour, the measured share of successes that took t or longer. In black, the prediction from a loss map, which has not seen those requests.",
		"The dashed line counts only lost SYNs and SYN-ACKs, as the paper's formula does.",
	)}
}
