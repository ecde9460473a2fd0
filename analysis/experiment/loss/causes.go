package loss

import (
	"cmp"
	"fmt"
	"maps"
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
	"github.com/pqlab/pqlab/internal/cause"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Causes asks what delayed requests waited for.
var Causes = question.Question{
	ID: "causes", Heading: "Causes",
	Sentence: "Where the time goes, and what the delayed requests waited for, as read from their packets.",
	Tables: []question.Table{
		{Name: "causes", Build: causesTable, Title: "Causes of each delay class"},
		{Name: "losses", Build: lossesTable, Title: "What was lost, and how $transport recovered"},
	},
	Figures: []figure.Maker{causesFigure, phasesFigure},
	Closing: causeFindings,
	Rank:    2,
}

func causesTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.AxesBut(study.PooledButLoss()...), sheet.Text("delay_class", "cause"), sheet.Numbers(0, "requests"),
		sheet.Numbers(1, "share_of_class_pct", "median_cost_ms"))
	for _, pool := range study.GroupBy(t.Axes, lists.Where(s.Profiles, func(p *study.Profile) bool { return len(p.Causes) > 0 })) {
		tallies, flags := study.PooledTallies(pool, func(p *study.Profile) map[study.CauseKey]*study.Tally { return p.Causes }), sheet.PoolFlags(pool...)
		keys := slices.SortedFunc(maps.Keys(tallies), func(a, b study.CauseKey) int {
			return cmp.Or(tallies[b].Count-tallies[a].Count, cmp.Compare(a.Cause, b.Cause))
		})
		for _, class := range study.DelayedClasses {
			whole := lists.Sum(pool, study.InClass(class))
			for _, key := range keys {
				if found := tallies[key]; key.Class == class {
					t.Add(pool[0], flags, class, key.Cause, found.Count, stats.Percent(found.Count, whole), stats.MedianOf(found.Costs))
				}
			}
		}
	}
	return t.Finish("A request's cause is its largest wait, as its packets show it, and the cost is that wait's.",
		english.ClassNote, english.PoolNote+" They also pool loss rates.")
}

func lossesTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.AxesBut(study.PooledButLoss()...), sheet.Text("cause", "message", "recovery"), sheet.Numbers(0, "waits"), sheet.Numbers(1, "median_cost_ms"))
	for _, pool := range study.GroupBy(t.Axes, lists.Where(s.Profiles, func(p *study.Profile) bool { return len(p.Losses) > 0 })) {
		tallies, flags := study.PooledTallies(pool, func(p *study.Profile) map[study.LossKey]*study.Tally { return p.Losses }), sheet.PoolFlags(pool...)
		for _, key := range slices.SortedFunc(maps.Keys(tallies), func(a, b study.LossKey) int {
			return cmp.Or(tallies[b].Count-tallies[a].Count, cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Recovery, b.Recovery))
		}) {
			t.Add(pool[0], flags, key.Cause, key.Message, key.Recovery, tallies[key].Count, stats.MedianOf(tallies[key].Costs))
		}
	}
	return t.Finish("Each wait for a lost packet before the first byte counts, so a request can count twice. A loss that cost no time does not.",
		english.PoolNote+" They also pool loss rates.")
}

// leadingCause returns a class's commonest cause in words, with its requests and the class's.
func leadingCause(setting []*study.Profile, class string) (words string, part, whole int) {
	counts := map[string]int{}
	for name, n := range study.CountCauses(class, setting...) {
		counts[cause.Of(name).Words] += n
	}
	words = stats.Commonest(counts)
	return words, counts[words], stats.Total(counts)
}

// causeFindings say why requests were slow, on each transport.
func causeFindings(s *study.Study) (findings []string) {
	transports := study.GroupBy([]string{"transport"}, s.Profiles)
	for _, own := range transports {
		var clauses []string
		for _, class := range [][2]string{{study.ClassOneSecond, "about a second"}, {study.ClassSubSecond, "100 to 900 ms"}} {
			if words, part, whole := leadingCause(own, class[0]); part > 0 {
				clauses = append(clauses, fmt.Sprintf("of the %s that ran %s late, %s %s", english.Counted(whole, "request"), class[1], english.ShareOf(part, whole), words))
			}
		}
		if clauses != nil {
			findings = append(findings, english.Sentence(figure.When(len(transports) > 1, "over "+english.Terms(own...).Transport+", ")+strings.Join(clauses, "; ")))
		}
	}
	return findings
}

