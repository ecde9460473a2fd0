package tcp

import (
	"iter"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/response"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

// timeline is a finished packet log, ready for questions about time.
type timeline struct {
	// far is the log of a second tap, at the server, and nil where there is none.
	log, far       []event
	client, server uint8
	// reach is the round trip between the tap and each side, and 0 where there
	// was no sample. At a client's own tap, the server's is the whole round trip.
	// It is the usual one, and least is the shortest.
	reach, least [2]time.Duration
	tls          *tlsmsg.Summary
	response.Exchange
	offers [2]offer
	// sack says that both sides offered selective acknowledgements.
	sack bool
	// byteTimes holds each side's byteTime, once rated is set.
	byteTimes [2]time.Duration
	rated     bool
	// lostTails counts each side's retransmissions that only the explanation uncovered.
	lostTails [2]int
}

// first finds the earliest packet of a log that matches, or nil.
func first(log []event, matches func(*event) bool) *event {
	for i := range log {
		if matches(&log[i]) {
			return &log[i]
		}
	}
	return nil
}

// from yields one side's packets in a log.
func from(side uint8, log []event) iter.Seq[*event] {
	return func(yield func(*event) bool) {
		for i := range log {
			if log[i].side == side && !yield(&log[i]) {
				return
			}
		}
	}
}

// logNear returns the log of the tap nearest to a side.
func (t *timeline) logNear(side uint8) []event {
	if t.far != nil && side == t.server {
		return t.far
	}
	return t.log
}

// sentBy yields a side's packets as that tap saw them.
func (t *timeline) sentBy(side uint8) iter.Seq[*event] { return from(side, t.logNear(side)) }

func newTimeline(f *flow, tls *tlsmsg.Summary) *timeline {
	t := &timeline{log: f.detail.log, client: uint8(f.client), server: uint8(1 - f.client), tls: tls}
	t.offers = [2]offer{f.senders[0].offer, f.senders[1].offer}
	t.sack = t.offers[0].sack && t.offers[1].sack
	t.least[0], t.reach[0] = t.ackTimes(0)
	t.least[1], t.reach[1] = t.ackTimes(1)
	return t
}

// review corrects what was judged packet by packet, now that all of them are known.
func (t *timeline) review() {
	if t.far != nil {
		t.reach = t.least
		if usual := t.transit(t.client) + t.transit(t.server); usual > t.least[t.server]*21/20+account.ShortestWait {
			t.reach[t.server] = usual
		}
	}
	// Data in a SYN that the server declines is sent again as a matter of course (RFC 7413).
	if syn, answer := &t.log[0], t.synACK(t.log); syn.has(wire.SYN) && syn.length > 0 && answer != nil && answer.ack == 0 {
		if again := first(t.log, func(e *event) bool { return e.side == t.client && e.start == 0 && e.length > 0 }); again != nil {
			if syn.length, again.kind = 0, fresh; again.twin != nil {
				again.twin.kind = fresh
			}
		}
	}
	for side := range uint8(2) {
		if !t.markDiscarded(side) || t.tls == nil {
			continue
		}
		for _, step := range t.advances(side, nil) {
			for i := range t.tls.Messages {
				if m := &t.tls.Messages[i]; t.sideOf(m.FromClient) == side && step.from < m.End && m.End <= step.to {
					m.At = max(m.At, step.at)
				}
			}
		}
	}
}

func (t *timeline) describe(c *fact.Connection) {
	if t.reach[t.server] > 0 {
		c.RTT = t.reach[0] + t.reach[1]
	}
	if t.tls != nil {
		t.countSegments()
		t.findExchange()
		c.Status, c.Flight.SegmentBytes = t.tls.Status, int(t.segmentSize(t.server, 0))
	}
	if c.ClientBasis != "syn" {
		return
	}
	if e := t.synACK(t.log); e != nil {
		c.Established = e.at
	}
	t.measure(c)
}

func (t *timeline) synACK(log []event) *event {
	return first(log, func(e *event) bool { return e.side == t.server && e.has(wire.SYN) })
}

// measure fills in the times that depend on where the response starts.
func (t *timeline) measure(c *fact.Connection) {
	if c.Breakdown = t.explain(); t.tls == nil {
		if c.Breakdown.Until == fact.UntilFirstByte {
			c.FirstByte = c.Breakdown.Total
		}
		return
	}
	for _, message := range t.tls.Messages {
		if t.tls.Complete && tlsmsg.EndsHandshake(message) {
			c.Secured = message.At
		}
	}
	if c.FirstByteUnclear = t.Unclear; t.Response != nil {
		c.FirstByte = t.Response.At
	}
}

func (t *timeline) sideOf(fromClient bool) uint8 {
	if fromClient {
		return t.client
	}
	return t.server
}

// isFirstCopy reports whether a packet brought payload that the tap had not seen.
func (e *event) isFirstCopy() bool {
	return e.length > 0 && (e.kind == fresh || e.kind == refill || e.kind == reordered)
}

func (t *timeline) countSegments() {
	for i := range t.log {
		e := &t.log[i]
		if !e.isFirstCopy() {
			continue
		}
		for j := range t.tls.Messages {
			if m := &t.tls.Messages[j]; t.carries(e, m) {
				m.Segments++
			}
		}
	}
}
