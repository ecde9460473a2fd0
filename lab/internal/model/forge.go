package model

// The addresses from which the path sends ICMP.
var (
	RouterIPv4 = [4]byte{10, 0, 0, 254}
	RouterIPv6 = [16]byte{0: 0xfd, 15: 0xfe}
)

// MSS is the largest segment that fits an MTU, before TCP's options.
func MSS(mtu int, ipv6 bool) int {
	if ipv6 {
		return mtu - ipv6Header - tcpHeader
	}
	return mtu - ipv4Header - tcpHeader
}

// forge has room for one frame that the path itself sends. The frame is valid until the next.
type forge [ethernetHeader + 1280]byte

// start writes the headers of a frame that follows cause or goes back to its
// sender, and returns the frame with its zeroed body.
func (f *forge) start(cause *datagram, back bool, from []byte, protocol byte, size int) datagram {
	const hopLimit = 64
	clear(f[:])
	copy(f[:], cause.frame[:ethernetHeader])
	d := datagram{from: from, to: cause.to, protocol: protocol}
	if back {
		copy(f[:6], cause.frame[6:])
		copy(f[6:12], cause.frame)
		d.to = cause.from
	}
	ip, header := f[ethernetHeader:], ipv4Header
	if d.ipv6() {
		header = ipv6Header
		ip[0], ip[6], ip[7] = 0x60, protocol, hopLimit
		be.PutUint16(ip[4:], uint16(size))
		copy(ip[8:], d.from)
		copy(ip[24:], d.to)
	} else {
		ip[0], ip[8], ip[9] = 0x45, hopLimit, protocol
		be.PutUint16(ip[2:], uint16(header+size))
		copy(ip[12:], d.from)
		copy(ip[16:], d.to)
		be.PutUint16(ip[10:], fold(sum(ip[:header])))
	}
	d.frame, d.body = f[:ethernetHeader+header+size], ip[header:header+size]
	return d
}

// icmpKind is the type and the code of a message, for each version of IP.
type icmpKind struct{ ipv4, ipv6 [2]byte }

// tooBig tells cause's sender the MTU.
func (f *forge) tooBig(cause *datagram, mtu int) []byte {
	return f.icmp(cause, icmpKind{ipv4: [2]byte{3, 4}, ipv6: [2]byte{2, 0}}, mtu)
}

func (f *forge) portUnreachable(cause *datagram) []byte {
	return f.icmp(cause, icmpKind{ipv4: [2]byte{3, 3}, ipv6: [2]byte{1, 4}}, 0)
}

// icmp answers cause, and quotes as much of it as RFC 1812 and RFC 4443 allow.
func (f *forge) icmp(cause *datagram, kinds icmpKind, mtu int) []byte {
	from, protocol, room, kind := RouterIPv4[:], byte(protocolICMP), 576-ipv4Header, kinds.ipv4
	if cause.ipv6() {
		from, protocol, room, kind = RouterIPv6[:], protocolICMPv6, 1280-ipv6Header, kinds.ipv6
	}
	quoted := cause.frame[ethernetHeader:]
	d := f.start(cause, true, from, protocol, min(room, icmpHeader+len(quoted)))
	copy(d.body, kind[:])
	be.PutUint16(d.body[6:], uint16(mtu))
	copy(d.body[icmpHeader:], quoted)
	d.setChecksum()
	return d.frame
}

// reset is a RST in place of cause, or back to its sender in the receiver's name.
func (f *forge) reset(cause *segment, back bool) []byte {
	from, source, destination, seq, ack := cause.from, cause.source, cause.destination, cause.seq, cause.ack
	if back {
		from, source, destination, seq, ack = cause.to, destination, source, ack, seq
	}
	d := f.start(&cause.datagram, back, from, protocolTCP, tcpHeader)
	be.PutUint16(d.body, source)
	be.PutUint16(d.body[2:], destination)
	be.PutUint32(d.body[4:], seq)
	be.PutUint32(d.body[8:], ack)
	d.body[12], d.body[13] = tcpHeader/4<<4, flagRst|flagAck
	d.setChecksum()
	return d.frame
}

// clampMSS lowers a SYN's or SYN-ACK's MSS option in place, so that it fits mtu.
func clampMSS(frame []byte, mtu int) {
	const endOfOptions, padding, maxSegmentSize = 0, 1, 2
	s, _ := parseSegment(frame)
	for options := s.options; len(options) >= 4 && options[0] != endOfOptions; {
		size := int(options[1])
		switch {
		case options[0] == padding:
			size = 1
		case size < 2 || size > len(options):
			return
		case options[0] == maxSegmentSize:
			be.PutUint16(options[2:], min(be.Uint16(options[2:]), uint16(MSS(mtu, s.ipv6()))))
			s.setChecksum()
			return
		}
		options = options[size:]
	}
}

// setChecksum fills in the checksum of a TCP or ICMP body.
func (d *datagram) setChecksum() {
	field := d.body[2:4]
	if d.protocol == protocolTCP {
		field = d.body[16:18]
	}
	clear(field)
	total := sum(d.body)
	if d.protocol != protocolICMP { // the others cover a pseudo-header
		total += sum(d.from) + sum(d.to) + uint32(d.protocol) + uint32(len(d.body))
	}
	be.PutUint16(field, fold(total))
}

func sum(data []byte) (total uint32) {
	for i, b := range data {
		total += uint32(b) << (8 * (1 - i%2))
	}
	return total
}

func fold(total uint32) uint16 {
	for total>>16 != 0 {
		total = total>>16 + total&0xffff
	}
	return ^uint16(total)
}
