package tcp

import (
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

// recovery says what made a sender retransmit a packet that was due at the tap
// at a given time. ACKs pass the tap wherever it stands, so one rule serves both
// ends: a retransmission that follows an ACK closely is fast, and any other
// came from a timer.
func (t *timeline) recovery(resent *event, due time.Duration) string {
	side := resent.side
	var prompt *event
	// passedByRepair says that an earlier hole was filled after this packet was
	// sent. The ACK of that repair then reports this hole too, without a SACK.
	passedByRepair, firstSent := false, t.firstDue(resent)
	holeReported, tail, attempts := false, true, 1
	for i := range t.log {
		switch e := &t.log[i]; {
		case e.at > resent.at || e == resent:
		case e.side == side:
			tail = tail && (e.length == 0 || e.end() <= resent.end())
			if e.covers(resent.start) {
				attempts++
			}
			passedByRepair = passedByRepair || e.length > 0 && e.end() <= resent.start && e.at > firstSent && e.isRetransmission()
		case e.ack <= resent.start && t.couldAnswer(resent, e) && !e.lost && !e.has(wire.SYN):
			holeReported = holeReported || e.sacked > resent.start
			if e.sacked > resent.start || e.ack == resent.start && e.length == 0 && (!t.sack || passedByRepair || e.at > due+t.rtt()) {
				prompt = e
			}
		}
	}
	// RACK waits a quarter of a round trip, and some timer ticks, for stragglers.
	if prompt != nil && resent.at-prompt.at-t.reachAt(resent) < t.rtt()/2+30*time.Millisecond {
		if t.answersProbe(prompt, due) {
			return fact.RecoveryTailLossProbe
		}
		return fact.RecoveryFastRetransmit
	}
	// The first timer to fire on an unreported tail is the probe's (RFC 8985, section 7.2).
	if t.sack && tail && !holeReported && attempts <= 2 && resent.at-due < t.rtt()*5/2+leastTimeout+60*time.Millisecond {
		return fact.RecoveryTailLossProbe
	}
	return fact.RecoveryTimeout
}

// reachAt is the round trip to a packet's sender around that time. A queue makes it longer than
// the usual one, which shows in how late the sender's last few timestamp echoes came.
func (t *timeline) reachAt(sent *event) time.Duration {
	var lags [3]time.Duration
	var echo uint32
	count := 0
	for e := range from(sent.side, t.log) {
		if e.at > sent.at || e.length == 0 || e.kind != fresh || e.tsEcr == echo {
			continue
		}
		echo = e.tsEcr
		if echoed := first(t.log, func(ack *event) bool { return ack.side != e.side && ack.tsVal == echo }); echoed != nil {
			lags[count%len(lags)] = e.at - echoed.at
			count++
		}
	}
	return max(t.reach[sent.side], min(lags[0], lags[1], lags[2]))
}

// couldAnswer reports whether a packet came late enough to be a reaction to another.
// On a path of microseconds, the host's own jitter exceeds any sampled round trip.
func (t *timeline) couldAnswer(answer, e *event) bool {
	return e.at <= answer.at && t.soonestAnswer(answer.side, e) <= answer.at+account.ShortestWait
}

// answersProbe reports whether the data that an ACK reports came so long after
// the rest that a probe must have sent it.
func (t *timeline) answersProbe(ack *event, due time.Duration) bool {
	var sent *event
	for e := range from(1-ack.side, t.log) {
		if e.length > 0 && e.end() == ack.sacked && t.couldAnswer(ack, e) {
			sent = e
		}
	}
	if sent == nil || sent.at-due <= t.rtt()*3/2+account.ShortestWait {
		return false
	}
	// New data that is only a little late was waiting for a signature.
	return sent.at-due >= account.ShortestPause && !t.followsProgress(sent) || sent.isRetransmission()
}

// followsProgress reports whether a packet closely follows an ACK of new data, which restarts a probe's timer.
func (t *timeline) followsProgress(sent *event) bool {
	var progress *event
	for e := range from(1-sent.side, t.log) {
		if t.couldAnswer(sent, e) && (progress == nil || e.ack > progress.ack) {
			progress = e
		}
	}
	return progress != nil && sent.at-progress.at-t.reachAt(sent) < min(t.rtt(), account.ShortestPause)
}

// isRetransmission reports whether either tap shows that a packet's payload was sent before.
func (e *event) isRetransmission() bool {
	return e.kind == repeat || e.kind == refill || e.twin != nil && e.twin.kind == repeat
}
