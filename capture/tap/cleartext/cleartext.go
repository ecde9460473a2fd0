// Package cleartext erases from captured frames what TLS did not protect.
package cleartext

import (
	"encoding/binary"
	"iter"
	"net/netip"
	"slices"
	"sync"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

type (
	tap       = iter.Seq[capture.Packet]
	direction [2]netip.AddrPort
)

// stream is one direction of a TCP connection.
type stream struct {
	// first is the sequence number of its first byte, and end is where its TLS records are known to reach.
	first uint32
	end   int64
	// header is as much as has been seen of what follows them.
	header []byte
}

// Erase zeroes every payload byte but those of the TLS records that a TCP stream
// starts with. Sizes and headers stay, so the packets still explain their request.
func Erase(client, server iter.Seq[capture.Packet]) (erasedClient, erasedServer iter.Seq[capture.Packet]) {
	streams := sync.OnceValue(func() map[direction]*stream { return followAll(client, server) })
	erased := func(packets tap) tap {
		return func(yield func(capture.Packet) bool) {
			var decoder wire.Decoder
			var segment wire.Segment
			known := streams()
			for packet := range packets {
				packet.Data = slices.Clone(packet.Data)
				if decoder.Decode(packet.Link, packet.Data, packet.Length, &segment) != wire.TCP {
					eraseOther(packet.Data)
				} else if s := known[direction{segment.Src, segment.Dst}]; s == nil {
					clear(segment.Payload)
				} else {
					clear(segment.Payload[min(max(s.end-s.offsetOf(&segment), 0), int64(len(segment.Payload))):])
				}
				if !yield(packet) {
					return
				}
			}
		}
	}
	return erased(client), erased(server)
}

// followAll reads the taps again while that helps, since a header may arrive after later ones.
func followAll(taps ...tap) map[direction]*stream {
	const mostPasses = 8
	var decoder wire.Decoder
	var segment wire.Segment
	streams := map[direction]*stream{}
	for pass, advanced := 0, true; advanced && pass < mostPasses; pass++ {
		advanced = false
		for _, packets := range taps {
			for packet := range packets {
				if decoder.Decode(packet.Link, packet.Data, packet.Length, &segment) != wire.TCP {
					continue
				}
				ends := direction{segment.Src, segment.Dst}
				if streams[ends] == nil && segment.Flags&wire.SYN != 0 {
					streams[ends] = &stream{first: segment.Seq + 1}
				}
				if s := streams[ends]; s != nil && s.follow(s.offsetOf(&segment), segment.Payload) {
					advanced = true
				}
			}
		}
	}
	return streams
}

func (s *stream) offsetOf(segment *wire.Segment) int64 {
	if segment.Flags&wire.SYN != 0 {
		return int64(segment.Seq + 1 - s.first)
	}
	return int64(segment.Seq - s.first)
}

// follow goes from record to record through a payload, for as long as their framing holds.
func (s *stream) follow(offset int64, payload []byte) (advanced bool) {
	const headerSize, firstType, lastType = 5, 20, 24
	for len(s.header) < headerSize {
		at := s.end + int64(len(s.header)) - offset
		if at < 0 || at >= int64(len(payload)) {
			break
		}
		s.header, advanced = append(s.header, payload[at]), true
		if h := s.header; len(h) == headerSize && h[0] >= firstType && h[0] <= lastType && h[1] == 3 {
			s.end, s.header = s.end+headerSize+int64(binary.BigEndian.Uint16(h[3:])), h[:0]
		}
	}
	return advanced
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
