package tcp

import (
	"cmp"
	"slices"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

var kindNames = [...]string{repeat: "retransmission", refill: "retransmission", reordered: "reordered", duplicate: "duplicate", keepAlive: "keep-alive"}

// Ladder lists the packets in order of time, each as its sender's tap saw it.
func (t *timeline) Ladder() []fact.Segment {
	var ladder []fact.Segment
	for _, side := range []uint8{t.client, t.server} {
		numbers := t.numbering(side)
		for e := range t.sentBy(side) {
			ladder = append(ladder, t.rung(e, numbers))
		}
	}
	// A reset that only its receiver's tap saw was forged on the way.
	for _, side := range []uint8{t.client, t.server} {
		for e := range from(side, t.logNear(1-side)) {
			if t.far != nil && e.has(wire.RST) && e.twin == nil && len(t.logNear(side)) < maxLog {
				forged := t.rung(e, nil)
				forged.Forged, forged.Lost = true, false
				ladder = append(ladder, forged)
			}
		}
	}
	slices.SortStableFunc(ladder, func(a, b fact.Segment) int { return cmp.Compare(a.At, b.At) })
	return ladder
}

func (t *timeline) rung(e *event, numbers numbering) fact.Segment {
	segment := fact.Segment{
		At: e.at, FromClient: e.side == t.client, Mark: kindNames[e.kind], Lost: e.lost,
		SYN: e.has(wire.SYN), ACK: e.has(wire.ACK), FIN: e.has(wire.FIN), RST: e.has(wire.RST),
		Offset: max(e.start, 0), Acked: max(e.ack, 0), Length: int(e.length), SACK: e.sacked > max(e.ack, 0),
	}
	if e.twin != nil {
		segment.Arrived = e.twin.at
	}
	if segment.RST && t.far == nil {
		origin, _ := t.origin(e)
		segment.Forged = origin.Early
	}
	if e.length > 0 {
		segment.Number = numbers.of(segment.Offset)
		segment.Messages, _ = t.messagesIn(e)
	}
	return segment
}
