package capture

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/pqlab/pqlab/capture/internal/wire"
)

// placeOf tells apart where in a machine a packet was seen. On the `any`
// interface, Linux's header says which way it was going, and in its second version where.
func placeOf(packet *Packet) uint32 {
	const sll, sll2 = 113, 276
	place := uint32(packet.Interface)
	switch data := packet.Data; {
	case packet.Link == sll && len(data) > 1:
		place ^= uint32(data[1]) << 28
	case packet.Link == sll2 && len(data) > 10:
		place ^= uint32(data[10])<<28 ^ binary.BigEndian.Uint32(data[4:])<<8
	}
	return place
}

// route follows one direction of a connection through a machine that may show
// each packet on several interfaces. Its home is the first to show any.
type route struct {
	home uint32
	// first and last stand for those packets, and end and ack are the furthest that any has got.
	first, last, end, ack uint32
	// mirrored says that a packet has been seen in two places.
	seen, mirrored bool
}

// isCopy reports whether a packet has been seen in another place. Offloads cut a stream
// differently on each, so where one packet was a copy, so is any that brings nothing new.
// Links that share the load show no copies, and their retransmissions are kept.
func (r *route) isCopy(p *arrival) bool {
	if p.udp {
		return r.isCopyOfDatagram(p)
	}
	const prime = 16777619
	mark := (((p.Seq*prime^p.Ack)*prime^p.TSVal)*prime^uint32(p.ID)<<8^uint32(p.Flags))*prime ^ uint32(p.Length)
	end := p.Seq + uint32(p.Length)
	if p.Flags&(wire.SYN|wire.FIN) != 0 {
		end++
	}
	if r.seen && p.place != r.home {
		r.mirrored = r.mirrored || mark == r.first || mark == r.last
		if r.mirrored && int32(end-r.end) <= 0 && (p.Flags&wire.ACK == 0 || int32(p.Ack-r.ack) <= 0) {
			return true
		}
	}
	if !r.seen {
		*r = route{home: p.place, first: mark, end: end, seen: true}
	}
	if r.last = mark; int32(end-r.end) > 0 {
		r.end = end
	}
	if p.Flags&wire.ACK != 0 && (r.ack == 0 || int32(p.Ack-r.ack) > 0) {
		r.ack = p.Ack
	}
	return false
}

// isCopyOfDatagram has no numbers to go by. Once a place has shown a copy, all that is not at home is one.
func (r *route) isCopyOfDatagram(p *arrival) bool {
	const prefix = 256 // an offload may merge datagrams in one place, and not in another
	mark := crc32.ChecksumIEEE(p.Payload[:min(len(p.Payload), prefix)])
	if !r.seen {
		*r = route{home: p.place, first: mark, seen: true}
	} else if p.place != r.home && (r.mirrored || mark == r.first || mark == r.last) {
		r.mirrored = true
		return true
	}
	r.last = mark
	return false
}
