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
	"github.com/pqlab/pqlab/analysis/experiment/effect"
	"github.com/pqlab/pqlab/analysis/experiment/loss"
	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Summary is narrow enough for a terminal. Its brief form, which also fits the height of one, ends a sweep.
var Summary = question.Question{Tables: []question.Table{
	{Name: "summary", Build: func(s *study.Study) *table.Table { return summaryTable(s, s.Profiles, english.MostDiagnoses) }},
	{Name: "brief", Build: func(s *study.Study) *table.Table { return summaryTable(s, briefRows(s), english.MostNamed) }},
}}

// briefRows has the profiles that the conclusion rests on, and then the other configurations under their conditions.
func briefRows(s *study.Study) []*study.Profile {
	const screenful = 12
	if len(s.Profiles) <= screenful {
		return s.Profiles
	}
	named := lists.Gather(effect.Leading(s), func(c study.Change) []*study.Profile { return c.With(c.Under[:1]) })
	if len(named) == 0 {
		named = s.Profiles[:1]
	}
	beside := s.Alongside(func(p *study.Profile) bool { return slices.Contains(named, p) }, axis.Columns(axis.TLS)...)
	chosen := lists.Once(slices.Concat(named, beside))
	return lists.Where(s.Profiles, func(p *study.Profile) bool { return slices.Contains(chosen[:min(len(chosen), screenful)], p) })
}

