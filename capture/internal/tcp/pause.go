package tcp

import (
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/wire"
	"github.com/pqlab/pqlab/internal/cause"
)

// Linux's least retransmission timeout, and half its least delay of an ACK.
const (
	leastTimeout  = 200 * time.Millisecond
	leastACKDelay = 20 * time.Millisecond
)

// pause is a time in which a side's turn was due at the tap and did not move.
type pause struct {
	// prompt is the turn before.
	turn, prompt account.Turn
	since        time.Duration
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
		if e.twin.kind == repeat || e.kind == repeat {
			return t.lostData(e, p.turn, p.since)
		} else if e.kind != fresh {
			return sawOnly(cause.PathDelay, fact.Overtaken)
		}
	case e.kind == reordered, e.kind == fresh && p.length() >= account.ShortestPause && t.overtookItsOriginal(e):
		return sawOnly(cause.PathDelay, fact.Overtaken)
	case e.kind != fresh:
		return t.lostData(e, p.turn, p.since)
	}
	return t.explainSilence(p)
}

// explainSilence is diagnose for a pause that ended with new data.
func (t *timeline) explainSilence(p pause) fact.Wait {
	e := p.by
	if wait, found := t.heldByLink(p); found {
		return wait
	}
	if t.far == nil && p.length() >= account.ShortestPause && t.leftEarly(p) {
		return sawOnly(cause.PathDelay, fact.SlowPath)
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
	if e.ack > t.sentUntil(1-e.side, p.at)+1 { // it answers what the tap missed
		return sawOnly(cause.Unknown, fact.NotCaptured)
	}
	if t.answersPeer(p) || t.answersClose(p) {
		wait := t.saw(e.side, cause.Unknown, fact.EitherSilent)
		wait.Alternatives = []string{t.busy(e.side), t.busy(1 - e.side)}
		return wait
	}
	if !t.couldBeTimer(p) || !t.isRemote(e.side) && !t.countsByConnection(e.side) {
		return t.silence(e.side)
	}
	// A lone lost segment leaves no hole: its retransmission looks like a late first try.
	skipped, counted := t.skippedBefore(p.before, e)
	switch {
	case counted && skipped > 0 && e.start == p.from && t.countsByConnection(e.side) && t.fitsTimers(p, skipped):
		e.kind = refill
		t.lostTails[e.side]++
		wait := t.lostData(e, p.turn, p.since)
		wait.Evidence.SkippedID = wait.Evidence.Sign == fact.SegmentLost
		return wait
	case counted && skipped > 0, !counted && t.isRemote(e.side):
		return t.lostOrSilent(e.side)
	}
	return t.silence(e.side)
}

// leftEarly reports whether its timestamp shows that the packet which ended a pause was sent in the pause's first half.
func (t *timeline) leftEarly(p pause) bool {
	const longestTick = 10 * time.Millisecond // of any Linux
	if p.by.tsVal == 0 || !t.opensLikeLinux(p.by.side) {
		return false
	}
	return first(t.log, func(e *event) bool {
		ticks := time.Duration(max(int32(p.by.tsVal-e.tsVal), 0) + 1)
		return e.side == p.by.side && e.tsVal != 0 && e.at+ticks*longestTick < p.since+p.length()/2
	}) != nil
}

// isRemote reports whether enough of the path lies between a side and the tap to lose or hold a packet.
func (t *timeline) isRemote(side uint8) bool {
	return t.reach[side] > max(min(t.reach[1-side], account.ShortestPause/2), account.ShortestWait)
}

// couldBeTimer reports whether a retransmission timer may have ended a pause.
func (t *timeline) couldBeTimer(p pause) bool {
	return p.length() >= min(t.rtt()+leastTimeout, t.rtt()*3/2) && t.travelsAlone(p.by)
}

// fitsTimers reports whether a pause is as long as Linux takes over some lost tries, and no longer.
func (t *timeline) fitsTimers(p pause, tries int) bool {
	alone := p.before == nil || p.before.at < p.since-t.rtt()/2-account.ShortestPause
	longest := (3*t.rtt() + leastTimeout*3/2) * (1<<min(tries, 8) - 1)
	return p.length() <= longest && (!alone || tries > 1 || p.length() >= leastTimeout*9/10)
}

// answersPeer reports whether a pause ended just as new data from the peer arrived, beyond the turn that
// the side was answering. Then it may not have been this side's turn at all.
func (t *timeline) answersPeer(p pause) bool {
	return first(t.log, func(e *event) bool {
		return e.side != p.by.side && e.isFirstCopy() && e.at > p.since+p.length()/2-t.reach[p.by.side] && e.start >= p.prompt.End &&
			p.prompt.Side == e.side && p.by.ack >= e.end() && t.prompted(e, p.by, account.ShortestPause)
	}) != nil
}

// answersClose reports whether a server that seems to speak first only answered the FIN of a client that never spoke.
func (t *timeline) answersClose(p pause) bool {
	return p.prompt.Side == p.by.side && first(t.log, func(e *event) bool {
		return e.side != p.by.side && e.has(wire.FIN) && p.by.ack > e.end()
	}) != nil
}

// awaitSender accounts for the time before a segment that was lost or overtaken was first due,
// where its sender was silent. It returns the rest of the pause.
func (a *walk) awaitSender(p pause) pause {
	if p.by == nil || p.by.kind == fresh && !p.by.isRetransmission() {
		return p
	}
	early := p
	early.by, early.at = a.leaderOf(p.by), min(a.firstDue(p.by), p.at)
	if early.length() < account.ShortestPause || a.leftEarly(early) {
		return p
	}
	wait := a.silence(p.by.side)
	if a.far == nil && p.by.kind == reordered {
		wait = a.explainSilence(early)
	} else if p.from > p.turn.Start && p.length() < 4*a.rtt()+2*leastTimeout {
		return p // within a turn, it may have waited for its window
	} else if a.far == nil && a.couldBeTimer(early) {
		if a.fitsTimers(early, 2) {
			return p // a probe revealed the loss
		}
		wait = a.lostOrSilent(p.by.side)
	} else if original := first(a.far, func(e *event) bool { return e.side == a.server && e.covers(p.from) }); original != nil && p.by.side == a.server {
		// The server's own tap shows whether it was still waiting for the client's turn.
		if last := a.lastArrival(original.at); p.from > p.turn.Start || last == nil || original.at-last.at < early.length()/2 {
			return p
		}
	}
	a.Resume(early.at, p.from, wait)
	p.since = a.Total
	return p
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
	if e := t.lastArrival(answer.twin.at); e != nil {
		outward = e.at - e.twin.at
	}
	return outward + answer.at - answer.twin.at - t.rtt()
}

// lastArrival finds the client's last new payload to reach the server's tap by a moment.
func (t *timeline) lastArrival(by time.Duration) (last *event) {
	for e := range from(t.client, t.far) {
		if e.isFirstCopy() && e.twin != nil && e.at <= by {
			last = e
		}
	}
	return last
}
