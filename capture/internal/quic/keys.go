package quic

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"slices"

	"golang.org/x/crypto/chacha20"

	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/capture/internal/tlskeys"
	"github.com/pqlab/pqlab/internal/datagram"
)

// version holds what differs between version 1 (RFC 9001) and version 2 (RFC 9369).
type version struct {
	name                               int
	types                              [4]quiclog.Type
	salt, prefix, retryKey, retryNonce string
}

var (
	version1 = &version{
		1, [4]quiclog.Type{quiclog.Initial, quiclog.ZeroRTT, quiclog.Handshake, quiclog.Retry},
		datagram.Salt1, "quic ",
		"\xbe\x0c\x69\x0b\x9f\x66\x57\x5a\x1d\x76\x6b\x54\xe3\x68\xc8\x4e", "\x46\x15\x99\xd3\x5d\x63\x2b\xf2\x23\x98\x25\xbb",
	}
	version2 = &version{
		2, [4]quiclog.Type{quiclog.Retry, quiclog.Initial, quiclog.ZeroRTT, quiclog.Handshake},
		datagram.Salt2, "quicv2 ",
		"\x8f\xb4\xb0\x1b\x56\xac\x48\xe2\x60\xfb\xcb\xce\xad\x7c\xcc\x92", "\xd8\x69\x69\xbc\x2d\x7c\x6d\x99\x90\xef\xb0\x4a",
	}
)

func versionOf(number uint32) *version {
	switch number {
	case 1:
		return version1
	case 0x6b3343cf:
		return version2
	}
	return nil
}

// initialKeys derives a side's keys from the connection ID that the client first sent to.
func (v *version) initialKeys(id []byte, side uint8) *protection {
	const suite = tls.TLS_AES_128_GCM_SHA256
	secret := tlskeys.HMAC([]byte(v.salt), id) // HKDF-Extract
	return v.keys(suite, tlskeys.Expand(suite, secret, [2]string{"client in", "server in"}[side], sha256.Size))
}

// isRetryFor reports whether a Retry's tag shows that it answers an Initial sent to id (RFC 9001, section 5.8).
func (v *version) isRetryFor(id, packet []byte) bool {
	block, err := aes.NewCipher([]byte(v.retryKey))
	if err != nil {
		return false
	}
	aead, err := cipher.NewGCM(block)
	body := len(packet) - retryTag
	return err == nil && bytes.Equal(packet[body:], aead.Seal(nil, []byte(v.retryNonce), nil, slices.Concat([]byte{byte(len(id))}, id, packet[:body])))
}

// protection opens one side's packets of one type.
type protection struct {
	payload *tlskeys.Opener
	// The header's mask comes from block, or else from ChaCha20 under headerKey.
	block     cipher.Block
	headerKey []byte

	// The rest serves key updates (RFC 9001, section 6). The previous keys are for packets that were overtaken.
	previous, next *tlskeys.Opener
	version        *version
	secret         []byte
	updates        int
	suite          uint16
}

// keys returns nil where the secret or the suite is of no use.
func (v *version) keys(suite uint16, secret []byte) *protection {
	p := &protection{payload: tlskeys.NewPrefixedOpener(suite, secret, v.prefix), version: v, secret: secret, suite: suite}
	if p.headerKey = tlskeys.Expand(suite, secret, v.prefix+"hp", tlskeys.KeySize(suite)); p.payload == nil {
		return nil
	}
	if suite != tls.TLS_CHACHA20_POLY1305_SHA256 {
		var err error
		if p.block, err = aes.NewCipher(p.headerKey); err != nil {
			return nil
		}
	}
	return p
}

// scratch is room for opening one packet at a time.
type scratch struct {
	header, plain []byte
	mask          [aes.BlockSize]byte
	nonce         [12]byte
}

// opened is a packet in the clear. Its frames are valid until the next is opened.
type opened struct {
	number int64
	frames []byte
	// missing counts the bytes of frames that the capture cut off.
	missing int
}

// open decrypts what the capture holds of a packet, given the number that is due. One that
// is cut short has lost its tag, so only its frames can show whether the keys were right.
func (p *protection) open(packet []byte, h *header, due int64, room *scratch) (o opened, ok bool) {
	const sampleAt, keyPhase = 4, 0x04
	if p == nil || len(packet) < h.numberAt+sampleAt+len(room.mask) || !p.setMask(packet[h.numberAt+sampleAt:], room) {
		return o, false
	}
	hidden, reserved := byte(0x0f), byte(0x0c)
	if h.kind == quiclog.OneRTT {
		hidden, reserved = 0x1f, 0x18
	}
	first := packet[0] ^ room.mask[0]&hidden
	width := int(first&3) + 1
	room.header = append(room.header[:0], packet[:h.numberAt+width]...)
	room.header[0] = first
	for i := range width {
		room.header[h.numberAt+i] ^= room.mask[1+i]
		o.number = o.number<<8 | int64(room.header[h.numberAt+i])
	}
	o.number = fullNumber(o.number, width, due)
	sealed := packet[len(room.header):]
	room.plain = slices.Grow(room.plain[:0], len(sealed)+p.payload.Overhead())
	samePhase := h.kind != quiclog.OneRTT || first&keyPhase != 0 == (p.updates%2 == 1)
	if len(packet) < h.size {
		// Every suite is a stream cipher, so to seal again is to decrypt.
		room.nonce = p.payload.Nonce(uint64(o.number))
		size := max(h.size-len(room.header)-p.payload.Overhead(), 0)
		o.frames = p.payload.Seal(room.plain, room.nonce[:], sealed, nil)[:min(len(sealed), size)]
		o.missing = size - len(o.frames)
		return o, samePhase && first&reserved == 0
	}
	opens := func(key *tlskeys.Opener) bool {
		if key == nil {
			return false
		}
		var err error
		room.nonce = key.Nonce(uint64(o.number))
		o.frames, err = key.Open(room.plain, room.nonce[:], sealed, room.header)
		return err == nil
	}
	if samePhase {
		ok = opens(p.payload)
	} else if ok = opens(p.previous); !ok && opens(p.nextKey()) {
		p.previous, p.payload, p.next, p.secret, ok = p.payload, p.next, nil, p.nextSecret(), true
		p.updates++
	}
	return o, ok
}

func (p *protection) nextSecret() []byte {
	return tlskeys.Expand(p.suite, p.secret, p.version.prefix+"ku", len(p.secret))
}

func (p *protection) nextKey() *tlskeys.Opener {
	if p.next == nil {
		p.next = tlskeys.NewPrefixedOpener(p.suite, p.nextSecret(), p.version.prefix)
	}
	return p.next
}

// setMask follows RFC 9001, section 5.4.
func (p *protection) setMask(sample []byte, room *scratch) bool {
	if p.block != nil {
		p.block.Encrypt(room.mask[:], sample)
		return true
	}
	stream, err := chacha20.NewUnauthenticatedCipher(p.headerKey, sample[4:16])
	if err != nil {
		return false
	}
	clear(room.mask[:])
	stream.SetCounter(binary.LittleEndian.Uint32(sample))
	stream.XORKeyStream(room.mask[:], room.mask[:])
	return true
}

// fullNumber is the packet number nearest to due that ends in so many given bytes (RFC 9000, appendix A.3).
func fullNumber(low int64, width int, due int64) int64 {
	window := int64(1) << (8 * width)
	switch number := due&^(window-1) | low; {
	case number <= due-window/2:
		return number + window
	case number > due+window/2 && number >= window:
		return number - window
	default:
		return number
	}
}
