package quic

import (
	"math"
	"slices"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
)

// unending is the end of bytes that never all came.
const unending = math.MaxInt64

// turn is what one side must send before the other can go on.
type turn struct {
	side uint8
	// from is the index of the first event that can be part of it.
	from int
	want []span
	// sealed lists the types of packet that are part of it up to the index until, whatever they hold.
	sealed []quiclog.Type
	until  int
	// retry says that the turn is there only because of a Retry, and last that it ends at the tap, with the first byte.
	retry, last bool
}

// step is a datagram that was the first to carry, or to deliver, some of a turn.
type step struct {
	*event
	// fresh says that it held bytes that had never been sent, or may have.
	fresh bool
}

// restarted finds the hello with which the client started again, after it was turned away.
func (t *timeline) restarted(turned *event) *event {
	return t.first(turned.index, func(e *event) bool {
		p := e.packet(quiclog.Initial)
		return e.Side == client && p != nil && (p.Token || !turned.has(quiclog.Retry))
	})
}

// detours lists the Version Negotiation and the Retry that the client heeded, each followed by the hello that it prompted.
func (t *timeline) detours() (detours [][2]*event) {
	from := 0
	for _, kind := range []quiclog.Type{quiclog.VersionNegotiation, quiclog.Retry} {
		if turned := t.first(from, func(e *event) bool { return e.turnsAway() && e.has(kind) }); turned != nil {
			if again := t.restarted(turned); again != nil {
				detours, from = append(detours, [2]*event{turned, again}), again.index
			}
		}
	}
	return detours
}

// restart is the index at which the handshake proper begins.
func (t *timeline) restart() int {
	if detours := t.detours(); len(detours) > 0 {
		return detours[len(detours)-1][1].index
	}
	return 0
}

// wanted is a side's bytes of a lane from an offset on: up to the end of its next hello, or of its Finished.
func (t *timeline) wanted(side uint8, of lane, from int64) span {
	base := t.log.Base[side][of]
	for i := range t.tls.Messages {
		m := &t.tls.Messages[i]
		hello := m.Name == tlsmsg.ClientHello || m.Name == tlsmsg.ServerHello || m.Name == tlsmsg.HelloRetryRequest
		if m.FromClient == (side == client) && m.End-base > from && (of == initialLane && hello || of == handshakeLane && m.Name == tlsmsg.Finished) {
			return span{of, from, m.End - base}
		}
	}
	return span{of, from, unending}
}

// turns lists the exchange up to the response. Without one, the last turn is one that was never finished, or the client's.
func (t *timeline) turns() (turns []turn) {
	from, retry := 0, false
	for _, detour := range t.detours() {
		arrived := t.first(from, func(e *event) bool { return e.Side == client && !e.lost })
		turns = append(turns, turn{side: client, from: from, sealed: []quiclog.Type{quiclog.Initial}, until: arrived.indexOr(from), retry: retry})
		retry = detour[0].has(quiclog.Retry)
		turns = append(turns, turn{side: server, from: from, want: []span{{openingLane, 0, 1}}, retry: retry})
		from = detour[1].index
	}
	hello, answer := t.wanted(client, initialLane, 0), t.wanted(server, initialLane, 0)
	turns = append(turns, turn{side: client, from: from, want: []span{hello}, retry: retry})
	if t.tls.HRR && answer.end != unending && hello.end != unending {
		turns = append(turns, turn{side: server, from: from, want: []span{answer}}, turn{side: client, from: from, want: []span{t.wanted(client, initialLane, hello.end)}})
		answer = t.wanted(server, initialLane, answer.end)
	}
	finished := t.clientFinished()
	flight := turn{side: server, from: from, want: []span{answer}}
	if rest := t.wanted(server, handshakeLane, 0); rest.end != unending || finished == nil {
		flight.want = append(flight.want, rest)
	} else {
		flight.sealed = []quiclog.Type{quiclog.Handshake}
		flight.until = t.last(finished.index, func(e *event) bool { return e.Side == server && e.has(quiclog.Handshake) && t.heard(e, finished) }).indexOr(0)
	}
	if t.response != nil && (finished == nil || t.response.at-finished.at < t.reach[server]*3/4 || t.response.index < finished.index) {
		// The request went as 0-RTT data.
		return append(turns, t.responseTurn(from))
	}
	if turns = append(turns, flight); finished == nil {
		return turns
	}
	if turns = append(turns, t.requestTurn(finished)); t.response != nil {
		turns = append(turns, t.responseTurn(finished.index))
	}
	return turns
}

