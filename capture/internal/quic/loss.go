package quic

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/internal/cause"
)

// inferHoles adds the datagrams that were lost on their way to the only tap. Each left a hole in
// what its sender sent next, which a later packet filled, or which stopped the handshake for good.
func (t *timeline) inferHoles() {
	var seen [2]coverage
	var holes map[int]coverage // by the index of the datagram that showed them
	note := func(side uint8, s span, filler *event) {
		shown := t.first(t.restart(), func(e *event) bool { return e.Side == side && e.isBeyond(s) })
		soonest := t.together()
		if side == client && s.lane == initialLane { // a hello may be scattered on purpose
			soonest = max(soonest, t.rtt()*3/4)
		}
		atTap := t.reach[side] == 0 && t.reach[1-side] > 0
		if shown == nil || atTap || filler != nil && (filler.at-shown.at < soonest || !filler.leftAfter(shown)) {
			return
		}
		if holes == nil {
			holes = map[int]coverage{}
		}
		hole := holes[shown.index]
		hole.add(s)
		holes[shown.index] = hole
	}
	for i := t.restart(); i < len(t.events); i++ {
		e := &t.events[i]
		for _, s := range seen[e.Side].lacks(e.spans...) {
			if seen[e.Side].add(s); s.lane != openingLane && i > 0 {
				note(e.Side, s, e)
			}
		}
	}
	// Had the other side gone on, it would be the capture that missed them.
	if t.first(0, func(e *event) bool { return e.Side == client && e.has(quiclog.Handshake) }) == nil && !t.log.Hidden.Has(fact.SnapLength) && t.end() > t.rtt()+account.LongSilence {
		for _, s := range seen[server].lacks(t.wanted(server, initialLane, 0)) {
			note(server, s, nil)
		}
	}
	for i := len(t.events) - 1; i >= 0 && holes != nil; i-- {
		if hole, found := holes[i]; found {
			t.events = slices.Insert(t.events, i, t.guess(hole, &t.events[i])...)
		}
	}
}

// isBeyond reports whether a datagram cannot have been sent before some bytes were.
func (e *event) isBeyond(s span) bool {
	return s.lane == initialLane && e.has(quiclog.Handshake) || s.lane <= handshakeLane && e.has(quiclog.OneRTT) ||
		slices.ContainsFunc(e.spans, func(own span) bool { return own.lane == s.lane && own.start >= s.end })
}

// leftAfter reports whether no packet number says that a datagram was sent before another.
func (e *event) leftAfter(other *event) bool {
	return !slices.ContainsFunc(e.Packets, func(p quiclog.Packet) bool {
		o := other.packet(p.Type)
		return p.Opened && o != nil && o.Opened && p.Number < o.Number
	})
}

// guess stands in for the datagrams that a hole would have taken, just ahead of the one that showed it.
func (t *timeline) guess(hole coverage, shown *event) []event {
	const most = 64
	size, bytes := max(shown.Size, fullDatagram), int64(0)
	for _, s := range hole {
		if s.end != unending {
			bytes += s.end - s.start
		}
	}
	guesses := make([]event, min(bytes/int64(size), most)+1)
	for i := range guesses {
		guesses[i] = event{Datagram: &quiclog.Datagram{Side: shown.Side, Size: size, Data: true}, at: shown.at, left: shown.at, lost: true, unseen: true, guessed: true}
	}
	guesses[0].spans = hole
	return guesses
}

// inferUnacknowledged marks what was lost beyond the only tap: the peer acknowledged
// a later packet and never this one, and its bytes were sent again or the handshake stopped.
func (t *timeline) inferUnacknowledged() {
	stopped := t.clientFinished() == nil && t.end() > t.rtt()+account.LongSilence
	if !stopped && t.first(0, func(e *event) bool { return e.repeats }) == nil {
		return
	}
	for i := t.restart(); i < len(t.events); i++ {
		e := &t.events[i]
		if len(e.spans) == 0 || e.lost {
			continue
		}
		switch acked, passed := t.acknowledged(e); {
		case acked || !passed:
		case t.isAheadOfKeys(e):
			e.discarded = t.repair(e) != nil
		case t.isRemote(1 - e.Side):
			e.lost = stopped || t.repair(e) != nil
		}
	}
}

// isAheadOfKeys reports whether a datagram came while an earlier loss kept its receiver from opening it.
func (t *timeline) isAheadOfKeys(e *event) bool {
	return t.last(e.index, func(lost *event) bool {
		if lost.Side != e.Side || !lost.lost || len(lost.spans) == 0 || lost.spans[0].lane >= e.spans[0].lane {
			return false
		}
		return t.repair(lost).indexOr(len(t.events)) > e.index
	}) != nil
}

