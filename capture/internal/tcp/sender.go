package tcp

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

// kind is the judgement on one packet.
type kind uint8

const (
	fresh     kind = iota
	repeat         // a retransmission of what the tap had seen
	refill         // a retransmission whose first try never reached the tap
	reordered      // overtaken on the way, but sent only once
	duplicate      // the same packet again, copied by the network or the capture
	keepAlive
)

// sender is the running state of one direction.
type sender struct {
	// counts lies in the flow's result, side 0's as C2S until Close knows the client.
	counts *fact.Direction
	// base is the sequence number of the first payload byte.
	base  uint32
	based bool
	// next is the furthest that the sender is known to have got.
	next int64
	// Payload has been seen up to seenTo, but for the gaps.
	seenTo int64
	gaps   []gap
	// leader is the packet that last revealed missing payload.
	leader fingerprint
	// latest holds the last few packets, by their counts modulo its length.
	latest [4]fingerprint
	fin    bool
	offer  offer
	// lastData is when it last sent payload that the tap had not seen.
	lastData time.Duration
	// acked is the furthest that this side has acknowledged the other.
	acked int64
}

// offer is what a side's SYN said.
type offer struct {
	mss                      uint16
	windowShift              uint8
	scales, sack, timestamps bool
}

type gap struct{ start, end int64 }

// fingerprint tells a copy of a packet from a second transmission.
type fingerprint struct {
	at         time.Duration
	start, ack uint32
	length     int32
	tsVal      uint32
	id, window uint16
	flags      uint8
}

// position unwraps a sequence number into the sender's stream.
func (s *sender) position(seq uint32) int64 {
	if !s.based { // the capture began in mid-stream
		s.base, s.based = seq, true
	}
	return s.next + int64(int32(seq-s.base-uint32(s.next)))
}

func (e *event) fingerprint() fingerprint {
	return fingerprint{e.at, uint32(e.start), uint32(e.ack), e.length, e.tsVal, e.id, e.window, e.flags}
}

func (s *sender) previous() *fingerprint {
	return &s.latest[(s.counts.Segments+len(s.latest)-1)%len(s.latest)]
}

// judge counts a packet and says what kind it is. The log holds all before it, or is nil.
func (s *sender) judge(e *event, peer *sender, log []event) kind {
	mark := e.fingerprint()
	start, end := e.end()-int64(e.length), e.end()
	repeated := e.length > 0 && s.see(start, end)
	verdict := fresh
	switch {
	case e.has(wire.RST):
	case s.sentLately(&mark), s.isLateCopy(e, repeated, log):
		verdict = duplicate
	case e.length <= 1 && !e.has(wire.SYN|wire.FIN) && start == s.next-1 && peer.acked >= s.next && !s.fin:
		verdict = keepAlive
	case repeated, e.has(wire.SYN) && s.counts.SYNs > 0, e.has(wire.FIN) && s.fin && e.length == 0:
		verdict = repeat
	case e.length > 0 && start < s.next && mark.precedes(s.leader):
		verdict = reordered
	case e.length > 0 && start < s.next:
		verdict = refill
	}
	// Even a bare ACK shows, by its sequence number, how much was sent before it.
	if !e.has(wire.RST) && !s.fin {
		if start > s.next {
			s.leader = mark
		}
		s.next = max(s.next, end)
	}
	s.latest[s.counts.Segments%len(s.latest)], s.acked, s.fin = mark, max(s.acked, e.ack), s.fin || e.has(wire.FIN)
	s.count(e, repeated, verdict)
	if e.length > 0 && !repeated {
		s.lastData = e.at
	}
	return verdict
}

func (s *sender) count(e *event, repeated bool, verdict kind) {
	d := s.counts
	d.Segments++
	if e.length > 0 {
		d.PayloadSegments++
		d.PayloadBytes += int64(e.length)
	}
	if e.has(wire.SYN) {
		d.SYNs++
	}
	if repeated {
		d.RepeatedPayloadSegments++
	}
	switch verdict {
	case refill:
		d.InferredRetransmissions++
		fallthrough
	case repeat:
		d.Retransmissions++
	case reordered:
		d.Reordered++
	case duplicate:
		d.Duplicates++
	case keepAlive:
		d.KeepAlives++
	case fresh:
	}
}

