package quic

import (
	"cmp"
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
)

const (
	client uint8 = quiclog.Client
	server uint8 = quiclog.Server

	// fullDatagram is the size that every path must carry (RFC 9000, section 14).
	fullDatagram = 1200
)

// event is a datagram that a side sent, whether or not the tap saw it.
type event struct {
	*quiclog.Datagram
	// at is when it passed the tap, or would have. With two taps, left and arrived are its times at each.
	at, left, arrived time.Duration
	// spans is what it is known to carry of the first exchange.
	spans coverage
	// index is its place in the timeline, and number the one that --drop gives it.
	index, number int
	// lost says that it never arrived, unseen that the tap lies behind the loss, and
	// guessed that no tap saw it, so that only a hole speaks of it.
	lost, unseen, guessed bool
	// underway says that the second tap had yet to see it when the taps were read.
	underway bool
	// followsLoss says that the numbers from here on allow for a lost tail.
	followsLoss bool
	// discarded says that it arrived ahead of its keys, and had to be sent again.
	discarded bool
	// repeats says that its sender had sent some of its bytes before, and overtaken that a later packet came first.
	repeats, overtaken bool
}

// timeline is a finished log, ready for questions about time.
type timeline struct {
	log    *quiclog.Log
	tls    *tlsmsg.Summary
	events []event
	// paired says that there is a second tap, at the server.
	paired bool
	// reach is the round trip between the tap and each side.
	reach [2]time.Duration
	// response is the datagram in which the response started, and responseEnd how much of
	// its stream that took, or 0 without keys. unclear says that one may have come unrecognised.
	response    *event
	responseEnd int64
	unclear     bool
	// seemsClosed says that the response is known only by the client's leaving after it.
	seemsClosed bool
}

func newTimeline(near, far *quiclog.Log) *timeline {
	t := &timeline{log: near, tls: cmp.Or(near.TLS, &tlsmsg.Summary{}), paired: far != nil, events: make([]event, 0, len(near.Datagrams))}
	for i := range near.Datagrams {
		if d := &near.Datagrams[i]; !d.Duplicate {
			t.events = append(t.events, t.eventOf(d, d.At))
		}
	}
	t.order()
	if t.paired {
		t.addWitness(far)
	} else {
		t.measureReach()
		t.inferHoles()
	}
	t.order()
	t.markRepeats()
	t.inferUnacknowledged()
	return t
}

func (t *timeline) eventOf(d *quiclog.Datagram, at time.Duration) event {
	e := event{Datagram: d, at: at, left: at}
	for i := range d.Packets {
		p := &d.Packets[i]
		if p.Type >= quiclog.Retry {
			e.spans.add(span{openingLane, 0, 1})
		}
		for j := range p.Frames {
			switch f := &p.Frames[j]; {
			case f.Start >= f.End:
			case f.Type == quiclog.Crypto && p.Type <= quiclog.Handshake:
				e.spans.add(span{lane(p.Type), f.Start, f.End})
			case f.Type == quiclog.Stream && f.Value == firstStream && (p.Type != quiclog.ZeroRTT || t.tls.EarlyData != "rejected"):
				e.spans.add(span{streamLane, f.Start, f.End})
			}
		}
	}
	return e
}

