package ladder

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pqlab/pqlab/analysis/internal/terms"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
)

// Breakdown writes where a connection's time went, with a sentence for each wait.
func Breakdown(w io.Writer, c *capture.Connection) error {
	b := &c.Breakdown
	if b.Until == "" && c.Hidden != 0 {
		_, err := io.WriteString(w, "The time is unknown, hidden by "+strings.Join(Hidden(c.Hidden), " and ")+".\n")
		return err
	} else if b.Until == "" {
		_, err := io.WriteString(w, Unaccounted(c)+"\n")
		return err
	}
	var page strings.Builder
	entry := func(cost time.Duration, text string) { hang(&page, fmt.Sprintf("%10s ms  ", millis(cost)), text) }
	waits := func(list []capture.Wait) {
		for i := range list {
			entry(list[i].Cost, Causes(&list[i])+": "+list[i].Text)
		}
	}
	fmt.Fprintf(&page, "From %s:\n", Span(c))
	entry(b.Network, "network: the least that the exchange's turns take on this path")
	entry(b.Processing, "processing: pauses too short to be waits")
	waits(b.Waits)
	entry(b.Total, "in all")
	if len(b.Later) > 0 {
		page.WriteString("After that, and not counted above:\n")
		waits(b.Later)
	}
	_, err := io.WriteString(w, page.String())
	return err
}

// Span says where the account of a connection's time starts and ends.
func Span(c *capture.Connection) string {
	ends := map[string]string{
		fact.UntilFirstByte: "the first byte of the response", fact.UntilHandshake: "the end of the handshake",
		fact.UntilConnect: "the SYN-ACK", fact.UntilStall: "where the connection stalled", fact.UntilMessage: "the last message",
		fact.UntilEnding: "where the connection was " + c.Ending.How,
	}
	if c.QUIC != nil {
		ends[fact.UntilConnect] = "the server's first datagram"
	}
	return "the first " + terms.Of(c.Transport).Opening + " to " + cmp.Or(ends[c.Breakdown.Until], c.Breakdown.Until)
}

// Unaccounted says why a connection has no account of its time.
func Unaccounted(c *capture.Connection) string {
	return terms.Of(c.Transport).Fill("The time cannot be accounted for without the connection's opening $opening.")
}

// Hidden names what keeps part of a connection from view.
func Hidden(hidden fact.Hidden) (reasons []string) {
	for _, reason := range [...]struct {
		fact.Hidden
		words string
	}{
		{fact.SnapLength, "the snap length"}, {fact.NoClientPackets, "a missing direction (the client's)"},
		{fact.NoServerPackets, "a missing direction (the server's)"}, {fact.ClockStep, "a step of the clock"},
		{fact.NoTimestamps, "missing timestamps"}, {fact.FramedTLS, "another protocol's framing, which was not followed"},
	} {
		if hidden.Has(reason.Hidden) {
			reasons = append(reasons, reason.words)
		}
	}
	return reasons
}

// HidesHandshake reports whether a handshake may have finished where the capture cannot show it.
func HidesHandshake(c *capture.Connection) bool {
	return c.Hidden.Has(fact.SnapLength|fact.OneDirection|fact.FramedTLS) && (c.TLS == nil || !c.TLS.Complete) && !c.Ending.Failed()
}

// hang writes text wrapped to the page, to the right of a heading.
func hang(page *strings.Builder, heading, text string) {
	for _, line := range wrap(strings.Fields(printable(text)), pageWidth-len(heading)) {
		page.WriteString(heading + line + "\n")
		heading = strings.Repeat(" ", len(heading))
	}
}

// Flight writes what a connection's TLS handshake showed, and the bytes and
// segments of each message in the server's flight.
func Flight(w io.Writer, c *capture.Connection) error {
	var page strings.Builder
	if c.TLS == nil {
		page.WriteString("No TLS hello was seen.\n")
	} else {
		writeFacts(&page, c)
		writeFlight(&page, c)
	}
	_, err := io.WriteString(w, page.String())
	return err
}

