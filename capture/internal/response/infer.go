package response

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
)

// Clues is what else the packets say about a connection's records.
type Clues struct {
	// Protocols are those that ALPN may have chosen.
	Protocols []string
	// HiddenTicket says that a session ticket may be among the records, and
	// TicketAsked that the client could use one.
	HiddenTicket, TicketAsked bool
	RTT                       time.Duration
	// Secured is when the client's Finished passed.
	Secured time.Duration
	// Closed is when the first alert, FIN or reset passed, or 0.
	Closed         time.Duration
	ClosedByClient bool
}

const (
	// sameBurst is the longest gap between records that changes no figure much.
	sameBurst = 10 * time.Millisecond
	// promptly bounds a reaction that needs no work, a delayed ACK included.
	promptly = 250 * time.Millisecond

	// The sizes of HTTP/2's frames, and of what each setting adds.
	settingsAck, windowUpdate, ping, setting = frameHeader, frameHeader + 4, frameHeader + 8, 6
	// LargestPreamble is a SETTINGS frame of 8 entries, a WINDOW_UPDATE and an acknowledgement.
	LargestPreamble = frameHeader + 8*setting + windowUpdate + settingsAck

	continueSize   = len("HTTP/1.1 100 Continue\r\n\r\n")
	smallestTicket = 32
	largestInterim = 1000
	fullRecord     = 1 << 14
)

// Infer gives roles to records that no key opened, whose Length is their plaintext's.
// It reports false where the response may be among them, and the packets do not show
// which it is. due says when a byte of the server's would have passed the tap, had nothing been lost.
func Infer(records []fact.Message, clues Clues, due func(offset int64) time.Duration) (sure bool) {
	mayBeHTTP2 := slices.Contains(clues.Protocols, "h2")
	isHTTP2 := mayBeHTTP2 && (len(clues.Protocols) == 1 || showsHTTP2(records))
	requested := markRequest(records, isHTTP2)
	settled := false // by the server's SETTINGS, which come before any other frame
	for i := range records {
		r := &records[i]
		if r.FromClient {
			continue
		}
		next := following(records, i, isHTTP2)
		if settled && isHTTP2 && !clues.HiddenTicket && !isHousekeeping(r.Length) && (requested == 0 || r.Acked < requested) {
			// This answers a request, so the client's first record held more than the preface.
			if first := slices.IndexFunc(records[:i], func(c fact.Message) bool { return c.FromClient && c.Length > len(preface)+2*frameHeader }); first >= 0 {
				records[first].Role, requested = fact.Request, records[first].End
			}
		}
		switch {
		case isHTTP2 && (isHousekeeping(r.Length) || !settled && isSettings(r.Length)):
			// So short a record can also hold SETTINGS and a whole response.
			if next == nil && r.Length > 2*frameHeader+windowUpdate && !settled && clues.clientWentOn(records, i, true) {
				return false
			}
			settled = true
		case requested == 0 || r.Acked < requested:
			settled = settled || !clues.HiddenTicket
			clues.HiddenTicket = false
		case isHTTP2 && clues.HiddenTicket && !settled && settingsFollow(records[i+1:]):
			clues.HiddenTicket = false
		case !isHTTP2 && r.Length == continueSize && slices.ContainsFunc(records[i:], func(c fact.Message) bool { return c.FromClient }):
			clues.HiddenTicket = false
		case mayBeHTTP2 && !isHTTP2 && isSettings(r.Length) && next != nil && due(next.Start)-r.At > sameBurst,
			!clues.isResponse(records, i, next, isHTTP2, due):
			return false
		default:
			r.Role = fact.Start
			return true
		}
		r.Role = fact.Preamble
	}
	return true
}

