// Package record holds what was measured, by what, and how far it can be trusted.
package record

import (
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Profiles asks what each profile measured.
var Profiles = question.Question{
	ID: "profiles", Heading: "Profiles",
	Sentence: "One row for each measured profile. Percentiles are of the time to first byte, over successes.",
	Tables: []question.Table{{Name: "profiles", Build: profilesTable, Title: "Every profile", Open: true,
		Lead: []string{"requests", "failures", "p50_ms", "p95_ms", "p99_ms", "round_trip_pct", "sub_second_pct", "one_second_pct"}}},
}

// measure is a column computed from a profile.
type measure struct {
	table.Column
	of func(*study.Profile) any
}

// quantity declares a column of numbers, and word one of text. Values are as sheet.Cell takes them.
func quantity(name string, decimals int, of func(*study.Profile) any) measure {
	return measure{table.Column{Name: name, Numeric: true, Decimals: decimals}, of}
}

func word(name string, of func(*study.Profile) any) measure {
	return measure{table.Column{Name: name}, of}
}

func classCount(name, class string) measure {
	return quantity(name, 0, func(p *study.Profile) any { return sheet.IfKnown(p.Classes[class], p.Timed()) })
}

func classShare(name, class string) measure {
	return quantity(name, 2, func(p *study.Profile) any {
		return sheet.IfKnown(stats.Percent(p.Classes[class], p.Classified()), p.Timed())
	})
}

func phase(name string, index int) measure {
	return quantity(name, 1, func(p *study.Profile) any { return p.Phases[index] })
}

func percentile(name string, fraction float64) measure {
	return quantity(name, 1, func(p *study.Profile) any { return p.Percentile(fraction) })
}

var profileMeasures = []measure{
	quantity("requests", 0, func(p *study.Profile) any { return p.Requests }),
	quantity("failures", 0, func(p *study.Profile) any { return p.Classes[study.ClassFailed] }),
	percentile("p50_ms", 0.5),
	percentile("p95_ms", 0.95),
	percentile("p99_ms", 0.99),
	quantity("p99_low_ms", 1, func(p *study.Profile) any { return p.Tail.Low }),
	quantity("p99_high_ms", 1, func(p *study.Profile) any { return p.Tail.High }),
	classCount("sub_second", study.ClassSubSecond),
	classCount("one_second", study.ClassOneSecond),
	classCount("longer", study.ClassLonger),
	classShare("one_second_pct", study.ClassOneSecond),
	quantity("one_second_predicted_pct", 2, func(p *study.Profile) any { return p.PredictedPct() }),
	quantity("syn_lost", 0, func(p *study.Profile) any { return p.SYNLost }),
	quantity("server_payload_segments", 0, func(p *study.Profile) any { return p.PayloadSegments }),
	quantity("server_flight_bytes", 0, func(p *study.Profile) any { return p.FlightBytes }),
	word("negotiated_group", func(p *study.Profile) any { return p.Wire.Groups }),
	quantity("planned_requests", 0, func(p *study.Profile) any { return p.Planned.Requests }),
	quantity("measured_loss_pct", 2, func(p *study.Profile) any { return p.MeasuredLossPct() }),
	quantity("wire_rtt_ms", 2, func(p *study.Profile) any { return stats.Percentile(p.WireRTT, 0.5) }),
	quantity("link_late_p99_ms", 3, func(p *study.Profile) any { return p.LinkLateP99 }),
	quantity("p50_low_ms", 1, func(p *study.Profile) any { return p.Median.Low }),
	quantity("p50_high_ms", 1, func(p *study.Profile) any { return p.Median.High }),
	quantity("mean_ms", 1, func(p *study.Profile) any { return p.MeanTime() }),
	percentile("p999_ms", 0.999),
	classShare("sub_second_pct", study.ClassSubSecond),
	classCount("round_trip", study.ClassRoundTrip),
	classShare("round_trip_pct", study.ClassRoundTrip),
	phase("startup_ms", study.PhaseStartup),
	phase("connect_ms", 1),
	phase("handshake_ms", 2),
	phase("response_ms", 3),
	quantity("client_payload_segments", 0, func(p *study.Profile) any { return p.ClientSegments }),
	quantity("p99_in_one_second_probability", 2, func(p *study.Profile) any { return p.Tail.InOneSecond }),
	quantity("requests_to_settle_p99", 0, func(p *study.Profile) any { return p.Tail.ToSettle }),
	phase("total_ms", study.PhaseTotal),
	quantity("successes_per_second", 1, func(p *study.Profile) any { return p.Throughput() }),
	quantity("remeasured_batches", 0, func(p *study.Profile) any { return sheet.IfKnown(p.Guard.Remeasured, p.Guard.Batches > 0) }),
	quantity("disturbed_requests", 0, func(p *study.Profile) any { return sheet.IfKnown(p.Guard.Marked, p.Guard.Batches > 0) }),
	word("syn_verdict", func(p *study.Profile) any { return p.SYNVerdict }),
	quantity("round_trips", 1, func(p *study.Profile) any { return p.CountedTrips }),
	word("diagnosis", func(p *study.Profile) any { return p.Diagnoses }),
	word("profile", func(p *study.Profile) any { return p.Planned.ID }),
	quantity("p50_from_syn_ms", 1, func(p *study.Profile) any { return p.FromSYN.P50 }),
	quantity("p95_from_syn_ms", 1, func(p *study.Profile) any { return p.FromSYN.P95 }),
	quantity("p99_from_syn_ms", 1, func(p *study.Profile) any { return p.FromSYN.P99 }),
	word("negotiated_version", func(p *study.Profile) any { return p.Wire.Versions }),
	word("browser_group", func(p *study.Profile) any { return strings.Join(p.BrowserGroups, "+") }),
	quantity("status", 0, func(p *study.Profile) any { return p.ShownStatus() }),
	word("alert", func(p *study.Profile) any { return p.UsualAlert().Alert }),
	word("alert_from", func(p *study.Profile) any { return p.UsualAlert().From }),
	word("priority", func(p *study.Profile) any { return strings.Join(p.Priorities, "+") }),
}

func profilesTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.Axes(), lists.Map(profileMeasures, func(m measure) table.Column { return m.Column }))
	for _, p := range s.Profiles {
		t.Add(p, sheet.RowFlags(p), lists.Map(profileMeasures, func(m measure) any { return m.of(p) })...)
	}
	return t.Finish(slices.Concat(english.SampleNotes(s), english.StraddleNotes(s), english.GapNotes(s), english.DatagramNotes(s))...)
}
