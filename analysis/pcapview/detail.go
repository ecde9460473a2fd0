package pcapview

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/pqlab/pqlab/analysis/internal/terms"
	"github.com/pqlab/pqlab/analysis/ladder"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/table"
)

func whyUnclear(over terms.Words) string {
	http := map[terms.Words]string{terms.TCP: "HTTP/2", terms.QUIC: "HTTP/3", terms.Both: "HTTP"}[over]
	return "Without keys, a response can look like a session ticket, early hints or " + http + "'s settings; give --keylog."
}

// Title names a connection in a line.
func (e Entry) Title(withFile bool) string {
	if withFile {
		return fmt.Sprintf("%s, stream %d: %s", table.Visible(e.File), e.Stream, e.ends())
	}
	return fmt.Sprintf("Stream %d: %s", e.Stream, e.ends())
}

func (e Entry) ends() string {
	ends := e.Client.String() + " -> " + e.Server.String()
	if e.TLS != nil && e.TLS.SNI != "" {
		ends += " (" + table.Visible(e.serverName()) + ")"
	}
	if e.QUIC != nil {
		ends += " over QUIC"
	}
	return ends
}

// serverName is the name in a TLS hello, marked where it is known not to be the real one.
func (e Entry) serverName() string {
	if e.TLS.ECH == fact.ECHAccepted && e.TLS.SNI != "" {
		return shorten(e.TLS.SNI) + ", a cover"
	}
	return shorten(e.TLS.SNI)
}

// blamed is what a connection's cause names: how it was broken off, or else its largest wait.
// It has no cause where neither is known.
func (e Entry) blamed() capture.Wait {
	if name := e.Ending.Cause(); name != "" && e.Ending.How != fact.Alerted {
		if i := slices.IndexFunc(e.Breakdown.Waits, func(w capture.Wait) bool { return w.Cause == name }); i >= 0 {
			return e.Breakdown.Waits[i]
		}
		return capture.Wait{Cause: name}
	}
	if !e.explained() {
		return capture.Wait{}
	}
	largest := e.largest()
	// "none" would say that nothing went wrong.
	if largest.Cause == capture.CauseNone && (e.Hidden != 0 && e.FirstByte == 0 || e.Ending.How == fact.Alerted || e.Ending.How == fact.WentSilent) {
		largest.Cause = capture.CauseUnknown
	}
	return largest
}

// retransmissions counts those whose first try the tap saw apart from the rest.
func (e Entry) retransmissions() (seen, inferred int) {
	inferred = e.C2S.InferredRetransmissions + e.S2C.InferredRetransmissions
	return e.C2S.Retransmissions + e.S2C.Retransmissions - inferred, inferred
}

// writeFacts shows what the transport did: when, how long each phase took, and the counts.
func (e Entry) writeFacts(w io.Writer) {
	if !e.Start.IsZero() {
		fmt.Fprintf(w, "Seen from %s for %.1f ms", e.Start.UTC().Format("2006-01-02 15:04:05.000 UTC"), ms(e.Duration))
		if e.RTT > 0 {
			fmt.Fprintf(w, "; round trip %.2f ms", ms(e.RTT))
		}
		fmt.Fprintln(w)
	}
	var phases []string
	names := []string{"TCP connect", "TLS handshake", "response"}
	if e.QUIC != nil {
		names[1] = "QUIC handshake"
		fmt.Fprintln(w, "QUIC", strings.Join(ladder.QUICFeatures(e.Connection), ", "))
	}
	for i, d := range []time.Duration{e.Established, e.Handshake(), e.response()} {
		if d > 0 {
			phases = append(phases, fmt.Sprintf("%s %.2f ms", names[i], ms(d)))
		}
	}
	if len(phases) > 0 {
		fmt.Fprintln(w, strings.Join(phases, ", "))
	}
	if e.Status != 0 {
		fmt.Fprintf(w, "The first response has the HTTP status %d.\n", e.Status)
	}
	if end := &e.Ending; end.Failed() || end.How == fact.Unfinished || end.Then == fact.WasReset {
		fmt.Fprintln(w, wrap("Ending: "+end.Sentence()+".", "  "))
	}
	if e.Hidden != 0 {
		fmt.Fprintln(w, wrap("Part of this connection is unknown, hidden by "+strings.Join(ladder.Hidden(e.Hidden), " and ")+".", ""))
	} else if e.FirstByteUnclear {
		fmt.Fprintln(w, wrap("First byte: cannot tell. "+whyUnclear(terms.Of(e.Transport)), ""))
	}
	if e.C2S.SYNs == 0 && e.ClientBasis != "initial" && !e.Hidden.Has(fact.NoClientPackets) {
		fmt.Fprintln(w, terms.Of(e.Transport).Fill("The capture missed the opening $opening, so the time is not accounted for."))
	}
	if e.ClientBasis == "port" {
		fmt.Fprintln(w, "The end with the higher port is taken to be the client.")
	}
	e.writeCounts(w)
}

