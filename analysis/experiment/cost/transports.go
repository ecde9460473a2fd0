package cost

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
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Transports asks what each configuration costs on TCP and on QUIC, and which has the shorter tail.
var Transports = question.Question{
	ID: "transports", Heading: "TCP beside QUIC",
	Sentence: "The same configuration and path on both transports. QUIC saves the round trip of TCP's own handshake, " +
		"but until it has confirmed the client's address, its server may send only three times what it has received.",
	Tables: []question.Table{
		{Name: "transports", Build: transportsTable, Title: "QUIC less TCP"},
		{Name: "transport_costs", Build: transportCostsTable, Title: "What each configuration costs on each transport"},
	},
	Figures: []figure.Maker{transportsFigure},
	Finding: transportsFinding, Leads: true,
}

const undecided = "cannot tell"

// transportContrasts sets each QUIC profile against each twin on TCP. They may differ in what only one transport has.
func transportContrasts(s *study.Study) (contrasts []contrast) {
	usable := lists.Where(s.Profiles, func(p *study.Profile) bool { return p.Timed() && p.AsAsked() })
	for _, cell := range study.GroupBy(s.AxesBut(append(axis.Columns(axis.TCPOnly), "transport", "retry")...), usable) {
		for _, tcp := range lists.Where(cell, (*study.Profile).TCP) {
			for _, quic := range lists.Where(cell, (*study.Profile).QUIC) {
				contrasts = append(contrasts, contrast{"transport", quic, tcp})
			}
		}
	}
	return contrasts
}

// joined has the axes of a pair: those of its QUIC profile, and TCP's own from the other.
func (c contrast) joined() *study.Profile {
	both := *c.profile
	both.Planned.Axes = maps.Clone(both.Planned.Axes)
	for _, key := range axis.Columns(axis.TCPOnly) {
		both.Planned.Axes[key] = c.baseline.On(key)
	}
	return &both
}

// gap is QUIC's percentile less TCP's, over successes.
func (c contrast) gap(fraction float64) stats.Estimate {
	if !c.profile.Succeeded() || !c.baseline.Succeeded() {
		return stats.Estimate{Value: math.NaN(), Low: math.NaN(), High: math.NaN()}
	} else if fraction == 0.5 {
		return c.difference()
	}
	return stats.PercentileGap(c.profile.TTFB, c.baseline.TTFB, fraction)
}

// shorterTail counts a failure as slower than any success, or a transport would win by giving up.
func (c contrast) shorterTail() string {
	all := func(p *study.Profile) []float64 {
		return slices.Concat(p.TTFB, slices.Repeat([]float64{math.MaxFloat32}, p.Failures()))
	}
	switch gap := stats.PercentileGap(all(c.profile), all(c.baseline), 0.99); {
	case gap.High < 0:
		return axis.QUIC
	case gap.Low > 0:
		return axis.TCP
	}
	return undecided
}

func (c contrast) startupGap() float64 {
	return c.profile.Phases[study.PhaseStartup] - c.baseline.Phases[study.PhaseStartup]
}

func transportsTable(s *study.Study) *table.Table {
	contrasts := transportContrasts(s)
	axes := lists.Where(s.AxesBut("transport"), func(key string) bool { return !study.AllAtDefault(key, profilesOf(contrasts)) })
	t := sheet.New(s, axes, sheet.Numbers(1, "tcp_p50_ms", "quic_p50_ms"), sheet.Estimate(1, "p50_difference", "_ms"),
		sheet.Numbers(1, "tcp_p99_ms", "quic_p99_ms"), sheet.Estimate(1, "p99_difference", "_ms"), sheet.Text("shorter_tail"),
		sheet.Numbers(0, "tcp_failures", "quic_failures"), sheet.Numbers(1, "startup_difference_ms"))
	for _, c := range contrasts {
		tcp, quic, tail := c.baseline, c.profile, c.gap(0.99)
		flags := sheet.FlagIf(sheet.FlagIf(sheet.PoolFlags(tcp, quic), !tail.Bounded(), sheet.FewSamples), tcp.Straddles() || quic.Straddles(), sheet.Straddles)
		t.Add(c.joined(), flags, tcp.Median.Value, quic.Median.Value, c.gap(0.5), tcp.Tail.Value, quic.Tail.Value, tail, c.shorterTail(), tcp.Failures(), quic.Failures(), c.startupGap())
	}
	return t.Finish("Each difference is QUIC's time to first byte less TCP's, over successes, so it is negative where QUIC is faster. It includes the difference in the client's start-up.",
		"A tail is called shorter where the 95% interval of the difference in p99 excludes zero, with each failure counted as slower than any success. "+
			"The intervals are not corrected for the number of rows, and leave out variation between runs.")
}

