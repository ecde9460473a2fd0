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
	OfSetting: func(s *study.Study, setting []*study.Profile) []string {
		return []string{english.Paragraph(tailFinding(s, setting), withoutStartupFinding(setting), repeatFinding(s, setting)), synFinding(s, setting)}
	},
	Rank: 1,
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

// tailFinding says what loss does to the median and to p99, or else what they are.
func tailFinding(s *study.Study, setting []*study.Profile) string {
	least, most := study.AtExtremeLoss(setting)
	var medians, tails []float64
	if least[0] != most[0] {
		for _, pair := range study.GroupBy(s.AxesBut("loss_pct"), slices.Concat(least, most)) {
			if len(pair) == 2 {
				medians, tails = append(medians, pair[1].Median.Value-pair[0].Median.Value), append(tails, pair[1].Tail.Value-pair[0].Tail.Value)
			}
		}
	}
	if len(medians) > 0 {
		return fmt.Sprintf("From %s%% to %s%% loss, the median time to first byte changed by %+.1f ms and p99 by %+.0f ms (medians over %s of profiles).",
			least[0].On("loss_pct"), most[0].On("loss_pct"), stats.MedianOf(medians), stats.MedianOf(tails), english.Counted(len(medians), "matched pair"))
	}
	for _, p := range setting {
		medians, tails = append(medians, p.Median.Value), append(tails, p.Tail.Value)
	}
	finding := fmt.Sprintf("The median time to first byte was %s ms and p99 %s ms",
		english.Span("%.1f", medians), english.Span("%.1f", tails))
	if p := setting[0]; len(setting) > 1 {
		finding += ", depending on the profile"
	} else if p.Tail.Bounded() {
		finding += fmt.Sprintf(" (%.1f to %.1f)", p.Tail.Low, p.Tail.High)
	}
	return finding + "."
}

// withoutStartupFinding spans the profiles of a setting, as tailFinding does.
func withoutStartupFinding(setting []*study.Profile) string {
	profiles := lists.Where(setting, func(p *study.Profile) bool { return p.OwnClient() && !math.IsNaN(p.FromSYN.P50) })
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

func synFinding(s *study.Study, setting []*study.Profile) string {
	var tests []study.SYNTest
	var lossy []*study.Profile
	for _, test := range s.PooledSYNTests() {
		inSetting := slices.ContainsFunc(test.Profiles, func(p *study.Profile) bool { return slices.Contains(setting, p) })
		if inSetting && test.Verdict != "" && (test.Profiles[0].PredictedPct() > 0 || test.Hits > 0) {
			tests, lossy = append(tests, test), append(lossy, test.Profiles...)
		}
	}
	if len(tests) == 0 {
		return ""
	}
	_, most := study.AtExtremeLoss(lossy)
	pooled := study.JudgeSYNLoss([][]*study.Profile{most})[0]
	what, observed := "lost a SYN or SYN-ACK", pooled.Observed()
	if pooled.Basis == study.BasisTiming {
		what = "were delayed by about 1 s, as a lost SYN or SYN-ACK would cause"
	}
	formula := "1-(1-p)^2"
	if most[0].LossAsymmetric() {
		formula = "1-(1-p_up)(1-p_down)"
	}
	finding := fmt.Sprintf("At %s, %.2f%% of requests (%.2f to %.2f) %s; %s predicts %.2f%%.",
		english.LossWords(most[0]), observed.Value, observed.Low, observed.High, what, formula, most[0].PredictedPct())
	var verdicts []string
	for _, v := range [][2]string{
		{study.VerdictAgrees, "agrees with the prediction"}, {study.VerdictHigher, "is higher than predicted"},
		{study.VerdictLower, "is lower than predicted"}, {study.VerdictTooFew, "rests on too few requests to judge"},
	} {
		if n := len(slices.DeleteFunc(slices.Clone(tests), func(t study.SYNTest) bool { return t.Verdict != v[0] })); n > 0 {
			if len(tests) == 1 {
				return finding + " The share " + v[1] + "."
			}
			verdicts = append(verdicts, fmt.Sprintf("%s in %d", v[1], n))
		}
	}
	return finding + fmt.Sprintf(" Of %d combinations of configuration and loss, the share %s.", len(tests), english.Listed(verdicts))
}
