package pcapview

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// summary counts over any number of connections in bounded memory.
type summary struct {
	connections, tls, explained, undelayed, stalled, unclear int
	versions, groups, signatures, alerts                     tally
	handshakes, tcp                                          tally
	rtt, connect, handshake, response, firstByte             sample
	causes                                                   map[string]*causeTotal
}

// causeTotal has its times in milliseconds.
type causeTotal struct {
	connections, waits, doubtful int
	total, longest               float64
	// lastSeen keeps a connection with several such waits from counting twice.
	lastSeen int
}

func (s *summary) add(e Entry) {
	s.connections++
	s.rtt.add(e.RTT)
	s.connect.add(e.Established)
	s.handshake.add(e.handshake())
	s.response.add(e.response())
	s.firstByte.add(e.FirstByte)
	s.tcp.add("retransmitted", e.C2S.Retransmissions+e.S2C.Retransmissions)
	s.tcp.add("reordered", e.C2S.Reordered+e.S2C.Reordered)
	s.tcp.add("duplicated", e.C2S.Duplicates+e.S2C.Duplicates)
	s.tcp.add("keep-alive", e.C2S.KeepAlives+e.S2C.KeepAlives)
	if e.TLS != nil {
		s.addTLS(e.TLS)
	}
	if e.explained() {
		s.addWaits(e.Breakdown.Waits)
	}
	if e.FirstByteUnclear {
		s.unclear++
	} else if e.explained() && len(e.Breakdown.Waits) == 0 {
		s.undelayed++
	}
	if e.Breakdown.Until == fact.UntilStall {
		s.stalled++
	}
}

func (s *summary) addTLS(t *capture.TLS) {
	s.tls++
	s.versions.add(cmp.Or(t.Version, "not seen"), 1)
	s.groups.add(cmp.Or(t.Group, "not seen"), 1)
	s.signatures.addIf(t.Signature, t.Signature != "")
	s.handshakes.addIf("complete", t.Complete)
	s.handshakes.addIf("not seen to finish", !t.Complete)
	s.handshakes.addIf("HelloRetryRequest", t.HRR)
	s.handshakes.addIf("resumed", t.Resumed)
	s.handshakes.addIf("decrypted", t.Decrypted)
	if t.EarlyData != "" {
		s.handshakes.add("0-RTT "+t.EarlyData, 1)
	}
	for _, alert := range t.Alerts {
		s.alerts.addIf(alert.Name+" from the "+fact.Side(alert.FromClient), alert.Fatal)
	}
}

func (s *summary) addWaits(waits []capture.Wait) {
	s.explained++
	for _, wait := range waits {
		if s.causes[wait.Cause] == nil {
			s.causes[wait.Cause] = new(causeTotal)
		}
		c := s.causes[wait.Cause]
		if c.lastSeen != s.connections {
			c.lastSeen = s.connections
			c.connections++
		}
		if c.waits++; len(wait.Alternatives) > 0 {
			c.doubtful++
		}
		c.total, c.longest = c.total+ms(wait.Cost), max(c.longest, ms(wait.Cost))
	}
}

func (s *summary) writeCounts(w io.Writer) {
	line := func(label string, t tally) {
		if len(t) > 0 {
			fmt.Fprintf(w, "%-*s%s\n", labelWidth, label, t)
		}
	}
	line("Versions", s.versions)
	line("Groups", s.groups)
	line("Signatures", s.signatures)
	line("Handshakes", s.handshakes)
	line("Fatal alerts", s.alerts)
	line("Segments", s.tcp)
}

func (s *summary) writeTimes(w io.Writer) {
	names := []string{"round trip", "TCP connect", "TLS handshake", "response", "SYN to first byte"}
	var rows [][]table.Cell
	var notes []string
	for i, times := range []*sample{&s.rtt, &s.connect, &s.handshake, &s.response, &s.firstByte} {
		if times.n == 0 {
			continue
		}
		row := []table.Cell{table.Text(names[i]), table.Text(number(times.n))}
		for _, p := range []float64{0.5, 0.95, 0.99} {
			row = append(row, table.Float(times.percentile(p)))
		}
		rows = append(rows, append(row, table.Float(times.longest)))
		if enough := stats.SamplesToBound(0.99, 0.05); times.n < enough {
			notes = append(notes, fmt.Sprintf("A p99 of fewer than %d connections is rough.", enough))
		} else if times.buckets != nil {
			notes = append(notes, fmt.Sprintf("Percentiles of over %s connections are within 0.1%%.", number(exactSamples)))
		}
	}
	if s.stalled > 0 {
		notes = append(notes, count(s.stalled, "connection")+" stalled. A phase that never ended is in no percentile.")
	}
	if s.unclear > 0 {
		notes = append(notes, "First byte: cannot tell for "+count(s.unclear, "connection")+", whose time is explained only up to the request. "+whyUnclear)
	}
	slices.Sort(notes)
	writeTable(w, "Time (ms)|>connections|>p50|>p95|>p99|>max", rows, slices.Compact(notes))
}

func (s *summary) writeCauses(w io.Writer) {
	names := slices.SortedFunc(maps.Keys(s.causes), func(a, b string) int {
		return cmp.Or(cmp.Compare(s.causes[b].total, s.causes[a].total), cmp.Compare(a, b))
	})
	var rows [][]table.Cell
	var notes []string
	doubtful := tally{}
	for _, name := range names {
		c := s.causes[name]
		doubtful.add(name, c.doubtful)
		rows = append(rows, []table.Cell{
			table.Text(name), table.Text(number(c.connections)), table.Text(number(c.waits)),
			table.Float(c.total), table.Float(c.total / float64(c.waits)), table.Float(c.longest),
		})
	}
	if s.undelayed > 0 {
		rows = append(rows, []table.Cell{table.Text(capture.CauseNone), table.Text(number(s.undelayed)), {}, {}, {}, {}})
	}
	if len(doubtful) > 0 {
		notes = append(notes, "Waits that this vantage point cannot tell from another cause: "+doubtful.String()+".")
	}
	if rest := s.connections - s.explained; rest > 0 {
		notes = append(notes, "Left out: "+count(rest, "connection")+" whose opening was not captured, or never answered.")
	}
	writeTable(w, "Cause|>connections|>waits|>total ms|>mean ms|>max ms", rows, notes)
}

// tally counts by name. The names are the analyser's, so they are bounded in number.
type tally map[string]int

func (t *tally) add(name string, n int) {
	if n == 0 {
		return
	}
	if *t == nil {
		*t = tally{}
	}
	(*t)[name] += n
}

func (t *tally) addIf(name string, holds bool) {
	if holds {
		t.add(name, 1)
	}
}

// String lists the commonest names first.
func (t tally) String() string {
	const shown = 8
	names := slices.SortedFunc(maps.Keys(t), func(a, b string) int { return cmp.Or(t[b]-t[a], cmp.Compare(a, b)) })
	var parts []string
	others := 0
	for i, name := range names {
		if i < shown {
			parts = append(parts, name+" ("+number(t[name])+")")
		} else {
			others += t[name]
		}
	}
	if others > 0 {
		parts = append(parts, "others ("+number(others)+")")
	}
	return strings.Join(parts, ", ")
}
