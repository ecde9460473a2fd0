package response

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
)

// Exchange is a TLS connection's first request and response. Either may be nil.
type Exchange struct {
	// Request is the last record of the request that came before the response.
	Request, Response *fact.Message
	// Unclear says that a response may have come, among records that cannot be told apart.
	Unclear bool
}

// Find picks the exchange out of a connection's messages. The transport gives the
// clues of time and closing, and due as for Infer.
func Find(tls *tlsmsg.Summary, clues Clues, due func(offset int64) time.Duration) (found Exchange) {
	messages := tls.Messages
	hidden := func(m fact.Message) bool { return m.Sealed && !m.FromClient }
	starts := func(m fact.Message) bool { return m.Role == fact.Start }
	if !slices.ContainsFunc(messages, starts) && slices.ContainsFunc(messages, func(m fact.Message) bool { return m.Sealed }) {
		found.Unclear = !inferRoles(tls, clues, due) && slices.ContainsFunc(messages, hidden)
	}
	var first *fact.Message
	for i := range messages {
		m := &messages[i]
		if m.Role == fact.Request && first == nil {
			first = m
		} else if m.Role == fact.Start && (tls.Status != 0 || first != nil && m.Acked >= first.End) {
			found.Response = m
			break
		}
	}
	for i := range messages {
		m := &messages[i]
		if m == found.Response || found.Unclear && found.Request != nil {
			break
		}
		if m.Role == fact.Request && (found.Response == nil || m.End <= found.Response.Acked) {
			found.Request = m
		}
	}
	return found
}

// inferRoles gives roles to the records of application data from the outside.
func inferRoles(tls *tlsmsg.Summary, clues Clues, due func(int64) time.Duration) (sure bool) {
	clues.Protocols, clues.HiddenTicket, clues.TicketAsked = tls.Protocols, tls.SealsTickets, tls.TicketAsked
	var recordRoom [16]fact.Message
	var messageRoom [16]*fact.Message
	records, messages := recordRoom[:0], messageRoom[:0]
	for i := range tls.Messages {
		switch m := &tls.Messages[i]; {
		case m.Name == tlsmsg.ApplicationData, m.Name == tlsmsg.EarlyData && tls.EarlyData != "rejected":
			messages = append(messages, m)
			record := *m
			record.Length, record.Role = m.Length-tls.Overhead, fact.Other
			records = append(records, record)
		case m.Name == tlsmsg.NewSessionTicket:
			clues.HiddenTicket = false
		case m.Name == tlsmsg.AlertMessage && (clues.Closed == 0 || m.At < clues.Closed):
			clues.Closed, clues.ClosedByClient = m.At, m.FromClient
		case m.FromClient && tlsmsg.EndsHandshake(*m):
			clues.Secured = m.At
		}
	}
	sure = Infer(records, clues, due)
	for i, m := range messages {
		m.Role = records[i].Role
	}
	return sure
}

// IsRequest reports whether a message is a part of the request that the response waited for.
func (x *Exchange) IsRequest(m *fact.Message) bool {
	return m.Role == fact.Request && x.Request != nil && m.End <= x.Request.End
}
