package browser

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// The numbers of QUIC version 1, from RFC 9000 and RFC 9001.
const (
	version1, initialSalt  = "\x00\x00\x00\x01", "\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a"
	typeInitial, typeRetry = 0xc0, 0xf0

	framePadding, framePing, frameACK, frameACKWithECN, frameCrypto = 0, 1, 2, 3, 6

	leastDatagram, tagBytes, longestNumber = 1200, 16, 4
)

// AskOverQUIC returns the server's choice, or "" if it makes none before the socket fails.
// That choice is in its Initial packets, whose keys anyone can derive. Nothing is sent twice, so the path must lose nothing.
func AskOverQUIC(conn io.ReadWriter, serverName string) (group string, err error) {
	ids := make([]byte, 16)
	_, _ = rand.Read(ids) // it never fails
	x := &exchange{conn: conn, source: ids[:8], early: map[uint64][]byte{}}
	// Beside its own ID, an HTTP/3 client allows the server data and three streams of its own.
	const maxData, maxBidiData, maxUniData, maxUniStreams, sourceID = 4, 5, 7, 9, 15
	parameters := append([]byte{sourceID}, sized(1, x.source)...)
	for _, limit := range []byte{maxData, maxBidiData, maxUniData, maxUniStreams} {
		parameters = append(append(parameters, limit), sized(1, small(1<<13))...)
	}
	if x.hello, err = clientHello(serverName, parameters); err != nil {
		return "", err
	}
	x.greet(ids[8:], nil)
	return groupName(chosenGroup(x.next)), x.err
}

// exchange is the Initial packets of one connection.
type exchange struct {
	conn          io.ReadWriter
	hello, source []byte
	server        keys
	sent          uint32
	// early holds the server's CRYPTO frames by their offsets, until read reaches them.
	early          map[uint64][]byte
	read           uint64
	retried, ended bool
	err            error
}

// greet sends the hello, a datagram for each piece.
func (x *exchange) greet(destination, token []byte) {
	client, clientErr := initialKeys(destination, "client in")
	server, err := initialKeys(destination, "server in")
	if x.server, x.err = server, errors.Join(clientErr, err); x.err != nil {
		x.ended = true
		return
	}
	header := slices.Concat([]byte{typeInitial | (longestNumber - 1)}, []byte(version1), sized(1, destination), sized(1, x.source),
		small(len(token)), token)
	const pieceBytes, lengthBytes = 800, 2 // which leaves room for a token
	offset := 0
	for piece := range slices.Chunk(x.hello, pieceBytes) {
		frames := slices.Concat([]byte{frameCrypto}, small(offset), small(len(piece)), piece)
		frames = append(frames, make([]byte, max(leastDatagram-len(header)-lengthBytes-longestNumber-len(frames)-tagBytes, 0))...)
		packet := slices.Concat(header, small(longestNumber+len(frames)+tagBytes))
		numberAt := len(packet)
		packet = binary.BigEndian.AppendUint32(packet, x.sent)
		packet = slices.Concat(packet, client.payload.Seal(nil, client.nonce(packet[numberAt:]), frames, packet))
		mask := client.mask(packet[numberAt:])
		packet[0] ^= mask[0] & 0x0f
		xor(packet[numberAt:][:longestNumber], mask[1:])
		if _, err := x.conn.Write(packet); err != nil {
			x.ended = true
		}
		x.sent, offset = x.sent+1, offset+len(piece)
	}
}

// next returns the server's next handshake bytes, or nil if there will be none.
func (x *exchange) next() []byte {
	const mostDatagrams = 64
	for range mostDatagrams {
		for offset, data := range x.early {
			if end := offset + uint64(len(data)); offset <= x.read && x.read < end {
				data, x.read = data[x.read-offset:], end
				return data
			}
		}
		if x.ended {
			break
		}
		datagram := make([]byte, 1<<16)
		n, err := x.conn.Read(datagram)
		for datagram, x.ended = datagram[:n], err != nil; len(datagram) > 0; {
			datagram = x.receive(datagram)
		}
	}
	return nil
}

