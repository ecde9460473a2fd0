package record

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/experiment/cost"
	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Summary is the table that ends a sweep, narrow enough for a terminal.
var Summary = question.Question{Tables: []question.Table{{Name: "summary", Build: summaryTable}}}

// summaryMeasures picks the columns that the data call for, under headings
// narrow enough for a terminal, and says what they hold.
func summaryMeasures(s *study.Study) (measures []measure, notes []string) {
	add := func(m measure, heading string) {
		m.Heading = heading
		measures = append(measures, m)
	}
	pick := func(name, heading string) {
		at := slices.IndexFunc(profileMeasures, func(m measure) bool { return m.Name == name })
		if at < 0 {
			panic(table.UnknownName{Kind: "column of the table profiles", Name: name})
		}
		add(profileMeasures[at], heading)
	}
	words := english.Terms(s.Profiles...)
	pick("requests", "n")
	if s.Any(func(p *study.Profile) bool { return !p.SendsNoRequest() }) {
		pick("p50_ms", "p50\nms")
		pick("p95_ms", "p95\nms")
		pick("p99_ms", "p99\nms")
		notes = append(notes, "Percentiles are of the time to first byte, over successes.")
	}
	if s.Any(func(p *study.Profile) bool { return p.OwnClient() && !math.IsNaN(p.FromSYN.P50) }) {
		mark := "wire"
		if !s.Any((*study.Profile).QUIC) {
			mark = "SYN"
		}
		for _, name := range []string{"p50", "p95", "p99"} {
			pick(name+"_from_syn_ms", name+"\n"+mark)
		}
		notes = append(notes, words.Fill("Those marked "+mark+" count from the first $opening, in ms, and so leave out the client's start-up."))
	}
	if s.Any(func(p *study.Profile) bool { return p.SendsNoRequest() && p.HasTimes() }) {
		add(quantity("connection_ms", 1, func(p *study.Profile) any { return sheet.IfKnown(p.MedianTime(), p.SendsNoRequest()) }), "conn.\nms")
		notes = append(notes, "Connection time is the median for a handshake with no request.")
	}
	pick("failures", "failed")
	if s.Any(func(p *study.Profile) bool { return p.ShownStatus().Value >= http.StatusMultipleChoices }) {
		pick("status", "HTTP\nstatus")
	}
	if s.Lossy() && s.Any((*study.Profile).Timed) {
		pick("one_second_pct", "~1 s\n%")
		if s.Any((*study.Profile).TCP) {
			pick("one_second_predicted_pct", "pred.\n%")
		}
		if s.Any(func(p *study.Profile) bool { return !math.IsNaN(p.PredictedPct()) }) {
			notes = append(notes, "The share delayed by about 1 s stands beside its prediction, 1-(1-p)^2: the chance of losing the SYN or the SYN-ACK at loss p.")
		}
		notes = append(notes, english.PredictionNotes(s)...)
	}
	if s.Any((*study.Profile).Loaded) {
		pick("successes_per_second", "ok\n/s")
	}
	if s.Any(func(p *study.Profile) bool { return p.Loaded() && math.IsNaN(p.Throughput()) }) {
		notes = append(notes, english.RateNote)
	}
	if s.Any(func(p *study.Profile) bool { return p.Load.Saturated != "" }) {
		add(quantity("client_cores", 2, func(p *study.Profile) any { return p.Load.ClientCores }), "client\ncores")
		add(quantity("server_cores", 2, func(p *study.Profile) any { return p.Load.ServerCores }), "server\ncores")
		add(word("saturated", func(p *study.Profile) any { return p.Load.Saturated }), "")
	}
	if cost.PayloadProfiles(s) != nil {
		pick("total_ms", "total\np50 ms")
	}
	if cost.ChainProfiles(s) != nil {
		pick("server_flight_bytes", "flight\nbytes")
		add(quantity("round_trips", 1, func(p *study.Profile) any { return p.RoundTrips }), "round\ntrips")
		notes = append(notes, words.Fill("Round trips run from the first $opening to the first byte."))
	}
	// Operations and segments are an experiment each, and a terminal has room for one.
	if medians := cost.HandshakeOperations(s); len(medians) > 0 && !s.Lossy() {
		for _, name := range cost.OperationNames {
			add(quantity(name+"_us", 0, func(p *study.Profile) any {
				micros, timed := medians[p][name]
				return sheet.IfKnown(micros, timed)
			}), name+"\nµs")
		}
		notes = append(notes, "Operations are the medians of `openssl speed` for the row's group and certificate; the primitives table has all.")
	} else if len(s.Primitives) == 0 && s.Any(func(p *study.Profile) bool { return p.SendsNoRequest() && len(p.PayloadSegments) > 0 }) {
		pick("client_payload_segments", words.Fill("client\n$packets"))
		pick("server_payload_segments", words.Fill("server\n$packets"))
		notes = append(notes, words.Fill("$Packets are those with a payload, on a connection that lost nothing."))
	} else if len(s.Primitives) > 0 {
		notes = append(notes, "The primitives table has the timings of cryptographic operations.")
	}
	return measures, notes
}

