package wire

import (
	"bytes"
	"encoding/binary"

	"github.com/google/gopacket/layers"
)

// Link types, by their numbers in capture files. gopacket keeps these in a
// byte, which cannot hold SLL2.
const (
	linkNull       = 0
	LinkEthernet   = 1
	linkPPP        = 9
	linkFDDI       = 10
	linkRawBSD     = 12
	linkRawOpen    = 14
	linkPPPSerial  = 50
	linkPPPoE      = 51
	linkRaw        = 101
	linkCiscoHDLC  = 104
	linkWiFi       = 105
	linkFrameRelay = 107
	linkLoop       = 108
	linkEnc        = 109
	linkLinuxSLL   = 113
	linkPFLog      = 117
	linkRadiotap   = 127
	linkPKTAPApple = 149 // what macOS itself writes
	linkPPI        = 192
	linkIPv4       = 228
	linkIPv6       = 229
	linkNFLOG      = 239
	linkPKTAP      = 258
	linkLinuxSLL2  = 276
)

// EtherTypes that gopacket does not name.
const (
	etherERSPAN3    = 0x22eb
	etherArubaFirst = 0x8200 // an access point's 802.11 frames, in GRE
	etherArubaLast  = 0x8370
	etherWCCP       = 0x883e
	etherBackbone   = 0x88e7
	etherFabricPath = 0x8903
	etherCiscoMeta  = 0x8909
	etherVNTag      = 0x8926
	etherPortTag    = 0x893f
	etherNSH        = 0x894f
	etherOldQinQ    = 0x9100
)

// after is what follows a header, and is empty where the frame ends first.
func after(data []byte, header int) []byte { return data[min(header, len(data)):] }

func (d *Decoder) link(link uint16, frame []byte, segment *Segment) Verdict {
	switch link {
	case LinkEthernet:
		return d.typed(frame, 12, 14, segment)
	case linkLinuxSLL:
		return d.typed(frame, 14, 16, segment)
	case linkLinuxSLL2:
		return d.typed(frame, 0, 20, segment)
	case linkCiscoHDLC:
		return d.typed(frame, 2, 4, segment)
	case linkFrameRelay:
		if len(frame) > 2 && frame[2] == 3 { // RFC 2427, where Cisco has an EtherType
			return d.ip(after(frame, 4), segment)
		}
		return d.typed(frame, 2, 4, segment)
	case linkPPP, linkPPPSerial:
		return d.ppp(frame, segment)
	case linkPPPoE:
		return d.ether(layers.EthernetTypePPPoESession, frame, segment)
	case linkFDDI:
		return d.llc(after(frame, 13), segment)
	case linkNull, linkLoop:
		// The family's number and byte order vary by system; the IP version does not.
		return d.ip(after(frame, 4), segment)
	case linkEnc:
		return d.ip(after(frame, 12), segment)
	case linkRaw, linkRawBSD, linkRawOpen, linkIPv4, linkIPv6:
		return d.ip(frame, segment)
	case linkNFLOG:
		return d.nflog(after(frame, 4), segment)
	case linkWiFi:
		return d.wifi(frame, segment)
	case linkRadiotap, linkPKTAP, linkPKTAPApple, linkPPI, linkPFLog:
		return d.described(link, frame, segment)
	}
	d.passed = linkKind | Kind(link)
	return UnknownLink
}

// described opens a frame that follows the capturing system's own description of it.
func (d *Decoder) described(link uint16, frame []byte, segment *Segment) Verdict {
	if len(frame) < 12 || !d.deeper() {
		return d.pass(damaged)
	}
	switch link {
	case linkRadiotap:
		if failedChecksum(frame) {
			return d.pass(damaged)
		}
		return d.wifi(after(frame, int(le.Uint16(frame[2:]))), segment)
	case linkPPI:
		return d.link(le.Uint16(frame[4:]), after(frame, int(le.Uint16(frame[2:]))), segment)
	case linkPFLog:
		return d.ip(after(frame, (int(frame[0])+3)&^3), segment)
	}
	return d.link(le.Uint16(frame[8:]), after(frame, int(le.Uint16(frame))), segment)
}

// nflog finds the packet among netfilter's attributes, which are in the capturing host's byte order.
func (d *Decoder) nflog(attributes []byte, segment *Segment) Verdict {
	const payload = 9
	var order binary.ByteOrder = le
	if len(attributes) >= 4 && attributes[2] == 0 { // every type fits in a byte
		order = be
	}
	for len(attributes) >= 4 && order.Uint16(attributes) >= 4 {
		if order.Uint16(attributes[2:]) == payload {
			return d.ip(attributes[4:], segment)
		}
		attributes = after(attributes, (int(order.Uint16(attributes))+3)&^3)
	}
	return d.pass(damaged)
}

