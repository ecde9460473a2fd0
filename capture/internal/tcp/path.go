package tcp

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/wire"
	"github.com/pqlab/pqlab/internal/cause"
)

// This file measures the path: its round trip and its rate.

// ackTimes is the least and the usual time that a side took to acknowledge a packet. A
// repeated packet gives a sample only where the timestamp echo names it.
func (t *timeline) ackTimes(side uint8) (least, usual time.Duration) {
	var room [32]time.Duration
	var opening time.Duration
	var pending *event
	bare, disorder := room[:0], false
	for i := range t.log {
		e := &t.log[i]
		disorder = disorder || e.kind == reordered
		switch {
		case e.kind == duplicate || e.kind == keepAlive || e.has(wire.RST):
		case e.side != side:
			if e.end() > e.start {
				pending = e
			}
		case pending != nil && (e.ack >= pending.end() || e.has(wire.SYN) && pending.has(wire.SYN)):
			sure := pending.kind != repeat && pending.kind != reordered || pending.tsVal != 0 && e.tsEcr == pending.tsVal
			// An empty packet that answers a SYN starts at 0, unless the capture missed the real answer.
			if sample := max(e.at-pending.at, 1); sure && (!pending.has(wire.SYN) || e.start <= 0 || e.length > 0) {
				if least == 0 || sample < least {
					least = sample
				}
				if pending.has(wire.SYN) {
					opening = sample
				}
				if e.length == 0 && len(bare) < len(room) {
					bare = append(bare, sample)
				}
			}
			pending = nil
		}
	}
	if len(bare) < 3 || least < account.ShortestWait {
		return least, least
	}
	// Later ACKs may have been held or queued, so without reordering the handshake bounds the round trip.
	slices.Sort(bare)
	if usual = bare[(len(bare)-1)/2]; !disorder {
		usual = min(usual, opening)
	}
	if usual < least*4/3 || !disorder && bare[1] < least*4/3 {
		return least, least
	}
	return least, usual
}

// transit is the usual time between the two taps, of a side's empty packets that had no payload ahead of them.
func (t *timeline) transit(side uint8) time.Duration {
	var times []time.Duration
	var busyUntil time.Duration
	for e := range t.sentBy(side) {
		switch {
		case e.twin == nil:
		case e.length > 0:
			busyUntil = max(busyUntil, e.twin.at)
		case e.at >= busyUntil:
			times = append(times, e.twin.at-e.at)
		}
	}
	if len(times) == 0 {
		return 0
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// wireSize allows for the headers, which a link carries too.
func (e *event) wireSize() time.Duration { return time.Duration(e.length) + 60 }

// byteTime is how long the slowest link takes over one of a side's bytes, or 0. It shows
// in packets that left together, and arrived apart in proportion to their sizes.
func (t *timeline) byteTime(side uint8) time.Duration {
	const leastTelling = 200 // bytes
	var samples []time.Duration
	var previous *event
	for e := range from(side, t.logNear(1-side)) {
		if previous != nil && e.length >= leastTelling && e.kind != duplicate {
			gap := e.at - previous.at
			together := gap < t.rtt()/2
			if e.twin != nil && previous.twin != nil {
				together = e.twin.at-previous.twin.at < gap/2 || e.twin.at < previous.at-t.rtt()
			} else if e.tsVal != 0 {
				together = time.Duration(e.tsVal-previous.tsVal)*time.Millisecond < gap/2
			}
			if together || gap < account.ShortestWait {
				samples = append(samples, gap/e.wireSize())
			}
		}
		previous = e
	}
	if len(samples) < 3 && (t.far == nil || len(samples) < 2) {
		return 0
	}
	slices.Sort(samples)
	middle, alike := samples[len(samples)/2], 0
	for _, sample := range samples {
		if (sample - middle).Abs() <= middle/5 {
			alike++
		}
	}
	if 3*alike < 2*len(samples) {
		return 0
	}
	return middle
}

// heldByLink explains a pause that the link needed for the bytes that crossed it meanwhile.
func (t *timeline) heldByLink(p pause) (fact.Wait, bool) {
	side := p.by.side
	if t.reach[side] < account.ShortestWait || t.far != nil && side == t.client {
		return fact.Wait{}, false // the link lies beyond the tap
	}
	if p.from <= p.turn.Start && p.length() < account.ShortestPause {
		return fact.Wait{}, false // as likely the sender's work
	}
	if !t.rated {
		t.rated, t.byteTimes = true, [2]time.Duration{t.byteTime(0), t.byteTime(1)}
	}
	own, back := t.byteTimes[side], t.byteTimes[1-side]
	if own == 0 {
		return fact.Wait{}, false
	}
	var needed time.Duration
	for i := range t.log {
		switch e := &t.log[i]; {
		case e.at > p.at:
		case e.side == side && e.at > p.since:
			needed += own * e.wireSize()
		case e.side != side && p.from <= p.turn.Start && e.end() > p.prompt.Start && e.start < p.prompt.End:
			needed += max(own, back) * e.wireSize() // the peer's turn had to cross first
		}
	}
	wait := sawOnly(cause.Bandwidth, fact.SlowLink)
	if t.far == nil && (p.by.tsVal == 0 || p.from <= p.turn.Start) {
		wait.Alternatives = []string{cause.Bandwidth, t.busy(side)}
	}
	if t.far != nil && p.from <= p.turn.Start && t.lateOnPath(p.by) < p.length()/2 {
		return fact.Wait{}, false
	}
	return wait, p.length() <= needed*5/4
}
