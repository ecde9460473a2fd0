// Package datagram numbers the datagrams of a QUIC connection. It needs no key
// but the Initial's, which anyone on the path can derive, so the lab's link and
// the analyser of captures give a datagram the same name.
package datagram

import (
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// The versions of RFC 9000 and RFC 9369.
const (
	version1 = 1
	version2 = 0x6b3343cf
)

// The types of long header, as version 1 numbers them.
const (
	initial = iota
	zeroRTT
	handshake
	retry
)

const (
	longHeader = 0x80
	tagSize    = 16
	// mostAck is the most that a packet number and an ACK frame are taken to need.
	// That leaves room for ECN counts and several gaps. A Finished needs 40.
	mostAck = 24
)

// Name is a datagram's place among those that its sender has sent.
type Name struct {
	// Data carries more than ACKs and padding. Where there is no key to show it,
	// that is a packet too long for an ACK.
	Data bool
	// Number counts from 1, apart for the datagrams with data and for those without.
	Number int
}

// Counter numbers the datagrams of one connection. Its zero value is ready.
type Counter struct {
	client, server sender
	serverIDs      []string
	hello          hello
}

type sender struct {
	data, bare int
	idSize     int // of the connection ID that it chose, which the peer's short headers hold
	keys       *Keys
}

// Opens reports whether a client's datagram begins a connection other than c's,
// which may be nil. That tells apart two connections that use one port in turn.
func (c *Counter) Opens(payload []byte) bool {
	if len(payload) == 0 || payload[0]&longHeader == 0 {
		return false
	}
	const leastPadded = 1200
	p, ok := parseLong(payload)
	if ok && p.kind != initial || !ok && (len(payload) < leastPadded || p.version == 0) {
		return false
	}
	// A client with Handshake packets to send is under way, though it may have moved to an ID that came encrypted.
	if rest := payload[len(p.whole):]; ok && len(rest) > 0 && rest[0]&longHeader != 0 {
		if next, whole := parseLong(rest); whole && next.kind == handshake {
			return false
		}
	}
	return c == nil || !slices.Contains(c.serverIDs, string(p.destination))
}

// noteServerID keeps an ID by which the client may address its Initials.
func (c *Counter) noteServerID(id []byte) {
	const most = 32
	if len(c.serverIDs) < most && !slices.Contains(c.serverIDs, string(id)) {
		c.serverIDs = append(c.serverIDs, string(id))
	}
}

// Next names the next UDP payload of one end.
func (c *Counter) Next(fromClient bool, payload []byte) Name {
	c.hello.carried = 0
	if len(payload) > 0 && payload[0]&longHeader != 0 {
		if p, _ := parseLong(payload); !fromClient {
			c.noteServerID(p.source)
		} else if len(c.serverIDs) == 0 {
			c.noteServerID(p.destination)
		}
	}
	return c.count(fromClient, payload, func(p packet) bool { return c.openInitial(fromClient, &p) })
}

// Count is Next for a caller that has opened the datagram's Initial packets
// itself. initialHasData is false if they hold nothing but ACKs and padding.
func (c *Counter) Count(fromClient bool, payload []byte, initialHasData bool) Name {
	return c.count(fromClient, payload, func(packet) bool { return initialHasData })
}

func (c *Counter) count(fromClient bool, payload []byte, initialHasData func(packet) bool) Name {
	from, peer := &c.server, &c.client
	if fromClient {
		from, peer = peer, from
	}
	data := false
	// Some stacks pad a datagram with zeros after its last packet.
	for rest := payload; slices.ContainsFunc(rest, func(b byte) bool { return b != 0 }); {
		if rest[0]&longHeader == 0 {
			data = data || len(rest)-1-peer.idSize-tagSize > mostAck
			break
		}
		p, ok := parseLong(rest)
		if !ok {
			data = true
			break
		}
		from.idSize, rest = len(p.source), rest[len(p.whole):]
		if p.kind == initial {
			data = initialHasData(p) || data
		} else {
			data = data || p.kind == zeroRTT || len(p.whole)-p.numberAt-tagSize > mostAck
		}
	}
	if data {
		from.data++
		return Name{Data: true, Number: from.data}
	}
	from.bare++
	return Name{Number: from.bare}
}

// packet has a long header, and is still protected.
type packet struct {
	whole, destination, source []byte
	version                    uint32
	kind, numberAt             int
}

// parseLong fails for what has no length: a Retry, a version negotiation, or an unknown version.
func parseLong(data []byte) (p packet, ok bool) {
	s := cryptobyte.String(data[1:])
	if !s.ReadUint32(&p.version) || !s.ReadUint8LengthPrefixed((*cryptobyte.String)(&p.destination)) ||
		!s.ReadUint8LengthPrefixed((*cryptobyte.String)(&p.source)) || p.version != version1 && p.version != version2 {
		return p, false
	}
	if p.kind = int(data[0] >> 4 & 3); p.version == version2 {
		p.kind = (p.kind + 3) % 4
	}
	var token, length int
	if p.kind == retry || p.kind == initial && (!varint(&s, &token) || !s.Skip(token)) || !varint(&s, &length) || length > len(s) {
		return p, false
	}
	p.numberAt = len(data) - len(s)
	p.whole = data[:p.numberAt+length]
	return p, true
}

// varint reads a number as RFC 9000, section 16, writes it.
func varint(s *cryptobyte.String, n *int) bool {
	var bytes []byte
	if s.Empty() || !s.ReadBytes(&bytes, 1<<((*s)[0]>>6)) {
		return false
	}
	*n = int(bytes[0] & 0x3f)
	for _, b := range bytes[1:] {
		*n = *n<<8 | int(b)
	}
	return true
}
