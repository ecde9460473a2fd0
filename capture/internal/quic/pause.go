package quic

import (
	"cmp"
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/internal/cause"
)

// longestACKDelay is QUIC's default max_ack_delay, and some time to act.
const longestACKDelay = 25*time.Millisecond + account.ShortestPause

// diagnose accounts for the pause that a step ended.
func (w *walk) diagnose(i int) {
	e := w.moves[i].event
	if i > 0 && w.hasMore(i) {
		if limit, found := w.limit(i); found {
			w.awaitRelease(i, limit)
		}
	}
	if e.at-w.Total >= account.ShortestWait {
		w.Wait(e.at, w.whyLate(i))
	}
}

// hasMore reports whether the sender had more to send, when it paused before a step, than a loss that it had yet to learn of.
func (w *walk) hasMore(i int) bool {
	fresh, owed := 0, false
	for j, s := range w.moves {
		if j >= i && s.fresh {
			fresh += s.Size
		} else if j < i && s.lost && w.repair(s.event).indexOr(len(w.events)) >= w.moves[i].index {
			if owed = true; w.turn.sealed != nil {
				fresh -= s.Size + fullDatagram/8 // without keys its repeat looks fresh, and may be cut differently
			}
		}
	}
	return fresh > 0 || !owed
}

// limit names what forbade the sender to go on before a step, if anything did.
func (w *walk) limit(i int) (wait fact.Wait, found bool) {
	e, last := w.moves[i].event, w.moves[i-1].event
	if allowed, sent, bound := w.allowance(last, e); bound {
		size := max(last.Size, fullDatagram)
		if e.guessed { // it may have been the last to leave before the pause
			size += e.Size
		}
		wait = saw(server, fact.Amplified, cause.AmplificationLimit)
		if allowed-sent >= size && w.isRemote(server) && last.isSealed() && allowed-sent < 2*size && last.Size >= fullDatagram {
			wait, size = saw(server, fact.AmplifiedOrLost, cause.Unknown, cause.AmplificationLimit, cause.ServerDataLost), 2*size
		}
		// Some stacks start a datagram as long as any allowance is left.
		if wait.Evidence.Limit = allowed; allowed-sent < size && sent-allowed < size {
			return wait, true
		}
	}
	if w.first(w.moves[w.round].index, func(b *event) bool {
		return b.Side == e.Side && b.index < e.index && b.frame(quiclog.DataBlocked, quiclog.StreamDataBlocked) != nil
	}) != nil {
		return saw(e.Side, fact.WindowClosed, cause.ReceiveWindow), true
	}
	// The first window is ten datagrams (RFC 9002, section 7.2), of which a padded ACK may take one.
	flying := 0
	for _, s := range w.moves[w.round:i] {
		flying += s.Size
	}
	return w.fullWindow(i), flying > 17*fullDatagram/2
}

func (w *walk) fullWindow(i int) fact.Wait {
	wait := saw(w.turn.side, fact.WindowFull, cause.CongestionWindow)
	wait.Evidence.Count, wait.FromClient = i-w.round, w.turn.side == client
	return wait
}

// continues reports whether a datagram goes on where a full one was cut off.
func (e *event) continues(previous *event) bool {
	return previous.Size >= fullDatagram*9/10 && len(e.spans) > 0 &&
		slices.ContainsFunc(previous.spans, func(s span) bool { return s.lane == e.spans[0].lane && s.end == e.spans[0].start })
}

// allowance is how many bytes the server might send by the time of one datagram, and how many it had sent
// in that burst and before. It is bound only until the client has proved its address (RFC 9000, section 8.1).
func (t *timeline) allowance(last, next *event) (allowed, sent int, bound bool) {
	if last.Side != server {
		return 0, 0, false
	}
	for i := range t.events[:next.index] {
		switch e := &t.events[i]; {
		case e.turnsAway() && e.has(quiclog.Retry):
			return 0, 0, false
		case e.Side == server && e.at-last.at < t.together():
			sent += e.Size
		case e.Side == server || !t.heard(e, last):
		case e.has(quiclog.Handshake):
			return 0, 0, false
		default:
			allowed += 3 * e.Size
		}
	}
	return allowed, sent, allowed > 0
}