func transportCostsTable(s *study.Study) *table.Table {
	paired, m := profilesOf(transportContrasts(s)), s.MatchConfigurations()
	t := sheet.For(s, paired, nil, sheet.Estimate(1, "p50", "_ms"), sheet.Text("baseline"), sheet.Estimate(2, "cost", "_ms"),
		sheet.Numbers(1, "round_trips"), sheet.Text("cause"), sheet.Estimate(1, "p99", "_ms"), sheet.Numbers(0, "failures"))
	for _, p := range lists.Once(paired) {
		name, cost := "", stats.Estimate{Value: math.NaN(), Low: math.NaN(), High: math.NaN()}
		if baseline := m.Baseline[p]; baseline != nil {
			name, cost = baseline.On("tls"), contrast{"tls", p, baseline}.difference()
		}
		cause, _ := p.UsualCause()
		t.Add(p, sheet.RowFlags(p), p.Median, name, cost, p.CountedTrips, cause, p.Tail.Estimate, p.Failures())
	}
	return t.Finish("The cost is the median time to first byte less that of the baseline configuration on the same transport and path. "+
		"Round trips are the median count that the packets show, and the cause is the commonest largest wait.", english.WithinRunNote)
}

// transportsFinding spells out one path: the costs at its least loss, and the tails at its most.
func transportsFinding(s *study.Study) string {
	contrasts := transportContrasts(s)
	of := map[*study.Profile]contrast{}
	var paired []*study.Profile
	for _, c := range contrasts {
		if c.profile.Succeeded() && c.baseline.Succeeded() {
			pair := c.joined()
			of[pair], paired = c, append(paired, pair)
		}
	}
	if len(paired) == 0 {
		return tailTally(contrasts)
	}
	spanned := append(axis.Columns(axis.TLS), "loss_pct")
	plain := lists.Where(paired, func(p *study.Profile) bool { return p.AtDefault("retry") && len(p.Altered(axis.TCPOnly)) == 0 })
	if len(plain) == 0 {
		plain = paired
	}
	least, most := study.AtExtremeLoss(s.LastSeries(plain, spanned...))
	where := english.Conditions(least[0], lists.Once(append([]string{"rtt_ms"}, study.Varying(s.AxesBut(spanned...), paired)...)))
	m := s.MatchConfigurations()
	var medians, costs, tails []string
	for _, p := range least[:min(len(least), english.MostConfigurations)] {
		c := of[p]
		medians = append(medians, english.WithInterval(c.gap(0.5), "ms")+" for "+english.Configuration(p))
		if tcp, quic := m.Baseline[c.baseline], m.Baseline[c.profile]; tcp != nil && quic != nil {
			costs = append(costs, fmt.Sprintf("Against %s, %s cost %s on TCP and %s on QUIC.", english.Configuration(tcp), english.Configuration(p),
				english.WithInterval(contrast{"tls", c.baseline, tcp}.difference(), "ms"), english.WithInterval(contrast{"tls", c.profile, quic}.difference(), "ms")))
		}
	}
	for _, p := range most[:min(len(most), english.MostConfigurations)] {
		tails = append(tails, fmt.Sprintf("for %s from %.0f to %.0f ms, by %s", english.Configuration(p), of[p].baseline.Tail.Value, p.Tail.Value, english.WithInterval(of[p].gap(0.99), "ms")))
	}
	startups := lists.Where(lists.Map(least, func(p *study.Profile) float64 { return of[p].startupGap() }), figure.Known)
	startup := ""
	if slices.ContainsFunc(startups, func(ms float64) bool { return math.Abs(ms) >= 1 }) {
		startup = fmt.Sprintf("Of that, %s ms is the client's start-up.", english.Span("%+.1f", startups))
	}
	return english.Paragraph(
		fmt.Sprintf("With %s%s, moving from TCP to QUIC changed the median time to first byte by %s.", strings.Join(where, ", "), english.AtLoss(least[0]), english.Listed(medians)),
		startup, english.Paragraph(costs...),
		fmt.Sprintf("From TCP to QUIC, p99%s went %s.", english.AtLoss(most[0]), strings.Join(tails, "; ")), tailTally(contrasts))
}

