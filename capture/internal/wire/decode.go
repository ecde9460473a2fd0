// Package wire reduces a captured frame to one flat TCP segment, in the same
// way for live and saved packets.
package wire

import (
	"encoding/binary"
	"net/netip"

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

	// Options; each is zero where absent.
	MSS           uint16
	SACKPermitted bool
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
)

// Decoder reads the headers in place. gopacket's layers take twice as long, and
// refuse offloaded IPv6 packets and TCP headers cut inside their options.
type Decoder struct{}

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
	const fragmentOffset = 0x1fff
	header := int(packet[0]&15) * 4
	if header < 20 || header > min(total, len(packet)) || binary.BigEndian.Uint16(packet[6:])&fragmentOffset != 0 {
		return Unreadable
	}
	src, dst := netip.AddrFrom4([4]byte(packet[12:])), netip.AddrFrom4([4]byte(packet[16:]))
	return d.decodeTCP(src, dst, binary.BigEndian.Uint16(packet[4:]), packet[header:min(total, len(packet))], total-header, segment)
}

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
	return d.decodeTCP(netip.AddrFrom16([16]byte(packet[8:])), netip.AddrFrom16([16]byte(packet[24:])), 0, rest, size, segment)
}

func (d *Decoder) decodeTCP(src, dst netip.Addr, id uint16, data []byte, size int, segment *Segment) Verdict {
	if len(data) < 20 {
		return Unreadable
	}
	header := int(data[12]>>4) * 4
	if header < 20 || header > size {
		return Unreadable
	}
	segment.Src = netip.AddrPortFrom(src, binary.BigEndian.Uint16(data))
	segment.Dst = netip.AddrPortFrom(dst, binary.BigEndian.Uint16(data[2:]))
	segment.Seq, segment.Ack = binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	segment.Flags, segment.Window, segment.ID = data[13], binary.BigEndian.Uint16(data[14:]), id
	captured := min(header, len(data))
	segment.Length, segment.Payload = size-header, data[captured:]
	segment.readOptions(data[20:captured])
	return TCP
}

// readOptions takes the options up to the first that is cut off or malformed.
func (s *Segment) readOptions(options []byte) {
	s.MSS, s.SACKPermitted, s.TSVal, s.TSEcr, s.SACKs = 0, false, 0, 0, 0
	for len(options) >= 2 {
		kind, length := layers.TCPOptionKind(options[0]), int(options[1])
		if kind == layers.TCPOptionKindNop {
			options = options[1:]
			continue
		}
		if kind == layers.TCPOptionKindEndList || length < 2 || length > len(options) {
			return
		}
		data := options[2:length]
		options = options[length:]
		switch {
		case kind == layers.TCPOptionKindTimestamps && len(data) == 8:
			s.TSVal, s.TSEcr = binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:])
		case kind == layers.TCPOptionKindMSS && len(data) == 2:
			s.MSS = binary.BigEndian.Uint16(data)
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
