package tcp

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/transport"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

// sight is what a flow knows of the faults of its capture.
type sight struct {
	// heard says that a side reacted to packets of the other's.
	heard bool
	// blind says that payload was cut too short to tell whether it is TLS.
	blind bool
	clock transport.Clock
}

// look notes what a packet shows of the capture, before it is counted.
func (f *flow) look(e *event, segment *wire.Segment) {
	const helloPrefix, unackedSegments = 11, 64
	if kept := len(segment.Payload); kept < segment.Length {
		f.result.Hidden |= fact.SnapLength
		f.sight.blind = f.sight.blind || kept < helloPrefix
	}
	own, peer := &f.senders[e.side], &f.senders[1-e.side]
	switch {
	case peer.counts.Segments > 0 && own.counts.Segments == 0:
		if f.pool.ways.Both++; f.sight.heard {
			f.pool.ways.One--
		}
	case peer.counts.Segments > 0, f.sight.heard, !e.has(wire.ACK), e.has(wire.RST):
	// A few packets in mid-stream may just be the last before a silence.
	case e.has(wire.SYN), own.counts.SYNs > 0, own.counts.Segments > 0 && e.ack > own.acked,
		own.counts.PayloadSegments-own.counts.RepeatedPayloadSegments > unackedSegments:
		f.sight.heard = true
		f.pool.ways.One++
	}
}

// Continues reports whether a flow's first packet in a later file follows on from what it has seen.
func (f *flow) Continues(segment *wire.Segment) bool {
	f.await()
	const mostInFlight = 1 << 24
	side := f.sideOf(segment)
	own, peer := &f.senders[side], &f.senders[1-side]
	if segment.Flags&wire.SYN != 0 {
		return peer.counts.PayloadSegments == 0
	}
	if !own.based || segment.Flags&wire.ACK == 0 {
		return true
	}
	start := own.position(segment.Seq)
	if max(start-own.next, own.next-start) > mostInFlight {
		return false
	}
	if peer.counts.Segments == 0 {
		return true
	}
	// To acknowledge what no file held shows that one is missing, and to go back both ways that this is another tap's.
	ack := peer.position(segment.Ack)
	return ack <= peer.next+1 && (ack >= own.acked || start >= peer.acked-1)
}

// Mistime says that the next packet's time is unsound. Once in the log, it would spoil the round trip, and so every wait.
func (f *flow) Mistime(reason fact.Hidden) {
	f.await()
	if f.detail == nil || len(f.detail.log) == maxLog && f.detail.tls.Answered() {
		f.sight.clock.Fail(&f.result.Hidden, reason, f.result.Duration)
	} else {
		f.sight.clock.Fail(&f.result.Hidden, reason, -1)
	}
}

// findHidden works out what the capture lacks, before the time is explained.
func (f *flow) findHidden() {
	c, log := &f.result, f.detail.log
	// Where most connections lack a direction, a SYN's answer may have gone unseen too.
	lacking := f.sight.heard || f.pool.ways.MostlyOne()
	switch {
	case f.far != nil:
		return
	case lacking && f.senders[f.client].counts.Segments == 0:
		c.Hidden |= fact.NoClientPackets
	case lacking && f.senders[1-f.client].counts.Segments == 0:
		c.Hidden |= fact.NoServerPackets
	}
	f.sight.clock.CheckStamps(c, len(log), !slices.ContainsFunc(log, func(e event) bool { return e.at%time.Second != 0 }))
	const leastStep = 250 * time.Millisecond
	for i := 1; i < len(log) && c.Duration >= leastStep; i++ {
		if log[i].at-log[i-1].at >= leastStep && steppedForward(log, i) {
			f.sight.clock.Fail(&f.result.Hidden, fact.ClockStep, log[i-1].at)
			return
		}
	}
}

// steppedForward reports whether the silence before a packet passed only on the capture's clock.
// A packet that was held up looks so to its own sender's clock, but not to the other's.
func steppedForward(log []event, i int) bool {
	before, after := &log[i-1], &log[i]
	gap := after.at - before.at
	ownKnown, ownMissed := clockMissed(log, i, after.side)
	peerKnown, peerMissed := clockMissed(log, i, 1-after.side)
	if peerKnown {
		return peerMissed && (ownMissed || !ownKnown)
	}
	// No sender waits so long for an ACK without trying again.
	const longestTimeout = 2 * time.Minute
	return gap > longestTimeout && (!ownKnown || ownMissed) && before.side != after.side && before.kind == fresh &&
		before.end() > before.start && after.ack >= before.end() && !after.has(wire.RST)
}

// clockMissed reports whether a side's TCP timestamps span the silence before a packet, and whether they lack most of it.
func clockMissed(log []event, i int, side uint8) (known, missed bool) {
	var first, before, after, last *event
	for e := range from(side, log) {
		switch {
		case e.tsVal == 0 || e.kind == duplicate:
		case e.at < log[i].at && first == nil:
			first, before = e, e
		case e.at < log[i].at:
			before = e
		case after == nil:
			after, last = e, e
		default:
			last = e
		}
	}
	if before == nil || after == nil {
		return false, false
	}
	ticks := func(a, b *event) float64 { return float64(b.tsVal - a.tsVal) }
	across, all := ticks(before, after), ticks(first, last)
	// The rest of the connection bounds the length of a tick, which RFC 7323 puts between 1 ms and 1 s.
	tick := float64(time.Second)
	if rest := all - across; rest > 2 {
		tick = min(max(float64(before.at-first.at+last.at-after.at)/(rest-2), float64(time.Millisecond)), tick)
	}
	half := (log[i].at - log[i-1].at) / 2
	return true, all > 0 && (across+1)*tick < float64(after.at-before.at-half) && (all+1)*tick < float64(last.at-first.at-half)
}

// hide takes from a connection's conclusions whatever rests on what the capture lacks.
func (f *flow) hide(c *fact.Connection) {
	b := &c.Breakdown
	unread := c.TLS == nil && f.sight.blind || c.TLS != nil && c.FirstByte == 0
	if c.Hidden.Has(fact.SnapLength) && unread && c.S2C.PayloadSegments > 0 && b.Total > 0 {
		if last := len(b.Waits) - 1; b.Until == fact.UntilStall && last >= 0 {
			b.Total, b.Waits = b.Total-b.Waits[last].Cost, b.Waits[:last]
		}
		b.Until, b.Ending, c.FirstByte, c.FirstByteUnclear = fact.UntilMessage, fact.Wait{}, 0, true
	}
	f.sight.clock.Hide(c)
}
