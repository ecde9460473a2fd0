package loss

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/chart"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/internal/terms"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Map asks what losing each packet costs, and what that predicts.
var Map = question.Question{
	ID: "lossmap", Heading: "Loss map and prediction",
	Sentence: "What losing each packet costs, and the tail that those costs predict for any loss rate. Where a sweep measured the same profile, the two are laid together.",
	Tables: []question.Table{
		{Name: "agreement", Build: agreementTable, Title: "Predictions against measurements"},
		{Name: "lossmap", Build: lossMapTable, Title: "The cost of each packet"},
		{Name: "prediction", Build: predictionTable, Title: "Predictions"},
		{Name: "tails", Build: tailsTable},
	},
	Figures: []figure.Maker{lossMapFigure, predictedTailFigure},
}

var disturbedMap = table.Flag{Name: "disturbed", Meaning: "the guard still distrusts some of the map's batches, so its times may be too long."}

func flags(m *study.LossMap) []table.Flag {
	return sheet.FlagIf(nil, m.Stored.Disturbed > 0, disturbedMap)
}

// singleLosses groups the trials that lost one packet by what it carried, since its
// place varies with the number of ACKs, and orders the groups by their mean place.
func singleLosses(m *study.LossMap) [][]archive.Trial {
	single := lists.Where(m.Stored.Trials, func(t archive.Trial) bool { return len(t.Lose) == 1 && t.Lose[0] <= t.Packets && t.Packet != "" })
	place := func(trials []archive.Trial) float64 {
		return float64(lists.Sum(trials, func(t archive.Trial) int { return t.Lose[0] })) / float64(len(trials))
	}
	packets := lists.Group(single, func(t archive.Trial) string { return t.Packet })
	slices.SortStableFunc(packets, func(a, b []archive.Trial) int { return cmp.Compare(place(a), place(b)) })
	return packets
}

// trialTimes are those of the successes, sorted.
func trialTimes(trials []archive.Trial) []float64 {
	successes := lists.Where(trials, func(t archive.Trial) bool { return t.TTFB.Known })
	return slices.Sorted(slices.Values(lists.Map(successes, func(t archive.Trial) float64 { return t.TTFB.Value })))
}

func lossMapTable(s *study.Study) *table.Table { return tableOfMaps(s, s.Maps) }

func tableOfMaps(s *study.Study, maps []*study.LossMap) *table.Table {
	t := sheet.New(s, s.AxesBut(append([]string{"drop"}, axis.Columns(axis.SpannedByMap)...)...), sheet.Text("map", "drop"), sheet.Numbers(0, "bytes"), sheet.Text("message", "recovery"),
		sheet.Numbers(0, "trials", "failures"), sheet.Numbers(1, "cost_ms", "cost_min_ms", "cost_max_ms"))
	for _, m := range maps {
		base := stats.Percentile(trialTimes(lists.Where(m.Stored.Trials, func(t archive.Trial) bool { return len(t.Lose) == 0 })), 0.5)
		for _, trials := range singleLosses(m) {
			times, messages, recoveries := trialTimes(trials), map[string]int{}, map[string]int{}
			for _, trial := range trials {
				messages[trial.Message]++
				recoveries[trial.Recovery]++
			}
			cost := func(fraction float64) float64 { return stats.Percentile(times, fraction) - base }
			t.Add(m.Profile, flags(m), m.Stored.ID, trials[0].Packet, trials[0].Bytes, messages, recoveries, len(trials), len(trials)-len(times), cost(0.5), cost(0), cost(1))
		}
	}
	return t.Finish("A cost is the median time to first byte with that one packet lost, less the median with none. Packets sent after the first byte cost nothing, and are left out.")
}

func forecastFlags(f study.Forecast) []table.Flag {
	return sheet.FlagIf(nil, f.OnEdge, table.Flag{Name: "on-edge", Meaning: "p99 sits on the edge between two delay classes, so another map, or a sweep, may give a very different one."})
}

func predictionTable(s *study.Study) *table.Table {
	return tableOfPredictions(s, s.Maps, func(m *study.LossMap) []float64 { return m.LossesOf(m.Source.Manifest.Profiles) })
}

func tableOfPredictions(s *study.Study, maps []*study.LossMap, losses func(*study.LossMap) []float64) *table.Table {
	t := sheet.New(s, s.AxesBut(axis.Columns(axis.SpannedByMap)...), sheet.Text("map"), sheet.Numbers(2, "loss_pct"), sheet.Text("figure"), sheet.Estimate(2, "predicted", ""))
	for _, m := range maps {
		for _, loss := range losses(m) {
			forecasts, _ := m.Forecasts(loss)
			for _, f := range forecasts {
				t.Add(m.Profile, append(flags(m), forecastFlags(f)...), m.Stored.ID, table.Exact(loss), f.Name, f.Predicted)
			}
		}
	}
	return t.Finish("Predictions are for independent loss in each direction. Bounds hold the map's 95% sampling error and the share of requests that it has not explored.")
}