func (e *event) indexOr(otherwise int) int {
	if e == nil {
		return otherwise
	}
	return e.index
}

// requestTurn is the client's Finished, and as much of its request as the response waited for.
func (t *timeline) requestTurn(finished *event) turn {
	request := turn{side: client, from: t.restart()}
	if rest := t.wanted(client, handshakeLane, 0); rest.end != unending {
		request.want = append(request.want, rest)
	} else {
		request.sealed = append(request.sealed, quiclog.Handshake)
		request.from, request.until = finished.index, t.first(finished.index, func(e *event) bool { return e.Side == client && !e.lost && e.bears(quiclog.Handshake) }).indexOr(finished.index)
	}
	var end int64
	for i := range t.events {
		if e := &t.events[i]; e.Side == client && (t.response == nil || t.heard(e, t.response)) {
			for _, s := range e.spans {
				if s.lane == streamLane {
					end = max(end, s.end)
				}
			}
		}
	}
	if end > 0 {
		request.want = append(request.want, span{streamLane, 0, end})
	} else if first := t.sealedRequest(); first != nil && first.isSealed() && t.response != nil {
		// Only the first burst is surely part of it.
		request.sealed, request.from = append(request.sealed, quiclog.OneRTT), max(request.from, finished.index)
		sent := t.last(t.response.index, func(e *event) bool {
			return e.Side == client && e.bears(quiclog.OneRTT) && e.at-first.at < t.together() && t.heard(e, t.response)
		})
		request.until = max(request.until, sent.indexOr(0))
	}
	return request
}

func (t *timeline) responseTurn(from int) turn {
	if t.responseEnd > 0 {
		return turn{side: server, from: from, want: []span{{streamLane, 0, t.responseEnd}}, last: true}
	}
	// Of the sealed datagrams before it, only a lost one can have held the same.
	first := t.response
	if request := t.sealedRequest(); request != nil {
		if lost := t.first(from, func(e *event) bool {
			return e.Side == server && e.lost && e.bears(quiclog.OneRTT) && t.heard(request, e)
		}); lost != nil && lost.index < first.index {
			first = lost
		}
	}
	return turn{side: server, from: first.index, sealed: []quiclog.Type{quiclog.OneRTT}, until: t.response.index, last: true}
}

// steps lists a turn's datagrams, and the bytes that never got across.
func (t *timeline) steps(of *turn) (steps []step, missing coverage) {
	var sent, got coverage
	missing = of.want
	for i := of.from; i < len(t.events) && (len(missing) > 0 || i <= of.until); i++ {
		e := &t.events[i]
		if e.Side != of.side {
			continue
		}
		fresh := i <= of.until && slices.ContainsFunc(of.sealed, func(kind quiclog.Type) bool { return e.bears(kind) || i == of.until })
		delivers := false
		for _, s := range e.spans {
			for _, wanted := range of.want {
				if part, overlaps := s.within(wanted); overlaps {
					fresh = sent.add(part) || fresh
					delivers = (e.gotThrough() && !e.discarded || of.last && !e.unseen) && got.add(part) || delivers
				}
			}
		}
		if delivers {
			missing = got.lacks(of.want...)
		}
		if fresh || delivers || e.guessed && len(e.spans) == 0 && len(steps) > 0 {
			steps = append(steps, step{e, fresh})
		}
	}
	for len(steps) > 0 && len(missing) == 0 && steps[len(steps)-1].lost && !of.last {
		steps = steps[:len(steps)-1]
	}
	return steps, missing
}

// until says how far an exchange got whose turns were all finished.
func (t *timeline) until() string {
	if t.response != nil {
		return fact.UntilFirstByte
	}
	return fact.UntilHandshake
}