func (s *sender) sentLately(mark *fingerprint) bool {
	for i := range min(s.counts.Segments, len(s.latest)) {
		if earlier := &s.latest[i]; earlier.id == mark.id && earlier.start == mark.start && mark.copies(*earlier) {
			return true
		}
	}
	return false
}

// copies reports whether a packet is an earlier one over again. No sender
// repeats itself so soon, nor with the same IP identification.
func (p fingerprint) copies(earlier fingerprint) bool {
	window := 100 * time.Microsecond
	if p.id != 0 {
		window = 100 * time.Millisecond
	}
	soon := p.at-earlier.at < window
	earlier.at = p.at
	return soon && p == earlier
}

// isLateCopy reports whether a packet is the copy of one that others have followed since.
func (s *sender) isLateCopy(e *event, repeated bool, log []event) bool {
	const longest, untimed = 100 * time.Millisecond, 1500 * time.Microsecond
	previous := s.previous()
	takesRoom := repeated || e.has(wire.SYN) && s.counts.SYNs > 0 || e.has(wire.FIN) && s.fin
	if !takesRoom && (e.length > 0 || e.id == 0 || int16(e.id-previous.id) > 0 && e.ack >= s.acked) {
		return false
	}
	mark := e.fingerprint()
	if log == nil {
		earlier, known := mark.order(*previous)
		return repeated && earlier && known
	}
	numbered := e.id != 0 && e.id != previous.id
	for i := len(log) - 1; i >= 0; i-- {
		other := &log[i]
		if age := e.at - other.at; !numbered && (age > longest || e.tsVal == 0 && age > untimed) {
			break
		}
		if other.side != e.side {
			if !numbered && other.length == 0 && other.ack <= e.start && (other.sacked > e.start || other.ack == e.start && !s.offer.sack) {
				break // the peer asked for it
			}
		} else if mark.at = other.at; mark == other.fingerprint() {
			return true
		}
	}
	return false
}

// order reports whether a packet was sent before another, and whether their headers tell.
func (p fingerprint) order(other fingerprint) (earlier, known bool) {
	const near = 256 // identifications further apart are not a counter
	if p.tsVal != other.tsVal && p.tsVal != 0 && other.tsVal != 0 {
		return int32(p.tsVal-other.tsVal) < 0, true
	}
	step := int16(p.id - other.id)
	return step < 0, p.id != 0 && other.id != 0 && step != 0 && -near < step && step < near
}

// precedes reports whether a late packet was sent before the one that overtook it.
func (p fingerprint) precedes(leader fingerprint) bool {
	if earlier, known := p.order(leader); known {
		return earlier
	}
	return p.tsVal != 0 || p.at-leader.at < 3*time.Millisecond
}

// see records payload, and reports whether any of it had been seen before.
func (s *sender) see(start, end int64) (repeated bool) {
	const maxGaps = 256
	if s.counts.PayloadSegments == 0 {
		// In mid-stream, earlier bytes may yet be retransmitted.
		s.seenTo = min(start, 0) - 1<<31
		if s.counts.SYNs > 0 {
			s.seenTo = min(start, 0)
		}
	}
	if start >= s.seenTo {
		if start > s.seenTo {
			if len(s.gaps) == maxGaps {
				s.gaps = slices.Delete(s.gaps, 0, 1)
			}
			s.gaps = append(s.gaps, gap{s.seenTo, start})
		}
		s.seenTo = end
		return false
	}
	unseen := max(end-s.seenTo, 0)
	s.seenTo = max(s.seenTo, end)
	for i := len(s.gaps) - 1; i >= 0 && s.gaps[i].end > start; i-- {
		g := s.gaps[i]
		if g.start >= end {
			continue
		}
		unseen += min(g.end, end) - max(g.start, start)
		rest := make([]gap, 0, 2)
		if g.start < start {
			rest = append(rest, gap{g.start, start})
		}
		if end < g.end && (len(rest) == 0 || len(s.gaps) < 2*maxGaps) {
			rest = append(rest, gap{end, g.end})
		}
		s.gaps = slices.Replace(s.gaps, i, i+1, rest...)
	}
	return unseen < end-start
}
