package datagram

import (
	"encoding/binary"

	"golang.org/x/crypto/cryptobyte"
)

// hello is what is known of a client's first ClientHello.
type hello struct {
	header [4]byte // its type and length, which a client may scatter over frames
	known  uint8   // a bit for each byte of the header
	// carried is how many of its bytes the latest datagram held, and first where the earliest of them lies.
	carried, first int
}

func (h *hello) note(offset int, bytes []byte) {
	for i := offset; i < len(h.header) && i-offset < len(bytes); i++ {
		h.header[i] = bytes[i-offset]
		h.known |= 1 << i
	}
	if h.carried == 0 || offset < h.first {
		h.first = offset
	}
	h.carried += len(bytes)
}

// SplitHello reports whether the datagram that Next last named holds a part of
// the client's first ClientHello, but not all of it.
func (c *Counter) SplitHello() bool {
	h := &c.hello
	if h.known != 1<<len(h.header)-1 {
		return h.carried > 0
	}
	size := len(h.header) + int(binary.BigEndian.Uint32(h.header[:])&0xffffff)
	return h.carried > 0 && h.first < size && h.carried < size
}

// openInitial reports whether an Initial has data. One that will not open is taken to.
func (c *Counter) openInitial(fromClient bool, p *packet) bool {
	from := &c.server
	if fromClient {
		from = &c.client
	}
	frames := from.keys.Open(p.whole, p.numberAt)
	// The keys change with a Retry, which changes the ID, and with the version.
	try := func(id []byte) {
		keys := NewKeys(p.version, id, fromClient)
		if from.keys != nil {
			keys.next = from.keys.next
		}
		if frames = keys.Open(p.whole, p.numberAt); frames != nil {
			from.keys = keys
		}
	}
	if frames == nil && c.client.keys != nil {
		try(c.client.keys.id)
	}
	if frames == nil && fromClient {
		try(p.destination)
	}
	return frames == nil || c.hasData(fromClient, frames)
}

// hasData reads an Initial's frames, and notes what they hold of the hello.
func (c *Counter) hasData(fromClient bool, s cryptobyte.String) (data bool) {
	const padding, ping, ack, ackECN, crypto = 0, 1, 2, 3, 6
	var kind uint8
	for s.ReadUint8(&kind) {
		var offset, length, ranges, skipped int
		var bytes []byte
		switch kind {
		case padding:
		case ping:
			data = true
		case ack, ackECN:
			var largest, delay int
			ok := varint(&s, &largest) && varint(&s, &delay) && varint(&s, &ranges)
			for left := 1 + 2*min(ranges, len(s)) + 3*int(kind-ack); ok && left > 0; left-- {
				ok = varint(&s, &skipped)
			}
		case crypto:
			if data = true; !varint(&s, &offset) || !varint(&s, &length) || !s.ReadBytes(&bytes, length) {
				return true
			}
			if fromClient {
				c.hello.note(offset, bytes)
			}
		default:
			return true
		}
	}
	return data
}
