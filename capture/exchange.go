package capture

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/internal/response"
	"github.com/pqlab/pqlab/capture/internal/tlsflow"
	"github.com/pqlab/pqlab/internal/wire"
)

// exchange is a TLS connection's first request and response. Either may be nil.
type exchange struct {
	// request is the last record of the request that came before the response.
	request, response *tlsflow.Message
	// unclear says that a response may have come, among records that cannot be told apart.
	unclear bool
}

func (t *timeline) findExchange() (found exchange) {
	messages := t.tls.Messages
	hidden := func(m tlsflow.Message) bool { return m.Sealed && !m.FromClient }
	starts := func(m tlsflow.Message) bool { return m.Role == response.Start }
	if !slices.ContainsFunc(messages, starts) && slices.ContainsFunc(messages, func(m tlsflow.Message) bool { return m.Sealed }) {
		found.unclear = !t.inferRoles() && slices.ContainsFunc(messages, hidden)
	}
	var first *tlsflow.Message
	for i := range messages {
		m := &messages[i]
		if m.Role == response.Request && first == nil {
			first = m
		} else if m.Role == response.Start && (t.tls.Status != 0 || first != nil && m.Acked >= first.End) {
			found.response = m
			break
		}
	}
	for i := range messages {
		m := &messages[i]
		if m == found.response || found.unclear && found.request != nil {
			break
		}
		if m.Role == response.Request && (found.response == nil || m.End <= found.response.Acked) {
			found.request = m
		}
	}
	return found
}

// KnowFirstByte explains a connection again, given the FirstByte that an analysis
// with more keys found. It does nothing where the packets were not kept, or no
// sealed record of the server's became whole at that time.
func (c *Connection) KnowFirstByte(firstByte time.Duration) {
	t := c.timeline
	if t == nil || t.tls == nil || c.ClientBasis != "syn" {
		return
	}
	var nearest *tlsflow.Message
	for i := range t.tls.Messages {
		if m := &t.tls.Messages[i]; m.Sealed && !m.FromClient && (nearest == nil || (m.At-firstByte).Abs() < (nearest.At-firstByte).Abs()) {
			nearest = m
		}
	}
	if nearest == nil || (nearest.At-firstByte).Abs() > shortestWait {
		return
	}
	for i := range t.tls.Messages {
		if m := &t.tls.Messages[i]; m.Sealed && !m.FromClient {
			m.Role = response.Preamble
		}
	}
	nearest.Role = response.Start
	t.exchange = t.findExchange()
	t.measure(c)
}

// inferRoles gives roles to the records of application data from the outside.
func (t *timeline) inferRoles() (sure bool) {
	clues := response.Clues{Protocols: t.tls.Protocols, HiddenTicket: t.tls.SealsTickets, TicketAsked: t.tls.TicketAsked, RTT: t.rtt()}
	if i := slices.IndexFunc(t.log, func(e event) bool { return e.has(wire.FIN | wire.RST) }); i >= 0 {
		clues.Closed, clues.ClosedByClient = t.log[i].at, t.log[i].side == t.client
	}
	var recordRoom [16]response.Record
	var messageRoom [16]*tlsflow.Message
	records, messages := recordRoom[:0], messageRoom[:0]
	for i := range t.tls.Messages {
		switch m := &t.tls.Messages[i]; {
		case m.Name == tlsflow.ApplicationData, m.Name == tlsflow.EarlyData && t.tls.EarlyData != "rejected":
			messages = append(messages, m)
			records = append(records, response.Record{
				FromClient: m.FromClient, Size: m.Length - t.tls.Overhead, Start: m.Start, End: m.End, Acked: m.Acked, At: m.At,
			})
		case m.Name == tlsflow.NewSessionTicket:
			clues.HiddenTicket = false
		case m.Name == tlsflow.AlertMessage && (clues.Closed == 0 || m.At < clues.Closed):
			clues.Closed, clues.ClosedByClient = m.At, m.FromClient
		case m.FromClient && tlsflow.EndsHandshake(*m):
			clues.Secured = m.At
		}
	}
	sure = response.Infer(records, clues, func(offset int64) time.Duration { return t.dueAt(t.server, offset) })
	for i, m := range messages {
		m.Role = records[i].Role
	}
	return sure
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
	if m.Role != response.Preamble || t.request == nil {
		return false
	}
	for _, next := range t.tls.Messages[index+1:] {
		if next.Role == response.Request {
			lag := t.dueAt(t.client, next.Start) - m.At
			return next.End <= t.request.End && next.Start <= m.Acked+maxHousekeeping && next.Acked >= m.End &&
				lag >= 0 && lag-t.reach[t.client] < shortestPause
		}
	}
	return false
}

// maxHousekeeping is room for what a client sends between a prompt and its request.
const maxHousekeeping = 100

// isRequest reports whether a message is a part of the request that the response waited for.
func (x *exchange) isRequest(m *tlsflow.Message) bool {
	return m.Role == response.Request && x.request != nil && m.End <= x.request.End
}
