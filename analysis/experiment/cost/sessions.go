package cost

import (
	"fmt"
	"strings"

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

// Sessions asks what each kind of session saves.
var Sessions = question.Question{
	ID: "sessions", Heading: "Sessions and handshake features",
	Sentence: "What resuming a session or keeping a connection saves, and whether the packets show what was asked for.",
	Tables:   []question.Table{{Name: "sessions", Build: sessionsTable, Title: "Asked for, and seen on the wire"}},
	Figures:  []figure.Maker{sessionsFigure},
	Finding:  sessionsFinding, Rank: 5,
}

func sessionProfiles(s *study.Study) []*study.Profile {
	return s.Alongside(func(p *study.Profile) bool { return len(p.Altered(axis.Handshake)) > 0 }, axis.Columns(axis.Handshake)...)
}

func sessionsTable(s *study.Study) *table.Table {
	profiles := sessionProfiles(s)
	t := sheet.For(s, profiles, []string{"session"},
		sheet.Numbers(0, "requests", "failures", "wire_fresh", "wire_resumed", "wire_0rtt", "wire_kept_alive"), sheet.Text("wire_features"),
		sheet.Numbers(0, "unconfirmed"), sheet.Text("measure"), sheet.Estimate(1, "p50", "_ms"), sheet.Numbers(1, "p95_ms"),
		sheet.Estimate(1, "p99", "_ms"), sheet.Numbers(0, "server_bytes"))
	for _, p := range profiles {
		seen := func(n int) table.Cell { return sheet.IfKnown(n, len(p.Sessions) > 0) }
		times := p.Times()
		t.Add(p, sheet.RowFlags(p), p.Requests, p.Failures(), seen(p.Sessions["fresh"]), seen(p.Sessions["resumed"]), seen(p.Sessions["0rtt"]), seen(p.Sessions["kept-alive"]),
			p.Features, seen(p.Wire.Departed), p.TimesName(), stats.Median(times), stats.Percentile(times, 0.95), stats.PercentileOf(times, 0.99), p.ServerBytes)
	}
	return t.Finish("The axes say what was asked for. The wire columns count the successes whose packets show each kind of session, and give the commonest features. "+
		"Percentiles are over all successes, whichever kind they were.", english.WithinRunNote)
}

func sessionsFinding(s *study.Study) string {
	profiles := lists.Where(sessionProfiles(s), (*study.Profile).HasTimes)
	series := s.LastSeries(lists.Where(profiles, (*study.Profile).AsAsked), axis.Columns(axis.Handshake)...)
	if len(series) == 0 {
		return ""
	}
	var clauses []string
	for _, p := range series {
		names := append([]string{p.On("session")}, lists.Where(p.Altered(axis.Handshake), func(key string) bool { return key != "session" })...)
		clauses = append(clauses, fmt.Sprintf("%.1f ms (%s)", p.MedianTime(), strings.Join(names, " + ")))
	}
	finding := fmt.Sprintf("For %s, the median %s was %s.", english.Setting(s, series[0], profiles, axis.Columns(axis.Handshake)...), english.MeasureWords[series[0].TimesName()], english.Listed(clauses))
	successes := lists.Sum(profiles, func(p *study.Profile) int { return p.Requests - p.Failures() })
	read := lists.Sum(profiles, func(p *study.Profile) int { return stats.Total(p.Sessions) })
	switch unconfirmed := lists.Sum(profiles, func(p *study.Profile) int { return p.Wire.Departed }); {
	case unconfirmed > 0:
		return finding + fmt.Sprintf(" The packets do not show what was asked for in %s, whose profiles that leaves out.", english.Counted(unconfirmed, "request"))
	case read == 0:
		return finding + " The archive holds nothing from the wire to confirm the kind of session."
	}
	return finding + fmt.Sprintf(" The packets confirm what was asked for in %s of %s successes.", english.Thousands(read), english.Thousands(successes))
}

func sessionsFigure(s *figure.Tables) *figure.Figure {
	v := s.View("sessions", "p50_ms").Along("session").AtMost(6, "kinds of session", "session")
	if !v.Varies("session") {
		return nil
	}
	levels := v.Values("session")
	c := figure.Against(s, v, "session", levels, levels,
		figure.Reading{Estimates: figure.Estimates{Value: "p50_ms", Low: "p50_low_ms", High: "p50_high_ms"}, Title: "Median", Label: "Median " + v.TimeName() + " (ms)", Scale: chart.Linear},
		figure.Reading{Estimates: figure.TailEstimates, Title: "Tail", Label: "p99 " + v.TimeName() + " (ms)", Scale: chart.Linear})
	c.Columns = 1 // the names of sessions need the width
	return &figure.Figure{Name: "sessions", Title: "Kinds of session", Chart: c, Caption: v.Caption(
		"The "+v.TimeName()+" of successful requests, by the kind of session that was asked for.", figure.TailBarsNote)}
}
