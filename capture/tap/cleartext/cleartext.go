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
	"github.com/pqlab/pqlab/internal/datagram"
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
// starts with, and of QUIC's datagrams. Sizes and headers stay, so the packets still explain their request.
func Erase(client, server iter.Seq[capture.Packet]) (erasedClient, erasedServer iter.Seq[capture.Packet]) {
	streams := sync.OnceValue(func() map[direction]*stream { return followAll(client, server) })
	quic := sync.OnceValue(func() map[direction]bool { return findQUIC(client, server) })
	erased := func(packets tap) tap {
		return func(yield func(capture.Packet) bool) {
			var decoder wire.Decoder
			var segment wire.Segment
			known := streams()
			for packet := range packets {
				packet.Data = slices.Clone(packet.Data)
				if verdict := decoder.Decode(packet.Link, packet.Data, packet.Length, &segment); verdict != wire.TCP {
					if verdict != wire.UDP || !quic()[direction{segment.Src, segment.Dst}] {
						eraseOther(packet.Data)
					}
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

// findQUIC returns both directions between the ends of each QUIC connection. Its
// Initials can be read by anyone, and hold the hellos, as TLS's first records do.
func findQUIC(taps ...tap) map[direction]bool {
	var decoder wire.Decoder
	var segment wire.Segment
	found := map[direction]bool{}
	for _, packets := range taps {
		for packet := range packets {
			if decoder.Decode(packet.Link, packet.Data, packet.Length, &segment) != wire.UDP {
				continue
			}
			if there := (direction{segment.Src, segment.Dst}); !found[there] && isInitial(segment.Payload) {
				found[there], found[direction{segment.Dst, segment.Src}] = true, true
			}
		}
	}
	return found
}

// isInitial asks for a version that is known to encrypt, since text can pass for an unknown one.
func isInitial(payload []byte) bool {
	const version1, version2 = "\x00\x00\x00\x01", "\x6b\x33\x43\xcf"
	return len(payload) >= 1200 && slices.Contains([]string{version1, version2}, string(payload[1:5])) && (*datagram.Counter)(nil).Opens(payload)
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

// eraseOther leaves a frame that is neither TCP nor QUIC its headers. An error about a path's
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
