package model

import "encoding/binary"

const (
	flagFin = 0x01
	flagSyn = 0x02
	flagRst = 0x04
	flagAck = 0x10
)

// segment holds the TCP header fields that naming needs.
type segment struct {
	source, destination uint16
	seq, ack            uint32
	flags               byte
	length              int
}

// parseSegment reads an Ethernet frame holding unfragmented TCP over IPv4. It
// reads the few fields in place because it runs for each frame on the real-time thread.
func parseSegment(frame []byte) (segment, bool) {
	const ethernet, minHeader, etherIPv4, protocolTCP, fragmentBits = 14, 20, 0x0800, 6, 0x3fff
	be := binary.BigEndian
	if len(frame) < ethernet+minHeader || be.Uint16(frame[12:]) != etherIPv4 {
		return segment{}, false
	}
	ip := frame[ethernet:]
	ipHeader, total := int(ip[0]&0x0f)*4, int(be.Uint16(ip[2:]))
	if ip[9] != protocolTCP || be.Uint16(ip[6:])&fragmentBits != 0 || total > len(ip) || total < ipHeader+minHeader {
		return segment{}, false
	}
	tcp := ip[ipHeader:total]
	length := len(tcp) - int(tcp[12]>>4)*4
	return segment{
		source: be.Uint16(tcp), destination: be.Uint16(tcp[2:]),
		seq: be.Uint32(tcp[4:]), ack: be.Uint32(tcp[8:]),
		flags: tcp[13], length: length,
	}, length >= 0
}
