// Package cleartext erases from captured frames what TLS did not protect.
package cleartext

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/wire"
)

// stream is one direction of a TCP connection, as all taps saw it.
type stream struct {
	// first is the sequence number of its first byte, if a SYN has opened it.
	first  uint32
	opened bool
	pieces []piece
}

// piece is a payload, still inside its frame.
type piece struct {
	offset int64
	data   []byte
}

// Erase zeroes every payload byte but those of the TLS records that a TCP stream
// starts with. Sizes and headers stay, so the packets still explain their request.
func Erase(taps ...[]capture.Packet) {
	var decoder wire.Decoder
	var segment wire.Segment
	streams := map[[2]netip.AddrPort]*stream{}
	for _, packet := range slices.Concat(taps...) {
		if decoder.Decode(packet.Link, packet.Data, packet.Length, &segment) != wire.TCP {
			eraseOther(packet.Data)
			continue
		}
		ends := [2]netip.AddrPort{segment.Src, segment.Dst}
		s := cmp.Or(streams[ends], new(stream))
		if streams[ends] = s; segment.Flags&wire.SYN != 0 {
			segment.Seq++
			s.first, s.opened = segment.Seq, true
		}
		if !s.opened {
			clear(segment.Payload)
		} else if len(segment.Payload) > 0 {
			s.pieces = append(s.pieces, piece{int64(segment.Seq - s.first), segment.Payload})
		}
	}
	for _, s := range streams {
		end := s.endOfRecords()
		for _, p := range s.pieces {
			clear(p.data[min(max(end-p.offset, 0), int64(len(p.data))):])
		}
	}
}

// endOfRecords follows the records' framing from the stream's start for as long as it holds.
func (s *stream) endOfRecords() (end int64) {
	const headerSize, firstType, lastType = 5, 20, 24
	slices.SortFunc(s.pieces, func(a, b piece) int { return cmp.Compare(a.offset, b.offset) })
	var header []byte
	for _, p := range s.pieces {
		for at := end - p.offset + int64(len(header)); at >= 0 && at < int64(len(p.data)); at = end - p.offset + int64(len(header)) {
			if header = append(header, p.data[at]); len(header) < headerSize {
				continue
			}
			if header[0] < firstType || header[0] > lastType || header[1] != 3 {
				return end
			}
			end, header = end+headerSize+int64(binary.BigEndian.Uint16(header[3:])), header[:0]
		}
	}
	return end
}

// eraseOther leaves a frame that is not TCP its headers. An error about a path's
// MTU also keeps the headers that it quotes, which say whose packet was too large.
func eraseOther(frame []byte) {
	const shortHeader, ipv4Header, ipv6Header = 8, 20, 40 // UDP and ICMP have the first, and it covers TCP's ports and sequence
	packet := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.NoCopy)
	network := packet.NetworkLayer()
	if network == nil {
		return // ARP, or a frame that only root can send
	}
	kept := 0
	v4, _ := packet.Layer(layers.LayerTypeICMPv4).(*layers.ICMPv4)
	v6, _ := packet.Layer(layers.LayerTypeICMPv6).(*layers.ICMPv6)
	switch {
	case v4 != nil && v4.TypeCode.Type() == layers.ICMPv4TypeDestinationUnreachable:
		kept = shortHeader + ipv4Header + shortHeader
	case v6 != nil && v6.TypeCode.Type() == layers.ICMPv6TypePacketTooBig:
		kept = shortHeader + ipv6Header + shortHeader
	case v4 != nil, v6 != nil, packet.TransportLayer() != nil:
		kept = shortHeader
	}
	payload := network.LayerPayload()
	clear(payload[min(kept, len(payload)):])
}
