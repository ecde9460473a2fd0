package tcp

import (
	"encoding/binary"
	"slices"

	"github.com/pqlab/pqlab/capture/internal/wire"
)

// furthestSkip bounds a gap in IPv4 identification that may be one connection's lost packets.
const furthestSkip = 32

// recentIDs remembers which connection last carried each of a host's IPv4 identifications.
type recentIDs [1 << 11]struct {
	host      uint32
	id, ports uint16
}

// note enters a packet, and counts the numbers since its sender's previous one that other connections carried.
func (r *recentIDs) note(segment *wire.Segment, previous uint16) (elsewhere uint8) {
	if segment.ID == 0 {
		return 0
	}
	address := segment.Src.Addr().As16()
	host, ports := binary.BigEndian.Uint32(address[12:]), segment.Src.Port()^segment.Dst.Port()
	base := host * 0x9e3779b1 >> 16
	for id := previous + 1; segment.ID-previous-1 <= furthestSkip && id != segment.ID; id++ {
		if seen := &r[(base+uint32(id))%uint32(len(r))]; seen.host == host && seen.id == id && seen.ports != ports {
			elsewhere++
		}
	}
	seen := &r[(base+uint32(segment.ID))%uint32(len(r))]
	seen.host, seen.id, seen.ports = host, segment.ID, ports
	return elsewhere
}

// opensLikeLinux reports whether a side's SYN has Linux's marks: a TTL of at most 64, and a window of whole
// segments. A server's is also sent with the identification 0, before the connection has a counter.
func (t *timeline) opensLikeLinux(side uint8) bool {
	const timestampOption = 12
	syn, offer := first(t.log, func(e *event) bool { return e.side == side && e.has(wire.SYN) }), t.offers[side]
	if syn == nil || syn.ttl > 64 || offer.mss <= timestampOption {
		return false
	}
	whole := syn.window%offer.mss == 0 || syn.window%(offer.mss-timestampOption) == 0
	if side == t.client {
		return whole && offer.timestamps
	}
	return syn.id == 0 && (whole || t.numbersPackets(side))
}

// countsByConnection reports whether a number that a side skipped is a packet of this connection
// that never reached the tap, which is the only trace that a lost tail leaves. Other systems
// have one counter for a host or a peer, and a capture seldom holds all that they send.
func (t *timeline) countsByConnection(side uint8) bool {
	return t.opensLikeLinux(side) && !slices.ContainsFunc(t.log, func(e event) bool { return e.side == side && e.elsewhere > 0 })
}

// numbersPackets reports whether a side's IPv4 identification is a counter of any kind.
func (t *timeline) numbersPackets(side uint8) bool {
	var previous *event
	steps, single := 0, 0
	for e := range from(side, t.log) {
		// A SYN-ACK, and whatever follows a close, is not sent by the connection's own socket.
		if e.has(wire.SYN|wire.RST) || e.kind == duplicate || e.id == 0 {
			continue
		}
		if previous != nil && !previous.isMerged() {
			skip := int16(e.id-previous.id) - int16(e.elsewhere)
			if skip == 0 || skip < -furthestSkip || skip > furthestSkip {
				return false
			}
			if steps++; skip == 1 {
				single++
			}
		}
		previous = e
	}
	return single > 0 && 2*single >= steps
}

// isMerged reports whether offload may have made one frame of several packets.
func (e *event) isMerged() bool { return e.length > 1460 }

// skippedBefore counts the identifications of a side that the tap never saw, between one packet, or the
// side's first if that is nil, and a later one. If there are none, it lost nothing, whatever it counts by.
func (t *timeline) skippedBefore(earlier, later *event) (skipped int, known bool) {
	if !t.numbersPackets(later.side) {
		return 0, false
	}
	var previous *event
	for e := range from(later.side, t.log) {
		if e.has(wire.SYN) || e.kind == duplicate || previous == nil && earlier != nil && e != earlier {
			continue
		}
		if previous != nil && previous.isMerged() {
			skipped, known = 0, false
		} else if previous != nil {
			unseen := 0
			for id := previous.id + 1; e.id-id <= furthestSkip && id != e.id; id++ {
				if first(t.log, func(late *event) bool { return late.side == e.side && late.id == id }) == nil {
					unseen++
				}
			}
			skipped, known = skipped+max(unseen-int(e.elsewhere), 0), true
		}
		if previous = e; e == later {
			break
		}
	}
	return skipped, known
}
