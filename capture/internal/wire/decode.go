// Package wire reduces a captured frame to the TCP segment or UDP datagram inside
// all its wrappings, in the same way for live and saved packets.
package wire

import (
	"encoding/binary"
	"net/netip"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

var be, le = binary.BigEndian, binary.LittleEndian

// TCP flags, as they sit in the header.
const (
	FIN = 0x01
	SYN = 0x02
	RST = 0x04
	ACK = 0x10
)

// Segment is what the analyser needs from one TCP segment or UDP datagram.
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
	Other       Verdict = iota // neither TCP nor UDP
	TCP                        // the segment is filled in
	Unreadable                 // TCP, but damaged or cut inside its headers
	UnknownLink                // a link type with no decoder
	UDP                        // the segment has the ends, payload, length, ID and TTL of a datagram
)

// maxDepth bounds how many tunnels are opened, one inside another.
const maxDepth = 8

// Decoder holds the scratch layers, so that decoding allocates nothing, and
// the fragments of packets that are not yet whole. The zero value is ready.
type Decoder struct {
	ip4    layers.IPv4
	tcp    layers.TCP
	udp    layers.UDP
	gre    layers.GRE
	vxlan  layers.VXLAN
	erspan layers.ERSPANII

	fragments fragments
	passed    Kind
	// Of the current frame: the bytes that the capture cut off, and the tunnels opened so far.
	uncaptured, depth int
}

// Decode fills segment from a frame of the given link type and original length.
// A fragmented packet is decoded with the last of its fragments to come.
func (d *Decoder) Decode(link uint16, frame []byte, length int, segment *Segment) Verdict {
	d.uncaptured, d.depth = max(length-len(frame), 0), 0
	d.fragments.frames++
	return d.link(link, frame, segment)
}

// Passed says what the last frame was, if its verdict was not TCP.
func (d *Decoder) Passed() Kind { return d.passed }

func (d *Decoder) pass(kind Kind) Verdict {
	d.passed = kind
	return Other
}

func (d *Decoder) unreadable() Verdict {
	d.passed = damagedTCP
	return Unreadable
}

// datagram is an IP packet, past its headers.
type datagram struct {
	src, dst netip.Addr
	// data is what the capture holds of size bytes.
	data     []byte
	size     int
	id       uint16
	ttl      uint8
	protocol layers.IPProtocol
}

func (d *Decoder) ip(packet []byte, segment *Segment) Verdict {
	switch {
	case len(packet) < 20:
		return d.pass(damaged)
	case packet[0]>>4 == 4:
		return d.ipv4(packet, segment)
	case packet[0]>>4 == 6:
		return d.ipv6(packet, segment)
	}
	return d.pass(notIP)
}

func (d *Decoder) ipv4(packet []byte, segment *Segment) Verdict {
	total := int(be.Uint16(packet[2:]))
	if total == 0 { // segmentation offload leaves the length to the card
		total = len(packet) + d.uncaptured
	}
	// The cap keeps gopacket's 16-bit stand-in for a zero length from wrapping.
	if d.ip4.DecodeFromBytes(packet[:min(len(packet), 0xffff)], gopacket.NilDecodeFeedback) != nil {
		if layers.IPProtocol(packet[9]) == layers.IPProtocolTCP {
			return d.unreadable()
		}
		return d.pass(damaged)
	}
	header := int(d.ip4.IHL) * 4
	var g datagram
	g.src, g.dst = netip.AddrFrom4([4]byte(d.ip4.SrcIP)), netip.AddrFrom4([4]byte(d.ip4.DstIP))
	g.data, g.size = packet[header:min(total, len(packet))], total-header
	g.id, g.ttl, g.protocol = d.ip4.Id, d.ip4.TTL, d.ip4.Protocol
	if more := d.ip4.Flags&layers.IPv4MoreFragments != 0; more || d.ip4.FragOffset != 0 {
		if !d.fragments.join(&g, uint32(g.id), 8*int(d.ip4.FragOffset), more) {
			return d.pass(fragment)
		}
	}
	if g.protocol == layers.IPProtocolTCP {
		return d.decodeTCP(&g, segment)
	}
	return d.payload(&g, segment)
}

