package pcapview

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/terms"
	"github.com/pqlab/pqlab/analysis/ladder"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// summary counts over any number of connections in bounded memory.
type summary struct {
	connections, tls, explained, undelayed, stalled, unclear int
	versions, groups, signatures, alerts                     tally
	endings, failures, hidden                                tally
	// unseen counts, by a line's label, the connections that could not be counted in it.
	unseen                 tally
	handshakes, features   tally
	rtt, connect, response sample
	tcp, quic              transportTotal
	causes                 map[string]*causeTotal
}

// transportTotal holds what must not be pooled over transports, since it means something else on each.
type transportTotal struct {
	connections          int
	packets              tally
	handshake, firstByte sample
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
	s.response.add(e.response())
	own, label := &s.tcp, "Segments"
	if e.QUIC != nil {
		own, label = &s.quic, "Datagrams"
	}
	own.connections++
	own.handshake.add(e.Handshake())
	own.firstByte.add(e.FirstByte)
	for _, feature := range ladder.QUICFeatures(e.Connection) {
		s.features.add(feature, 1)
	}
	seen, inferred := e.retransmissions()
	own.packets.add("retransmitted", seen)
	own.packets.add("inferred to be retransmitted", inferred)
	own.packets.add("reordered", e.C2S.Reordered+e.S2C.Reordered)
	own.packets.add("duplicated", e.C2S.Duplicates+e.S2C.Duplicates)
	own.packets.add("keep-alive", e.C2S.KeepAlives+e.S2C.KeepAlives)
	s.unseen.addIf(label, e.Hidden.Has(fact.OneDirection) || e.hidesRepeats())
	s.addEnding(&e.Ending)
	for _, reason := range ladder.Hidden(e.Hidden) {
		s.hidden.add(reason, 1)
	}
	if e.TLS != nil {
		s.addTLS(e)
	}
	blamed := e.blamed()
	if waits := e.Breakdown.Waits; blamed.Cause != "" && blamed.Cause == e.Ending.Cause() && blamed.Cost == 0 && e.Ending.How != fact.Alerted {
		s.addWaits(append(slices.Clip(waits), blamed))
	} else if e.explained() {
		s.addWaits(waits)
	}
	switch {
	case e.Hidden != 0 && e.FirstByte == 0:
		s.unseen.add("Time", 1)
	case e.FirstByteUnclear:
		s.unclear++
	case blamed.Cause == capture.CauseNone:
		s.undelayed++
	}
	if e.Breakdown.Until == fact.UntilStall {
		s.stalled++
	}
}

func (s *summary) addEnding(end *capture.Ending) {
	if s.unseen.addIf("Endings", end.How == ""); end.How == "" {
		return
	}
	name := end.How
	switch {
	case end.How == fact.Completed && end.Then == fact.WasReset:
		name = "completed and later reset"
	case end.How == fact.Unfinished:
		name = "unfinished when the capture ends"
	case end.By == fact.ByPath:
		name += " from the path"
	case end.How == fact.WentSilent && end.By != "":
		name = "silent " + end.By
	case end.By != "":
		name += " by the " + end.By
	}
	if s.endings.add(name, 1); !end.Failed() || end.After != "ClientHello" && end.Hello.Missing == 0 {
		return
	}
	kind := "key shares unknown"
	if end.Hello.PostQuantum {
		kind = "post-quantum"
	} else if end.Hello.Classical {
		kind = "classical"
	}
	if end.Hello.Segments > 1 || end.Hello.Missing > 0 {
		kind += " and split"
	}
	s.failures.add(end.How+": "+kind, 1)
}

