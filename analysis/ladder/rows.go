// Package ladder shows one connection to a person: its packets in time, as text
// or as a drawing, where its time went, and what its TLS handshake held.
package ladder

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
)

var errNoPackets = errors.New("the connection's packets were not kept, so it has no ladder")

// row is one line of a ladder: a packet, a wait, or a run of packets left out.
type row struct {
	at      time.Duration
	segment *capture.Segment
	// label says what the row is, in parts that may be wrapped but not split.
	label []string
	wait  *capture.Wait
	// ending marks the sentence on how the connection was broken off.
	ending bool
	// routine marks a packet that tells nothing new, and so may be left out.
	routine bool
	// doubtful marks a packet that is not known to be lost, but gave no sign of arriving.
	doubtful bool
}

// rowsOf lays out a connection for both forms, so that they cannot disagree.
func rowsOf(c *capture.Connection) ([]row, error) {
	segments := c.Ladder()
	if len(segments) == 0 {
		return nil, errNoPackets
	}
	type sent struct {
		fromClient bool
		message    string
	}
	seen := map[sent]bool{}
	twoTaps := slices.ContainsFunc(segments, func(s capture.Segment) bool { return s.Arrived > 0 })
	rows := make([]row, len(segments))
	for i := range segments {
		s := &segments[i]
		routine := !s.Lost && s.Mark == "" && !s.SYN && !s.FIN && !s.RST && !turnsAway(s)
		for _, name := range s.Messages {
			routine = routine && seen[sent{s.FromClient, name}]
			seen[sent{s.FromClient, name}] = true
		}
		rows[i] = row{at: s.At, segment: s, label: describe(c, s), routine: routine}
		rows[i].doubtful = !s.Lost && !s.Forged && !c.Hidden.Has(fact.OneDirection) && s.Arrived == 0 && (twoTaps || c.S2C.Segments == 0 && (c.QUIC != nil || s.SYN && c.C2S.Segments == c.C2S.SYNs))
	}
	for _, wait := range slices.Concat(c.Breakdown.Waits, c.Breakdown.Later) {
		rows = placeWait(rows, &wait)
	}
	if end := &c.Ending; end.Failed() {
		after := slices.IndexFunc(rows, func(r row) bool { return r.at > end.At })
		if after < 0 {
			after = len(rows)
		}
		rows = slices.Insert(rows, after, row{at: end.At, ending: true, label: strings.Fields(printable(end.Sentence()))})
	}
	return abridge(rows), nil
}

const (
	retransmission = "retransmission"
	inferredMark   = "?"
	inferredNote   = "A name with ? is inferred from order and size, for want of keys."
)

func describe(c *capture.Connection, s *capture.Segment) []string {
	if c.QUIC != nil {
		return describeDatagram(c, s)
	}
	var label []string
	if s.Length > 0 {
		label = append(label, size(s))
	}
	for _, name := range s.Messages {
		label = append(label, messageLabel(c, s, name))
	}
	switch {
	case s.SYN && s.ACK:
		label = append(label, "SYN-ACK")
	case s.SYN:
		label = append(label, "SYN")
	case s.RST:
		label = append(label, "RST")
	case s.FIN:
		label = append(label, "FIN")
	case s.Length == 0 && s.SACK:
		label = append(label, fmt.Sprintf("ACK %d +SACK", s.Acked))
	case s.Length == 0:
		label = append(label, fmt.Sprintf("ACK %d", s.Acked))
	}
	for i := range len(label) - 1 {
		if i > 0 || s.Length == 0 {
			label[i] += ","
		}
	}
	return label
}

func size(s *capture.Segment) string {
	if s.Number > 0 {
		return fmt.Sprintf("#%d %d B", s.Number, s.Length)
	}
	return fmt.Sprintf("%d B", s.Length)
}

func messageLabel(c *capture.Connection, s *capture.Segment, name string) string {
	if c.TLS != nil && slices.ContainsFunc(c.TLS.Messages, func(m capture.Message) bool { return m.Inferred && m.Name == name && carries(c, s, m) }) {
		name += inferredMark
	}
	return printable(name)
}

// carries reports whether a packet holds any part of a message. A datagram has no one place in a stream.
func carries(c *capture.Connection, s *capture.Segment, m capture.Message) bool {
	if c.QUIC != nil {
		return m.FromClient == s.FromClient && slices.Contains(s.Messages, m.Name)
	}
	return m.FromClient == s.FromClient && m.Start < s.Offset+int64(s.Length) && s.Offset < m.End
}

