package capture

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/internal/tlsflow"
	"github.com/pqlab/pqlab/internal/wire"
)

func (t *timeline) end() time.Duration { return t.log[len(t.log)-1].at }

// unansweredSYN accounts for a connection that never opened.
func (a *account) unansweredSYN(syns []*event) {
	last := syns[len(syns)-1]
	switch {
	case a.far != nil && slices.ContainsFunc(syns, func(syn *event) bool { return syn.twin != nil }):
		if slices.ContainsFunc(a.far, func(e event) bool { return e.side == a.server && e.has(wire.SYN) }) {
			a.wait(last.at, lostSYNACK(""))
		} else if last != syns[0] && last.twin != nil {
			wait := fullAcceptQueue()
			wait.Recovery = ""
			a.wait(last.at, wait)
		}
	case a.far != nil:
		wait := a.ignoredSYN(len(syns))
		wait.Recovery, wait.Text = "", "no SYN reached the server"
		a.wait(last.at, wait)
	case !slices.ContainsFunc(a.log, func(e event) bool { return e.side == a.server }):
		wait := eitherSYN()
		wait.Recovery, wait.Text = "", "no SYN was answered; one tap cannot tell whether it arrived"
		a.wait(last.at, wait)
	}
}

// stall accounts for the rest of a connection that got no response, and reports
// whether the packets show it stuck, as opposed to merely ended.
func (a *account) stall(last turn, steps [2][]advance) bool {
	for _, side := range []uint8{last.side, 1 - last.side} {
		var passed int64
		if count := len(steps[side]); count > 0 {
			passed = steps[side][count-1].to
		}
		if wait, stuck := a.undelivered(side, passed); stuck {
			a.wait(a.end(), wait)
			return true
		}
	}
	if last.side != a.client || !a.expectsAnswer() {
		return false
	}
	// A client that gives up sends a FIN, whose ACK may at last repair its request.
	if resent := a.lastNeededRepeat(last, a.end()); resent != nil && a.closedBefore(resent) {
		wait := a.segmentWait(resent, last)
		wait.Text += " was lost, and got through only after the client had given up"
		a.wait(resent.at, wait)
		return true
	}
	preamble := a.endOfPreamble()
	answered := slices.ContainsFunc(a.log, func(e event) bool { return e.side == a.server && e.length > 0 && e.at > a.Total && e.end() > preamble })
	if !answered && a.ackedBy(a.server) >= last.end && a.end()-a.Total > a.rtt()+leastTimeout {
		a.travel(a.reach[a.server], a.end())
		wait := a.silence(a.server)
		if a.far == nil && a.reach[a.server] > a.reach[a.client] {
			wait = a.lostOrSilent(a.server)
		}
		a.wait(a.end(), wait)
		return true
	}
	return false
}

// endOfPreamble is how much of the server's stream is known to be no response.
func (t *timeline) endOfPreamble() (end int64) {
	if t.tls == nil || !t.tls.Complete {
		return 0
	}
	for i := range t.tls.Messages {
		// An alert that comes before the client gives up is an answer of a kind.
		if m := &t.tls.Messages[i]; !m.FromClient && (m.Name != tlsflow.AlertMessage || m.Acked > t.request.End && m.At-t.request.At > t.rtt()+leastTimeout) {
			end = max(end, m.End)
		}
	}
	return end
}

// closedBefore reports whether a packet's sender had already sent its FIN.
func (t *timeline) closedBefore(sent *event) bool {
	return slices.ContainsFunc(t.log, func(e event) bool { return e.side == sent.side && e.has(wire.FIN) && e.at <= sent.at })
}

// expectsAnswer tells a request or a hello from a Finished that nothing need follow.
func (t *timeline) expectsAnswer() bool {
	if t.tls == nil || !t.tls.Complete {
		return true
	}
	return t.request != nil && !t.unclear
}

func (t *timeline) ackedBy(side uint8) (acked int64) {
	log := t.sentBy(side)
	for i := range log {
		if log[i].side == side {
			acked = max(acked, log[i].ack)
		}
	}
	return acked
}

// undelivered explains payload that a side kept sending and the other never got.
// The tap has seen that side's stream in order up to passed.
func (t *timeline) undelivered(side uint8, passed int64) (Wait, bool) {
	acked, log := t.ackedBy(1-side), t.sentBy(side)
	var sacked int64
	for i := range t.log {
		if t.log[i].side != side {
			sacked = max(sacked, t.log[i].sacked)
		}
	}
	var first *event
	var attempts int
	var largestDelivered, smallestLost int32 = 0, 1 << 30
	hole := false
	for i := range log {
		e := &log[i]
		if e.side != side || e.has(wire.RST) || e.kind == duplicate {
			continue
		}
		hole = hole || e.start > passed+1
		// One tap sees no arrival, so there a segment that was never acknowledged counts as lost.
		if e.lost || t.far == nil && e.length > 0 && e.end() > max(acked, sacked) {
			smallestLost = min(smallestLost, e.length)
		} else if e.twin != nil || e.end() <= acked || e.end() == sacked {
			largestDelivered = max(largestDelivered, e.length)
		}
		if e.length > 0 && e.covers(acked) && e.twin == nil && e.kind != keepAlive {
			if attempts++; first == nil {
				first = e
			}
		}
	}
	const smallestMTUPayload = 500
	switch {
	case attempts >= 3 && min(first.length, smallestLost) > max(largestDelivered, smallestMTUPayload):
		return t.blackHole(first, attempts, largestDelivered), true
	case attempts >= 3 && side == t.client && t.helloSegments() > 1:
		return t.blockedHello(first, attempts), true
	case attempts >= 2 || attempts == 1 && first.lost:
		return t.neverArrived(first), true
	case hole && t.far == nil && acked <= passed && len(log) < maxLog:
		return t.neverArrived(&event{side: side, start: passed, length: 1}), true
	}
	return Wait{}, false
}
