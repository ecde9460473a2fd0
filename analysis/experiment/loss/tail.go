// Package loss holds the questions of what packet loss does to requests.
package loss

import (
	"fmt"
	"math"
	"slices"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/chart"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Tail asks what loss does to the slowest requests.
var Tail = question.Question{
	ID: "loss", Heading: "Loss and the tail",
	Sentence: "How the 99th percentile of the time to first byte grows with loss, and how long the delayed requests wait. " +
		"On TCP, a lost SYN or SYN-ACK costs about 1 s whatever the algorithm, so at loss p that class is tested against 1 − (1 − p)², where losses are independent.",
	Tables: []question.Table{
		{Name: "classes", Build: classesTable, Title: "Share of requests in each delay class"},
		{Name: "syn", Build: synTable, Title: "Lost SYNs and SYN-ACKs against the prediction"},
	},
	Figures: []figure.Maker{tailFigure, classesFigure},
	Closing: func(s *study.Study) []string { return []string{withoutStartupFinding(s.Profiles), synFinding(s)} },
	Rank:    1,
}

func classesTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.AxesBut(axis.Columns(axis.Pooled)...), sheet.Numbers(0, "profiles", "requests"), sheet.Text("delay_class"),
		sheet.Estimate(2, "share", "_pct"), sheet.Numbers(2, "predicted_pct"))
	for _, pool := range study.GroupBy(t.Axes, lists.Where(s.Profiles, (*study.Profile).Timed)) {
		flags := sheet.FlagIf(sheet.PoolFlags(pool...), len(study.ByDraws(pool)) < stats.FewestClusters, sheet.FewClusters)
		for _, class := range study.DelayedClasses {
			predicted := math.NaN()
			if class == study.ClassOneSecond {
				predicted = study.PooledPredictedPct(pool)
			}
			t.Add(pool[0], flags, len(pool), lists.Sum(pool, (*study.Profile).Classified), class, study.PooledShare(pool, class), predicted)
		}
	}
	notes := []string{english.ClassNote, english.PoolNote + " Shares are of successes plus failures.",
		"The 95% intervals resample whole profiles, and are never narrower than the exact binomial interval. Profiles that met the same losses count as one."}
	if s.Any((*study.Profile).QUIC) {
		notes = append(notes, english.PredictionNotes(s)...)
	}
	return t.Finish(notes...)
}

// withoutStartupFinding is for a user's client, whose start can outweigh all the rest.
func withoutStartupFinding(all []*study.Profile) string {
	profiles := lists.Where(all, func(p *study.Profile) bool { return p.OwnClient() && !math.IsNaN(p.FromSYN.P50) })
	if len(profiles) == 0 {
		return ""
	}
	spanOf := func(of func(*study.Profile) float64) string { return english.Span("%.1f", lists.Map(profiles, of)) }
	return fmt.Sprintf("The client took a median of %s ms to start. Without that, from the first %s, the median was %s ms and p99 %s ms.",
		spanOf(func(p *study.Profile) float64 { return p.Phases[study.PhaseStartup] }), english.Terms(profiles...).Opening,
		spanOf(func(p *study.Profile) float64 { return p.FromSYN.P50 }), spanOf(func(p *study.Profile) float64 { return p.FromSYN.P99 }))
}

// tailFigure is the paper's Figure 1a and 1b.
func tailFigure(s *figure.Tables) *figure.Figure {
	all := s.View("profiles", "p99_ms")
	candidates := []string{figure.Loss, figure.RTT}
	for _, key := range all.Axes {
		// Loads and sizes of response have figures of their own.
		if key.Numeric && !slices.Contains([]string{figure.Repeat, "workers", "rate", "response"}, key.Name) {
			candidates = append(candidates, key.Name)
		}
	}
	for _, key := range candidates {
		v := all.Where(func(r table.Record) bool { return figure.Known(r.Float(key)) })
		v = v.Showing(figure.PaperPath, append([]string{key, figure.Repeat}, axis.Columns(axis.SetUp)...)...)
		if v.Varies(key) {
			return tailAgainst(s, key, v.AtMost(6, "set-ups", axis.Columns(axis.SetUp)...).AtMost(3, "repeats", figure.Repeat).Thinned(figure.MaxLevels, key))
		}
	}
	return nil
}

func tailAgainst(s *figure.Tables, key string, v figure.View) *figure.Figure {
	e := figure.TailEstimates
	e.Axis, e.Levels = key, v.Levels(key)
	y := chart.Log("p99 time to first byte (ms)", e.Extent(v)...)
	c := chart.Chart{Legend: append(s.Legend(v), v.HollowKey()...), Columns: 2}
	for _, setUp := range v.Split(axis.Columns(axis.SetUp)...) {
		c.Panels = append(c.Panels, chart.Panel{
			Title: v.SetUpName(setUp), X: e.XAxis(), Y: y, Height: 1.2 * figure.PanelHeight,
			Draw: func(f chart.Frame) { e.Draw(f, s, setUp) },
		})
	}
	unbounded := slices.ContainsFunc(v.Numbers(e.Low, e.High), func(bound float64) bool { return !figure.Known(bound) })
	return &figure.Figure{Name: "p99-vs-loss", Title: "Tail latency against " + table.Visible(figure.AxisName(key)), Chart: c, Caption: v.Caption(
		"The 99th percentile of the time to first byte, over successful requests, on a logarithmic scale.", figure.LevelsNote,
		"Bars are 95% order-statistic intervals within one run.",
		figure.When(unbounded, "A dotted bar has no bound: the run had too few requests."),
		figure.When(v.Varies(figure.Repeat), "Each repeat has its own line."),
	)}
}

