package tcp

import (
	"iter"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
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
	reach [2]time.Duration
	tls   *tlsmsg.Summary
	response.Exchange
	offers [2]offer
	// sack says that both sides offered selective acknowledgements.
	sack bool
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
	t.reach = [2]time.Duration{t.shortestAck(0), t.shortestAck(1)}
	return t
}

// shortestAck is the least time that a side took to acknowledge a packet. A
// repeated packet gives a sample only where the timestamp echo names it.
func (t *timeline) shortestAck(side uint8) time.Duration {
	var shortest time.Duration
	var pending *event
	for i := range t.log {
		e := &t.log[i]
		switch {
		case e.kind == duplicate || e.kind == keepAlive || e.has(wire.RST):
		case e.side != side:
			if e.end() > e.start {
				pending = e
			}
		case pending != nil && e.ack >= pending.end():
			sure := pending.kind != repeat && pending.kind != reordered || pending.tsVal != 0 && e.tsEcr == pending.tsVal
			if sample := max(e.at-pending.at, 1); sure && (shortest == 0 || sample < shortest) {
				shortest = sample
			}
			pending = nil
		}
	}
	return shortest
}

func (t *timeline) describe(c *fact.Connection) {
	if t.reach[t.server] > 0 {
		c.RTT = t.reach[0] + t.reach[1]
	}
	if t.tls != nil {
		t.countSegments()
		t.findExchange()
		c.Status = t.tls.Status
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