// receive takes a datagram's first packet, and returns the rest if that was an Initial.
func (x *exchange) receive(datagram []byte) (rest []byte) {
	var version []byte
	var destination, source cryptobyte.String
	s, kind := cryptobyte.String(datagram[1:]), datagram[0]&0xf0
	if kind < typeInitial || !s.ReadBytes(&version, len(version1)) || !s.ReadUint8LengthPrefixed(&destination) || !s.ReadUint8LengthPrefixed(&source) {
		return nil
	}
	switch {
	case string(version) != version1: // it offers other versions
		x.ended = true
	case kind == typeRetry && !x.retried && len(s) > tagBytes:
		x.retried = true
		x.greet(source, s[:len(s)-tagBytes])
	case kind == typeInitial:
		_ = counted(&s) // a token
		if sealed := counted(&s); len(sealed) >= longestNumber+tagBytes {
			end := len(datagram) - len(s)
			x.takeFrames(x.server.open(datagram[:end], end-len(sealed)))
			return s
		}
	}
	return nil
}

func (x *exchange) takeFrames(frames cryptobyte.String) {
	for !frames.Empty() {
		switch kind := varint(&frames); kind {
		case framePadding, framePing:
		case frameACK, frameACKWithECN:
			_, _ = varint(&frames), varint(&frames) // the largest number, and the delay
			const ecnCounts = 3
			for fields := 1 + 2*varint(&frames) + ecnCounts*(kind-frameACK); fields > 0 && !frames.Empty(); fields-- {
				varint(&frames)
			}
		case frameCrypto:
			offset := varint(&frames)
			x.early[offset] = counted(&frames)
		default: // only CONNECTION_CLOSE is left
			x.ended = true
			return
		}
	}
}

// small writes a variable-length integer of up to 14 bits, in two bytes.
func small(value int) []byte { return numbers(0x4000 | uint16(value)) }

// varint reads one of any length.
func varint(s *cryptobyte.String) uint64 {
	var next uint8
	s.ReadUint8(&next)
	value := uint64(next & 0x3f)
	for more := 1<<(next>>6) - 1; more > 0 && s.ReadUint8(&next); more-- {
		value = value<<8 | uint64(next)
	}
	return value
}

// counted reads a length and so many bytes, or as many as there are.
func counted(s *cryptobyte.String) (data []byte) {
	length := varint(s)
	s.ReadBytes(&data, int(min(length, uint64(len(*s)))))
	return data
}

// keys protect one side's Initial packets (RFC 9001, section 5).
type keys struct {
	header  cipher.Block
	payload cipher.AEAD
	iv      []byte
}

func initialKeys(destination []byte, side string) (k keys, err error) {
	secret, err := hkdf.Extract(sha256.New, destination, []byte(initialSalt))
	expand := func(label string, length uint16) []byte {
		key, failure := hkdf.Expand(sha256.New, secret, string(slices.Concat(numbers(length), sized(1, []byte("tls13 "+label)), sized(1))), int(length))
		err = errors.Join(err, failure)
		return key
	}
	secret = expand(side, sha256.Size)
	k.iv = expand("quic iv", 12)
	header, headerErr := aes.NewCipher(expand("quic hp", 16))
	payload, payloadErr := aes.NewCipher(expand("quic key", 16))
	if err = errors.Join(err, headerErr, payloadErr); err != nil {
		return k, err
	}
	k.header = header
	k.payload, err = cipher.NewGCM(payload)
	return k, err
}

// mask hides the header of a packet, which is given from its number on.
func (k keys) mask(numbered []byte) []byte {
	mask := make([]byte, aes.BlockSize)
	k.header.Encrypt(mask, numbered[longestNumber:])
	return mask
}

func (k keys) nonce(number []byte) []byte {
	nonce := slices.Clone(k.iv)
	xor(nonce[len(nonce)-len(number):], number)
	return nonce
}

// open returns a packet's frames, or nil if these are not its keys.
func (k keys) open(packet []byte, numberAt int) []byte {
	mask := k.mask(packet[numberAt:])
	packet[0] ^= mask[0] & 0x0f
	header := packet[:numberAt+1+int(packet[0]&3)]
	xor(header[numberAt:], mask[1:])
	frames, _ := k.payload.Open(nil, k.nonce(header[numberAt:]), packet[len(header):], header)
	return frames
}

func xor(data, with []byte) { subtle.XORBytes(data, data, with) }