// timerSpreadMS is how far the kernel's timers spread a time that waited for one.
const timerSpreadMS = 35

var disagrees = table.Flag{Name: "disagrees", Meaning: "the prediction lies outside the measured 95% interval and, for a time, more than 35 ms from the measurement."}

func overlayFlags(o study.Overlay) []table.Flag {
	return sheet.FlagIf(flags(o.From), o.Shifted, table.Flag{Name: "shifted", Meaning: "the map used another kind of client, so its times are moved by the difference between the two medians."})
}

func agreementTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.Axes(), sheet.Text("figure"), sheet.Estimate(2, "predicted", ""), sheet.Estimate(2, "measured", ""), sheet.Text("agrees"))
	var compared, agreeing int
	misses := map[string]int{}
	for _, o := range s.Overlays() {
		for _, f := range o.Forecasts {
			// Past 200 ms of round trip, that class is empty by definition.
			if f.Measured == nil || f.Name == study.ClassRoundTrip+"_pct" && study.RoundTripFloor(o.Asked("rtt_ms")) >= study.SubSecondMS {
				continue
			}
			predicted, measured := f.Predicted, f.Measured(o.Profile)
			if f.IsTime() {
				predicted = stats.Estimate{Value: predicted.Value + o.Shift, Low: predicted.Low + o.Shift, High: predicted.High + o.Shift}
			}
			// A bound that too few requests cannot give is open.
			agrees := !(predicted.Value < measured.Low || predicted.Value > measured.High) ||
				f.IsTime() && math.Abs(predicted.Value-measured.Value) <= timerSpreadMS
			if compared++; agrees {
				agreeing++
			} else {
				misses[f.Name]++
			}
			t.Add(o.Profile, sheet.FlagIf(slices.Concat(overlayFlags(o), forecastFlags(f)), !agrees, disagrees), f.Name, predicted, measured, agrees)
		}
	}
	verdict := fmt.Sprintf("%d of %d predicted figures agree with the measurement; a perfect prediction would miss up to one in twenty by chance.", agreeing, compared)
	missed := lists.Map(slices.Sorted(maps.Keys(misses)), func(name string) string { return name + " in " + english.Profiles(misses[name]) })
	if missed != nil {
		verdict += " They disagree on " + english.Listed(missed) + "."
	}
	return t.Finish(verdict)
}

// tailsTable lays three curves over one another for each mapped profile.
func tailsTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.Axes(), sheet.Text("curve"), sheet.Numbers(1, "ttfb_ms"), sheet.Numbers(3, "share_slower_pct"))
	for _, o := range s.Overlays() {
		n := len(o.TTFB)
		for _, rank := range study.DistributionRanks(o.TTFB) {
			t.Add(o.Profile, overlayFlags(o), "measured", o.TTFB[rank], stats.Percent(n-rank, n))
		}
		for _, point := range o.Tail {
			t.Add(o.Profile, overlayFlags(o), "predicted", point.TTFB+o.Shift, 100*point.Slower)
		}
		if !o.QUIC() {
			t.Add(o.Profile, overlayFlags(o), "syn-only", o.Median.Value, 100.0)
			t.Add(o.Profile, overlayFlags(o), "syn-only", o.Median.Value+1000, o.PredictedPct())
		}
	}
	return t.Finish("Each point is the share of successes that take that long or longer. The syn-only curve is for TCP: a share 1-(1-p)^2 waits 1 s more than the median, and nothing else waits.")
}

var recoveries = []figure.Part{{Name: "timeout", Colour: figure.PartColours[0]}, {Name: "tail-loss probe", Colour: figure.PartColours[4]}, {Name: "fast retransmit", Colour: figure.PartColours[1]}, {Name: "other", Colour: figure.Grey}}

var quicRecoveries = []figure.Part{
	{Name: fact.RecoveryProbeTimeout, Colour: figure.PartColours[0]}, {Name: fact.RecoveryClientProbe, Colour: figure.PartColours[4]},
	{Name: fact.RecoveryServerProbe, Colour: figure.PartColours[2]}, recoveries[2], recoveries[3],
}