var prediction = chart.Style{Colour: chart.Black, Dashes: []float64{4, 2}}

// classesFigure is the paper's Figure 1c and 1d, and the class under its 100 ms floor.
func classesFigure(s *figure.Tables) *figure.Figure {
	classes := []string{"one_second", "sub_second", "round_trip"}
	v := s.View("classes", "share_pct").At("delay_class", classes).Where(func(r table.Record) bool { return figure.Known(r.Float(figure.Loss)) })
	v = v.Showing(figure.PaperPath, figure.Loss).Thinned(8, figure.Loss)
	if !slices.ContainsFunc(v.Numbers(figure.Loss), figure.Positive) || !slices.ContainsFunc(v.Numbers("share_pct"), figure.Positive) {
		return nil
	}
	e := figure.Estimates{Axis: figure.Loss, Levels: v.Levels(figure.Loss), Value: "share_pct", Low: "share_low_pct", High: "share_high_pct"}
	c := chart.Chart{Legend: append(s.Legend(v), v.HollowKey()...), Columns: len(classes)}
	for _, class := range classes {
		rows := v.With("delay_class", class)
		if len(rows.Rows) == 0 {
			continue
		}
		y := chart.Linear("Share of requests (%)", rows.Numbers(e.Value, e.High, "predicted_pct")...)
		c.Panels = append(c.Panels, chart.Panel{
			Title: figure.ClassNames[class], X: e.XAxis(), Y: y, Height: figure.PanelHeight,
			Draw: func(f chart.Frame) {
				e.Draw(f, s, rows)
				if class == "one_second" {
					drawPrediction(f, e.Places(rows, "predicted_pct", 0))
				}
			},
		})
	}
	predicted := slices.ContainsFunc(v.With("delay_class", "one_second").Numbers("predicted_pct"), figure.Known)
	if predicted {
		formula := "1 − (1 − p)²"
		if !axis.AtDefault("uplink_loss_pct", v.Text("uplink_loss_pct")) {
			formula = "1 − (1 − p up)(1 − p down)"
		}
		c.Legend = append(c.Legend, chart.Key{Label: formula, Style: prediction})
	}
	return &figure.Figure{Name: "delay-classes", Title: "Delayed requests against loss", Chart: c, Caption: v.Caption(
		"The share of requests in each class of delay over their profile's median, pooled over stacks, hosts, MTUs, round-trip times and repeats.",
		figure.LevelsNote, "Each panel has its own scale. Bars are 95% intervals, by cluster bootstrap where there are enough profiles.",
		figure.When(predicted, "The dashed line is the chance of losing the SYN or the SYN-ACK at loss p."),
		"The class under 100 ms starts at half the RTT, or at 10 ms if that is more. It holds delays of one round trip, and also a busy host's own pauses.",
	)}
}

func drawPrediction(f chart.Frame, places []chart.XY) {
	if len(places) == 1 { // a line needs two ends
		places = []chart.XY{{X: -0.5, Y: places[0].Y}, {X: 0.5, Y: places[0].Y}}
	}
	f.Line(prediction, places...)
}

var flagTimingBlind = table.Flag{Name: "timing-unclear",
	Meaning: "there is no verdict, because the round trip is too long, or the median too unsteady or under load, for timing to single out a lost SYN."}

func synTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.AxesBut(axis.Columns(axis.Pooled)...), sheet.Numbers(0, "requests"), sheet.Text("basis"),
		sheet.Estimate(2, "observed", "_pct"), sheet.Numbers(2, "predicted_pct"), sheet.Text("verdict"))
	tests := s.PooledSYNTests()
	for _, test := range tests {
		p := test.Profiles[0]
		t.Add(p, sheet.FlagIf(sheet.PoolFlags(test.Profiles...), test.Verdict == "", flagTimingBlind),
			test.Requests, test.Basis, test.Observed(), p.PredictedPct(), test.Verdict)
	}
	notes := []string{
		"The prediction is 1-(1-p)^2: the chance of losing the SYN or the SYN-ACK at loss p. " + english.PoolNote + " Of profiles that met the same losses, one counts.",
		fmt.Sprintf("The exact binomial tests share an error rate of 1%% among %s, so a row can agree though its own 95%% interval misses the prediction. "+
			"too-few means that under %d losses were expected, or that failures hide them.", english.Counted(len(tests), "row"), study.FewestExpected),
	}
	if slices.ContainsFunc(tests, func(t study.SYNTest) bool { return t.Basis == study.BasisTiming }) {
		notes = append(notes, "On the basis of timing, the observed share is the 1 s class, and the verdict allows for second losses that move requests into and out of it.")
	}
	if s.Any((*study.Profile).DropsChosen) {
		notes = append(notes, "Profiles with a chosen drop are not tested, since their losses are not chance.")
	}
	if s.Any((*study.Profile).KeptAlive) {
		notes = append(notes, "Kept-alive profiles are not tested, since their requests send no SYN.")
	}
	return t.Finish(append(notes, english.PredictionNotes(s)...)...)
}

// synFinding speaks only where the lab's losses are not what chance should give.
func synFinding(s *study.Study) string {
	off := lists.Where(s.PooledSYNTests(), func(t study.SYNTest) bool { return t.Verdict == study.VerdictHigher || t.Verdict == study.VerdictLower })
	if len(off) == 0 {
		return ""
	}
	test, p := off[0], off[0].Profiles[0]
	return fmt.Sprintf("With %s at %s, %.2f%% of requests waited a second to connect, where chance would give %.2f%%. The syn table has %s like that.",
		english.Configuration(p), english.LossWords(p), test.Observed().Value, p.PredictedPct(), english.Counted(len(off), "row"))
}
