package wire

import (
	"math/bits"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// The UDP ports of tunnels.
const (
	portL2TP       = 1701
	portGTPU       = 2152
	portTeredo     = 3544
	portGRE        = 4754
	portVXLAN      = 4789
	portVXLANGPE   = 4790
	portAYIYA      = 5072
	portGeneve     = 6081
	portMPLS       = 6635
	portLinuxVXLAN = 8472
	portTZSP       = 37008
)

// deeper counts a wrapping, and reports whether it may be opened.
func (d *Decoder) deeper() bool {
	if d.depth++; d.depth > maxDepth {
		d.passed = tooDeep
	}
	return d.depth <= maxDepth
}

// ipTunnel opens a tunnel that runs straight over IP.
func (d *Decoder) ipTunnel(g *datagram, segment *Segment) Verdict {
	const ethernet = 143 // as SRv6 carries it
	switch g.protocol {
	case layers.IPProtocolIPv4, layers.IPProtocolIPv6:
		return d.ether(layers.EthernetTypeIPv4, g.data, segment)
	case layers.IPProtocolGRE:
		return d.decodeGRE(g.data, segment)
	case layers.IPProtocolEtherIP:
		return d.bridged(after(g.data, 2), segment)
	case ethernet:
		return d.bridged(g.data, segment)
	case layers.IPProtocolMPLSInIP:
		return d.ether(layers.EthernetTypeMPLSUnicast, g.data, segment)
	}
	return d.pass(protocolKind | Kind(g.protocol))
}

func (d *Decoder) bridged(frame []byte, segment *Segment) Verdict {
	return d.ether(layers.EthernetTypeTransparentEthernetBridging, frame, segment)
}

func (d *Decoder) decodeGRE(data []byte, segment *Segment) Verdict {
	// gopacket trusts the flags to fit the packet. Each of these adds a word, and routing a list.
	const optional, routing = 0xb080, 0x40
	if len(data) < 4 || data[0]&routing != 0 || len(data) < 4+4*bits.OnesCount16(be.Uint16(data)&optional) ||
		d.gre.DecodeFromBytes(data, gopacket.NilDecodeFeedback) != nil {
		return d.pass(protocolKind | Kind(layers.IPProtocolGRE))
	}
	inner := d.gre.Payload
	switch kind := d.gre.Protocol; {
	case len(inner) < 12, kind == 0: // a keep-alive, or a bare acknowledgement
		return d.pass(protocolKind | Kind(layers.IPProtocolGRE))
	case kind == layers.EthernetTypeERSPAN && !d.gre.SeqPresent: // type I has no header
		return d.bridged(inner, segment)
	case kind == layers.EthernetTypeERSPAN && d.erspan.DecodeFromBytes(inner, gopacket.NilDecodeFeedback) == nil:
		return d.bridged(d.erspan.Payload, segment)
	case kind == etherERSPAN3:
		const bareIP = 2
		frame := after(inner, 12+8*int(inner[11]&1))
		if inner[10]>>2&0x1f == bareIP {
			return d.ether(layers.EthernetTypeIPv4, frame, segment)
		}
		return d.bridged(frame, segment)
	case kind >= etherArubaFirst && kind <= etherArubaLast && kind&0xf == 0:
		if !d.deeper() {
			return Other
		}
		return d.wifi(inner, segment)
	case kind == etherWCCP:
		if inner[0]>>4 != 4 { // version 2 has a header
			inner = inner[4:]
		}
		return d.ether(layers.EthernetTypeIPv4, inner, segment)
	default:
		return d.ether(kind, inner, segment)
	}
}

// nextProtocol opens what VXLAN-GPE and NSH announce by number.
func (d *Decoder) nextProtocol(number byte, data []byte, segment *Segment) Verdict {
	kinds := [...]layers.EthernetType{
		1: layers.EthernetTypeIPv4, layers.EthernetTypeIPv6, layers.EthernetTypeTransparentEthernetBridging,
		etherNSH, layers.EthernetTypeMPLSUnicast,
	}
	if number == 0 || int(number) >= len(kinds) {
		return d.pass(notIP)
	}
	return d.ether(kinds[number], data, segment)
}

// udpTunnel opens a datagram that has a tunnel's port and its header too: any
// other client may have been given that port.
func (d *Decoder) udpTunnel(src, dst uint16, data []byte, segment *Segment) (verdict Verdict, opened bool) {
	const smallest = 24 // a header, and IP's
	const plainVXLAN = 0x08000000
	if len(data) < smallest {
		return Other, false
	}
	var inner []byte
	kind := layers.EthernetTypeIPv4
	switch either := func(port uint16) bool { return src == port || dst == port }; {
	case dst == portVXLAN || dst == portLinuxVXLAN || dst == portVXLANGPE:
		const reserved, namesNext = 0x40, 0x04
		if data[0]&reserved != 0 || d.vxlan.DecodeFromBytes(data, gopacket.NilDecodeFeedback) != nil || !d.vxlan.ValidIDFlag {
			return Other, false
		}
		if data[0]&namesNext != 0 {
			return d.nextProtocol(data[3], d.vxlan.Payload, segment), true
		}
		kind, inner = layers.EthernetTypeTransparentEthernetBridging, d.vxlan.Payload
	case dst == portGeneve && data[0]>>6 == 0 && data[1]&0x3f == 0:
		// gopacket allocates for each option, and counts their bytes in a uint8.
		kind, inner = layers.EthernetType(be.Uint16(data[2:])), after(data, 8+4*int(data[0]))
	case either(portGTPU):
		inner = insideGTP(data)
	case either(portL2TP):
		kind, inner = layers.EthernetTypePPP, insideL2TP(data)
	case dst == portGRE && data[0]&0x4f == 0 && data[1] == 0:
		return d.decodeGRE(data, segment), true
	case dst == portMPLS:
		kind, inner = layers.EthernetTypeMPLSUnicast, data
	case dst == portTZSP:
		kind, inner = layers.EthernetTypeTransparentEthernetBridging, insideTZSP(data)
	case either(portAYIYA) && layers.IPProtocol(data[3]) == layers.IPProtocolIPv6:
		inner = after(data, 8+1<<(data[0]>>4)+4*int(data[1]>>4))
	case be.Uint32(data) == plainVXLAN && data[7] == 0 && announcesIP(data[20:]): // Azure and others choose their own ports
		kind, inner = layers.EthernetTypeTransparentEthernetBridging, data[8:]
	case either(portTeredo), data[0]>>4 == 6:
		inner = insideTeredo(data)
	}
	if len(inner) == 0 {
		return Other, false
	}
	return d.ether(kind, inner, segment), true
}

// insideGTP is the user's packet. gopacket's decoder refuses one that a snap length cut.
func insideGTP(data []byte) []byte {
	const version1, userData, extended = 3, 0xff, 0x04
	if data[0]>>4 != version1 || data[1] != userData {
		return nil
	}
	if data[0]&7 == 0 {
		return data[8:]
	}
	at := 12
	for data[0]&extended != 0 && at < len(data) && data[at-1] != 0 {
		if data[at] == 0 {
			return nil
		}
		at += 4 * int(data[at])
	}
	return after(data, at)
}

// insideL2TP is the PPP frame of a data message of version 2 (RFC 2661).
func insideL2TP(data []byte) []byte {
	const control, hasLength, hasSequence, hasOffset = 0x80, 0x40, 0x08, 0x02
	if data[0]&control != 0 || data[1] != 2 {
		return nil
	}
	at := 6
	if data[0]&hasLength != 0 {
		at += 2
	}
	if data[0]&hasSequence != 0 {
		at += 4
	}
	if data[0]&hasOffset != 0 {
		at += 2 + int(be.Uint16(data[at:]))
	}
	return after(data, at)
}

// insideTZSP is the Ethernet frame that a MikroTik router mirrors.
func insideTZSP(data []byte) []byte {
	const padding, end = 0, 1
	if data[0] != 1 || be.Uint16(data[2:]) != LinkEthernet {
		return nil
	}
	tags := data[4:]
	for len(tags) > 1 && tags[0] != end {
		if tags[0] == padding {
			tags = tags[1:]
		} else {
			tags = after(tags, 2+int(tags[1]))
		}
	}
	return after(tags, 1)
}

// insideTeredo is the IPv6 packet. Peers use any port, so Teredo's prefix has to show it (RFC 4380).
func insideTeredo(data []byte) []byte {
	const origin, prefix = 0, 0x20010000
	if be.Uint16(data) == origin {
		data = data[8:]
	}
	if len(data) < 40 || data[0]>>4 != 6 || be.Uint32(data[8:]) != prefix && be.Uint32(data[24:]) != prefix {
		return nil
	}
	return data
}
