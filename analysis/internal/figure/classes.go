package figure

import (
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/figure/internal/chart"
	"github.com/pqlab/pqlab/internal/table"
)

var prediction = chart.Style{Colour: chart.Black, Dashes: []float64{4, 2}}

// delayClasses is the paper's Figure 1c and 1d, and the class under its 100 ms floor.
func delayClasses(s *study) *Figure {
	classes := []string{"one_second", "sub_second", "round_trip"}
	v := s.view("classes", "share_pct").at("delay_class", classes).where(func(r table.Record) bool { return known(r.Float(lossAxis)) })
	v = v.showing(paperPath, lossAxis).thinned(8, lossAxis)
	if !slices.ContainsFunc(v.numbers(lossAxis), positive) || !slices.ContainsFunc(v.numbers("share_pct"), positive) {
		return nil
	}
	e := estimates{axis: lossAxis, levels: v.levels(lossAxis), value: "share_pct", low: "share_low_pct", high: "share_high_pct"}
	c := chart.Chart{Legend: append(s.legend(v), v.hollowKey()...), Columns: len(classes)}
	for _, class := range classes {
		rows := v.with("delay_class", class)
		if len(rows.rows) == 0 {
			continue
		}
		y := chart.Linear("Share of requests (%)", rows.numbers(e.value, e.high, "predicted_pct")...)
		c.Panels = append(c.Panels, chart.Panel{
			Title: classNames[class], X: e.xAxis(), Y: y, Height: panelHeight,
			Draw: func(f chart.Frame) {
				e.draw(f, s, rows)
				if class == "one_second" {
					drawPrediction(f, e.places(rows, "predicted_pct", 0))
				}
			},
		})
	}
	predicted := slices.ContainsFunc(v.with("delay_class", "one_second").numbers("predicted_pct"), known)
	if predicted {
		formula := "1 − (1 − p)²"
		if !slices.Contains([]string{"", "same"}, v.text("uplink_loss_pct")) {
			formula = "1 − (1 − p up)(1 − p down)"
		}
		c.Legend = append(c.Legend, chart.Key{Label: formula, Style: prediction})
	}
	return &Figure{Name: "delay-classes", Title: "Delayed requests against loss", chart: c, Caption: v.caption(
		"The share of requests in each class of delay over their profile's median, pooled over stacks, hosts, MTUs, round-trip times and repeats.",
		levelsNote, "Each panel has its own scale. Bars are 95% intervals, by cluster bootstrap where there are enough profiles.",
		when(predicted, "The dashed line is the chance of losing the SYN or the SYN-ACK at loss p."),
		"The class under 100 ms starts at half the RTT, or at 10 ms if that is more. It holds delays of one round trip, and also a busy host's own pauses.",
	)}
}

func drawPrediction(f chart.Frame, places []chart.XY) {
	if len(places) == 1 { // a line needs two ends
		places = []chart.XY{{X: -0.5, Y: places[0].Y}, {X: 0.5, Y: places[0].Y}}
	}
	f.Line(prediction, places...)
}

func positive(x float64) bool { return x > 0 }
