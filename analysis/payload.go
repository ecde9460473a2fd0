package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// payloadProfiles are those with a fixed size of response, if there are several sizes.
func (s *Study) payloadProfiles() []*profile {
	sized := where(s.profiles, func(p *profile) bool { return !math.IsNaN(p.asked("response")) })
	if len(valuesOn("response", sized)) < 2 {
		return nil
	}
	return sized
}

func (s *Study) payloadTable() *table.Table {
	profiles := s.payloadProfiles()
	t := s.experimentSheet(profiles, nil, numberColumns(0, "requests", "failures"), estimateColumns(1, "ttfb", "_ms"), estimateColumns(1, "total", "_ms"),
		numberColumns(1, "ttfb_p99_ms", "total_p99_ms"), numberColumns(0, "server_bytes", "server_flight_bytes"), numberColumns(1, "flight_share_pct"))
	for _, p := range profiles {
		total := p.samples[phaseTotal]
		t.add(p, p.rowFlags(), cellsOf(p.requests, p.classes[classFailed], p.median, stats.Median(total), p.tail.Value, stats.Percentile(total, 0.99),
			modeCell(p.serverBytes), modeCell(p.flightBytes), p.flightShare())...)
	}
	return t.finish("The response is in bytes. ttfb_ms and total_ms are the medians of the time to the first byte and of the whole request. "+
		"The share is the handshake flight's, of all that the server sent.", withinRunNote)
}

func (p *profile) flightShare() float64 {
	flight, hasFlight := stats.Mode(p.flightBytes)
	all, hasAll := stats.Mode(p.serverBytes)
	if !hasFlight || !hasAll {
		return math.NaN()
	}
	return percent(flight, all)
}

func (s *Study) payloadFinding() string {
	profiles := where(s.payloadProfiles(), (*profile).succeeded)
	// A kept connection has no handshake to set against the response.
	series := s.lastSeries(where(profiles, func(p *profile) bool { return !p.keptAlive() }), "response")
	if series == nil {
		series = s.lastSeries(profiles, "response")
	}
	if len(series) < 2 {
		return ""
	}
	bySize := func(a, b *profile) int { return cmp.Compare(a.asked("response"), b.asked("response")) }
	small, large := slices.MinFunc(series, bySize), slices.MaxFunc(series, bySize)
	finding := fmt.Sprintf("For %s, from a response of %s to one of %s, the median time to first byte went from %.1f to %.1f ms, and the whole request from %.1f to %.1f ms.",
		s.setting(small, profiles, "response"), counted(int(small.asked("response")), "byte"), thousands(int(large.asked("response"))),
		small.median.Value, large.median.Value, small.phases[phaseTotal], large.phases[phaseTotal])
	if !math.IsNaN(small.flightShare() + large.flightShare()) {
		finding += fmt.Sprintf(" The handshake's share of the server's bytes went from %.1f%% to %.1f%%.", small.flightShare(), large.flightShare())
	}
	return finding
}
