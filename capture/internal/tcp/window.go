package tcp

import (
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/wire"
	"github.com/pqlab/pqlab/internal/cause"
)

// usualInitialWindow is in segments (RFC 6928).
const usualInitialWindow = 10

// heldForACK explains a pause that ended just as an ACK let the sender go on.
func (t *timeline) heldForACK(p pause) (fact.Wait, bool) {
	side := p.by.side
	if p.before == nil || p.from <= p.turn.Start {
		return fact.Wait{}, false // none of this turn was waiting to be acknowledged
	}
	window := t.window(p)
	full := window.segments >= 4 || window.afterLoss || window.endsFull ||
		window.segments >= 2 && (p.by.length >= window.size || t.far != nil || t.reach[side] < account.ShortestWait) // a small initial window
	closed := window.edge >= p.from && window.edge-p.from < int64(min(p.by.length, window.size))
	// The likelier a full window, the less exactly its ACK need fit.
	slack := max(time.Millisecond, t.rtt()/50)
	if window.segments >= usualInitialWindow || window.afterLoss || window.endsFull || closed {
		slack = max(5*time.Millisecond, t.reach[side]/4)
	}
	// A distant sender's round trip varies, so an ACK that fits loosely may still be what it waited for.
	var loosely bool
	if t.far == nil {
		slack = max(slack, t.reach[side]/16)
	}
	frees := func(ack *event) bool {
		if closed {
			return t.edge(ack) > window.edge
		}
		if window.afterLoss && window.segments > 0 && ack.twice > 0 {
			return true // a needless retransmission has left the network
		}
		return ack.ack > window.acked && (full || window.small == 1 && ack.ack >= window.smallEnd && p.by.length < window.size)
	}
	timedOut := full && window.segments > 0 && p.length() > t.rtt()*3/2+account.ShortestPause
	lostACK := first(t.logNear(1-side), func(e *event) bool {
		return e.side != side && e.lost && e.length == 0 && e.ack > window.acked && e.at < p.at
	}) != nil
	var heard bool
	var release *event
	for i := range t.log {
		e := &t.log[i]
		if e.at > p.at {
			break
		}
		switch {
		case e.side == side && e.kind == repeat && e.length > 0 && e.at > p.since:
			if t.wasNeeded(i) {
				return t.lostData(e, p.turn, p.since), true
			}
			if original, _ := t.recut(e); original == nil { // Linux resends more than it need after ICMP
				if lostACK {
					return t.saw(side, cause.ACKLost, fact.ACKsLost), true
				}
				return t.lostACKs(side), true
			}
		case e.side != side && release == nil && !e.lost && e.at > p.before.at-t.reach[side]*3/4 && frees(e):
			if heard = true; t.prompted(e, p.by, slack) {
				release = e
			} else if t.far == nil && t.prompted(e, p.by, t.reach[side]/2) {
				loosely = true
			}
		}
	}
	switch {
	case timedOut && lostACK:
		return t.saw(side, cause.ACKLost, fact.ACKsLost), true
	case timedOut && !heard && !closed && window.endsFull && t.travelsAlone(p.by): // a probe sends new data if it can
		return t.lostACKs(side), true
	case release == nil && loosely && p.length() >= max(account.ShortestPause, t.rtt()/2) && (full || t.isNagle(p, window)):
		wait := t.saw(side, cause.Unknown, fact.HeldOrSilent)
		if wait.Alternatives = []string{cause.CongestionWindow, t.busy(side)}; closed {
			wait.Alternatives[0] = cause.ReceiveWindow
		} else if t.isNagle(p, window) {
			wait.Alternatives[0] = cause.DelayedACK
		}
		return wait, true
	case release == nil || p.length() < t.rtt()/4:
		return fact.Wait{}, false
	case p.length() < account.ShortestPause && t.rtt() < account.ShortestPause/2:
		return fact.Wait{}, false // on so short a path, any work ends near some ACK
	}
	var wait fact.Wait
	switch {
	case closed:
		wait = t.saw(side, cause.ReceiveWindow, fact.WindowClosed)
	case t.isNagle(p, window), !full && p.by.length < window.size:
		wait = t.saw(side, cause.DelayedACK, fact.HeldByNagle)
	case window.afterLoss:
		wait = t.saw(side, cause.CongestionWindow, fact.WindowShrunk)
	default:
		wait = t.saw(side, cause.CongestionWindow, fact.WindowFull)
		if t.far == nil && !window.endsFull && window.segments < usualInitialWindow { // it may have had no more to send
			wait.Alternatives, wait.Evidence.Sign = []string{cause.CongestionWindow, t.busy(side)}, fact.HeldOrSilent
		}
	}
	if delay := release.at - p.before.at - t.reach[1-side]; delay >= leastACKDelay && !closed {
		const longestACKDelay = 250 * time.Millisecond
		wait.Evidence.ACKDelay = min(delay, p.length())
		if t.far == nil { // a receiver holds the ACK of a lone segment, and not for long
			wait.Evidence.ACKMayBeQueued = t.isRemote(1-side) && (window.segments > 2 || delay > longestACKDelay || delay < t.reach[1-side]/4)
		} else if side == t.client && release.twin != nil && p.before.twin != nil {
			wait.Evidence.ACKMayBeQueued = release.twin.at-p.before.twin.at < leastACKDelay
		}
	}
	wait.RoundTrips, wait.FromClient, wait.Evidence.Count, wait.Evidence.Released = 1, side == t.client, window.segments, release.ack
	return wait, true
}