// awaitRelease accounts for the time until a sender at its limit heard from its peer.
func (w *walk) awaitRelease(i int, limit fact.Wait) {
	e, last := w.moves[i].event, w.moves[i-1].event
	side, peer := e.Side, 1-e.Side
	release := w.first(w.turn.from, func(p *event) bool { return p.Side == peer && !w.heard(p, last) && w.heard(p, e) })
	if release == nil {
		return
	}
	own := w.lostStep(i)
	unanswered := false
	if prompt := w.prompt(e, release.index); prompt != nil && w.isRemote(side) && prompt.at-release.at > max(w.rtt(), account.ShortestPause) {
		release, unanswered = prompt, true
	}
	if late := release.at - last.at - w.reach[peer]; late >= account.ShortestPause {
		why := w.silence(peer)
		switch lost := w.first(w.moves[w.round].index, func(p *event) bool { return p.Side == peer && p.lost && p.index < release.index }); {
		case lost != nil:
			why = w.blame(lost, fact.LossHeldRest)
		case own != nil && late > longestACKDelay:
			return // the peer could not answer, so it is all the loss's doing
		case unanswered:
			why = saw(side, fact.ACKsLostOrLate, cause.ACKLost, cause.PathDelay)
		case late <= longestACKDelay && w.isRemote(peer):
			why = saw(side, fact.ACKLate, cause.DelayedACK, cause.PathDelay)
		case late <= longestACKDelay:
			why = saw(side, fact.ACKDelayed, cause.DelayedACK)
		}
		w.Wait(min(w.Total+late, e.at), why)
	}
	until := min(release.at+w.reach[side], e.at)
	if e.at-until < account.ShortestPause {
		until = e.at
	}
	if limit.FromClient = side == client; until-w.moves[w.round].at >= w.rtt()*3/4 {
		limit.RoundTrips = 1
	}
	if limit.Cause == cause.AmplificationLimit {
		// Once is the flight's doing. Again, it is that of a loss that kept the client from proving its address.
		if lost := cmp.Or(own, w.last(e.index, func(p *event) bool { return p.lost })); w.amplified && lost != nil {
			limit = w.blame(lost, fact.LossHeldRest)
		}
		w.amplified = true
	}
	if limit.RoundTrips > 0 || until-w.Total >= account.ShortestPause {
		w.Wait(until, limit)
	}
}

// lostStep finds the turn's first lost datagram before a step.
func (w *walk) lostStep(i int) *event {
	if at := slices.IndexFunc(w.moves[:i], func(s step) bool { return s.lost }); at >= 0 {
		return w.moves[at].event
	}
	return nil
}

// prompt finds the peer's datagram, from an index on, that reached a sender just before it sent one.
func (t *timeline) prompt(e *event, from int) *event {
	slack := max(t.rtt()/4, account.ShortestPause)
	return t.first(from, func(p *event) bool {
		return p.Side != e.Side && t.heard(p, e) && e.at-p.at-t.reach[e.Side] < slack
	})
}

// repaired finds the lost datagram whose bytes the burst that starts with a step made good, and the datagram that did.
func (w *walk) repaired(i int) (lost, by *event) {
	for _, s := range w.moves[i:] {
		if s.at-w.moves[i].at >= w.together() {
			break
		}
		for _, earlier := range w.moves[:i] {
			blind := w.turn.sealed != nil && earlier.isSealed() && s.isSealed() && s.at-earlier.at > w.rtt()*3/4
			if earlier.lost && (blind || earlier.spans.overlaps(s.spans)) {
				return earlier.event, s.event
			}
		}
	}
	return nil, nil
}

// whyLate finds the cause of the rest of a pause, from the surest evidence down. A wait without a cause is ordinary processing.
func (w *walk) whyLate(i int) fact.Wait {
	e := w.moves[i].event
	side, length := e.Side, e.at-w.Total
	if lost, by := w.repaired(i); lost != nil {
		return w.recovered(lost, by)
	}
	if length < account.ShortestPause {
		return fact.Wait{}
	}
	if e.overtaken {
		return saw(side, fact.Overtaken, cause.PathDelay)
	}
	if w.lateOnPath(e) > length/2 {
		return saw(side, fact.SlowPath, cause.PathDelay)
	}
	// since is the datagram after which the step was due.
	since := 0
	if i > 0 {
		since = w.moves[i-1].index
	} else if len(w.before) > 0 {
		since = w.before[len(w.before)-1].index
	}
	prompt := w.prompt(e, since+1)
	if prompt != nil && length >= w.rtt()/2 {
		if wait, found := w.whyPrompted(i, since, prompt); found {
			return wait
		}
	}
	if w.isRemote(side) && length >= w.rtt()*3/4 {
		// Some stacks skip numbers on purpose, so a gap long before the step proves nothing.
		after := w.skipped(since+1, e)
		if after != nil && (e.at-after.at < w.together() || prompt != nil && prompt.index > after.index) {
			return w.lostTail(since, after, e)
		} else if after != nil || e.isSealed() && !e.has(quiclog.Initial) {
			if prompt != nil && i > 0 {
				return saw(side, fact.HeldOrSilent, cause.Unknown, cause.CongestionWindow, dataLost(side), busy(side))
			}
			return saw(side, fact.SilentOrLost, cause.Unknown, dataLost(side), busy(side))
		}
	}
	// Nothing is lost between a side and the tap beside it, so a gap in its numbers is the capture's.
	if !w.paired && !w.isRemote(side) {
		if after := w.skipped(since+1, e); after != nil && e.at-after.at < w.together() {
			return saw(side, fact.NotCaptured, cause.Unknown)
		}
	}
	switch held := prompt != nil && i > 0 && length >= w.rtt()*3/4; {
	case held && w.turn.retry && side == client: // no window is full, since a Retry resets it (RFC 9002, section 6.3)
		wait := saw(side, fact.RetriedInPart, cause.Retry)
		wait.RoundTrips = 1
		return wait
	case held && e.continues(w.moves[i-1].event):
		wait := w.fullWindow(i)
		wait.RoundTrips = 1
		return wait
	case held:
		return saw(side, fact.HeldOrSilent, cause.Unknown, cause.CongestionWindow, busy(side))
	case w.turn.last && w.first(since+1, func(p *event) bool { return p.Side != side && p.isSealed() && p.Data && w.heard(p, e) }) != nil:
		return saw(side, fact.EitherLate, cause.Unknown, busy(side), busy(1-side))
	}
	return w.silence(side)
}

