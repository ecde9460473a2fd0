// Package wire reduces a captured frame to one flat TCP segment, in the same
// way for live and saved packets.
package wire

import (
	"encoding/binary"
	"net/netip"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// TCP flags, as they sit in the header.
const (
	FIN = 0x01
	SYN = 0x02
	RST = 0x04
	ACK = 0x10
)

// Segment is what the analyser needs from one TCP packet.
type Segment struct {
	Src, Dst netip.AddrPort
	Seq, Ack uint32
	Flags    uint8
	Window   uint16
	// Length is the payload's size by the IP header. Payload is shorter where
	// the frame was cut, and is only valid until the frame is reused.
	Length  int
	Payload []byte
	// ID is the IPv4 identification; IPv6 has none.
	ID uint16
	// TTL is the time to live, or IPv6's hop limit, of the innermost header.
	TTL uint8

	// Options; each is zero where absent.
	MSS           uint16
	SACKPermitted bool
	Scales        bool
	WindowShift   uint8
	TSVal, TSEcr  uint32
	SACKs         int
	SACK          [4][2]uint32
}

// Verdict says what a frame turned out to be.
type Verdict int

// The verdicts of Decode.
const (
	Other       Verdict = iota // not TCP
	TCP                        // the segment is filled in
	Unreadable                 // TCP, but damaged, fragmented or cut inside its headers
	UnknownLink                // a link type with no decoder
	UDP                        // the segment has the ends, payload, length, ID and TTL of a datagram
)

// Decoder holds the scratch layers, so that decoding allocates nothing.
type Decoder struct {
	ip4 layers.IPv4
	tcp layers.TCP

	passed Kind
}

// Kind is what a frame without a TCP segment was. It is a cheap map key.
type Kind struct{}

// String names the kind, as in "UDP", "ARP", "IP fragment" or "link type 147".
func (Kind) String() string { return "not TCP" }

// Passed says what the last frame was, if its verdict was not TCP.
func (d *Decoder) Passed() Kind { return d.passed }

// Decode fills segment from a frame of the given link type and original length.
func (d *Decoder) Decode(link uint16, frame []byte, length int, segment *Segment) Verdict {
	packet, known := networkLayer(link, frame)
	if !known {
		return UnknownLink
	}
	if len(packet) == 0 {
		return Other
	}
	uncaptured := max(length-len(frame), 0)
	switch packet[0] >> 4 {
	case 4:
		return d.decodeIPv4(packet, uncaptured, segment)
	case 6:
		return d.decodeIPv6(packet, uncaptured, segment)
	}
	return Other
}

func (d *Decoder) decodeIPv4(packet []byte, uncaptured int, segment *Segment) Verdict {
	if len(packet) < 20 || layers.IPProtocol(packet[9]) != layers.IPProtocolTCP {
		return Other
	}
	total := int(binary.BigEndian.Uint16(packet[2:]))
	if total == 0 { // segmentation offload leaves the length to the card
		total = len(packet) + uncaptured
	}
	// The cap keeps gopacket's 16-bit stand-in for a zero length from wrapping.
	if d.ip4.DecodeFromBytes(packet[:min(len(packet), 0xffff)], gopacket.NilDecodeFeedback) != nil || d.ip4.FragOffset != 0 {
		return Unreadable
	}
	header := int(d.ip4.IHL) * 4
	src, dst := netip.AddrFrom4([4]byte(d.ip4.SrcIP)), netip.AddrFrom4([4]byte(d.ip4.DstIP))
	return d.decodeTCP(src, dst, d.ip4.Id, d.ip4.TTL, packet[header:min(total, len(packet))], total-header, segment)
}

// decodeIPv6 reads the header itself: gopacket refuses the zero length of an
// offloaded packet and stops at the first extension header.
func (d *Decoder) decodeIPv6(packet []byte, uncaptured int, segment *Segment) Verdict {
	const fixedHeader = 40
	if len(packet) < fixedHeader {
		return Other
	}
	rest := packet[fixedHeader:]
	size := int(binary.BigEndian.Uint16(packet[4:]))
	if size == 0 {
		size = len(rest) + uncaptured
	}
	rest = rest[:min(size, len(rest))]
	for next := layers.IPProtocol(packet[6]); next != layers.IPProtocolTCP; {
		if len(rest) < 8 {
			return Other
		}
		skip := 8
		switch next {
		case layers.IPProtocolIPv6HopByHop, layers.IPProtocolIPv6Routing, layers.IPProtocolIPv6Destination:
			skip += 8 * int(rest[1])
		case layers.IPProtocolIPv6Fragment:
			if binary.BigEndian.Uint16(rest[2:])>>3 != 0 {
				return Other
			}
		default:
			return Other
		}
		if skip > len(rest) {
			return Other
		}
		next, rest, size = layers.IPProtocol(rest[0]), rest[skip:], size-skip
	}
	return d.decodeTCP(netip.AddrFrom16([16]byte(packet[8:])), netip.AddrFrom16([16]byte(packet[24:])), 0, packet[7], rest, size, segment)
}

func (d *Decoder) decodeTCP(src, dst netip.Addr, id uint16, ttl uint8, data []byte, size int, segment *Segment) Verdict {
	if len(data) < 20 {
		return Unreadable
	}
	header := int(data[12]>>4) * 4
	if header < 20 || header > size {
		return Unreadable
	}
	// The fixed header is decoded even when the options are cut off or malformed.
	optionsErr := d.tcp.DecodeFromBytes(data, gopacket.NilDecodeFeedback)
	*segment = Segment{
		Src: netip.AddrPortFrom(src, uint16(d.tcp.SrcPort)), Dst: netip.AddrPortFrom(dst, uint16(d.tcp.DstPort)),
		Seq: d.tcp.Seq, Ack: d.tcp.Ack, Flags: data[13], Window: d.tcp.Window, ID: id, TTL: ttl,
		Length: size - header, Payload: data[min(header, len(data)):],
	}
	if optionsErr == nil {
		segment.readOptions(d.tcp.Options)
	}
	return TCP
}

func (s *Segment) readOptions(options []layers.TCPOption) {
	for i := range options {
		data := options[i].OptionData
		switch kind := options[i].OptionType; {
		case kind == layers.TCPOptionKindTimestamps && len(data) == 8:
			s.TSVal, s.TSEcr = binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:])
		case kind == layers.TCPOptionKindMSS && len(data) == 2:
			s.MSS = binary.BigEndian.Uint16(data)
		case kind == layers.TCPOptionKindWindowScale && len(data) == 1:
			const largestShift = 14
			s.Scales, s.WindowShift = true, min(data[0], largestShift)
		case kind == layers.TCPOptionKindSACKPermitted:
			s.SACKPermitted = true
		case kind == layers.TCPOptionKindSACK:
			for ; len(data) >= 8 && s.SACKs < len(s.SACK); data = data[8:] {
				s.SACK[s.SACKs] = [2]uint32{binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:])}
				s.SACKs++
			}
		}
	}
}