// summaryMeasures picks the columns that the data call for, under headings
// narrow enough for a terminal, and says what they hold.
func summaryMeasures(s *study.Study, rows []*study.Profile) (measures []measure, notes []string) {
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
	pick("requests", "requests")
	if s.Any(func(p *study.Profile) bool { return !p.SendsNoRequest() }) {
		pick("p50_ms", "median\nms")
		for _, tail := range []struct {
			name     string
			fraction float64
		}{{"p95", 0.95}, {"p99", 0.99}} {
			// A percentile that the requests cannot bound would be read as if they did.
			enough := func(p *study.Profile) bool {
				return len(p.TTFB) >= stats.SamplesToBound(tail.fraction, study.IntervalAlpha)
			}
			if slices.ContainsFunc(rows, enough) {
				add(quantity(tail.name+"_ms", 1, func(p *study.Profile) any { return sheet.IfKnown(p.Percentile(tail.fraction), enough(p)) }), tail.name+"\nms")
			}
		}
		notes = append(notes, "Times run to the first byte of the response.")
	}
	if s.Any(func(p *study.Profile) bool { return p.OwnClient() && !math.IsNaN(p.FromSYN.P50) }) {
		mark := "wire"
		if !s.Any((*study.Profile).QUIC) {
			mark = "SYN"
		}
		pick("p50_from_syn_ms", "median\n"+mark)
		notes = append(notes, words.Fill("The median marked "+mark+" counts from the first $opening, and so leaves out the client's start-up."))
	}
	if s.Any(func(p *study.Profile) bool { return p.SendsNoRequest() && p.HasTimes() }) {
		add(quantity("connection_ms", 1, func(p *study.Profile) any { return sheet.IfKnown(p.MedianTime(), p.SendsNoRequest()) }), "conn.\nms")
		notes = append(notes, "Connection time is the median for a handshake with no request.")
	}
	pick("failures", "failed")
	if s.Any(func(p *study.Profile) bool { return p.ShownStatus().Value >= http.StatusMultipleChoices }) {
		pick("status", "HTTP\nstatus")
	}
	if s.Any((*study.Profile).LosesByChance) && s.Any((*study.Profile).Timed) {
		pick("one_second_pct", "1 s\nlate %")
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
	if s.Any(func(p *study.Profile) bool { return len(p.FlightBytes) > 0 }) {
		pick("server_flight_bytes", "flight\nbytes")
		notes = append(notes, "The flight is the server's part of the handshake.")
	}
	if s.Any(func(p *study.Profile) bool { return !math.IsNaN(p.CountedTrips) }) {
		add(quantity("round_trips", 0, func(p *study.Profile) any { return p.CountedTrips }), "round\ntrips")
	}
	if s.Any(func(p *study.Profile) bool { return len(p.Wire.Groups) > 0 }) {
		pick("negotiated_group", "key exchange\nnegotiated")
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

func summaryTable(s *study.Study, rows []*study.Profile, mostErrors int) *table.Table {
	if len(s.Profiles) == 0 && len(s.Primitives) > 0 {
		return cost.PrimitivesTable(s)
	}
	var shown []string
	var columns []table.Column
	all := sheet.New(s, s.Axes(), lists.Map(profileMeasures, func(m measure) table.Column { return m.Column }))
	for i, key := range all.Axes {
		column, implied := all.Columns[i], slices.ContainsFunc(shown, func(earlier string) bool { return s.Implies(earlier, key) })
		preset := len(study.ValuesOn("network", s.Profiles)) > 1 && key != "network" && slices.Contains(study.GoesWith("network"), key) &&
			len(study.GroupBy([]string{"network", key}, s.Profiles)) == len(study.ValuesOn("network", s.Profiles))
		if !study.AllAtDefault(key, s.Profiles) && (key == axis.Wire || len(study.ValuesOn(key, s.Profiles)) > 1 && !implied && !preset) {
			column.Heading = axis.Of(key).Heading
			shown, columns = append(shown, key), append(columns, column)
		}
	}
	measures, notes := summaryMeasures(s, rows)
	filling := sheet.New(s, shown, lists.Map(measures, func(m measure) table.Column { return m.Column }))
	copy(filling.Columns, columns)
	for _, p := range rows {
		filling.Add(p, sheet.FlagIf(sheet.Distrust(p), p.Tail.Bounded() && p.Straddles(), sheet.Straddles), lists.Map(measures, func(m measure) any { return m.of(p) })...)
	}
	if len(rows) < len(s.Profiles) {
		notes = append(notes, fmt.Sprintf("These are %d of %s, and the report has all.", len(rows), english.Profiles(len(s.Profiles))))
	}
	t := filling.Finish(lists.WithoutBlanks([]string{strings.Join(notes, " ")})...)
	t.Headlines = lists.WithoutBlanks(append([]string{effect.Compared(s)}, conclusion(s, mostErrors)...))
	t.Notes = slices.Concat(t.Notes, english.DiagnosisNotes(s, mostErrors), summaryWarnings(s, rows), english.GapNotes(s))
	return t
}

// summaryWarnings has only those that bear on the conclusion, and that no row's flag gives.
func summaryWarnings(s *study.Study, rows []*study.Profile) (warnings []string) {
	hidden := lists.Where(s.Profiles, func(p *study.Profile) bool { return p.Disturbed() && !slices.Contains(rows, p) })
	if len(hidden) > 0 {
		warnings = append(warnings, fmt.Sprintf("This machine was too busy to time %s more, and the conclusion leaves those out.", english.Profiles(len(hidden))))
	}
	if s.Any(func(p *study.Profile) bool { return p.LosesByChance() && p.Succeeded() }) {
		warnings = append(warnings, english.SampleNotes(s)...)
	}
	return warnings
}

// Conclusion opens a report.
func Conclusion(s *study.Study) []string { return conclusion(s, english.MostNamed) }

// conclusion is a few sentences, after so many of the headlines.
func conclusion(s *study.Study, mostHeadlines int) []string {
	headlines := Headlines(s)
	if len(headlines) > mostHeadlines+1 {
		headlines = append(headlines[:mostHeadlines], "The report has more like these.")
	}
	const mostSentences = 3
	effects := effect.Conclusion(s)
	if len(effects) < mostSentences {
		effects = append(effects, loss.DelayedShare(s)...)
	}
	return slices.Concat(headlines, lists.WithoutBlanks([]string{loss.Hangs.Finding(s), OtherMeasure(s)}), effects)
}

// OtherMeasure answers a study that is about something else than the time to first byte.
func OtherMeasure(s *study.Study) string {
	if s.Lossy() {
		return ""
	}
	answer := cmp.Or(cost.Load.Finding(s), cost.Payload.Finding(s), cost.Primitives.Finding(s))
	if answer == "" && !s.Any(func(p *study.Profile) bool { return !p.SendsNoRequest() }) {
		return cost.Packetization.Finding(s)
	}
	return answer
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