// order sorts the events by time, and numbers them.
func (t *timeline) order() {
	slices.SortStableFunc(t.events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	var data, others [2]int
	for i := range t.events {
		e, count := &t.events[i], &others
		if e.Data {
			count = &data
		}
		count[e.Side]++
		if e.index = i; e.number == 0 || !t.paired || e.Side == client {
			e.number = count[e.Side]
		}
	}
}

// addWitness matches up the two sightings of each datagram, and adds those of the server's that the client never got.
func (t *timeline) addWitness(far *quiclog.Log) {
	shift, end := far.Start.Sub(t.log.Start), t.end()
	unmatched := make(map[uint64][]*event, len(t.events))
	for i := range t.events {
		e := &t.events[i]
		unmatched[e.Mark] = append(unmatched[e.Mark], e)
	}
	var missing []event
	var transits [2][]time.Duration
	var busyUntil [2]time.Duration
	for i := range far.Datagrams {
		d := &far.Datagrams[i]
		twins := unmatched[d.Mark]
		if end = max(end, d.At+shift); len(twins) == 0 {
			if d.Side == server {
				missing = append(missing, t.eventOf(d, d.At+shift))
			}
			continue
		}
		e := twins[0]
		if unmatched[d.Mark], e.arrived = twins[1:], d.At+shift; d.Side == server {
			e.left, e.arrived, e.number = e.arrived, e.at, int(d.Number)
		}
		if e.left >= busyUntil[e.Side] { // it queued behind nothing
			transits[e.Side] = append(transits[e.Side], e.arrived-e.left)
		}
		busyUntil[e.Side] = e.arrived
	}
	out, back := lowMedian(transits[client]), lowMedian(transits[server])
	out, back = cmp.Or(out, back), cmp.Or(back, out)
	t.reach[server] = out + back
	// What left last may still have been on its way when the taps were read.
	overdue := func(e *event) bool { return end-e.left > t.rtt()*3/4 }
	for i := range t.events {
		e := &t.events[i]
		if e.Side == client && e.arrived == 0 && !far.Full {
			e.lost, e.underway = overdue(e), !overdue(e)
		}
	}
	for _, e := range missing {
		if !t.log.Full && overdue(&e) {
			e.at, e.number, e.lost, e.unseen = e.left+back, int(e.Number), true, true
			// It keeps its place among the datagrams that left with it.
			place := len(t.events)
			for i := range t.events {
				if next := &t.events[i]; next.Side == server && next.left > e.left {
					place, e.at = i, min(e.at, next.at)
					break
				} else if next.Side == server {
					e.at = max(e.at, next.at)
				}
			}
			t.events = slices.Insert(t.events, place, e)
		}
	}
}

func lowMedian(times []time.Duration) time.Duration {
	if len(times) == 0 {
		return 0
	}
	slices.Sort(times)
	return max(times[(len(times)-1)/2], 1)
}

// measureReach takes the least time that each side needed to acknowledge a packet. QUIC never
// uses a number twice, so every ACK gives a sample.
func (t *timeline) measureReach() {
	const enough = 96
	sample := func(answer, asked *event) {
		if took, least := max(answer.at-asked.at, 1), &t.reach[answer.Side]; *least == 0 || took < *least {
			*least = took
		}
	}
	opened := false
	for i := range t.events[:min(len(t.events), enough)] {
		e := &t.events[i]
		for j := range e.Packets {
			p := &e.Packets[j]
			if ack := slices.IndexFunc(p.Frames, func(f quiclog.Frame) bool { return f.Type == quiclog.ACK }); ack >= 0 {
				if asked := t.last(i, func(a *event) bool { return a.Side != e.Side && a.elicited(p.Type.Space(), p.Frames[ack].End-1) }); asked != nil {
					sample(e, asked)
					opened = opened || e.Side == server && p.Type != quiclog.Initial
				}
			}
		}
	}
	if turned := t.first(0, (*event).turnsAway); turned != nil && turned.index > 0 {
		// It answers the first try, unless there was time for another.
		if asked := &t.events[turned.index-1]; asked.at < account.ShortestPause {
			sample(turned, asked)
		}
	}
	// An Initial's ACK may have waited for a signature. Without keys, a server that was silent until it got the client's Finished gives a better sample.
	if asked := t.clientFinished(); !opened && asked != nil {
		if answer := t.first(asked.index, func(e *event) bool { return e.Side == server }); answer != nil {
			acknowledges := answer.has(quiclog.Handshake) && !answer.bears(quiclog.Handshake) && answer.has(quiclog.OneRTT)
			if took := answer.at - asked.at; acknowledges || took >= min(t.reach[server]/2, max(t.reach[server]/8, account.ShortestPause)) {
				sample(answer, asked)
			}
		}
	}
	// No kernel answers for QUIC, so the time of the side that the tap stands at is its work, and not the path's.
	for side, reach := range t.reach {
		if reach < min(t.reach[1-side]/4, account.ShortestPause) {
			t.reach[side] = 0
		}
	}
}

func (t *timeline) rtt() time.Duration { return t.reach[client] + t.reach[server] }

func (t *timeline) end() time.Duration { return t.events[len(t.events)-1].at }

// together is the longest gap between datagrams of one burst.
func (t *timeline) together() time.Duration {
	return min(max(t.rtt()/4, account.ShortestWait), account.ShortestPause)
}

// isRemote reports whether a side's datagrams can be lost or held without any tap seeing it.
func (t *timeline) isRemote(side uint8) bool {
	return !t.paired && t.reach[side] > account.ShortestWait
}

// heard reports whether a datagram had reached the sender of another by the time that one left.
func (t *timeline) heard(e, by *event) bool {
	if t.paired && by.Side == server {
		return e.arrived > 0 && e.arrived <= by.left
	}
	return !e.lost && e.index < by.index && e.at+t.reach[by.Side]*3/4 <= by.at
}

// first finds the earliest event that matches, from an index on, or nil.
func (t *timeline) first(from int, matches func(*event) bool) *event {
	for i := from; i < len(t.events); i++ {
		if matches(&t.events[i]) {
			return &t.events[i]
		}
	}
	return nil
}

// last finds the latest event that matches, before an index, or nil.
func (t *timeline) last(before int, matches func(*event) bool) *event {
	for i := before - 1; i >= 0; i-- {
		if matches(&t.events[i]) {
			return &t.events[i]
		}
	}
	return nil
}

// gotThrough gives the benefit of the doubt to a datagram still under way, unless an earlier try had failed.
func (e *event) gotThrough() bool { return !e.lost && (!e.underway || !e.repeats) }

func (e *event) packet(kind quiclog.Type) *quiclog.Packet {
	for i := range e.Packets {
		if e.Packets[i].Type == kind {
			return &e.Packets[i]
		}
	}
	return nil
}

func (e *event) has(kind quiclog.Type) bool { return e.packet(kind) != nil }

func (e *event) frame(kinds ...quiclog.FrameType) *quiclog.Frame {
	for i := range e.Packets {
		for j := range e.Packets[i].Frames {
			if f := &e.Packets[i].Frames[j]; slices.Contains(kinds, f.Type) {
				return f
			}
		}
	}
	return nil
}

// elicited reports whether it holds a packet of some number that had to be acknowledged.
func (e *event) elicited(space quiclog.Space, number int64) bool {
	return slices.ContainsFunc(e.Packets, func(p quiclog.Packet) bool { return p.Number == number && p.Type.Space() == space && p.Elicits() })
}

// turnsAway reports whether it makes the client start again.
func (e *event) turnsAway() bool {
	return e.Side == server && !e.lost && (e.has(quiclog.Retry) || e.has(quiclog.VersionNegotiation))
}

func (e *event) isSealed() bool {
	return slices.ContainsFunc(e.Packets, func(p quiclog.Packet) bool { return !p.Opened && p.Type < quiclog.Retry })
}

// markRepeats finds the datagrams whose bytes had been sent before. A hello after a Retry is a new one.
func (t *timeline) markRepeats() {
	var sent [2]coverage
	var highest [2][quiclog.Spaces]int64
	restart := t.restart()
	for i := range t.events {
		e := &t.events[i]
		if i == restart {
			sent, highest = [2]coverage{}, [2][quiclog.Spaces]int64{}
		}
		e.repeats = !e.turnsAway() && sent[e.Side].overlaps(e.spans)
		for _, s := range e.spans {
			sent[e.Side].add(s)
		}
		for _, p := range e.Packets {
			if most := &highest[e.Side][p.Type.Space()]; p.Opened {
				e.overtaken, *most = e.overtaken || p.Number < *most, max(*most, p.Number)
			}
		}
	}
}

func (t *timeline) count(c *fact.Connection) {
	var seen [2]coverage
	directions := [2]*fact.Direction{&c.C2S, &c.S2C}
	for i := range t.log.Datagrams {
		if d := &t.log.Datagrams[i]; d.Duplicate {
			directions[d.Side].Duplicates++
		}
	}
	for i := range t.events {
		e := &t.events[i]
		switch d := directions[e.Side]; {
		case e.guessed:
			continue
		case e.overtaken:
			d.Reordered++
		case e.repeats && seen[e.Side].overlaps(e.spans):
			d.Retransmissions++
			d.RepeatedPayloadSegments++
		case e.repeats:
			d.Retransmissions++
			d.InferredRetransmissions++
		}
		for _, s := range e.spans {
			seen[e.Side].add(s)
		}
	}
}
