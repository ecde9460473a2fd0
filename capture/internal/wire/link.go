package wire

import (
	"encoding/binary"

	"github.com/google/gopacket/layers"
)

// Link types, by their numbers in capture files. gopacket keeps these in a
// byte, which cannot hold SLL2.
const (
	linkNull      = 0
	LinkEthernet  = 1
	linkRawBSD    = 12
	linkRawOpen   = 14
	linkRaw       = 101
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
	case linkNull, linkLoop:
		// The family's number and byte order vary by system; the IP version does not.
		return frame[min(4, len(frame)):], true
	case linkRaw, linkRawBSD, linkRawOpen, linkIPv4, linkIPv6:
		return frame, true
	}
	return nil, false
}

func afterEtherType(frame []byte, typeAt, header int) []byte {
	const oldQinQ, pppoeHeader, pppIPv4, pppIPv6 = 0x9100, 8, 0x21, 0x57
	for len(frame) >= header {
		rest := frame[header:]
		switch layers.EthernetType(binary.BigEndian.Uint16(frame[typeAt:])) {
		case layers.EthernetTypeIPv4, layers.EthernetTypeIPv6:
			return rest
		case layers.EthernetTypeDot1Q, layers.EthernetTypeQinQ, oldQinQ:
			frame, typeAt, header = rest, 2, 4
		case layers.EthernetTypePPPoESession:
			if len(rest) < pppoeHeader || rest[6] != 0 || (rest[7] != pppIPv4 && rest[7] != pppIPv6) {
				return nil
			}
			return rest[pppoeHeader:]
		default:
			return nil
		}
	}
	return nil
}
