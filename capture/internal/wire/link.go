package wire

import (
	"bytes"
	"encoding/binary"

	"github.com/google/gopacket/layers"
)

// Link types, by their numbers in capture files. gopacket keeps these in a
// byte, which cannot hold SLL2.
const (
	linkNull      = 0
	LinkEthernet  = 1
	linkPPP       = 9
	linkRawBSD    = 12
	linkRawOpen   = 14
	linkRaw       = 101
	linkCiscoHDLC = 104
	linkLoop      = 108
	linkLinuxSLL  = 113
	linkIPv4      = 228
	linkIPv6      = 229
	linkLinuxSLL2 = 276
)

// networkLayer strips the link header. The packet is empty where the frame
// does not carry IP.
func networkLayer(link uint16, frame []byte) (packet []byte, known bool) {
	switch link {
	case LinkEthernet:
		return afterEtherType(frame, 12, 14), true
	case linkLinuxSLL:
		return afterEtherType(frame, 14, 16), true
	case linkLinuxSLL2:
		return afterEtherType(frame, 0, 20), true
	case linkCiscoHDLC:
		return afterEtherType(frame, 2, 4), true
	case linkPPP:
		return afterPPP(bytes.TrimPrefix(frame, []byte{0xff, 0x03})), true
	case linkNull, linkLoop:
		// The family's number and byte order vary by system; the IP version does not.
		return frame[min(4, len(frame)):], true
	case linkRaw, linkRawBSD, linkRawOpen, linkIPv4, linkIPv6:
		return frame, true
	}
	return nil, false
}

func afterEtherType(frame []byte, typeAt, header int) []byte {
	const oldQinQ, pppoeHeader = 0x9100, 6
	for len(frame) >= header {
		rest := frame[header:]
		switch layers.EthernetType(binary.BigEndian.Uint16(frame[typeAt:])) {
		case layers.EthernetTypeIPv4, layers.EthernetTypeIPv6:
			return rest
		case layers.EthernetTypeDot1Q, layers.EthernetTypeQinQ, oldQinQ:
			frame, typeAt, header = rest, 2, 4
		case layers.EthernetTypePPPoESession:
			return afterPPP(rest[min(pppoeHeader, len(rest)):])
		case layers.EthernetTypeMPLSUnicast:
			return afterMPLS(rest)
		default:
			return nil
		}
	}
	return nil
}

func afterPPP(frame []byte) []byte {
	frame = bytes.TrimPrefix(frame, []byte{0}) // the protocol's first byte is optional
	if len(frame) == 0 || (layers.PPPType(frame[0]) != layers.PPPTypeIPv4 && layers.PPPType(frame[0]) != layers.PPPTypeIPv6) {
		return nil
	}
	return frame[1:]
}

func afterMPLS(labels []byte) []byte {
	for ; len(labels) >= 4; labels = labels[4:] {
		if bottom := labels[2]&1 != 0; bottom {
			return labels[4:]
		}
	}
	return nil
}