// hidesRepeats reports whether data may have been sent again unseen: QUIC encrypts what would show it.
func (e Entry) hidesRepeats() bool { return e.QUIC != nil && (e.TLS == nil || !e.TLS.Decrypted) }

// hidesChoice reports whether a QUIC server may have sent a ServerHello that never became whole.
func (e Entry) hidesChoice() bool {
	return e.QUIC != nil && e.TLS.Version == "" && e.Ending.How == fact.WentSilent && e.S2C.Segments > 0
}

func (e Entry) writeCounts(w io.Writer) {
	headings, notes := "Sender|>segments|>with payload|>bytes|>retransmitted|>inferred|>reordered|>duplicated|>keep-alive", []string(nil)
	if e.QUIC != nil {
		headings = "Sender|>datagrams|>with data|>bytes|>retransmitted|>inferred|>reordered|>duplicated"
	}
	if e.hidesRepeats() {
		notes = append(notes, "Without keys, only Initial packets show what was sent again, so the last four counts may be too low.")
	}
	row := func(name string, d capture.Direction, missing fact.Hidden) []table.Cell {
		cells := []table.Cell{table.Text(name)}
		counts := []int{d.Segments, d.PayloadSegments, int(d.PayloadBytes), d.Retransmissions - d.InferredRetransmissions, d.InferredRetransmissions, d.Reordered, d.Duplicates, d.KeepAlives}
		for _, n := range counts[:strings.Count(headings, "|")] {
			if cells = append(cells, table.Text(number(n))); e.Hidden.Has(missing) {
				cells[len(cells)-1] = table.Text("unknown")
			}
		}
		return cells
	}
	writeTable(w, headings, [][]table.Cell{row("client", e.C2S, fact.NoClientPackets), row("server", e.S2C, fact.NoServerPackets)}, notes)
}

// costliest returns up to n waits, in order of time.
func costliest(waits []capture.Wait, n int) []capture.Wait {
	waits = slices.SortedStableFunc(slices.Values(waits), func(a, b capture.Wait) int { return cmp.Compare(b.Cost, a.Cost) })
	waits = waits[:min(n, len(waits))]
	slices.SortStableFunc(waits, func(a, b capture.Wait) int { return cmp.Compare(a.Start, b.Start) })
	return waits
}

// writeTable takes headings between bars, with ">" before those of numbers. It
// leaves write errors to w, which keeps them.
func writeTable(w io.Writer, headings string, rows [][]table.Cell, notes []string) {
	t := table.Table{Rows: func(yield func(table.Row) error) error {
		for _, cells := range rows {
			if err := yield(table.Row{Cells: cells}); err != nil {
				return err
			}
		}
		return nil
	}}
	for heading := range strings.SplitSeq(headings, "|") {
		name, numeric := strings.CutPrefix(heading, ">")
		t.Columns = append(t.Columns, table.Column{Name: name, Numeric: numeric, Decimals: 1})
	}
	if len(rows)+len(notes) > 0 {
		fmt.Fprintln(w)
	}
	_ = t.Write(w, "text")
	for _, note := range notes {
		fmt.Fprintln(w, wrap(note, "  "))
	}
}

// wrap breaks a sentence between words, and indents the lines after the first.
func wrap(sentence, indent string) string {
	const width = 110
	lines := strings.Split(text.WrapSoft(sentence, width-len(indent)), "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	return strings.Join(lines, "\n"+indent)
}
