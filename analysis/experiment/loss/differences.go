package loss

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Differences asks how each configuration differs from the baseline.
var Differences = question.Question{
	ID: "differences", Heading: "Differences",
	Sentence: "Each TLS configuration against a baseline measured under the same conditions. An interval that spans zero leaves even the sign unsettled.",
	Tables: []question.Table{
		{Name: "differences", Build: differencesTable, Title: "Differences pooled over matched profiles", Open: true},
		{Name: "overhead", Build: overheadTable, Title: "Median overhead of each profile"},
	},
	Closing: DelayedShare,
}

// DelayedShare names the largest cost that the percentiles hide: more requests that are a little late.
func DelayedShare(s *study.Study) (finding []string) {
	m, largest := s.MatchConfigurations(), 0.0
	classes := map[string]string{study.ClassRoundTrip: "about a round trip", study.ClassSubSecond: "100 to 900 ms"}
	trusted := lists.Where(m.Profiles, func(p *study.Profile) bool { return p.LosesByChance() && !p.Disturbed() && !m.Baseline[p].Disturbed() })
	pools := study.GroupBy(s.AxesBut(axis.Columns(axis.Pooled)...), trusted)
	// The sentence names only the configuration and the loss.
	where := figure.When(len(pools) > len(study.GroupBy([]string{"tls", "loss_pct"}, trusted)), ", under the conditions where it delays most")
	for _, pool := range pools {
		for _, class := range slices.Sorted(maps.Keys(classes)) {
			if e := m.Share(pool, class); e.Value > largest && e.StandsOutAmong(len(pools)*len(classes)) {
				largest, finding = e.Value, []string{fmt.Sprintf("Against %s, %s%s delays %.1f (%.1f to %.1f) more of every 100 requests by %s%s.",
					m.Baseline[pool[0]].On("tls"), pool[0].On("tls"), english.AtLoss(pool[0]), e.Value, e.Low, e.High, classes[class], where)}
			}
		}
	}
	return finding
}

func differencesTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.AxesBut(axis.Columns(axis.Pooled)...), sheet.Text("baseline"), sheet.Numbers(0, "pairs"), sheet.Text("measure"), sheet.Estimate(2, "difference", ""))
	m := s.MatchConfigurations()
	for _, pool := range study.GroupBy(t.Axes, m.Profiles) {
		both := m.With(pool)
		flags := sheet.FlagIf(sheet.PoolFlags(both...), len(study.ByDraws(pool)) < stats.FewestClusters, sheet.FewClusters)
		add := func(measure string, e stats.Estimate, flags []table.Flag) {
			t.Add(pool[0], flags, m.Baseline[pool[0]].On("tls"), len(pool), measure, e)
		}
		for _, q := range []struct {
			name     string
			fraction float64
		}{{"p50_ms", 0.5}, {"p95_ms", 0.95}, {"p99_ms", 0.99}} {
			few := slices.ContainsFunc(both, func(p *study.Profile) bool {
				return len(p.TTFB) < stats.SamplesToBound(q.fraction, study.IntervalAlpha)
			})
			straddles := q.name == "p99_ms" && slices.ContainsFunc(both, (*study.Profile).Straddles)
			add(q.name, m.Percentile(pool, q.fraction), sheet.FlagIf(sheet.FlagIf(flags, straddles, sheet.Straddles), few, sheet.FewSamples))
		}
		for _, class := range []string{study.ClassRoundTrip, study.ClassSubSecond, study.ClassOneSecond} {
			add(class+"_pct", m.Share(pool, class), flags)
		}
		add("mean_ms", m.Mean(pool), flags)
	}
	return t.Finish("Each difference is the mean, over pairs of profiles that differ only in TLS configuration, of this one's value less the baseline's. "+
		"Shares differ in percentage points. A pair needs a success on both sides, and a wire that shows what was asked for.", english.PoolNote,
		"Where both met the same losses, means and shares are compared request by request. The 95% intervals resample whole pairs. They are not corrected for the number of rows, and one that includes zero does not show equality.")
}

func overheadTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.Axes(), sheet.Text("baseline"), sheet.Numbers(1, "baseline_p50_ms", "p50_ms"),
		sheet.Estimate(2, "difference", "_ms"), sheet.Estimate(1, "overhead", "_pct"))
	m := s.MatchConfigurations()
	for _, p := range m.Profiles {
		baseline := m.Baseline[p]
		difference, relative := stats.MedianChange(p.TTFB, baseline.TTFB)
		t.Add(p, sheet.FlagIf(sheet.PoolFlags(p, baseline), !difference.Bounded(), sheet.FewSamples),
			baseline.On("tls"), baseline.Median.Value, p.Median.Value, difference, relative.Percent())
	}
	return t.Finish("Each profile's median time to first byte stands against that of the baseline configuration under the same conditions.", english.WithinRunNote)
}
