package tcp

import (
	"time"

	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

func (t *timeline) rtt() time.Duration { return t.reach[0] + t.reach[1] }

// soonestAnswer is the earliest that a side's reaction to a packet can pass the
// tap, with room for a round trip that was shorter than any sampled.
func (t *timeline) soonestAnswer(side uint8, e *event) time.Duration {
	return e.at + t.reach[side]*3/4
}

// wasNeeded reports whether the repeat at an index of the log brought the peer
// something that it lacked.
func (t *timeline) wasNeeded(index int) bool {
	resent := &t.log[index]
	if t.far != nil {
		return resent.side == t.client && resent.twin != nil && (resent.twin.isFirstCopy() || resent.twin.kind == fresh)
	}
	peer := 1 - resent.side
	soonest := t.soonestAnswer(peer, resent)
	for i := range t.log {
		e := &t.log[i]
		if e.side != peer {
			continue
		}
		answers := i > index && e.at >= soonest
		if answers && e.duplicateSACK && e.at < soonest+t.reach[peer]/2+account.ShortestPause {
			return false
		}
		if e.ack >= resent.end() {
			return answers
		}
	}
	return false
}

// inferLosses marks, with one tap, the packets that a needed repeat replaced.
func (t *timeline) inferLosses() {
	if t.far != nil {
		return
	}
	for i := range t.log {
		resent := &t.log[i]
		if resent.kind != repeat || resent.length == 0 || !t.wasNeeded(i) {
			continue
		}
		for j := range t.log[:i] {
			// A copy that was acknowledged soon enough did arrive.
			if e := &t.log[j]; e.side == resent.side && e.covers(resent.start) && !t.sackedBetween(e, j, i) {
				e.lost = true
			}
		}
	}
}

func (t *timeline) sackedBetween(sent *event, start, end int) bool {
	return first(t.log[start:end], func(e *event) bool { return e.side != sent.side && (e.sacked == sent.end() || e.ack >= sent.end()) }) != nil
}

// firstDue is when a retransmitted packet first passed the tap, or would have.
func (t *timeline) firstDue(resent *event) time.Duration {
	if resent.twin != nil && resent.side == t.server {
		for i := range t.far {
			if e := &t.far[i]; e.side == resent.side && e.covers(resent.start) {
				return e.at + resent.at - resent.twin.at
			}
		}
	}
	for i := range t.log {
		if e := &t.log[i]; e.side == resent.side && e.end() > resent.start {
			return e.at
		}
	}
	return resent.at
}

// numbersPackets reports whether a side's IPv4 identification counts this
// connection's packets, as Linux's does. A skipped number is then a packet that
// never reached the tap, which is the only trace that a lost tail leaves.
func (t *timeline) numbersPackets(side uint8) bool {
	const furthestSkip = 32
	var previous *event
	steps, single := 0, 0
	for e := range from(side, t.log) {
		// A SYN-ACK, and whatever follows a close, is not sent by the connection's own socket.
		if e.has(wire.SYN|wire.RST) || e.kind == duplicate || e.id == 0 {
			continue
		}
		if previous != nil && !previous.isMerged() {
			skip := int16(e.id - previous.id)
			if skip == 0 || skip < -furthestSkip || skip > furthestSkip {
				return false
			}
			if steps++; skip == 1 {
				single++
			}
		}
		previous = e
	}
	return single > 0 && 2*single >= steps
}

// isMerged reports whether offload may have made one frame of several packets.
func (e *event) isMerged() bool { return e.length > 1460 }

// skippedBefore counts the packets of a side that the tap missed between one
// packet, or the side's first if that is nil, and a later one.
func (t *timeline) skippedBefore(earlier, later *event) (skipped int, known bool) {
	if !t.numbersPackets(later.side) {
		return 0, false
	}
	var previous *event
	for e := range from(later.side, t.log) {
		if e.has(wire.SYN) || e.kind == duplicate || previous == nil && earlier != nil && e != earlier {
			continue
		}
		if previous != nil {
			if previous.isMerged() {
				skipped, known = 0, false
			} else {
				skipped, known = skipped+int(int16(e.id-previous.id))-1, true
			}
		}
		if previous = e; e == later {
			break
		}
	}
	return skipped, known
}