// tailTally counts the verdicts of the pairs with loss, or of all where none has any.
func tailTally(contrasts []contrast) string {
	if len(contrasts) == 0 {
		return ""
	}
	pairs := english.Counted(len(contrasts), "pair")
	if lossy := lists.Where(contrasts, func(c contrast) bool { return c.profile.LosesByChance() }); len(lossy) > 0 {
		contrasts, pairs = lossy, english.Counted(len(lossy), "pair")+" with loss"
	}
	verdicts, tcp, quic := map[string]int{}, 0, 0
	for _, c := range contrasts {
		verdicts[c.shorterTail()]++
		tcp, quic = tcp+c.baseline.Failures(), quic+c.profile.Failures()
	}
	tally := fmt.Sprintf("Of %s, QUIC had the shorter tail in %d and TCP in %d; in %d the data cannot tell.", pairs, verdicts[axis.QUIC], verdicts[axis.TCP], verdicts[undecided])
	if verdicts[undecided] == len(contrasts) {
		tally = "In " + pairs + ", the data cannot tell which transport has the shorter tail."
	}
	return tally +
		figure.When(tcp+quic > 0, fmt.Sprintf(" That counts as slowest the failures in those pairs: %s on TCP and %s on QUIC.", english.Thousands(tcp), english.Thousands(quic)))
}

// transportsFigure has a column for each transport, on shared scales.
func transportsFigure(s *figure.Tables) *figure.Figure {
	v := s.View("transport_costs", "p50_ms").Where(func(r table.Record) bool { return figure.Known(r.Float(figure.RTT) + r.Float(figure.Loss)) })
	v = v.Showing(figure.PaperPath, "transport", figure.RTT, figure.Loss).Thinned(8, figure.RTT).Thinned(8, figure.Loss)
	if !v.Varies("transport") {
		return nil
	}
	loss := v.Levels(figure.Loss)[0]
	rtt := slices.MinFunc(v.Levels(figure.RTT), func(a, b string) int {
		return cmp.Compare(math.Abs(stats.Number(a)-figure.PaperPath[figure.RTT]), math.Abs(stats.Number(b)-figure.PaperPath[figure.RTT]))
	})
	medians, tails := v.With(figure.Loss, loss), v.With(figure.RTT, rtt)
	median, tail := figure.Estimates{Axis: figure.RTT, Levels: medians.Levels(figure.RTT), Value: "p50_ms", Low: "p50_low_ms", High: "p50_high_ms"}, figure.TailEstimates
	tail.Axis, tail.Levels = figure.Loss, tails.Levels(figure.Loss)
	v.Rows = slices.Concat(medians.Rows, tails.Rows)
	c := chart.Chart{Legend: append(s.Legend(v), v.HollowKey()...), Columns: 2}
	add := func(title string, e figure.Estimates, y chart.Axis, rows figure.View) {
		for _, transport := range []string{axis.TCP, axis.QUIC} {
			c.Panels = append(c.Panels, chart.Panel{
				Title: terms.Of(transport).Transport + ", " + title, X: e.XAxis(), Y: y, Height: figure.PanelHeight,
				Draw: func(f chart.Frame) { e.Draw(f, s, rows.With("transport", transport)) },
			})
		}
	}
	add(figure.Condition(figure.Loss, loss), median, chart.Linear("Median (ms)", median.Extent(medians)...), medians)
	add(figure.Condition(figure.RTT, rtt), tail, chart.Log("p99 (ms)", tail.Extent(tails)...), tails)
	return &figure.Figure{Name: "transports", Title: "TCP beside QUIC", Chart: c, Caption: v.Caption(
		"The time to first byte of successful requests: above, the median against the round trip; below, p99 against loss, on a logarithmic scale.",
		figure.LevelsNote, figure.TailBarsNote)}
}
