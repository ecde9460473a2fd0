package tcp

import (
	"cmp"

	"github.com/pqlab/pqlab/capture/internal/account"
)

// optionRoom is how much SACK blocks can shorten a segment.
const optionRoom = 40

// agreedSize is the payload of a full segment, by both SYNs.
func (t *timeline) agreedSize() int32 {
	const ethernetMSS, leastMSS, timestampOption = 1460, 48, 12
	a, b := t.offers[0], t.offers[1]
	size := int32(max(min(cmp.Or(a.mss, b.mss, ethernetMSS), cmp.Or(b.mss, a.mss, ethernetMSS)), leastMSS))
	if a.timestamps && b.timestamps {
		size -= timestampOption
	}
	return size
}

// segmentSize is the payload of a side's full segment, at a place in its stream.
// It is under the agreed size where the sender knows of a narrower path, which
// shows as a segment cut again, or as a run of equal ones and none larger.
func (t *timeline) segmentSize(side uint8, offset int64) int32 {
	const leastRun = 1000
	size := t.agreedSize()
	var largest, run int32
	var previous *event
	for e := range t.sentBy(side) {
		if e.length == 0 {
			continue
		}
		if e.kind == repeat && e.start < offset && previous != nil {
			if original, _ := t.recut(e); original != nil && original.start == e.start {
				return e.length
			}
		}
		if previous != nil && previous.end() == e.start && previous.length == e.length {
			run = max(run, e.length)
		}
		largest, previous = max(largest, e.length), e
	}
	if run == largest && run >= leastRun {
		return min(size, run)
	}
	return size
}

// recut finds the packet that a retransmission replaces, if the sender has since
// learnt that the path cannot carry one so large. It also says whether timers
// had to find that out.
func (t *timeline) recut(resent *event) (original *event, byProbing bool) {
	const leastCut = 200 // no path is narrower
	wholeTries, straddled := 0, false
	for e := range t.sentBy(resent.side) {
		switch {
		case e.length == 0:
		case original == nil && e.covers(resent.start):
			original, wholeTries = e, 1
		case original != nil && !straddled && e.start < original.start && e.covers(original.start) && e.length < original.length:
			// Some senders cut the whole stream anew, so only the first piece starts where its original did.
			straddled = true
			if earlier, probed := t.recut(e); earlier != nil {
				return original, probed
			}
		case original == nil || e.start != original.start || e.length < leastCut:
		case e.length < min(original.length, t.agreedSize())-optionRoom, // offload merges first tries
			e.length < original.length && original.length <= t.agreedSize() && e.sacked == 0:
			return original, wholeTries > 1
		default:
			wholeTries++
		}
	}
	return nil, false
}

// lostAfterCutting reports whether a retransmission's bytes had already been sent in a segment that fitted.
func (t *timeline) lostAfterCutting(resent *event) bool {
	sent := resent
	if resent.side == t.server && resent.twin != nil {
		sent = resent.twin
	}
	for e := range t.sentBy(resent.side) {
		if e == sent {
			break
		} else if e.kind == repeat && e.lost && e.covers(sent.start) && e.length <= sent.length {
			return true
		}
	}
	return false
}

// refillsInPieces is recut for the receiver's tap, which never saw the original:
// a hole of one full segment was filled by two, or by one of a new, smaller full size.
func (t *timeline) refillsInPieces(resent *event) bool {
	if t.far != nil || resent.kind != refill {
		return false
	}
	const leastPiece = 500
	var piece *event
	for e := range from(resent.side, t.log) {
		if e.kind != refill {
			continue
		}
		if piece != nil && piece.end() == e.start && piece.length >= leastPiece && piece.length > e.length && piece.sacked == 0 &&
			(piece.length+e.length == t.agreedSize() || piece.length < t.agreedSize() && piece.length == t.segmentSize(e.side, e.end())) {
			// That was the connection's discovery; a later hole is a loss.
			return t.firstDue(resent) <= piece.at
		}
		piece = e
	}
	return false
}

// awaitFirstTry accounts for the time before a segment that proved too large
// was first due, which is not the path's doing.
func (a *walk) awaitFirstTry(p pause) {
	if p.at = min(a.firstDue(p.by), p.at); p.length() < account.ShortestPause {
		return
	}
	wait := a.silence(p.by.side)
	if original, _ := a.recut(p.by); original != nil {
		atTap := *original
		atTap.at, atTap.twin, p.by = p.at, original, &atTap
		if held, found := a.heldForACK(p); found {
			wait = held
		}
	}
	a.Wait(p.at, wait)
}