// acknowledged reports whether any ACK covers a packet of a datagram, and whether any covers a later one.
func (t *timeline) acknowledged(e *event) (acked, passed bool) {
	for i := e.index + 1; i < len(t.events) && !acked; i++ {
		if t.events[i].Side == e.Side {
			continue
		}
		for _, answer := range t.events[i].Packets {
			for _, p := range e.Packets {
				for _, f := range answer.Frames {
					if f.Type == quiclog.ACK && p.Opened && p.Type.Space() == answer.Type.Space() && f.End > p.Number {
						acked, passed = acked || f.Start <= p.Number, true
					}
				}
			}
		}
	}
	return acked, passed
}

// repair finds the first datagram that got a lost one's bytes across.
func (t *timeline) repair(lost *event) *event {
	return t.first(lost.index+1, func(e *event) bool { return e.Side == lost.Side && e.gotThrough() && e.spans.overlaps(lost.spans) })
}

// skipped finds the datagram that followed a gap in a side's packet numbers, from an index up to a datagram.
func (t *timeline) skipped(from int, to *event) *event {
	const mostLost = 16 // a larger first number was chosen at random
	var next [quiclog.Spaces]int64
	var sent int64
	for i := range t.events[:to.index+1] {
		e := &t.events[i]
		if e.Side != to.Side {
			continue
		}
		for _, p := range e.Packets {
			space := p.Type.Space()
			// Some stacks count from 1, and through all spaces.
			sent++
			if gap := p.Number - next[space]; p.Opened && i >= from && gap > 0 && gap <= mostLost && (p.Number != sent || t.countsFromZero(to.Side)) {
				return e
			}
			if p.Opened {
				next[space] = max(next[space], p.Number+1)
			}
		}
	}
	return nil
}

func (t *timeline) countsFromZero(side uint8) bool {
	return t.first(0, func(e *event) bool {
		return e.Side == side && slices.ContainsFunc(e.Packets, func(p quiclog.Packet) bool { return p.Opened && p.Number == 0 })
	}) != nil
}

// recovery says what made a sender send a datagram again (RFC 9002, section 6).
func (t *timeline) recovery(lost, resent *event) string {
	prompt := t.prompt(resent, lost.index)
	if prompt == nil {
		return fact.RecoveryProbeTimeout
	}
	asked := t.last(prompt.index, func(e *event) bool { return e.Side == lost.Side && t.heard(e, prompt) })
	switch {
	case asked == nil || prompt.at-asked.at-t.reach[prompt.Side] > longestACKDelay || prompt.repeats && prompt.frame(quiclog.ACK) == nil:
		return [2]string{fact.RecoveryClientProbe, fact.RecoveryServerProbe}[prompt.Side]
	case asked.at-lost.at > t.rtt()*3/2: // the ACK was for a probe
		return fact.RecoveryProbeTimeout
	}
	return fact.RecoveryFastRetransmit
}

func dataLost(side uint8) string { return [2]string{cause.ClientDataLost, cause.ServerDataLost}[side] }

func busy(side uint8) string { return [2]string{cause.Host, cause.ServerBusy}[side] }

// saw starts a wait about one side. The first of several causes is the likeliest, or cause.Unknown.
func saw(side uint8, sign fact.Sign, causes ...string) fact.Wait {
	wait := fact.Wait{Cause: causes[0], Evidence: fact.Evidence{Sign: sign, Client: side == client, Datagrams: true}}
	if wait.Cause == cause.Unknown {
		causes = causes[1:]
	}
	if len(causes) > 1 {
		wait.Alternatives = slices.Clone(causes)
	}
	return wait
}

// blame starts a wait about a lost datagram.
func (t *timeline) blame(lost *event, sign fact.Sign) fact.Wait {
	side := fact.Side(lost.Side == client)
	if !lost.Data {
		wait := saw(1-lost.Side, fact.ACKsLost, cause.ACKLost)
		wait.Packet = fmt.Sprintf("%s-ack:%d", side, lost.number)
		return wait
	}
	wait := saw(lost.Side, sign, dataLost(lost.Side))
	names, inferred := t.messagesIn(lost)
	wait.Packet, wait.Message = fmt.Sprintf("%s-data:%d", side, lost.number), strings.Join(names, ", ")
	wait.Evidence.Segment, wait.Evidence.Inferred = lost.number, inferred
	return wait
}

// recovered is blame for a loss that a datagram made good.
func (t *timeline) recovered(lost, by *event) fact.Wait {
	wait := t.blame(lost, fact.SegmentLost)
	wait.Recovery = t.recovery(lost, by)
	return wait
}

// listLaterLosses notes those that came after the accounted time, and were made good.
func (w *walk) listLaterLosses() {
	const most = 16
	for i := range w.events {
		if e := &w.events[i]; e.lost && !e.repeats && e.at > w.Total && len(w.Later) < most {
			if by := w.repair(e); by != nil {
				wait := w.recovered(e, by)
				wait.Start, wait.Cost = e.at, by.at-e.at
				w.Later = append(w.Later, wait)
			}
		}
	}
}
