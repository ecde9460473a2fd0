package tcp

import (
	"cmp"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/wire"
	"github.com/pqlab/pqlab/internal/cause"
)

func (t *timeline) rtt() time.Duration { return t.reach[0] + t.reach[1] }

// soonestAnswer is the earliest that a side's reaction to a packet can pass the
// tap, with room for a round trip that was shorter than any sampled.
func (t *timeline) soonestAnswer(side uint8, e *event) time.Duration {
	return e.at + t.least[side]*3/4
}

// wasNeeded reports whether the repeat at an index of the log brought the peer
// something that it lacked.
func (t *timeline) wasNeeded(index int) bool {
	resent := &t.log[index]
	if t.far != nil {
		return resent.side == t.client && resent.twin != nil && (resent.twin.isFirstCopy() || resent.twin.kind == fresh ||
			first(t.far, func(e *event) bool { return e.discarded && e.covers(resent.start) }) != nil)
	}
	peer := 1 - resent.side
	soonest, caughtUp := t.soonestAnswer(peer, resent), false
	for i := range t.log {
		e := &t.log[i]
		if e.side != peer {
			continue
		}
		answers := i > index && e.at >= soonest
		if !answers && e.sacked == resent.end() && resent.length > 0 {
			return false
		}
		if answers && e.twice > max(resent.start, 0) && e.at < soonest+t.reach[peer]/2+account.ShortestPause {
			return false
		}
		if e.ack >= resent.end() {
			// An echo of an older timestamp answers the first try, unless it is owed to an earlier segment.
			return answers && (!caughtUp || e.tsEcr == 0 || resent.tsVal == 0 || resent.length == 0 || e.tsEcr != t.leaderOf(resent).tsVal || e.tsEcr == resent.tsVal)
		}
		caughtUp = caughtUp || e.ack >= resent.start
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
		if resent.kind != repeat || resent.length == 0 || !t.wasNeeded(i) || t.weighLoss(resent, fact.Wait{}).Cause != "" {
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
	return t.leaderOf(resent).at
}

// markDiscarded finds the packets of a side that were sent again because their receiver,
// having seen them, did not take them. It reports whether there are any.
func (t *timeline) markDiscarded(side uint8) (found bool) {
	log := t.logNear(1 - side)
	atReceiver := t.far != nil || t.reach[1-side] < account.ShortestWait && t.reach[side] > 10*account.ShortestWait
	for i := range log {
		resent := &log[i]
		if resent.side != side || resent.kind != repeat || resent.length == 0 || reportsOfTwice(log, resent) > 0 {
			continue
		}
		var answer *event // the receiver's last word before the repeat
		for j := i - 1; j >= 0; j-- {
			e := &log[j]
			if e.side != side {
				if e.ack > resent.start || e.sacked > resent.start {
					break
				} else if answer == nil && !e.has(wire.SYN|wire.RST) {
					answer = e
				}
			} else if answer != nil && e.covers(resent.start) && (atReceiver && (t.sack || answer.ack >= e.start) || isStale(log[:j], e)) {
				e.discarded, found = true, true
			}
		}
	}
	return found
}

// isStale reports whether a packet's timestamp is older than one that its receiver had
// already echoed. Such a packet is discarded (RFC 7323, section 5).
func isStale(before []event, e *event) bool {
	return e.tsVal != 0 && first(before, func(ack *event) bool { return ack.side != e.side && ack.tsEcr != 0 && int32(ack.tsEcr-e.tsVal) > 0 }) != nil
}

// mayHaveComeStale reports whether a packet's receiver echoed a later
// timestamp and then answered something without taking it: an ACK that tells nothing new.
func (t *timeline) mayHaveComeStale(sent *event) bool {
	var acked, sacked int64
	for e := range from(1-sent.side, t.log) {
		echoesLater := sent.tsVal != 0 && e.tsEcr != 0 && int32(e.tsEcr-sent.tsVal) > 0
		isBare := e.length == 0 && e.twice <= 0 && e.kind != duplicate && !e.has(wire.SYN|wire.FIN|wire.RST)
		if echoesLater && isBare && e.ack <= acked && e.ack <= sent.start && e.sacked <= sacked {
			return true
		}
		acked, sacked = max(acked, e.ack), max(sacked, e.sacked)
	}
	return false
}

// reportsOfTwice counts the ACKs which say that a packet's bytes arrived again.
func reportsOfTwice(log []event, sent *event) (reports int) {
	for e := range from(1-sent.side, log) {
		if e.twice > sent.start && e.twice <= sent.end() && e.twice > 0 && e.kind != duplicate {
			reports++
		}
	}
	return reports
}

// overtookItsOriginal reports whether an earlier transmission of a packet's bytes passed the tap after it.
func (t *timeline) overtookItsOriginal(resent *event) bool {
	for e := range from(resent.side, t.log) {
		if e.at >= resent.at && e.kind == repeat && e.covers(resent.start) {
			if earlier, known := e.fingerprint().order(resent.fingerprint()); earlier && known {
				return true
			}
		}
	}
	return false
}

// weighLoss keeps a wait for a lost segment as it is only if nothing else explains the retransmission.
func (t *timeline) weighLoss(resent *event, wait fact.Wait) fact.Wait {
	side, lost := resent.side, wait.Cause
	instead := func(name string, sign fact.Sign, alternatives ...string) fact.Wait {
		if wait.Cause, wait.Evidence.Sign, wait.Alternatives = name, sign, alternatives; name != lost {
			wait.Packet = ""
		}
		return wait
	}
	arrivals := t.logNear(1 - side)
	for i := range arrivals {
		if e := &arrivals[i]; e.side == side && e.covers(resent.start) {
			if (e.discarded || t.far == nil && e.at < resent.at) && isStale(arrivals[:i], e) {
				return instead(cause.PathDelay, fact.DiscardedStale)
			} else if e.discarded {
				return instead(cause.Unknown, fact.Discarded, lost, t.busy(1-side))
			}
		}
	}
	if t.far != nil {
		switch original := first(t.logNear(side), func(e *event) bool { return e.side == side && e.covers(resent.start) }); {
		case original == nil || original.lost || original == resent || original.kind == refill:
			return wait
		case original.twin != nil:
			return sawOnly(cause.PathDelay, fact.Overtaken)
		}
		return instead(lost, fact.LostOrLate, lost, cause.PathDelay) // it may still have been on its way
	}
	copies, sent := 0, t.leaderOf(resent)
	for e := range from(side, t.log) {
		if e.kind == repeat && e.covers(resent.start) {
			copies++
		}
	}
	// A retransmission may join bytes that the tap had seen to some that it had not.
	repeated := resent.kind == repeat && first(t.log, func(e *event) bool { return e.side == side && e.covers(resent.start) }) != resent
	_, ordered := resent.fingerprint().order(sent.fingerprint())
	switch {
	case t.overtookItsOriginal(resent), repeated && reportsOfTwice(t.log, resent) >= copies:
		return sawOnly(cause.PathDelay, fact.Overtaken)
	case first(t.log, func(e *event) bool { return e.side != side && e.ack >= resent.end() && e.at < resent.at }) != nil:
		return sawOnly(cause.Unknown, fact.NotCaptured)
	case repeated && !t.sack: // nothing would have told of a needless copy
		return instead(lost, fact.ResentUnacked, lost, cause.ACKLost, cause.PathDelay)
	case repeated && t.mayHaveComeStale(sent), !repeated && sent != resent && (!ordered || resent.kind == refill && copies > 0 && resent.tsVal == 0):
		return instead(lost, fact.LostOrLate, lost, cause.PathDelay)
	}
	return wait
}

// leaderOf finds the first packet to show that a packet's bytes had been sent, which may be that packet.
func (t *timeline) leaderOf(sent *event) *event {
	return cmp.Or(first(t.log, func(e *event) bool { return e.side == sent.side && e.end() > sent.start }), sent)
}
