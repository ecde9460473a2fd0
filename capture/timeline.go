package capture

import (
	"time"

	"github.com/pqlab/pqlab/capture/internal/tlsflow"
	"github.com/pqlab/pqlab/internal/wire"
)

// timeline is a finished packet log, ready for questions about time.
type timeline struct {
	// far is the log of a second tap, at the server, and nil where there is none.
	log, far       []event
	client, server uint8
	// reach is the round trip between the tap and each side, and 0 where there
	// was no sample. At a client's own tap, the server's is the whole round trip.
	reach [2]time.Duration
	tls   *tlsflow.Summary
	exchange
	offers [2]offer
	// sack says that both sides offered selective acknowledgements.
	sack bool
	// lostTails counts each side's retransmissions that only the explanation uncovered.
	lostTails [2]int
}

func newTimeline(f *flow, tls *tlsflow.Summary) *timeline {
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
		case e.kind == duplicate || e.kind == keepAlive:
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

func (t *timeline) describe(c *Connection) {
	if t.reach[t.server] > 0 {
		c.RTT = t.reach[0] + t.reach[1]
	}
	if t.tls != nil {
		t.countSegments()
		t.exchange, c.Status = t.findExchange(), t.tls.Status
	}
	if c.ClientBasis != "syn" {
		return
	}
	for i := range t.log {
		if e := &t.log[i]; e.side == t.server && e.has(wire.SYN) {
			c.Established = e.at
			break
		}
	}
	t.measure(c)
}

// measure fills in the times that depend on where the response starts.
func (t *timeline) measure(c *Connection) {
	if c.Breakdown = t.explain(); t.tls == nil {
		if c.Breakdown.Until == untilFirstByte {
			c.FirstByte = c.Breakdown.Total
		}
		return
	}
	for _, message := range t.tls.Messages {
		if t.tls.Complete && tlsflow.EndsHandshake(message) {
			c.Secured = message.At
		}
	}
	if c.FirstByteUnclear = t.unclear; t.response != nil {
		c.FirstByte = t.response.At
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
			if m := &t.tls.Messages[j]; m.Start < e.end() && e.start < m.End && t.sideOf(m.FromClient) == e.side {
				m.Segments++
			}
		}
	}
}
