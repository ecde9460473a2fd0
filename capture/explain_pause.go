package capture

import (
	"time"

	"github.com/pqlab/pqlab/internal/wire"
)

// Linux's least retransmission timeout, and half its least delay of an ACK.
const (
	leastTimeout  = 200 * time.Millisecond
	leastACKDelay = 20 * time.Millisecond
)

// usualInitialWindow is in segments (RFC 6928).
const usualInitialWindow = 10

// pause is a time in which a side's turn was due at the tap and did not move.
type pause struct {
	turn  turn
	since time.Duration
	// advance ended it, and before is the packet that last moved the stream, if any.
	advance
	before *event
}

func (p pause) length() time.Duration { return p.at - p.since }

// diagnose finds a pause's cause, from the surest evidence down. A wait without
// a cause is ordinary processing.
func (t *timeline) diagnose(p pause) Wait {
	e := p.by
	switch {
	case e == nil:
		return missedByCapture(p)
	case t.far != nil && e.side == t.server && e.twin != nil:
		if e.twin.kind == repeat {
			return t.lostData(e, p.turn, p.since)
		} else if e.kind != fresh {
			return overtaken()
		}
	case e.kind == reordered:
		return overtaken()
	case e.kind != fresh:
		return t.lostData(e, p.turn, p.since)
	}
	if wait, found := t.heldForACK(p); found {
		return wait
	}
	if p.length() < shortestPause {
		return Wait{}
	}
	if t.far != nil {
		if t.lateOnPath(e) > p.length()/2 {
			return slowPath()
		}
		return t.silence(e.side)
	}
	// A lone lost segment leaves no hole: its retransmission looks like a late first try.
	skipped, counted := t.skippedBefore(p.before, e)
	couldBeTimer := p.length() >= min(leastTimeout, t.rtt()*3/2) && t.travelsAlone(e)
	switch {
	case couldBeTimer && counted && skipped > 0:
		e.kind = refill
		t.lostTails[e.side]++
		wait := t.lostData(e, p.turn, p.since)
		wait.Text = "going by a skipped IP identification, " + wait.Text
		return wait
	case couldBeTimer && !counted && t.reach[e.side] > max(t.reach[1-e.side], shortestWait):
		return t.lostOrSilent(e.side)
	}
	return t.silence(e.side)
}

// travelsAlone reports whether no new payload followed a packet before it could
// be acknowledged. A timer sends one packet; an application seldom does.
func (t *timeline) travelsAlone(sent *event) bool {
	for i := range t.log {
		if e := &t.log[i]; e != sent && e.side == sent.side && e.length > 0 && e.at >= sent.at && e.at-sent.at < t.rtt()/2 {
			return false
		}
	}
	return true
}

// heldForACK explains a pause that ended just as an ACK let the sender go on.
func (t *timeline) heldForACK(p pause) (Wait, bool) {
	side := p.by.side
	if p.before == nil || p.from <= p.turn.start {
		return Wait{}, false // none of this turn was waiting to be acknowledged
	}
	window := t.window(p)
	full := window.segments >= 4 || window.afterLoss || window.endsFull
	// The likelier a full window, the less exactly its ACK need fit.
	slack := max(time.Millisecond, t.rtt()/50)
	if window.segments >= usualInitialWindow || window.afterLoss || window.endsFull {
		slack = max(5*time.Millisecond, t.reach[side]/4)
	}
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
			return t.lostACK(side), true
		case e.side != side && e.lost && e.length == 0 && e.ack > window.acked && full && p.length() > t.rtt()*3/2+shortestPause:
			return t.lostACK(side), true
		case e.side != side && release == nil && !e.lost && e.ack > window.acked && e.at > p.before.at-t.reach[side]*3/4 &&
			(full || window.small == 1 && e.ack >= p.from) && t.prompted(e, p.by, slack):
			release = e
		}
	}
	switch {
	case release == nil || p.length() < t.rtt()/4:
		return Wait{}, false
	case p.length() < shortestPause && t.rtt() < shortestPause/2:
		return Wait{}, false // on so short a path, any work ends near some ACK
	}
	wait := t.heldByNagle(side)
	if full || p.by.length == window.largest && window.largest > 536 {
		wait = t.fullWindow(side, window)
	}
	if delay := release.at - p.before.at - t.reach[1-side]; delay >= leastACKDelay {
		wait.ackDelay = min(delay, p.length())
	}
	return wait, true
}

// prompted reports whether a packet left just as an ACK reached its sender.
func (t *timeline) prompted(ack, sent *event, slack time.Duration) bool {
	if sent.side == t.server && ack.twin != nil && sent.twin != nil {
		lag := sent.twin.at - ack.twin.at // the kernel sends from the ACK's own interrupt
		return 0 <= lag && lag < 300*time.Microsecond
	}
	return t.soonestAnswer(sent.side, ack) <= sent.at && sent.at <= ack.at+t.reach[sent.side]+slack
}

// window is what a sender had in flight when it paused.
type window struct {
	// acked is how much it knew to have arrived.
	acked int64
	// Nagle's algorithm lets only one of its segments be small.
	segments, small int
	largest         int32
	// endsFull says that it stopped after a full segment, so not for want of data.
	endsFull, afterLoss bool
}

func (t *timeline) window(p pause) (w window) {
	side, largest := p.by.side, int32(536)
	for i := range t.log {
		if e := &t.log[i]; e.side != side && !e.lost && t.soonestAnswer(side, e) <= p.before.at {
			w.acked = max(w.acked, e.ack)
		} else if e.side == side {
			largest = max(largest, e.length)
		}
	}
	log := t.sentBy(side)
	for i := range log {
		if e := &log[i]; e.side == side && e.start < p.from && e.at < p.at {
			w.afterLoss = w.afterLoss || (e.kind == repeat || e.kind == refill) && !e.has(wire.FIN)
			if e.isFirstCopy() && e.end() > w.acked {
				w.segments += 1 + int(max(e.length-1, 0))/1460
				if e.length < largest {
					w.small++
				}
			}
		}
	}
	w.largest = largest
	w.endsFull = p.before.length == largest && largest >= 1100
	return w
}

// lateOnPath is how much longer than a round trip a server's packet and the
// client's last before it spent between the two taps.
func (t *timeline) lateOnPath(answer *event) time.Duration {
	if answer.side != t.server || answer.twin == nil {
		return 0
	}
	var outward time.Duration
	for i := range t.far {
		if e := &t.far[i]; e.side == t.client && e.length > 0 && e.twin != nil && e.at <= answer.twin.at {
			outward = e.at - e.twin.at
		}
	}
	return outward + answer.at - answer.twin.at - t.rtt()
}
