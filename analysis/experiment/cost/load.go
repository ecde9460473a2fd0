package cost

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
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Load asks what happens when many requests run at once.
var Load = question.Question{
	ID: "load", Heading: "Under load",
	Sentence: "How many requests succeed each second when many run at once, how long the slowest wait, and which side ran out of CPU.",
	Tables:   []question.Table{{Name: "load", Build: loadTable, Title: "Throughput, tail and CPU"}},
	Figures: []figure.Maker{
		loadFigure("workers", "Throughput and tail against concurrent workers", "Each worker starts a request when its last one ends."),
		loadFigure("rate", "Throughput and tail against the arrival rate", "Requests start on a schedule, and their times count from it."),
	},
	Finding: loadFinding, Rank: 2,
}

func loadTable(s *study.Study) *table.Table {
	profiles := lists.Where(s.Profiles, (*study.Profile).Loaded)
	t := sheet.For(s, profiles, nil, sheet.Numbers(0, "requests", "failures"), sheet.Numbers(1, "successes_per_second"),
		sheet.Text("measure"), sheet.Numbers(1, "p50_ms"), sheet.Estimate(1, "p99", "_ms"),
		sheet.Numbers(2, "client_cores", "server_cores", "machine_cores"), sheet.Numbers(0, "cores"), sheet.Text("saturated"),
		sheet.Numbers(0, "peak_open"), sheet.Numbers(2, "start_lag_p99_ms"), sheet.Text("generator"))
	for _, p := range profiles {
		l, tail := p.Load, stats.PercentileOf(p.Times(), 0.99)
		recorded := func(n int) table.Cell { return sheet.IfKnown(n, l.Saturated != "") }
		t.Add(p, sheet.FlagIf(sheet.Distrust(p), !tail.Bounded(), sheet.FewSamples), p.Requests, p.Failures(), p.Throughput(),
			p.TimesName(), p.MedianTime(), tail, l.ClientCores, l.ServerCores, l.MachineCores, recorded(l.Cores), l.Saturated,
			recorded(l.PeakOpen), p.StartLagP99, l.Generator)
	}
	return t.Finish("With workers, each starts a request when its last one ends. With rate, requests start on a schedule, and their times count from it, "+
		"so they include the start lag. Percentiles are over successes.", "Cores are the mean number in use. The client and the server share the machine, "+
		"so a rate is that of the server only where the server alone is saturated.", english.RateNote)
}

var saturationWords = map[string]string{
	"none": "neither side was saturated", "client": "the client was saturated", "server": "the server was saturated", "both": "both sides were saturated", "machine": "other work filled the machine",
}

func loadFinding(s *study.Study) string {
	profiles := lists.Where(s.Profiles, func(p *study.Profile) bool { return p.HasTimes() && !math.IsNaN(p.Throughput()) })
	if len(profiles) == 0 {
		return ""
	}
	key := "workers"
	if study.AllAtDefault(key, profiles) {
		key = "rate"
	}
	series := s.LastSeries(lists.Where(profiles, func(p *study.Profile) bool { return !p.AtDefault(key) }), key)
	slices.SortStableFunc(series, study.ByAsked(key))
	var clauses []string
	for _, p := range slices.Compact([]*study.Profile{series[0], series[len(series)-1]}) {
		words := "at " + p.On(key) + " arrivals a second"
		if key == "workers" {
			words = "with " + english.Counted(int(p.Asked(key)), "worker")
		}
		if p.ShortOfWorkers() {
			words += fmt.Sprintf(", of which only %d ran at once", p.Load.PeakOpen)
		}
		clauses = append(clauses, fmt.Sprintf("%.0f successes a second %s (p99 %.1f ms)", p.Throughput(), words, stats.Percentile(p.Times(), 0.99)))
	}
	finding := fmt.Sprintf("Under load, %s gave %s.", english.Setting(s, series[0], profiles, "workers", "rate"), english.Listed(clauses))
	if last := series[len(series)-1]; last.Load.Saturated != "" {
		finding += fmt.Sprintf(" There %s: the client used %.2f cores, the server %.2f, and the whole machine %.2f of %d.",
			saturationWords[last.Load.Saturated], last.Load.ClientCores, last.Load.ServerCores, last.Load.MachineCores, last.Load.Cores)
	}
	if limited := lists.Where(profiles, func(p *study.Profile) bool { return p.Load.Generator != "" }); len(limited) > 0 {
		finding += fmt.Sprintf(" The load generator was the bottleneck in %d of %s, which therefore do not show the server's limit.", len(limited), english.Profiles(len(profiles)))
	}
	return finding
}

// loadFigure is the paper's Figures 3 and 4, for a closed or an open loop.
func loadFigure(key, title, method string) func(*figure.Tables) *figure.Figure {
	return func(s *figure.Tables) *figure.Figure {
		v := s.View("load", "successes_per_second").Where(func(r table.Record) bool { return figure.Known(stats.Number(r.Text(key))) })
		if v = v.Along(key).Thinned(figure.MaxLevels, key); len(v.Rows) == 0 {
			return nil
		}
		levels := v.Levels(key)
		c := figure.Against(s, v, key, levels, levels,
			figure.Reading{Estimates: figure.Estimates{Value: "successes_per_second"}, Title: "Throughput", Label: "Successes a second", Scale: chart.Linear},
			figure.Reading{Estimates: figure.TailEstimates, Title: "Tail", Label: "p99 " + v.TimeName() + " (ms)", Scale: chart.Log})
		return &figure.Figure{Name: "load-" + key, Title: title, Chart: c, Caption: v.Caption(method,
			"Throughput is counted while the whole load was applied. The tail's scale is logarithmic.", figure.LevelsNote, figure.TailBarsNote)}
	}
}
