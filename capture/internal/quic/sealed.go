package quic

import (
	"cmp"
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
)

// This file reads what it can from the types, sizes and times of packets that no key opened.

// The sizes of a packet's number and frames.
const (
	largestACK       = 24
	smallestFinished = 40
)

func content(p *quiclog.Packet) int {
	const tag = 16
	return int(p.Size-p.Header) - tag
}

// bears reports whether a datagram has a packet of some type that is too large to be a bare ACK.
func (e *event) bears(kind quiclog.Type) bool {
	for i := range e.Packets {
		if p := &e.Packets[i]; p.Type == kind && content(p) > largestACK {
			return true
		}
	}
	return false
}

// clientFinished finds the first datagram to show that the client had the server's whole flight.
func (t *timeline) clientFinished() *event {
	return t.first(0, func(e *event) bool {
		if e.Side != client {
			return false
		}
		p := e.packet(quiclog.Handshake)
		if p != nil && !p.Opened {
			// A datagram with an Initial is padded, and some stacks pad its last packet.
			padded := e.has(quiclog.Initial) && p == &e.Packets[len(e.Packets)-1]
			if content(p) >= smallestFinished && !padded {
				return true
			}
		}
		return e.has(quiclog.OneRTT) || slices.ContainsFunc(e.spans, func(s span) bool { return s.lane == handshakeLane })
	})
}

// sealedRequest finds the first datagram that can hold a request.
func (t *timeline) sealedRequest() *event {
	return t.first(0, func(e *event) bool { return e.Side == client && (e.bears(quiclog.OneRTT) || e.bears(quiclog.ZeroRTT)) })
}

// inferResponse finds the response without keys. Tickets and HTTP/3's settings come first and look
// the same, so the first burst after the request counts only if it is too large for those, or if
// it was all that the client waited for.
func (t *timeline) inferResponse() {
	const mostHousekeeping = 2 * fullDatagram
	request := cmp.Or(t.sealedRequest(), t.clientFinished()) // a short request looks like an ACK
	if request == nil {
		return
	}
	t.unclear = t.first(request.index, func(e *event) bool { return e.Side == server && e.has(quiclog.OneRTT) }) != nil
	var began, latest, firstFull *event
	bytes, largest := 0, 0
	for i := range t.events {
		e := &t.events[i]
		if e.Side != server {
			continue
		}
		// A lone datagram larger than all before it, which the client never answered, probed the path.
		probe := e.Size > largest && latest != nil && e.at-latest.at >= account.ShortestPause &&
			t.first(i, func(c *event) bool { return c.Side == client }) == nil
		if largest = max(largest, e.Size); probe || !e.bears(quiclog.OneRTT) || e.index < request.index || e.at-request.at < t.reach[server]*3/4 {
			continue
		}
		if began == nil {
			began = e
		}
		if e.lost || e.at-began.at >= account.ShortestPause {
			return
		}
		if latest, bytes = e, bytes+content(e.packet(quiclog.OneRTT)); firstFull == nil && e.Size >= fullDatagram {
			firstFull = e
		}
		if bytes > mostHousekeeping && firstFull != nil {
			t.response, t.unclear = firstFull, false
			return
		}
	}
	if latest != nil && t.sealedRequest() != nil && t.leftContent(latest) {
		t.response, t.unclear, t.seemsClosed = latest, false, true
	}
}

// leftContent reports whether the client closed as soon as it had a datagram. A close looks like an ACK, but it follows
// the ACK, or the server answers it, or the client ignores what the server sends next.
func (t *timeline) leftContent(last *event) bool {
	const promptly = 5 * account.ShortestPause
	final := t.last(len(t.events), func(e *event) bool { return e.Side == client })
	if t.log.Full || !t.heard(last, final) || final.at-last.at > t.reach[client]+promptly || final.Data {
		return false
	}
	small, asked := 0, 0
	for i := range t.events[:final.index+1] {
		switch e := &t.events[i]; {
		case e.Side == client && !e.Data && t.heard(last, e):
			small++
		case e.Side == server && e.has(quiclog.OneRTT) && last.at-e.at < account.ShortestPause:
			asked++
		}
	}
	// A client may acknowledge every second packet.
	return small > (asked+1)/2 || t.first(final.index, func(e *event) bool {
		return e.Side == server && !e.lost && (e.bears(quiclog.OneRTT) || t.heard(final, e) && t.acknowledgesNothing(e, final))
	}) != nil
}

// acknowledgesNothing reports whether a server's small datagram came too soon after the client's last
// to be anything but its answer, with nothing else of the client's left to acknowledge.
func (t *timeline) acknowledgesNothing(e, final *event) bool {
	owed := t.last(final.index, func(c *event) bool { return c.Side == client && c.Data })
	return e.at-final.at < t.reach[server]+account.ShortestPause && owed != nil && final.at-owed.at > t.rtt()*3/4
}

// KnowFirstByte takes the sealed datagram that came at a given time for the start of the response.
func (t *timeline) KnowFirstByte(c *fact.Connection, firstByte time.Duration) {
	var nearest *event
	for i := range t.events {
		e := &t.events[i]
		if p := e.packet(quiclog.OneRTT); p != nil && !p.Opened && e.Side == server && !e.unseen && (nearest == nil || (e.at-firstByte).Abs() < (nearest.at-firstByte).Abs()) {
			nearest = e
		}
	}
	if nearest != nil && (nearest.at-firstByte).Abs() <= account.ShortestWait {
		t.response, t.responseEnd, t.unclear = nearest, 0, false
		t.measure(c)
	}
}