func writeFacts(page *strings.Builder, c *capture.Connection) {
	tls := c.TLS
	say := func(name, value string) {
		if value != "" {
			hang(page, fmt.Sprintf("%-14s", name), value)
		}
	}
	state := []string{"incomplete"}
	if tls.Complete {
		state[0] = "complete"
	} else if HidesHandshake(c) {
		state[0] = "unknown, hidden by " + strings.Join(Hidden(c.Hidden), " and ")
	} else if c.Ending.How == "" {
		state[0] = "not seen to finish"
	}
	if tls.HRR {
		state = append(state, "after a HelloRetryRequest")
	}
	if tls.Resumed {
		state = append(state, "resumed")
	}
	if tls.Decrypted {
		state = append(state, "decrypted")
	}
	if tls.Framing == fact.FramingTDS {
		state = append(state, "inside SQL Server's TDS")
	}
	say("handshake", strings.Join(state, ", "))
	say("version", tls.Version)
	say("cipher", tls.Cipher)
	say("server name", tls.SNI+map[fact.ECH]string{
		fact.ECHAccepted: " (a cover: Encrypted Client Hello hid the real name)",
		fact.ECHOffered:  " (perhaps a cover: the client offered Encrypted Client Hello, which browsers also do as a decoy)",
	}[tls.ECH])
	say("group", tls.Group)
	say("offered", strings.Join(tls.OfferedGroups, ", "))
	say("key shares", strings.Join(tls.KeyShares, ", "))
	say("offered ALPN", strings.Join(tls.ALPN, ", "))
	say("early data", tls.EarlyData)
	say("signature", tls.Signature)
	say("compression", tls.ChainCompression)
	for i, link := range tls.Chain {
		say("certificate "+strconv.Itoa(i+1)+" ", fmt.Sprintf("%s: %s key, signed with %s, %d B",
			cmp.Or(link.Subject, "no subject"), cmp.Or(link.Key, "unknown"), cmp.Or(link.Signature, "unknown"), link.Bytes))
	}
	for _, alert := range tls.Alerts {
		level := "warning"
		if alert.Fatal {
			level = "fatal"
		}
		say("alert", fmt.Sprintf("%s (%s) from the %s", alert.Name, level, fact.Side(alert.FromClient)))
	}
}

// serverFlight lists the server's messages from ServerHello to the end of its
// flight or, where that never came, to the last one seen.
func serverFlight(c *capture.Connection) (flight []capture.Message) {
	tls := c.TLS
	for _, m := range tls.Messages {
		if m.FromClient || len(flight) == 0 && m.Name != "ServerHello" {
			continue
		}
		if c.QUIC == nil && len(flight) > 0 && tls.ServerFlightBytes > 0 && m.End > flight[0].Start+int64(tls.ServerFlightBytes) {
			break
		}
		if flight = append(flight, m); c.QUIC != nil && m.Name == "Finished" {
			break
		}
	}
	return flight
}

func writeFlight(page *strings.Builder, c *capture.Connection) {
	flight := serverFlight(c)
	if len(flight) == 0 {
		return
	}
	segments := c.Ladder()
	// QUIC sends lost data under new numbers, so that no range of them holds a message.
	if c.QUIC != nil && c.S2C.Retransmissions > 0 {
		segments = nil
	}
	line := func(name string, bytes any, count, numbers string) {
		page.WriteString(strings.TrimRight(fmt.Sprintf("%-28s %7v %9s  %s", name, bytes, count, numbers), " ") + "\n")
	}
	page.WriteString("\n")
	line("server flight", "bytes", terms.Of(c.Transport).Packet+"s", "")
	var sum int
	for _, m := range flight {
		name := printable(m.Name)
		if m.Inferred {
			name += inferredMark
		}
		_, numbers := carriers(c, segments, m)
		line("  "+name, m.Length, known(m.Segments), numbers)
		sum += m.Length
	}
	switch total := c.TLS.ServerFlightBytes; {
	case total > 0:
		whole := flight
		if c.QUIC == nil {
			whole = []capture.Message{{Start: flight[0].Start, End: flight[0].Start + int64(total)}}
			line("  record headers", total-sum, "", "")
		}
		count, numbers := carriers(c, segments, whole...)
		line("  in all", total, known(count), numbers)
	case c.QUIC != nil && !c.TLS.Decrypted:
		page.WriteString("The flight's other messages cannot be read without keys.\n")
	case c.Hidden != 0 || c.Ending.How == "":
		page.WriteString("The capture does not show the flight's end.\n")
	default:
		page.WriteString("The flight never ended.\n")
	}
	if slices.ContainsFunc(flight, func(m capture.Message) bool { return m.Inferred }) {
		page.WriteString(inferredNote + "\n")
	}
}

// carriers counts and names the packets that first carried some messages of the server's.
func carriers(c *capture.Connection, segments []capture.Segment, messages ...capture.Message) (count int, numbers string) {
	var found []int
	for _, s := range segments {
		if s.Number > 0 && s.Mark != retransmission && slices.ContainsFunc(messages, func(m capture.Message) bool { return carries(c, &s, m) }) {
			found = append(found, s.Number)
		}
	}
	if len(found) == 0 {
		return 0, ""
	}
	first, last := slices.Min(found), slices.Max(found)
	if first == last {
		return 1, fmt.Sprintf("#%d", first)
	}
	if count = last - first + 1; c.QUIC != nil { // other datagrams may lie between
		count = len(found)
	}
	return count, fmt.Sprintf("#%d to #%d", first, last)
}

func known(count int) string {
	if count == 0 {
		return ""
	}
	return strconv.Itoa(count)
}
