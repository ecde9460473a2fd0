package capture

import (
	"cmp"
	"slices"
	"time"

	"github.com/pqlab/pqlab/internal/wire"
)

// Segment is one packet of a connection, as a rung of its ladder.
type Segment struct {
	// At is when it was first seen, from the connection's first packet. With two
	// taps that is when it was sent, and Arrived is when it got there, or 0.
	At, Arrived        time.Duration
	FromClient         bool
	SYN, ACK, FIN, RST bool
	// Offset and Length place its payload in the sender's stream, from 0. Acked
	// is how much of the other stream it acknowledges, and SACK says that it
	// also acknowledges bytes beyond a hole.
	Offset, Acked int64
	Length        int
	SACK          bool
	// Number counts payload segments from 1, as --drop does, and is 0 without payload.
	Number int
	// Mark is empty, "retransmission", "reordered", "duplicate" or "keep-alive".
	Mark string
	// Lost says that it never arrived. One tap knows that only of packets that it saw.
	Lost bool
	// Messages names the TLS messages that it carries any part of.
	Messages []string
}

var kindNames = [...]string{repeat: "retransmission", refill: "retransmission", reordered: "reordered", duplicate: "duplicate", keepAlive: "keep-alive"}

// Ladder lists the connection's packets in order of time, up to about a
// thousand. It is empty unless the packets were kept: Pair keeps them, and an
// Analyzer does where KeepPackets says so.
func (c *Connection) Ladder() []Segment {
	t := c.timeline
	if t == nil {
		return nil
	}
	var ladder []Segment
	for _, side := range []uint8{t.client, t.server} {
		log := t.sentBy(side)
		numbers := t.numbering(side)
		for i := range log {
			if e := &log[i]; e.side == side {
				ladder = append(ladder, t.rung(e, numbers))
			}
		}
	}
	slices.SortStableFunc(ladder, func(a, b Segment) int { return cmp.Compare(a.At, b.At) })
	return ladder
}

func (t *timeline) rung(e *event, numbers numbering) Segment {
	segment := Segment{
		At: e.at, FromClient: e.side == t.client, Mark: kindNames[e.kind], Lost: e.lost,
		SYN: e.has(wire.SYN), ACK: e.has(wire.ACK), FIN: e.has(wire.FIN), RST: e.has(wire.RST),
		Offset: max(e.start, 0), Acked: max(e.ack, 0), Length: int(e.length), SACK: e.sacked > max(e.ack, 0),
	}
	if e.twin != nil {
		segment.Arrived = e.twin.at
	}
	if e.length > 0 {
		segment.Number, segment.Messages = numbers.of(segment.Offset), t.messagesIn(e)
	}
	return segment
}
