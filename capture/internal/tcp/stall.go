package tcp

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
	"github.com/pqlab/pqlab/capture/internal/wire"
	"github.com/pqlab/pqlab/internal/cause"
)

func (t *timeline) end() time.Duration { return t.log[len(t.log)-1].at }

// unansweredSYN accounts for a connection that never opened.
func (a *walk) unansweredSYN(syns []*event) {
	last := syns[len(syns)-1]
	if reset := a.refusal(); reset != nil {
		// Some clients try again after a refusal. Only the tries before it were in vain.
		syns = slices.DeleteFunc(syns, func(syn *event) bool { return syn.at > reset.at })
		if len(syns) > 1 {
			a.Wait(syns[len(syns)-1].at, eitherSYN(fact.NoSYNAnswered, ""))
		}
		return
	}
	switch {
	case a.lacksDirection():
	case a.far != nil && slices.ContainsFunc(syns, func(syn *event) bool { return syn.twin != nil }):
		if a.synACK(a.far) != nil {
			a.Wait(last.at, lostSYNACK(""))
		} else if last != syns[0] && last.twin != nil {
			a.Wait(last.at, fullAcceptQueue(""))
		}
	case a.far != nil:
		a.Wait(last.at, fact.Wait{Cause: cause.SYNLost, Packet: "syn", Evidence: fact.Evidence{Sign: fact.NoSYNArrived}})
	case !slices.ContainsFunc(a.log, func(e event) bool { return e.side == a.server }):
		a.Wait(last.at, eitherSYN(fact.NoSYNAnswered, ""))
	}
}

// stall accounts for the rest of a connection that got no response, and reports
// whether the packets show it stuck, as opposed to merely ended.
func (a *walk) stall(last account.Turn, steps [2][]advance) bool {
	ending := a.ending()
	if ending.How == "" {
		return false
	}
	for _, side := range []uint8{last.Side, 1 - last.Side} {
		var passed int64
		if count := len(steps[side]); count > 0 {
			passed = steps[side][count-1].to
		}
		if wait, stuck := a.undelivered(side, passed); stuck {
			a.Wait(a.end(), wait)
			return true
		}
	}
	if ending.How == fact.WentSilent && (last.Side != a.client || ending.Hello.Missing > 0) {
		side := a.awaited(&ending)
		wait := a.lostOrSilent(side)
		if ending.Hello.Missing > 0 {
			wait.Evidence.Sign, wait.Evidence.Count = fact.HalfHello, ending.Hello.Missing
		} else if ending.By != "" {
			wait = a.saw(side, a.busy(side), fact.Silent)
		}
		a.Travel(a.reach[side], ending.At)
		a.Wait(ending.At, wait)
		return true
	}
	if last.Side != a.client || !a.expectsAnswer() {
		return false
	}
	// A client that gives up sends a FIN, whose ACK may at last repair its request.
	if resent := a.lastNeededRepeat(last, a.end()); resent != nil && a.closedBefore(resent) {
		a.Wait(resent.at, a.segmentWait(resent, last, fact.SegmentTooLate))
		return true
	}
	preamble := a.endOfPreamble()
	answered := slices.ContainsFunc(a.log, func(e event) bool { return e.side == a.server && e.length > 0 && e.at > a.Total && e.end() > preamble })
	if !answered && a.ackedBy(a.server) >= last.End && a.end()-a.Total > a.rtt()+leastTimeout {
		a.Travel(a.reach[a.server], a.end())
		wait := a.silence(a.server)
		if a.keptSilent(a.server, a.lastPayload(ending.At)) {
			wait = a.saw(a.server, cause.ServerBusy, fact.Silent)
		} else if a.far == nil && a.reach[a.server] > a.reach[a.client] {
			wait = a.lostOrSilent(a.server)
		}
		a.Wait(a.end(), wait)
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
		if m := &t.tls.Messages[i]; !m.FromClient && (m.Name != tlsmsg.AlertMessage || m.Acked > t.Request.End && m.At-t.Request.At > t.rtt()+leastTimeout) {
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
	return t.Request != nil && !t.Unclear
}

func (t *timeline) ackedBy(side uint8) (acked int64) {
	for e := range t.sentBy(side) {
		acked = max(acked, e.ack)
	}
	return acked
}

// undelivered explains payload that a side kept sending and the other never got.
// The tap has seen that side's stream in order up to passed.
func (t *timeline) undelivered(side uint8, passed int64) (fact.Wait, bool) {
	acked, log := t.ackedBy(1-side), t.logNear(side)
	var sacked int64
	for e := range from(1-side, t.log) {
		sacked = max(sacked, e.sacked)
	}
	var first *event
	var attempts int
	var largestDelivered, smallestLost int32 = 0, 1 << 30
	hole := false
	for e := range from(side, log) {
		if e.has(wire.RST) || e.kind == duplicate {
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
	var wait fact.Wait
	switch {
	case attempts >= 3 && min(first.length, smallestLost) > max(largestDelivered, smallestMTUPayload):
		wait = t.vanished(first, fact.LargeVanished, attempts)
		wait.Cause, wait.Alternatives = cause.MTUBlackHole, []string{cause.MTUBlackHole, wait.Cause}
		wait.Evidence.Bytes, wait.Evidence.Passed = int(first.length), int(largestDelivered)
	case attempts >= 3 && side == t.client && t.helloSegments() > 1:
		wait = t.vanished(first, fact.HelloVanished, attempts)
		wait.Evidence.Count = t.helloSegments()
	case attempts >= 2 || attempts == 1 && first.lost:
		if wait = t.neverAcked(first); first.at == 0 { // it has no time to go by
			wait = t.missingFrom(side, first.start)
		}
	case hole && t.far == nil && acked <= passed && len(log) < maxLog:
		wait = t.missingFrom(side, passed)
	}
	return wait, wait.Cause != ""
}

// missingFrom is about bytes of which only the absence was seen.
func (t *timeline) missingFrom(side uint8, offset int64) fact.Wait {
	return fact.Wait{Cause: t.dataLost(side), Evidence: fact.Evidence{Sign: fact.BytesMissing, Client: side == t.client, Offset: offset}}
}
