package analysis

import (
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// measure is a column computed from a profile.
type measure struct {
	table.Column
	of func(*profile) table.Cell
}

func count(name string, of func(*profile) int) measure {
	return measure{table.Column{Name: name, Numeric: true}, func(p *profile) table.Cell { return table.Int(of(p)) }}
}

func quantity(name string, decimals int, of func(*profile) float64) measure {
	return measure{table.Column{Name: name, Numeric: true, Decimals: decimals}, func(p *profile) table.Cell { return table.Float(of(p)) }}
}

func classCount(name, class string) measure {
	return measure{table.Column{Name: name, Numeric: true}, func(p *profile) table.Cell {
		return intCell(archive.Optional[int]{Value: p.classes[class], Known: p.timed()})
	}}
}

func classShare(name, class string) measure {
	return measure{table.Column{Name: name, Numeric: true, Decimals: 2}, func(p *profile) table.Cell {
		return floatCell(archive.Optional[float64]{Value: percent(p.classes[class], p.classified()), Known: p.timed()})
	}}
}

func phase(name string, index int) measure {
	return quantity(name, 1, func(p *profile) float64 { return p.phases[index] })
}

func percentile(name string, fraction float64) measure {
	return quantity(name, 1, func(p *profile) float64 { return p.percentile(fraction) })
}

func typical(name string, counts func(*profile) map[int]int) measure {
	return measure{table.Column{Name: name, Numeric: true}, func(p *profile) table.Cell {
		return modeCell(counts(p))
	}}
}

func word(name string, of func(*profile) string) measure {
	return measure{table.Column{Name: name}, func(p *profile) table.Cell { return table.Text(of(p)) }}
}

func commonest(name string, counts func(*profile) map[string]int) measure {
	return word(name, func(p *profile) string {
		mode, _ := stats.Mode(counts(p))
		return mode
	})
}

var profileMeasures = []measure{
	count("requests", func(p *profile) int { return p.requests }),
	count("failures", func(p *profile) int { return p.classes[classFailed] }),
	percentile("p50_ms", 0.5),
	percentile("p95_ms", 0.95),
	percentile("p99_ms", 0.99),
	quantity("p99_low_ms", 1, func(p *profile) float64 { return p.tail.Low }),
	quantity("p99_high_ms", 1, func(p *profile) float64 { return p.tail.High }),
	classCount("sub_second", classSubSecond),
	classCount("one_second", classOneSecond),
	classCount("longer", classLonger),
	classShare("one_second_pct", classOneSecond),
	quantity("one_second_predicted_pct", 2, (*profile).predictedPct),
	{table.Column{Name: "syn_lost", Numeric: true}, func(p *profile) table.Cell { return intCell(p.synLost) }},
	typical("server_payload_segments", func(p *profile) map[int]int { return p.payloadSegments }),
	typical("server_flight_bytes", func(p *profile) map[int]int { return p.flightBytes }),
	commonest("negotiated_group", func(p *profile) map[string]int { return p.wire.Groups }),
	count("planned_requests", func(p *profile) int { return p.planned.Requests }),
	quantity("measured_loss_pct", 2, (*profile).measuredLossPct),
	quantity("wire_rtt_ms", 2, func(p *profile) float64 { return stats.Percentile(p.wireRTT, 0.5) }),
	{table.Column{Name: "link_late_p99_ms", Numeric: true, Decimals: 3}, func(p *profile) table.Cell { return floatCell(p.linkLateP99) }},
	quantity("p50_low_ms", 1, func(p *profile) float64 { return p.median.Low }),
	quantity("p50_high_ms", 1, func(p *profile) float64 { return p.median.High }),
	quantity("mean_ms", 1, func(p *profile) float64 { return stat.Mean(p.ttfb, nil) }),
	percentile("p999_ms", 0.999),
	classShare("sub_second_pct", classSubSecond),
	classCount("round_trip", classRoundTrip),
	classShare("round_trip_pct", classRoundTrip),
	phase("startup_ms", phaseStartup),
	phase("connect_ms", 1),
	phase("handshake_ms", 2),
	phase("response_ms", 3),
	typical("client_payload_segments", func(p *profile) map[int]int { return p.clientSegments }),
	quantity("p99_in_one_second_probability", 2, func(p *profile) float64 { return p.tail.inOneSecond }),
	quantity("requests_to_settle_p99", 0, func(p *profile) float64 { return p.tail.toSettle }),
	phase("total_ms", phaseTotal),
	quantity("successes_per_second", 1, (*profile).throughput),
	guardCount("remeasured_batches", func(g interference) int { return g.remeasured }),
	guardCount("disturbed_requests", func(g interference) int { return g.marked }),
	word("syn_verdict", func(p *profile) string { return p.synVerdict }),
	quantity("round_trips", 1, func(p *profile) float64 { return p.countedTrips }),
	word("diagnosis", (*profile).usualDiagnosis),
	word("profile", func(p *profile) string { return p.planned.ID }),
	quantity("p50_from_syn_ms", 1, func(p *profile) float64 { return p.fromSYN.p50 }),
	quantity("p95_from_syn_ms", 1, func(p *profile) float64 { return p.fromSYN.p95 }),
	quantity("p99_from_syn_ms", 1, func(p *profile) float64 { return p.fromSYN.p99 }),
	commonest("negotiated_version", func(p *profile) map[string]int { return p.wire.Versions }),
	word("browser_group", func(p *profile) string { return strings.Join(p.browserGroups, "+") }),
	{table.Column{Name: "status", Numeric: true}, func(p *profile) table.Cell { return intCell(p.shownStatus()) }},
	word("alert", func(p *profile) string { return p.usualAlert().alert }),
	word("alert_from", func(p *profile) string { return p.usualAlert().from }),
	word("priority", func(p *profile) string { return strings.Join(p.priorities, "+") }),
}

func (s *Study) profilesTable() *table.Table {
	return s.tableOfProfiles(s.axes(measureColumns(profileMeasures)), profileMeasures)
}

func (s *Study) tableOfProfiles(axes []axis, measures []measure) *table.Table {
	t := newSheet(axes, measureColumns(measures))
	for _, p := range s.profiles {
		var cells []table.Cell
		for _, m := range measures {
			cells = append(cells, m.of(p))
		}
		t.add(p, p.rowFlags(), cells...)
	}
	return t.finish(slices.Concat(s.sampleNotes(), s.straddleNotes(), s.gapNotes())...)
}

func modeCell(counts map[int]int) table.Cell {
	mode, known := stats.Mode(counts)
	return intCell(archive.Optional[int]{Value: mode, Known: known})
}

func measureColumns(measures []measure) (columns []table.Column) {
	for _, m := range measures {
		columns = append(columns, m.Column)
	}
	return columns
}

func intCell(o archive.Optional[int]) table.Cell {
	if !o.Known {
		return table.Cell{}
	}
	return table.Int(o.Value)
}

func floatCell(o archive.Optional[float64]) table.Cell {
	if !o.Known {
		return table.Cell{}
	}
	return table.Float(o.Value)
}