func summaryTable(s *study.Study) *table.Table {
	if len(s.Profiles) == 0 && len(s.Primitives) > 0 {
		return cost.PrimitivesTable(s)
	}
	var shown, common []string
	var columns []table.Column
	all := sheet.New(s, s.Axes(), lists.Map(profileMeasures, func(m measure) table.Column { return m.Column }))
	for i, key := range all.Axes {
		switch values, column := study.ValuesOn(key, s.Profiles), all.Columns[i]; {
		case study.AllAtDefault(key, s.Profiles):
		case len(values) == 1 && values[0] != "" && key != axis.Wire:
			common = append(common, column.Name+"="+values[0])
		case key == axis.Wire, len(values) > 1 && !slices.ContainsFunc(shown, func(earlier string) bool { return s.Implies(earlier, key) }):
			column.Heading = axis.Of(key).Heading
			shown, columns = append(shown, key), append(columns, column)
		}
	}
	measures, notes := summaryMeasures(s)
	t := tableOfProfiles(s, shown, measures)
	copy(t.Columns, columns)
	if trust := guardValidity(s); trust.measured {
		t.Notes = slices.Insert(t.Notes, 0, trust.detail)
	}
	if len(common) > 0 {
		t.Notes = slices.Insert(t.Notes, 0, "Every row: "+strings.Join(common, ", ")+".")
	}
	if s.Measured() && len(notes) > 0 {
		t.Notes = slices.Insert(t.Notes, 0, strings.Join(notes, " "))
	}
	t.Headlines, t.Notes = Headlines(s), append(english.DiagnosisNotes(s), t.Notes...)
	return t
}

// Headlines are what a reader must know before any figure. They open the summary and the findings.
func Headlines(s *study.Study) []string {
	sentences := refusalSentences(s)
	if wire := wireValidity(s); wire.fail {
		sentences = append(sentences, wire.detail)
	}
	return append(sentences, browserSentences(s)...)
}

// refusalSentences name each pair of ends that did not get along, alerts first.
// A broken path has a finding of its own.
func refusalSentences(s *study.Study) []string {
	var alerts, others []string
	for _, pool := range study.GroupBy(append(axis.Columns(axis.End), "tls"), s.Profiles) {
		refusals := lists.Pool(pool, func(p *study.Profile) map[study.Refusal]int { return p.Refusals })
		errors := lists.Pool(pool, func(p *study.Profile) map[string]int { return p.Errors })
		p, requests := pool[0], lists.Sum(pool, func(p *study.Profile) int { return p.Requests })
		opening := "With " + p.On("tls")
		if p.On("group") != "" && p.On("cert") != "" {
			opening += fmt.Sprintf(" (%s, %s)", p.On("group"), p.On("cert"))
		}
		failed := func(n int) string {
			return fmt.Sprintf("%s of %s failed.", english.Thousands(n), english.Counted(requests, "request"))
		}
		for _, r := range slices.SortedFunc(maps.Keys(refusals), study.Refusal.Compare) {
			if r.Status == 0 {
				alerts = append(alerts, fmt.Sprintf("%s, %s could not connect to %s: the %s sent the alert %s, and %s",
					opening, english.ClientName(p), english.ServerName(p), cmp.Or(r.From, "connection's other end"), r.Alert, failed(refusals[r])))
			} else {
				others = append(others, fmt.Sprintf("%s, %s answered %s with HTTP status %d, and %s", opening, english.ServerName(p), english.ClientName(p), r.Status, failed(refusals[r])))
			}
		}
		if text, _ := stats.Mode(errors); len(refusals) == 0 && lists.Sum(pool, (*study.Profile).Failures) == requests && !slices.ContainsFunc(pool, (*study.Profile).AltersPath) {
			others = append(others, fmt.Sprintf("%s, every request of %s to %s failed, most often with: %s.", opening, english.ClientName(p), english.ServerName(p), strings.TrimSuffix(text, ".")))
		}
	}
	sentences := append(alerts, others...)
	if rest := len(sentences) - english.MostDiagnoses; rest > 0 {
		return append(sentences[:english.MostDiagnoses], fmt.Sprintf("The profiles table has %d more like these.", rest))
	}
	return sentences
}

// browserSentences say where a user's server keeps its post-quantum group from browsers.
func browserSentences(s *study.Study) (sentences []string) {
	for _, p := range lists.Where(s.Profiles, func(p *study.Profile) bool { return p.AsAsked() && study.PostQuantum.MatchString(p.On("group")) }) {
		for _, group := range p.BrowserGroups {
			if group == "none" {
				sentences = append(sentences, fmt.Sprintf("With %s, %s refuses a client that offers what browsers offer.", p.On("tls"), english.ServerName(p)))
			} else if !study.PostQuantum.MatchString(group) {
				sentences = append(sentences, fmt.Sprintf("With %s, %s gives %s to a client that offers what browsers offer.", p.On("tls"), english.ServerName(p), group))
			}
		}
	}
	sentences = lists.Distinct(sentences)
	return slices.Clip(sentences[:min(len(sentences), english.MostDiagnoses)])
}