// isResponse reports whether the first record that can start the response can be nothing else.
func (c *Clues) isResponse(records []fact.Message, index int, next *fact.Message, isHTTP2 bool, due func(int64) time.Duration) bool {
	r := &records[index]
	mayBeTicket := c.HiddenTicket && r.Length >= smallestTicket && r.Length < fullRecord
	if next == nil {
		late := due(r.Start)-c.Secured > c.RTT+promptly
		return !mayBeTicket || !c.TicketAsked || late || c.clientWentOn(records, index, isHTTP2)
	}
	// After a pause, a ticket or early hints and then the response look just
	// like a response's headers and then its body.
	pause := due(next.Start) - r.At
	if mayBeTicket {
		return pause <= sameBurst
	}
	return r.Length > largestInterim || pause <= c.RTT+promptly
}

// clientWentOn reports whether the client acted as one does that has its
// response: it asked again, or was the first to close, and soon.
func (c *Clues) clientWentOn(records []fact.Message, index int, isHTTP2 bool) bool {
	r := &records[index]
	return c.ClosedByClient && c.Closed >= r.At && c.Closed-r.At < c.RTT+promptly ||
		!isHTTP2 && slices.ContainsFunc(records[index:], func(later fact.Message) bool { return later.FromClient && later.Acked >= r.End })
}

// following finds the server's next record that could start the response in
// place of a given one. Twins are passed over, as tickets come in twins.
func following(records []fact.Message, index int, isHTTP2 bool) *fact.Message {
	r := &records[index]
	var asked int64
	for i := index + 1; i < len(records); i++ {
		switch next := &records[i]; {
		case next.FromClient:
			if asked == 0 && (!isHTTP2 || !isHousekeeping(next.Length)) && next.Acked >= r.End {
				asked = next.End
			}
		case asked > 0 && next.Acked >= asked:
			return nil // it answers a second request
		case next.Length != r.Length && (!isHTTP2 || !isHousekeeping(next.Length)):
			return next
		}
	}
	return nil
}

// markRequest marks the first request's records, and returns where the first of them ends.
func markRequest(records []fact.Message, isHTTP2 bool) (end int64) {
	var first, previous *fact.Message
	for i := range records {
		r := &records[i]
		if !r.FromClient {
			continue
		}
		switch {
		case !isHTTP2:
			r.Role = fact.Request
		case first == nil && isPreface(r.Length), previous != nil && previous.Length == len(preface) && isSettings(r.Length):
		case isHousekeeping(r.Length):
			continue
		case end == 0, r.Length > largestInterim, previous.Role == fact.Request && previous.Length > largestInterim: // headers, then a body
			r.Role = fact.Request
		}
		if first == nil {
			first = r
		}
		if previous = r; end == 0 && r.Role == fact.Request {
			end = r.End
		}
	}
	return end
}

// showsHTTP2 looks for what HTTP/1 does not send: a bare acknowledgement of
// SETTINGS, or a preface with more behind it.
func showsHTTP2(records []fact.Message) bool {
	if len(records) > 1 && records[0].FromClient && records[1].FromClient && isPreface(records[0].Length) {
		return true
	}
	return slices.ContainsFunc(records, func(r fact.Message) bool { return r.FromClient && r.Length == settingsAck })
}

func settingsFollow(records []fact.Message) bool {
	i := slices.IndexFunc(records, func(r fact.Message) bool { return !r.FromClient })
	return i >= 0 && isSettings(records[i].Length)
}

func isPreface(size int) bool {
	return size == len(preface) || isSettings(size-len(preface)) && (size-len(preface)-frameHeader)%setting <= windowUpdate%setting
}

// isSettings reports whether a size is that of a SETTINGS frame, alone or with
// a WINDOW_UPDATE and an acknowledgement.
func isSettings(size int) bool {
	for _, others := range []int{0, windowUpdate, settingsAck, windowUpdate + settingsAck} {
		if entries := size - frameHeader - others; entries >= 0 && entries%setting == 0 && entries <= 8*setting {
			return true
		}
	}
	return false
}

// isHousekeeping reports whether a size is that of one or two of the frames
// that follow SETTINGS. GOAWAY is as long as PING, and RST_STREAM as WINDOW_UPDATE.
func isHousekeeping(size int) bool {
	switch size {
	case settingsAck, windowUpdate, ping, settingsAck + windowUpdate, settingsAck + ping, windowUpdate + ping:
		return true
	}
	return false
}