// causesFigure crosses the delay classes with what the packets show.
func causesFigure(s *figure.Tables) *figure.Figure {
	classes := []string{"round_trip", "sub_second", "one_second", "longer", "failed"}
	v := s.View("causes", "share_of_class_pct").At("delay_class", classes).Showing(figure.PaperPath, "transport")
	present := v.Values("cause")
	if !slices.ContainsFunc(present, func(name string) bool { return name != "" && !cause.Is(name, cause.NoAnswer) }) {
		return nil
	}
	parts := lists.Map(lists.Where(cause.All, func(c cause.Cause) bool { return slices.Contains(present, c.Name) }), func(c cause.Cause) figure.Part { return figure.Part{Name: c.Name, Colour: chart.Colour(c.Colour)} })
	for i, name := range present {
		if !slices.ContainsFunc(parts, func(p figure.Part) bool { return p.Name == name }) {
			parts = append(parts, figure.Part{Name: name, Colour: chart.Blend([]chart.Colour{0x442200, 0xeeccaa}, float64(i)/float64(len(present)))})
		}
	}
	c := chart.Chart{Legend: figure.PartKeys(parts), Columns: 2}
	for _, class := range classes {
		var bars []figure.Bar
		for _, own := range v.Split(figure.TLS, "transport") {
			if rows := own.With("delay_class", class); len(rows.Rows) > 0 {
				bars = append(bars, causeBar(rows, parts, figure.When(v.Varies("transport"), ", "+own.Terms().Transport)))
			}
		}
		if bars != nil {
			c.Panels = append(c.Panels, figure.StackedBars(figure.ClassNames[class], chart.Linear("Share of the class (%)", 100), parts, bars,
				func(share float64) string { return fmt.Sprintf("%.0f", share) }))
		}
	}
	return &figure.Figure{Name: "causes", Title: "Why requests were delayed", Chart: c, Caption: v.Caption(
		"The requests of each delay class, by the cause of their longest wait as read from their packets; n counts them.",
		"Pooled over stacks, hosts, MTUs, round-trip times, loss rates and repeats.",
	)}
}

func causeBar(v figure.View, parts []figure.Part, transport string) figure.Bar {
	return figure.Bar{Name: fmt.Sprintf("%s (n = %.0f)", v.Text(figure.TLS)+transport, figure.Sum(v.Numbers("requests"))),
		Values: lists.Map(parts, func(p figure.Part) float64 { return v.With("cause", p.Name).Number("share_of_class_pct") })}
}

var (
	phaseColumns = []string{"startup_ms", "connect_ms", "handshake_ms", "response_ms"}
	phaseParts   = []figure.Part{
		{Name: "Client start-up", Colour: figure.Grey}, {Name: "TCP connect", Colour: figure.PartColours[1]}, {Name: "TLS handshake", Colour: figure.PartColours[0]}, {Name: "Response", Colour: figure.PartColours[3]},
	}
)

// phasesFigure shows where a typical request spends its time.
func phasesFigure(s *figure.Tables) *figure.Figure {
	v := s.Whole("profiles").Where(func(r table.Record) bool {
		return !slices.ContainsFunc(phaseColumns, func(column string) bool { return !figure.Known(phaseTime(r, column)) })
	})
	if v = v.Showing(figure.PaperPath, axis.Columns(axis.SetUp)...).AtMost(8, "set-ups", axis.Columns(axis.SetUp)...); len(v.Rows) == 0 {
		return nil
	}
	v.IrrelevantFlag = "p99-straddles"
	x := chart.Linear("Median duration (ms)", figure.Totals(phaseBars(v))...)
	c := chart.Chart{Legend: figure.PartKeys(phaseParts), Columns: 1}
	if v.Terms() == terms.QUIC {
		c.Legend = slices.Delete(c.Legend, 1, 2)
	}
	for _, setUp := range v.Split(axis.Columns(axis.SetUp)...) {
		c.Panels = append(c.Panels, figure.StackedBars(v.SetUpName(setUp), x, phaseParts, phaseBars(setUp), figure.Rounded))
	}
	return &figure.Figure{Name: "phases", Title: "Where the time to first byte goes", Chart: c, Caption: v.Caption(
		"The median of each phase, from the client's launch to its first response byte. Medians need not add up to the median of the whole.",
		figure.When(v.Varies("client"), "Different kinds of client start their clocks at different moments, so their totals do not compare."),
	)}
}

// phaseTime is 0 for the connect that QUIC does without.
func phaseTime(r table.Record, column string) float64 {
	if column == "connect_ms" && r.Text("transport") == axis.QUIC {
		return 0
	}
	return r.Float(column)
}

func phaseBars(v figure.View) []figure.Bar {
	return lists.Map(v.Rows, func(r table.Record) figure.Bar {
		return figure.Bar{Name: r.Text(figure.TLS), Values: lists.Map(phaseColumns, func(column string) float64 { return phaseTime(r, column) })}
	})
}
