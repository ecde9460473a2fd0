package quic

import (
	"encoding/binary"

	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
)

const (
	longForm = 0x80
	fixedBit = 0x40
	maxID    = 20
	// leastPadded is the size to which a client fills any datagram that may open a connection.
	leastPadded = 1200
	// leastPacket is the smallest packet from which header protection can take its sample.
	leastPacket = 21
	retryTag    = 16
)

// cursor reads QUIC's fields. Once it has run out it is short, and gives zeros.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) bytes(n int64) []byte {
	if n > int64(len(c.rest)) {
		c.rest, c.short = nil, true
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

// number reads a variable-length integer (RFC 9000, section 16).
func (c *cursor) number() int64 {
	size := int64(1)
	if len(c.rest) > 0 {
		size <<= c.rest[0] >> 6
	}
	var n int64
	for _, b := range c.bytes(size) {
		n = n<<8 | int64(b)
	}
	return n & (1<<(8*size-2) - 1)
}

// id reads a connection ID after its length.
func (c *cursor) id() []byte {
	if size := c.bytes(1); size != nil {
		return c.bytes(int64(size[0]))
	}
	return nil
}

// header is what a packet shows without keys.
type header struct {
	// version is nil in a short header, a Version Negotiation packet, and a version that is not followed.
	version             *version
	destination, source []byte
	// numberAt is where the packet number starts, and size is the packet's on the wire.
	numberAt, size int
	kind           quiclog.Type
	token          bool
}

// readLong reads a long header, from what the capture holds of the size bytes left in a datagram.
// Where it fails for the version alone, the connection IDs are still set (RFC 8999).
func readLong(data []byte, size int) (h header, ok bool) {
	if len(data) < 7 || data[0]&longForm == 0 {
		return h, false
	}
	c, number := cursor{rest: data[5:]}, binary.BigEndian.Uint32(data[1:])
	h.destination, h.source, h.size = c.id(), c.id(), size
	if number == 0 {
		h.kind, h.numberAt = quiclog.VersionNegotiation, len(data)-len(c.rest)
		return h, !c.short && size > h.numberAt && (size-h.numberAt)%4 == 0
	}
	if h.version = versionOf(number); h.version == nil || max(len(h.destination), len(h.source)) > maxID {
		return h, false
	}
	if h.kind = h.version.types[data[0]>>4&3]; h.kind == quiclog.Retry {
		h.numberAt = len(data) - len(c.rest)
		return h, !c.short && size > h.numberAt+retryTag
	}
	if h.kind == quiclog.Initial {
		h.token = len(c.bytes(c.number())) > 0
	}
	length := c.number()
	if h.numberAt = len(data) - len(c.rest); c.short || length < leastPacket-1 || length > int64(size-h.numberAt) {
		return h, false
	}
	h.size = h.numberAt + int(length)
	return h, true
}

// MayOpen reports whether a datagram of a given size has a header that a connection could begin with.
func MayOpen(data []byte, size int) bool {
	return len(data) > 5 && data[0]&longForm != 0 && (size >= leastPadded || versionOf(binary.BigEndian.Uint32(data[1:])) != nil)
}
