package tcp

import (
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/internal/cause"
)

// Linux's least retransmission timeout, and half its least delay of an ACK.
const (
	leastTimeout  = 200 * time.Millisecond
	leastACKDelay = 20 * time.Millisecond
)

// pause is a time in which a side's turn was due at the tap and did not move.
type pause struct {
	turn  account.Turn
	since time.Duration
	// advance ended it, and before is the packet that last moved the stream, if any.
	advance
	before *event
}

func (p pause) length() time.Duration { return p.at - p.since }

// diagnose finds a pause's cause, from the surest evidence down. A wait without
// a cause is ordinary processing.
func (t *timeline) diagnose(p pause) fact.Wait {
	e := p.by
	switch {
	case e == nil && p.length() < account.ShortestPause:
		return fact.Wait{}
	case e == nil:
		return sawOnly(cause.Unknown, fact.NotCaptured)
	case t.far != nil && e.side == t.server && e.twin != nil:
		if e.twin.kind == repeat {
			return t.lostData(e, p.turn, p.since)
		} else if e.kind != fresh {
			return sawOnly(cause.PathDelay, fact.Overtaken)
		}
	case e.kind == reordered:
		return sawOnly(cause.PathDelay, fact.Overtaken)
	case e.kind != fresh:
		return t.lostData(e, p.turn, p.since)
	}
	if wait, found := t.heldForACK(p); found {
		return wait
	}
	if p.length() < account.ShortestPause {
		return fact.Wait{}
	}
	if t.far != nil {
		if t.lateOnPath(e) > p.length()/2 {
			return sawOnly(cause.PathDelay, fact.SlowPath)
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
		wait.Evidence.SkippedID = true
		return wait
	case couldBeTimer && !counted && t.reach[e.side] > max(t.reach[1-e.side], account.ShortestWait):
		return t.lostOrSilent(e.side)
	}
	return t.silence(e.side)
}

// travelsAlone reports whether no new payload followed a packet before it could
// be acknowledged. A timer sends one packet; an application seldom does.
func (t *timeline) travelsAlone(sent *event) bool {
	return first(t.log, func(e *event) bool {
		return e != sent && e.side == sent.side && e.length > 0 && e.at >= sent.at && e.at-sent.at < t.rtt()/2
	}) == nil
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
