package model

import "encoding/binary"

const (
	flagFin = 0x01
	flagSyn = 0x02
	flagRst = 0x04
	flagAck = 0x10
)

// Header sizes without options, and the numbers that name protocols.
const (
	ethernetHeader, ipv4Header, ipv6Header, tcpHeader, udpHeader, icmpHeader = 14, 20, 40, 20, 8, 8

	etherIPv4, etherIPv6                                   = 0x0800, 0x86dd
	protocolICMP, protocolTCP, protocolUDP, protocolICMPv6 = 1, 6, 17, 58
)

var be = binary.BigEndian

// datagram is an IP packet. Its slices point into the frame, because parsing
// runs for each frame on the real-time thread.
type datagram struct {
	frame, body      []byte
	from, to         []byte // 4 or 16 bytes
	protocol         byte
	mayBeCut, wasCut bool // into fragments
}

func (d *datagram) ipv6() bool { return len(d.from) == 16 }

// parseDatagram reads an Ethernet frame. It does not follow IPv6 extension headers.
func parseDatagram(frame []byte) (datagram, bool) {
	const dontFragment, fragmentBits = 0x4000, 0x3fff
	if len(frame) < ethernetHeader+ipv4Header {
		return datagram{}, false
	}
	ip := frame[ethernetHeader:]
	switch be.Uint16(frame[12:]) {
	case etherIPv4:
		header, total, flags := int(ip[0]&0x0f)*4, int(be.Uint16(ip[2:])), be.Uint16(ip[6:])
		if header <= total && total <= len(ip) {
			return datagram{
				frame: frame, body: ip[header:total], from: ip[12:16], to: ip[16:20], protocol: ip[9],
				mayBeCut: flags&dontFragment == 0, wasCut: flags&fragmentBits != 0,
			}, true
		}
	case etherIPv6:
		if total := ipv6Header + int(be.Uint16(ip[4:])); total <= len(ip) {
			return datagram{frame: frame, body: ip[ipv6Header:total], from: ip[8:24], to: ip[24:40], protocol: ip[6]}, true
		}
	}
	return datagram{}, false
}

// segment is unfragmented TCP.
type segment struct {
	datagram
	source, destination uint16
	seq, ack            uint32
	flags               byte
	options, payload    []byte
}

func parseSegment(frame []byte) (segment, bool) {
	d, ok := parseDatagram(frame)
	if !ok || d.protocol != protocolTCP || d.wasCut || len(d.body) < tcpHeader {
		return segment{}, false
	}
	tcp := d.body
	header := int(tcp[12]>>4) * 4
	if header < tcpHeader || header > len(tcp) {
		return segment{}, false
	}
	return segment{
		datagram: d, source: be.Uint16(tcp), destination: be.Uint16(tcp[2:]),
		seq: be.Uint32(tcp[4:]), ack: be.Uint32(tcp[8:]),
		flags: tcp[13], options: tcp[tcpHeader:header], payload: tcp[header:],
	}, true
}