// placeWait puts a wait in the silence that holds most of it.
func placeWait(rows []row, wait *capture.Wait) []row {
	// A datagram that was never sent again explains all that follows, and so its wait comes first.
	if wait.Evidence.Sign == fact.NeverResent {
		if i := slices.IndexFunc(rows, func(r row) bool {
			return r.segment != nil && r.segment.FromClient == wait.Evidence.Client && r.segment.Number > wait.Evidence.Segment
		}); i >= 0 {
			return slices.Insert(rows, i, row{at: rows[i].at, wait: wait, label: strings.Fields(waitLabel(wait) + ", never sent again")})
		}
	}
	end := wait.Start + wait.Cost
	// A wait is timed at the client, and so outlasts the server's repair. It reads best ahead of it.
	for _, r := range slices.Backward(rows) {
		if s := r.segment; wait.Recovery != "" && s != nil && s.Mark == retransmission && wait.Start < s.At && s.At <= end {
			end = s.At
			break
		}
	}
	position, at, longest := len(rows), max(wait.Start, rows[len(rows)-1].at), time.Duration(-1)
	for i := range rows {
		from, to := max(rows[i].at, wait.Start), end
		if i+1 < len(rows) {
			to = min(rows[i+1].at, end)
		}
		if to-from > longest {
			position, at, longest = i+1, (from+to)/2, to-from
		}
	}
	return slices.Insert(rows, position, row{at: at, wait: wait, label: strings.Fields(waitLabel(wait))})
}

func waitLabel(wait *capture.Wait) string {
	label := fmt.Sprintf("wait %s ms: %s", millis(wait.Cost), Causes(wait))
	if _, number, isData := strings.Cut(wait.Packet, "-data:"); isData && len(wait.Alternatives) == 0 {
		label += " #" + number
	}
	if wait.Recovery != "" {
		label += ", " + wait.Recovery
	}
	return printable(label)
}

// Causes names a wait's cause, and those that cannot be told from it.
func Causes(wait *capture.Wait) string {
	names := []string{wait.Cause}
	for _, other := range wait.Alternatives {
		if !slices.Contains(names, other) {
			names = append(names, other)
		}
	}
	return strings.Join(names, " or ")
}

// abridge folds each long run of routine packets, in a ladder that is long.
func abridge(rows []row) []row {
	const shortLadder, shortRun, context = 70, 12, 3
	if len(rows) <= shortLadder {
		return rows
	}
	var kept []row
	for len(rows) > 0 {
		run := slices.IndexFunc(rows, func(r row) bool { return !r.routine })
		if run < 0 {
			run = len(rows)
		}
		if run <= shortRun {
			run = max(run, 1)
			kept = append(kept, rows[:run]...)
		} else {
			kept = append(append(kept, rows[:context]...), fold(rows[context:run-context]))
			kept = append(kept, rows[run-context:run]...)
		}
		rows = rows[run:]
	}
	return kept
}

func fold(rows []row) row {
	var bytes int
	for _, r := range rows {
		bytes += r.segment.Length
	}
	return row{at: rows[0].at, label: []string{fmt.Sprintf("%d packets with %d B left out, none marked", len(rows), bytes)}}
}

// legend explains the notation that rows use, and owns up to what they lack.
func legend(c *capture.Connection, rows []row) []string {
	lines := []string{"#N counts a side's payload segments as --drop does. ACK N acknowledges N bytes."}
	if c.QUIC != nil {
		lines[0] = quicLegend
	}
	if slices.ContainsFunc(rows, func(r row) bool { return strings.Contains(strings.Join(r.label, ""), inferredMark) }) {
		lines = append(lines, inferredNote)
	}
	if slices.ContainsFunc(rows, func(r row) bool { return r.doubtful }) {
		lines = append(lines, "An arrow that ends in ? had given no sign of arriving when the capture ended.")
	}
	if slices.ContainsFunc(rows, func(r row) bool { return r.segment != nil && r.segment.Forged }) {
		lines = append(lines, "An arrow from mid-path is a reset that something there sent in one end's name.")
	}
	if listed, all := len(c.Ladder()), c.C2S.Segments+c.S2C.Segments; listed < all {
		lines = append(lines, fmt.Sprintf("The ladder covers %d of the connection's %d packets.", listed, all))
	}
	return lines
}

// remark is what befell a packet, or empty.
func remark(s *capture.Segment) string {
	if s.Forged {
		return "FORGED"
	} else if s.Lost {
		return strings.TrimSpace("LOST " + s.Mark)
	}
	return s.Mark
}

func millis(d time.Duration) string {
	return strconv.FormatFloat(float64(d)/float64(time.Millisecond), 'f', 2, 64)
}

// printable keeps text from packets from steering a terminal or breaking XML.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return '\uFFFD'
	}, text)
}

// wrap joins words into lines of at most width characters, cutting only a word
// that is longer than a line.
func wrap(words []string, width int) []string {
	var lines []string
	var line []rune
	for _, word := range words {
		runes := []rune(word)
		if len(line) > 0 && len(line)+1+len(runes) > width {
			lines, line = append(lines, string(line)), nil
		} else if len(line) > 0 {
			line = append(line, ' ')
		}
		for line = append(line, runes...); len(line) > width; line = line[width:] {
			lines = append(lines, string(line[:width]))
		}
	}
	return append(lines, string(line))
}