func (s *summary) addTLS(e Entry) {
	t := e.TLS
	s.tls++
	// A handshake that failed before the server chose had nothing to see.
	chosen := t.Version != "" || !e.Ending.Failed() || e.hidesChoice()
	sealed := strings.HasPrefix(t.Version, "TLS 1.3") && !t.Decrypted
	cutShort := t.ServerFlightBytes == 0 && !e.Ending.Failed() || e.hidesChoice()
	s.versions.addIf(t.Version, t.Version != "")
	s.versions.addIf("none chosen", !chosen)
	s.unseen.addIf("Versions", chosen && t.Version == "")
	s.groups.addIf(t.Group, t.Group != "")
	s.groups.addIf("none chosen", t.Group == "" && !cutShort && e.Hidden == 0)
	s.unseen.addIf("Groups", t.Group == "" && (cutShort || e.Hidden != 0))
	s.signatures.addIf(t.Signature, t.Signature != "")
	s.unseen.addIf("Signatures", t.Signature == "" && !t.Resumed && (sealed || cutShort))
	s.unseen.addIf("Fatal alerts", sealed || e.Hidden.Has(fact.SnapLength|fact.OneDirection|fact.FramedTLS))
	s.handshakes.addIf("complete", t.Complete)
	s.handshakes.addIf("not seen to finish", !t.Complete && !ladder.HidesHandshake(e.Connection))
	s.unseen.addIf("Handshakes", ladder.HidesHandshake(e.Connection))
	s.handshakes.addIf("HelloRetryRequest", t.HRR)
	s.handshakes.addIf("resumed", t.Resumed)
	s.handshakes.addIf("decrypted", t.Decrypted)
	s.handshakes.addIf("under a cover name (ECH)", t.ECH == fact.ECHAccepted)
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

func (s *summary) writeCounts(w io.Writer, totals *capture.Totals) {
	line := func(label string, t tally) {
		text := t.String()
		if n := s.unseen[label]; n > 0 && (len(t) > 0 || label != "Fatal alerts" && label != "Datagrams") {
			text = strings.TrimPrefix(text+"; cannot tell for "+count(n, "connection"), "; ")
		}
		if text != "" {
			fmt.Fprintf(w, "%-*s%s\n", labelWidth, label, text)
		}
	}
	line("Versions", s.versions)
	line("Groups", s.groups)
	line("Signatures", s.signatures)
	line("Handshakes", s.handshakes)
	line("QUIC", s.features)
	line("Fatal alerts", s.alerts)
	line("Endings", s.endings)
	line("After a hello", s.failures)
	line("Segments", s.tcp.packets)
	line("Datagrams", s.quic.packets)
	line("Hidden by", s.hidden)
	passed := tally(maps.Collect(totals.PassedOver.All()))
	passed.add("copies from another interface", totals.Copies)
	line("Passed over", passed)
}

func (s *summary) writeTimes(w io.Writer) {
	names := []string{"round trip", "TCP connect", "TLS handshake", "QUIC handshake", "response", "SYN to first byte", "Initial to first byte"}
	var rows [][]table.Cell
	var notes []string
	for i, times := range []*sample{&s.rtt, &s.connect, &s.tcp.handshake, &s.quic.handshake, &s.response, &s.tcp.firstByte, &s.quic.firstByte} {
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
		notes = append(notes, "First byte: cannot tell for "+count(s.unclear, "connection")+", whose time is explained only up to the request. "+whyUnclear(s.terms()))
	}
	if n := s.unseen["Time"]; n > 0 {
		notes = append(notes, "The capture hides the first byte of "+count(n, "connection")+". A time that is hidden is in no percentile.")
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
		notes = append(notes, "Left out: "+count(rest, "connection")+s.terms().Fill(" whose time the capture does not show, as without an opening $opening or an answer to it."))
	}
	writeTable(w, "Cause|>connections|>waits|>total ms|>mean ms|>max ms", rows, notes)
}

func (s *summary) terms() terms.Words {
	switch s.quic.connections {
	case 0:
		return terms.TCP
	case s.connections:
		return terms.QUIC
	}
	return terms.Both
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
	const shown = 12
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