// whyPrompted is whyLate for a step that left just as its sender heard from the peer.
func (w *walk) whyPrompted(i, since int, prompt *event) (wait fact.Wait, found bool) {
	e := w.moves[i].event
	side, peer := e.Side, prompt.Side
	again := w.first(prompt.index, func(p *event) bool {
		return p.Side == peer && w.heard(p, e) && (p.repeats || p.isSealed() && p.Data)
	})
	lostBy := func(sender uint8) *event {
		return w.last(e.index, func(p *event) bool { return p.Side == sender && p.lost && p.Data && (len(p.spans) > 0 || p.isSealed()) })
	}
	// A peer that is missing keys drops what it cannot read, and a loss shrinks a window.
	if lost := lostBy(peer); lost != nil && again != nil && i == 0 {
		return w.recovered(lost, again), true
	}
	if lost := cmp.Or(w.lostStep(i), lostBy(side), w.last(prompt.index, func(p *event) bool { return p.lost && p.index > since }), lostBy(peer)); lost != nil && (i > 0 || again != nil || w.paired) {
		return w.blame(lost, fact.LossHeldRest), true
	}
	if again == nil || i > 0 || w.paired || len(w.before) == 0 {
		return wait, false
	}
	unacked := slices.IndexFunc(w.before, func(s step) bool {
		acked, _ := w.acknowledged(s.event)
		return !acked && s.spans.overlaps(again.spans)
	})
	switch {
	case !again.repeats:
		return saw(side, fact.EitherLate, cause.Unknown, dataLost(peer), dataLost(side), busy(peer), busy(side)), true
	case unacked < 0:
		return wait, false
	case e.isSealed() && !e.has(quiclog.Initial) || e.turnsAway() || w.skipped(since+1, e) != nil:
		return saw(side, fact.EitherLost, cause.Unknown, cause.ClientDataLost, cause.ServerDataLost), true
	}
	return w.recovered(w.before[unacked].event, again), true
}

// lostTail is about a datagram that left no hole, but a gap in its sender's numbers. That may also have been an ACK.
func (w *walk) lostTail(since int, after, resent *event) fact.Wait {
	tail := event{Datagram: &quiclog.Datagram{Side: resent.Side, Data: true}, at: w.Total, index: since, spans: resent.spans, number: 1, guessed: true}
	if previous := w.last(after.index, func(e *event) bool { return e.Side == resent.Side && e.Data }); previous != nil {
		tail.number += previous.number
	}
	for i := after.index; i < len(w.events) && !after.followsLoss; i++ {
		if e := &w.events[i]; e.Side == resent.Side && e.Data {
			e.number++
		}
	}
	after.followsLoss = true
	wait := w.recovered(&tail, resent)
	wait.Alternatives, wait.Evidence.Sign = []string{wait.Cause, busy(resent.Side)}, fact.NumberSkipped
	return wait
}

func (t *timeline) silence(side uint8) fact.Wait {
	if t.isRemote(side) {
		return saw(side, fact.SilentOrQueued, busy(side), cause.PathDelay)
	}
	return saw(side, fact.Silent, busy(side))
}

// lateOnPath is how much longer than a round trip a server's datagram, and the client's last before it, spent between two taps.
func (t *timeline) lateOnPath(e *event) time.Duration {
	if !t.paired || e.Side != server || e.arrived == 0 {
		return 0
	}
	var outward time.Duration
	if asked := t.last(e.index, func(p *event) bool { return p.Side == client && t.heard(p, e) }); asked != nil {
		outward = asked.arrived - asked.left
	}
	return outward + e.arrived - e.left - t.rtt()
}