// isNagle tells Nagle's algorithm from a full window. It holds back only a small
// segment, and only until the one small segment in flight is acknowledged.
func (t *timeline) isNagle(p pause, w window) bool {
	if w.small != 1 || p.by.length >= w.size || w.segments == usualInitialWindow || w.afterLoss && w.segments > 1 {
		return false
	}
	side, log := p.by.side, t.logNear(p.by.side)
	// A sender that ever has two small segments in flight has turned it off.
	var smallEnd, acked int64
	heard := 0
	for i := range log {
		e := &log[i]
		if e.side != side || e.kind != fresh || e.length%w.size == 0 || e.has(wire.FIN) || e.end() == t.finalByte(side) && e.start > p.from {
			continue
		}
		for ; heard < i; heard++ {
			if ack := &log[heard]; ack.side != side {
				if t.far == nil && t.soonestAnswer(side, ack) > e.at {
					break
				}
				acked = max(acked, ack.ack)
			}
		}
		if acked < smallEnd {
			return false
		}
		smallEnd = e.end()
	}
	return true
}

// finalByte is where a side's stream ends, or -1. Closing sends what Nagle's algorithm held.
func (t *timeline) finalByte(side uint8) int64 {
	for e := range t.sentBy(side) {
		if e.has(wire.FIN) {
			return e.end()
		}
	}
	return -1
}

// prompted reports whether a packet left just as an ACK reached its sender.
func (t *timeline) prompted(ack, sent *event, slack time.Duration) bool {
	if sent.side == t.server && ack.twin != nil && sent.twin != nil {
		lag := sent.twin.at - ack.twin.at // the kernel sends from the ACK's own interrupt
		return 0 <= lag && lag < 300*time.Microsecond
	}
	soonest := t.soonestAnswer(sent.side, ack)
	if t.reach[sent.side] < account.ShortestWait {
		soonest = ack.at // a kernel beside the tap can beat every sample
	}
	return soonest <= sent.at && sent.at <= ack.at+t.reach[sent.side]+slack
}

// window is what a sender had in flight when it paused.
type window struct {
	// acked is how much it knew to have arrived, and edge how far the receiver let it go.
	acked, edge int64
	// Nagle's algorithm lets only one of its segments be small, and smallEnd is where the last such ends.
	segments, small int
	smallEnd        int64
	// size is that of a full segment.
	size int32
	// endsFull says that it stopped after a full segment, so not for want of data.
	endsFull, afterLoss bool
}

func (t *timeline) window(p pause) window {
	side := p.by.side
	w := window{size: t.segmentSize(side, p.from)}
	for i := range t.log {
		if e := &t.log[i]; e.side != side && !e.lost && t.soonestAnswer(side, e) <= p.before.at {
			w.acked, w.edge = max(w.acked, e.ack), max(w.edge, t.edge(e))
		}
	}
	for e := range t.sentBy(side) {
		if e.start < p.from && e.at < p.at {
			w.afterLoss = w.afterLoss || (e.kind == repeat || e.kind == refill) && !e.has(wire.FIN)
			if e.isFirstCopy() && e.end() > w.acked {
				w.segments += int((e.length + w.size - 1) / w.size) // offload merges segments
				if e.length%w.size != 0 {
					w.small, w.smallEnd = w.small+1, e.end()
				}
			}
		}
	}
	w.endsFull = p.before.length%w.size == 0
	return w
}

// edge is how far a packet's receive window lets the peer send.
func (t *timeline) edge(e *event) int64 {
	if e.has(wire.SYN) || !t.offers[0].scales || !t.offers[1].scales {
		return max(e.ack, 0) + int64(e.window)
	}
	return e.ack + int64(e.window)<<t.offers[e.side].windowShift
}