// lossMapFigure shows what losing each packet costs.
func lossMapFigure(s *figure.Tables) *figure.Figure {
	const negligibleMS = 5
	v := s.View("lossmap", "cost_ms").Where(func(r table.Record) bool {
		return strings.Contains(r.Text("drop"), "-data") || r.Float("cost_ms") >= negligibleMS
	})
	if v = v.Showing(figure.PaperPath).AtMost(4, "configurations", figure.TLS); len(v.Rows) == 0 {
		return nil
	}
	x := chart.Linear("Added time to first byte (ms)", v.Numbers("cost_ms")...)
	words, recoveries := terms.TCP, recoveries
	if slices.Contains(v.Rows[0].Axes(), "transport") && v.Rows[0].Text("transport") == axis.QUIC {
		words, recoveries = terms.QUIC, quicRecoveries
	}
	c := chart.Chart{Legend: figure.PartKeys(recoveries[:len(recoveries)-1]), Columns: 2}
	for _, configuration := range v.Split(figure.TLS) {
		var bars []figure.Bar
		for _, r := range configuration.Rows[:min(len(configuration.Rows), 40)] {
			b := figure.Bar{Name: r.Text("drop"), Values: slices.Repeat([]float64{math.NaN()}, len(recoveries))}
			if messages := strings.Split(r.Text("message"), ", "); messages[0] != "" {
				b.Name = strings.Replace(b.Name, "-data:", " ", 1) + ": " + strings.TrimPrefix(messages[len(messages)-1], "NewSession")
			}
			at := slices.IndexFunc(recoveries, func(p figure.Part) bool { return p.Name == r.Text("recovery") })
			b.Values[(at+len(recoveries))%len(recoveries)] = r.Float("cost_ms")
			bars = append(bars, b)
		}
		c.Panels = append(c.Panels, figure.StackedBars(configuration.Text(figure.TLS), x, recoveries, bars, figure.Rounded))
	}
	return &figure.Figure{Name: "loss-map", Title: "The cost of losing each packet", Chart: c, Caption: v.Caption(
		words.Fill("The median time that one lost packet adds, coloured by how $transport recovers. A $packet is named by its sender, its number and the last TLS message in it."),
		"Bare ACKs that cost under 5 ms are left out, and so is any packet after the fortieth.",
	)}
}

// predictedTailFigure lays a loss map's tail over the measured one.
func predictedTailFigure(s *figure.Tables) *figure.Figure {
	v := s.View("tails", "ttfb_ms").Where(func(r table.Record) bool { return figure.Positive(r.Float("ttfb_ms")) })
	if v = v.Showing(figure.PaperPath, figure.Loss).Thinned(2, figure.Loss).AtMost(3, "configurations", figure.TLS); len(v.Rows) == 0 {
		return nil
	}
	// Below the share of one measured request there is nothing to compare with.
	least := slices.Min(v.With("curve", "measured").Numbers("share_slower_pct"))
	v = v.Where(func(r table.Record) bool { return r.Float("share_slower_pct") >= least })
	x := chart.Log("Time to first byte, t (ms)", v.Numbers("ttfb_ms")...)
	y := chart.Log("Taking t or longer (%)", append(v.Numbers("share_slower_pct"), 100, 10)...)
	predicted, synOnly := chart.Style{Colour: chart.Black}, chart.Style{Colour: 0x777777, Dashes: []float64{3, 2}}
	c := chart.Chart{Legend: append(s.Legend(v), chart.Key{Label: "predicted", Style: predicted}), Columns: len(v.Values(figure.TLS))}
	caption := []string{"In colour, the measured share of successes that took t or longer. In black, the prediction from a loss map, which has not seen those requests."}
	if len(v.With("curve", "syn-only").Rows) > 0 {
		c.Legend = append(c.Legend, chart.Key{Label: "SYN only", Style: synOnly})
		caption = append(caption, "The dashed line counts only lost SYNs and SYN-ACKs.")
	}
	for _, loss := range v.Levels(figure.Loss) {
		for _, rows := range v.With(figure.Loss, loss).Split(figure.TLS) {
			c.Panels = append(c.Panels, chart.Panel{
				Title: rows.Text(figure.TLS) + ", loss " + loss + "%", X: x, Y: y, Height: figure.PanelHeight,
				Draw: func(f chart.Frame) {
					drawSteps(f, s.Style(rows.Text(figure.TLS)), rows.With("curve", "measured"))
					f.Line(synOnly, steps(rows.With("curve", "syn-only"))...)
					f.Line(predicted, steps(rows.With("curve", "predicted"))...)
				},
			})
		}
	}
	return &figure.Figure{Name: "prediction", Title: "The predicted tail over the measured one", Chart: c, Caption: v.Caption(caption...)}
}
