package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// handshakeAxes ask for something that the packets can confirm.
var handshakeAxes = []string{"session", "mutual", "hrr", "compression"}

var wireSessions = []string{"fresh", "resumed", "0rtt", "kept-alive"}

func (s *Study) sessionProfiles() []*profile {
	return s.alongside(func(p *profile) bool {
		return slices.ContainsFunc(handshakeAxes, func(key string) bool { return !p.atDefault(key) })
	}, handshakeAxes...)
}

func (s *Study) sessionsTable() *table.Table {
	profiles := s.sessionProfiles()
	t := s.experimentSheet(profiles, []string{"session"},
		numberColumns(0, "requests", "failures", "wire_fresh", "wire_resumed", "wire_0rtt", "wire_kept_alive"), textColumns("wire_features"),
		numberColumns(0, "unconfirmed"), textColumns("measure"), estimateColumns(1, "p50", "_ms"), numberColumns(1, "p95_ms"),
		estimateColumns(1, "p99", "_ms"), numberColumns(0, "server_bytes"))
	for _, p := range profiles {
		onWire := func(n int) table.Cell { return intCell(archive.Optional[int]{Value: n, Known: len(p.sessions) > 0}) }
		cells := cellsOf(p.requests, p.classes[classFailed])
		for _, session := range wireSessions {
			cells = append(cells, onWire(p.sessions[session]))
		}
		features, _ := stats.Mode(p.features)
		times, measure := p.times()
		t.add(p, p.rowFlags(), append(cells, cellsOf(features, onWire(p.wire.Departed), measure,
			stats.Median(times), stats.Percentile(times, 0.95), p99Of(times), modeCell(p.serverBytes))...)...)
	}
	return t.finish("The axes say what was asked for. The wire columns count the successes whose packets show each kind of session, and give the commonest features. "+
		"Percentiles are over all successes, whichever kind they were.", withinRunNote)
}

func (s *Study) sessionsFinding() string {
	profiles := where(s.sessionProfiles(), (*profile).hasTimes)
	if len(profiles) == 0 {
		return ""
	}
	series := s.lastSeries(where(profiles, (*profile).asAsked), handshakeAxes...)
	if len(series) == 0 {
		return ""
	}
	var clauses []string
	for _, p := range series {
		names := []string{p.on("session")}
		for _, key := range handshakeAxes[1:] {
			if !p.atDefault(key) {
				names = append(names, key)
			}
		}
		times, _ := p.times()
		clauses = append(clauses, fmt.Sprintf("%.1f ms (%s)", stats.Percentile(times, 0.5), strings.Join(names, " + ")))
	}
	_, measure := series[0].times()
	finding := fmt.Sprintf("For %s, the median %s was %s.", s.setting(series[0], profiles, handshakeAxes...), measureWords[measure], listed(clauses))
	successes := sum(profiles, func(p *profile) int { return p.requests - p.classes[classFailed] })
	read := sum(profiles, func(p *profile) (n int) {
		for _, count := range p.sessions {
			n += count
		}
		return n
	})
	switch unconfirmed := sum(profiles, func(p *profile) int { return p.wire.Departed }); {
	case unconfirmed > 0:
		return finding + fmt.Sprintf(" The packets do not show what was asked for in %s, whose profiles that leaves out.", counted(unconfirmed, "request"))
	case read == 0:
		return finding + " The archive holds nothing from the wire to confirm the kind of session."
	}
	return finding + fmt.Sprintf(" The packets confirm what was asked for in %s of %s successes.", thousands(read), thousands(successes))
}