// ipv6 reads the header itself: gopacket refuses the zero length of an
// offloaded packet and stops at the first extension header.
func (d *Decoder) ipv6(packet []byte, segment *Segment) Verdict {
	const fixedHeader = 40
	if len(packet) < fixedHeader {
		return d.pass(damaged)
	}
	rest := packet[fixedHeader:]
	size := int(be.Uint16(packet[4:]))
	if size == 0 {
		size = len(rest) + d.uncaptured
	}
	return d.payload(&datagram{
		src: netip.AddrFrom16([16]byte(packet[8:])), dst: netip.AddrFrom16([16]byte(packet[24:])),
		data: rest[:min(size, len(rest))], size: size, ttl: packet[7], protocol: layers.IPProtocol(packet[6]),
	}, segment)
}

// payload passes over extension headers, and decodes what follows them.
func (d *Decoder) payload(g *datagram, segment *Segment) Verdict {
	for {
		unit := 0 // of the header's length field
		switch g.protocol {
		case layers.IPProtocolTCP:
			return d.decodeTCP(g, segment)
		case layers.IPProtocolUDP:
			return d.decodeUDP(g, segment)
		case layers.IPProtocolIPv6HopByHop, layers.IPProtocolIPv6Routing, layers.IPProtocolIPv6Destination:
			unit = 8
		case layers.IPProtocolAH:
			unit = 4
		case layers.IPProtocolIPv6Fragment:
		default:
			return d.ipTunnel(g, segment)
		}
		header := g.data
		if len(header) < 8 || len(header) < 8+unit*int(header[1]) {
			return d.pass(damaged)
		}
		skip := 8 + unit*int(header[1])
		g.protocol, g.data, g.size = layers.IPProtocol(header[0]), header[skip:], g.size-skip
		if place := be.Uint16(header[2:]); unit == 0 && place != 0 {
			if !d.deeper() || !d.fragments.join(g, be.Uint32(header[4:]), int(place&^7), place&1 != 0) {
				return d.pass(fragment)
			}
		}
	}
}

func (d *Decoder) decodeUDP(g *datagram, segment *Segment) Verdict {
	const header = 8
	if d.udp.DecodeFromBytes(g.data, gopacket.NilDecodeFeedback) != nil {
		return d.pass(damaged)
	}
	src, dst, size := uint16(d.udp.SrcPort), uint16(d.udp.DstPort), g.size
	if d.udp.Length != 0 {
		size = min(size, int(d.udp.Length))
	}
	if verdict, opened := d.udpTunnel(src, dst, d.udp.Payload, segment); opened {
		return verdict
	}
	*segment = Segment{
		Src: netip.AddrPortFrom(g.src, src), Dst: netip.AddrPortFrom(g.dst, dst),
		ID: g.id, TTL: g.ttl, Length: size - header, Payload: d.udp.Payload,
	}
	d.passed = PlainUDP
	return UDP
}

func (d *Decoder) decodeTCP(g *datagram, segment *Segment) Verdict {
	data, size := g.data, g.size
	if len(data) < 20 {
		return d.unreadable()
	}
	header := int(data[12]>>4) * 4
	if header < 20 || header > size {
		return d.unreadable()
	}
	// The fixed header is decoded even when the options are cut off or malformed.
	optionsErr := d.tcp.DecodeFromBytes(data, gopacket.NilDecodeFeedback)
	*segment = Segment{
		Src: netip.AddrPortFrom(g.src, uint16(d.tcp.SrcPort)), Dst: netip.AddrPortFrom(g.dst, uint16(d.tcp.DstPort)),
		Seq: d.tcp.Seq, Ack: d.tcp.Ack, Flags: data[13], Window: d.tcp.Window, ID: g.id, TTL: g.ttl,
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
			s.TSVal, s.TSEcr = be.Uint32(data), be.Uint32(data[4:])
		case kind == layers.TCPOptionKindMSS && len(data) == 2:
			s.MSS = be.Uint16(data)
		case kind == layers.TCPOptionKindWindowScale && len(data) == 1:
			const largestShift = 14
			s.Scales, s.WindowShift = true, min(data[0], largestShift)
		case kind == layers.TCPOptionKindSACKPermitted:
			s.SACKPermitted = true
		case kind == layers.TCPOptionKindSACK:
			for ; len(data) >= 8 && s.SACKs < len(s.SACK); data = data[8:] {
				s.SACK[s.SACKs] = [2]uint32{be.Uint32(data), be.Uint32(data[4:])}
				s.SACKs++
			}
		}
	}
}
