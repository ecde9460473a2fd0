package tcp

import (
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/response"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

func (t *timeline) findExchange() {
	clues := response.Clues{RTT: t.rtt()}
	if e := first(t.log, func(e *event) bool { return e.has(wire.FIN | wire.RST) }); e != nil {
		clues.Closed, clues.ClosedByClient = e.at, e.side == t.client
	}
	t.Exchange = response.Find(t.tls, clues, func(offset int64) time.Duration { return t.dueAt(t.server, offset) })
}

// KnowFirstByte takes the sealed record that became whole at a given time for the response.
func (t *timeline) KnowFirstByte(c *fact.Connection, firstByte time.Duration) {
	if t.tls == nil || c.ClientBasis != "syn" {
		return
	}
	var nearest *fact.Message
	for i := range t.tls.Messages {
		if m := &t.tls.Messages[i]; m.Sealed && !m.FromClient && (nearest == nil || (m.At-firstByte).Abs() < (nearest.At-firstByte).Abs()) {
			nearest = m
		}
	}
	if nearest == nil || (nearest.At-firstByte).Abs() > account.ShortestWait {
		return
	}
	for i := range t.tls.Messages {
		if m := &t.tls.Messages[i]; m.Sealed && !m.FromClient {
			m.Role = fact.Preamble
		}
	}
	nearest.Role = fact.Start
	t.findExchange()
	t.measure(c)
}

// dueAt is when a byte of a side's stream passed the tap, or would have but for a loss.
func (t *timeline) dueAt(side uint8, offset int64) time.Duration {
	for i := range t.log {
		if e := &t.log[i]; e.side == side && e.length > 0 && e.end() > offset {
			return min(e.at, t.firstDue(e))
		}
	}
	return t.end()
}

// promptsRequest reports whether the client held part of its request back for
// one of the server's records, as it does for "100 Continue" and may for SETTINGS.
func (t *timeline) promptsRequest(index int) bool {
	m := &t.tls.Messages[index]
	if m.Role != fact.Preamble || t.Request == nil {
		return false
	}
	for _, next := range t.tls.Messages[index+1:] {
		if next.Role == fact.Request {
			lag := t.dueAt(t.client, next.Start) - m.At
			return next.End <= t.Request.End && next.Start <= m.Acked+maxHousekeeping && next.Acked >= m.End &&
				lag >= 0 && lag-t.reach[t.client] < account.ShortestPause
		}
	}
	return false
}

// maxHousekeeping is room for what a client sends between a prompt and its request.
const maxHousekeeping = 100
