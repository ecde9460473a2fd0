package datagram

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// The salts of the Initial keys, from RFC 9001, section 5.2, and RFC 9369, section 3.3.
const (
	Salt1 = "\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a"
	Salt2 = "\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9"
)

// LongestNumber is the most bytes that a packet number takes.
const LongestNumber = 4

// Keys protect one side's Initial packets.
type Keys struct {
	id      []byte // the connection ID from which they come
	header  cipher.Block
	payload cipher.AEAD
	iv      []byte
	next    uint64 // the packet number to expect
}

// NewKeys takes the ID that the client first sent to. With these fixed sizes, no step can fail.
func NewKeys(version uint32, id []byte, fromClient bool) *Keys {
	salt, prefix, side := Salt1, "quic ", "server in"
	if version == version2 {
		salt, prefix = Salt2, "quicv2 "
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
	k := &Keys{id: slices.Clone(id), iv: expand(secret, prefix+"iv", 12)}
	k.header, _ = aes.NewCipher(expand(secret, prefix+"hp", 16))
	block, _ := aes.NewCipher(expand(secret, prefix+"key", 16))
	k.payload, _ = cipher.NewGCM(block)
	return k
}

// mask hides a packet's number, and the low bits of its first byte.
func (k *Keys) mask(packet []byte, numberAt int) []byte {
	mask := make([]byte, aes.BlockSize)
	k.header.Encrypt(mask, packet[numberAt+LongestNumber:])
	mask[0] &= 0x0f
	return mask
}

func (k *Keys) nonce(number uint64) []byte {
	nonce := slices.Clone(k.iv)
	binary.BigEndian.PutUint64(nonce[4:], binary.BigEndian.Uint64(nonce[4:])^number)
	return nonce
}

// Open returns a packet's frames, or nil.
func (k *Keys) Open(packet []byte, numberAt int) []byte {
	if k == nil || len(packet) < numberAt+LongestNumber+aes.BlockSize {
		return nil
	}
	data, mask := slices.Clone(packet), k.mask(packet, numberAt)
	data[0] ^= mask[0]
	size := int(data[0]&3) + 1
	var number uint64
	for i := range size {
		data[numberAt+i] ^= mask[1+i]
		number = number<<8 | uint64(data[numberAt+i])
	}
	// The whole number is the one nearest to that expected.
	if window := uint64(1) << (8 * size); k.next > number {
		number += (k.next - number + window/2) / window * window
	}
	header, sealed := data[:numberAt+size], data[numberAt+size:]
	frames, err := k.payload.Open(sealed[:0], k.nonce(number), sealed, header)
	if err != nil {
		return nil
	}
	k.next = max(k.next, number+1)
	return frames
}

// Seal makes a packet of a header that ends before its number, which must be LongestNumber bytes long.
func (k *Keys) Seal(header []byte, number uint32, frames []byte) []byte {
	packet := binary.BigEndian.AppendUint32(slices.Clone(header), number)
	packet = slices.Concat(packet, k.payload.Seal(nil, k.nonce(uint64(number)), frames, packet))
	mask := k.mask(packet, len(header))
	packet[0] ^= mask[0]
	for i := range LongestNumber {
		packet[len(header)+i] ^= mask[1+i]
	}
	return packet
}
