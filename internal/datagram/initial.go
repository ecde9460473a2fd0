package datagram

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"slices"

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

type initialKeys struct {
	id      []byte // the connection ID from which they come
	header  cipher.Block
	payload cipher.AEAD
	iv      []byte
	next    uint64 // the packet number to expect
}

// newInitialKeys follows RFC 9001, section 5.2, and RFC 9369, section 3.3.
// With these fixed sizes, no step can fail.
func newInitialKeys(version uint32, id []byte, fromClient bool) *initialKeys {
	salt, prefix, side := "\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a", "quic ", "server in"
	if version == version2 {
		salt, prefix = "\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9", "quicv2 "
	}
	if fromClient {
		side = "client in"
	}
	expand := func(secret []byte, label string, size byte) []byte {
		label = "tls13 " + label
		key, _ := hkdf.Expand(sha256.New, secret, string([]byte{0, size, byte(len(label))})+label+"\x00", int(size))
		return key
	}
	secret, _ := hkdf.Extract(sha256.New, id, []byte(salt))
	secret = expand(secret, side, 32)
	k := &initialKeys{id: slices.Clone(id), iv: expand(secret, prefix+"iv", 12)}
	k.header, _ = aes.NewCipher(expand(secret, prefix+"hp", 16))
	block, _ := aes.NewCipher(expand(secret, prefix+"key", 16))
	k.payload, _ = cipher.NewGCM(block)
	return k
}

// open returns a packet's frames, or nil.
func (k *initialKeys) open(p *packet) []byte {
	if k == nil || len(p.whole) < p.numberAt+4+aes.BlockSize {
		return nil
	}
	data, mask := slices.Clone(p.whole), make([]byte, aes.BlockSize)
	k.header.Encrypt(mask, data[p.numberAt+4:])
	data[0] ^= mask[0] & 0x0f
	size := int(data[0]&3) + 1
	var number uint64
	for i := range size {
		data[p.numberAt+i] ^= mask[1+i]
		number = number<<8 | uint64(data[p.numberAt+i])
	}
	// The whole number is the one nearest to that expected.
	if window := uint64(1) << (8 * size); k.next > number {
		number += (k.next - number + window/2) / window * window
	}
	nonce := slices.Clone(k.iv)
	binary.BigEndian.PutUint64(nonce[4:], binary.BigEndian.Uint64(nonce[4:])^number)
	header, sealed := data[:p.numberAt+size], data[p.numberAt+size:]
	frames, err := k.payload.Open(sealed[:0], nonce, sealed, header)
	if err != nil {
		return nil
	}
	k.next = max(k.next, number+1)
	return frames
}

// openInitial reports whether an Initial has data. One that will not open is taken to.
func (c *Counter) openInitial(fromClient bool, p *packet) bool {
	from := &c.server
	if fromClient {
		from = &c.client
	}
	frames := from.keys.open(p)
	// The keys change with a Retry, which changes the ID, and with the version.
	try := func(id []byte) {
		keys := newInitialKeys(p.version, id, fromClient)
		if from.keys != nil {
			keys.next = from.keys.next
		}
		if frames = keys.open(p); frames != nil {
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
