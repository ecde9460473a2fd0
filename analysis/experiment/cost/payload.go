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

// Payload asks how the handshake compares with the response.
var Payload = question.Question{
	ID: "payload", Heading: "Response size",
	Sentence: "How the handshake's cost compares with that of the response, as the response grows.",
	Tables:   []question.Table{{Name: "payload", Build: payloadTable, Title: "First byte and whole request"}},
	Figures:  []figure.Maker{payloadFigure},
	Finding:  payloadFinding, Rank: 3,
}

// PayloadProfiles are those with a fixed size of response, if there are several sizes.
func PayloadProfiles(s *study.Study) []*study.Profile {
	sized := lists.Where(s.Profiles, func(p *study.Profile) bool { return !math.IsNaN(p.Asked("response")) })
	if len(study.ValuesOn("response", sized)) < 2 {
		return nil
	}
	return sized
}

func payloadTable(s *study.Study) *table.Table {
	profiles := PayloadProfiles(s)
	t := sheet.For(s, profiles, nil, sheet.Numbers(0, "requests", "failures"), sheet.Estimate(1, "ttfb", "_ms"), sheet.Estimate(1, "total", "_ms"),
		sheet.Numbers(1, "ttfb_p99_ms", "total_p99_ms"), sheet.Numbers(0, "server_bytes", "server_flight_bytes"), sheet.Numbers(1, "flight_share_pct"))
	for _, p := range profiles {
		total := p.Samples[study.PhaseTotal]
		t.Add(p, sheet.RowFlags(p), p.Requests, p.Failures(), p.Median, stats.Median(total), p.Tail.Value, stats.Percentile(total, 0.99),
			p.ServerBytes, p.FlightBytes, p.FlightShare())
	}
	return t.Finish("The response is in bytes. ttfb_ms and total_ms are the medians of the time to the first byte and of the whole request. "+
		"The share is the handshake flight's, of all that the server sent.", english.WithinRunNote)
}

func payloadFinding(s *study.Study) string {
	profiles := lists.Where(PayloadProfiles(s), (*study.Profile).Succeeded)
	// A kept connection has no handshake to set against the response.
	series := s.LastSeries(lists.Where(profiles, func(p *study.Profile) bool { return !p.KeptAlive() }), "response")
	if series == nil {
		series = s.LastSeries(profiles, "response")
	}
	if len(series) < 2 {
		return ""
	}
	small, large := slices.MinFunc(series, study.ByAsked("response")), slices.MaxFunc(series, study.ByAsked("response"))
	finding := fmt.Sprintf("For %s, from a response of %s to one of %s, the median time to first byte went from %.1f to %.1f ms, and the whole request from %.1f to %.1f ms.",
		english.Setting(s, small, profiles, "response"), english.Counted(int(small.Asked("response")), "byte"), english.Thousands(int(large.Asked("response"))),
		small.Median.Value, large.Median.Value, small.Phases[study.PhaseTotal], large.Phases[study.PhaseTotal])
	if !math.IsNaN(small.FlightShare() + large.FlightShare()) {
		finding += fmt.Sprintf(" The handshake's share of the server's bytes went from %.1f%% to %.1f%%.", small.FlightShare(), large.FlightShare())
	}
	return finding
}

func payloadFigure(s *figure.Tables) *figure.Figure {
	v := s.View("payload", "total_ms").Along("response").Thinned(7, "response")
	if !v.Varies("response") {
		return nil
	}
	// These warnings are about p99, which is not drawn.
	for i := range v.Rows {
		v.Rows[i].Flags = slices.DeleteFunc(slices.Clone(v.Rows[i].Flags), func(f table.Flag) bool {
			return f.Name == "p99-straddles" || f.Name == "few-samples" && figure.Known(v.Rows[i].Float("total_high_ms"))
		})
	}
	levels := v.Levels("response")
	names := lists.Map(levels, func(level string) string { return size(stats.Number(level)) })
	// One scale for both shows how much of a request comes after its first byte.
	shared := func(label string, _ ...float64) chart.Axis {
		return chart.Linear(label, v.Numbers("ttfb_ms", "ttfb_high_ms", "total_ms", "total_high_ms")...)
	}
	c := figure.Against(s, v, "response", levels, names,
		figure.Reading{Estimates: figure.Estimates{Value: "ttfb_ms", Low: "ttfb_low_ms", High: "ttfb_high_ms"}, Title: "First byte", Label: "Median time (ms)", Scale: shared},
		figure.Reading{Estimates: figure.Estimates{Value: "total_ms", Low: "total_low_ms", High: "total_high_ms"}, Title: "Whole request", Label: "Median time (ms)", Scale: shared})
	return &figure.Figure{Name: "payload", Title: "Time against the size of the response", Chart: c, Caption: v.Caption(
		"Medians over successful requests, with 95% intervals within one run.", figure.LevelsNote)}
}

func size(bytes float64) string {
	switch {
	case bytes >= 1e6:
		return chart.Number(bytes/1e6) + " MB"
	case bytes >= 1e3:
		return chart.Number(bytes/1e3) + " kB"
	}
	return chart.Number(bytes) + " B"
}