// typed opens a header that has an EtherType in it, and any tags that follow.
func (d *Decoder) typed(frame []byte, typeAt, header int, segment *Segment) Verdict {
	for len(frame) >= header {
		kind, rest := layers.EthernetType(be.Uint16(frame[typeAt:])), frame[header:]
		switch kind {
		case layers.EthernetTypeIPv4, layers.EthernetTypeIPv6:
			return d.ip(rest, segment)
		case layers.EthernetTypeDot1Q, layers.EthernetTypeQinQ, etherOldQinQ:
			typeAt = 2
		case etherVNTag:
			typeAt = 4
		case etherCiscoMeta, etherPortTag:
			typeAt = 6
		default:
			return d.ether(kind, rest, segment)
		}
		frame, header = rest, typeAt+2
	}
	return d.pass(damaged)
}

// ether opens what an EtherType announces, in a frame or in a tunnel.
func (d *Decoder) ether(kind layers.EthernetType, data []byte, segment *Segment) Verdict {
	const longestLength, pppoeHeader = 1500, 6
	if !d.deeper() {
		return Other
	}
	switch kind {
	case layers.EthernetTypeIPv4, layers.EthernetTypeIPv6:
		return d.ip(data, segment)
	case layers.EthernetTypeTransparentEthernetBridging:
		return d.link(LinkEthernet, data, segment)
	case layers.EthernetTypeDot1Q:
		return d.typed(data, 2, 4, segment)
	case etherFabricPath:
		return d.link(LinkEthernet, after(data, 2), segment)
	case etherBackbone:
		return d.link(LinkEthernet, after(data, 4), segment)
	case layers.EthernetTypePPPoESession:
		return d.ppp(after(data, pppoeHeader), segment)
	case layers.EthernetTypePPP:
		return d.ppp(data, segment)
	case layers.EthernetTypeMPLSUnicast, layers.EthernetTypeMPLSMulticast:
		return d.mpls(data, segment)
	case etherNSH:
		if len(data) < 8 {
			return d.pass(damaged)
		}
		return d.nextProtocol(data[3], after(data, 4*int(data[1]&0x3f)), segment)
	}
	if kind <= longestLength {
		return d.llc(data, segment)
	}
	return d.pass(etherKind | Kind(kind))
}

// snap starts an LLC header that ends in an EtherType.
var snap = []byte{0xaa, 0xaa, 3, 0, 0}

func (d *Decoder) llc(data []byte, segment *Segment) Verdict {
	const ciscoOUI = 0x0c // whose numbers are its own
	if !bytes.HasPrefix(data, snap) || len(data) < 8 || data[5] == ciscoOUI {
		return d.pass(logicalLink)
	}
	return d.typed(data, 6, 8, segment)
}

func (d *Decoder) ppp(frame []byte, segment *Segment) Verdict {
	// The address, the control field and the protocol's first byte are optional.
	frame = bytes.TrimPrefix(bytes.TrimPrefix(frame, []byte{0xff, 0x03}), []byte{0})
	if len(frame) < 2 {
		return d.pass(pppControl)
	}
	const compressedTCP, compressed = 0x2d, 0xfd
	switch {
	case layers.PPPType(frame[0]) == layers.PPPTypeIPv4, layers.PPPType(frame[0]) == layers.PPPTypeIPv6:
		return d.ip(frame[1:], segment)
	case layers.PPPType(be.Uint16(frame)) == layers.PPPTypeMPLSUnicast:
		return d.ether(layers.EthernetTypeMPLSUnicast, frame[2:], segment)
	case frame[0] == compressedTCP, frame[0] == compressed:
		return d.pass(pppSealed)
	}
	return d.pass(pppControl)
}

// mpls guesses what the labels carry, since they do not say: IP, or Ethernet with or without a control word.
func (d *Decoder) mpls(labels []byte, segment *Segment) Verdict {
	for len(labels) >= 4 && labels[2]&1 == 0 {
		labels = labels[4:]
	}
	data := after(labels, 4)
	if len(data) < 20 {
		return d.pass(damaged)
	}
	switch version := data[0] >> 4; {
	case version == 4 || version == 6:
		return d.ip(data, segment)
	case be.Uint16(data) == 0 && !announcesIP(data[12:]):
		data = data[4:]
	}
	return d.link(LinkEthernet, data, segment)
}

func announcesIP(data []byte) bool {
	kind, version := layers.EthernetType(be.Uint16(data)), data[2]>>4
	return kind == layers.EthernetTypeIPv4 && version == 4 || kind == layers.EthernetTypeIPv6 && version == 6
}
