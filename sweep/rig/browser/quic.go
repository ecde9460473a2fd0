package browser

import (
	"crypto/rand"
	"io"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"github.com/pqlab/pqlab/internal/datagram"
)

// The numbers of QUIC version 1, from RFC 9000 and RFC 9001.
const (
	version1               = "\x00\x00\x00\x01"
	typeInitial, typeRetry = 0xc0, 0xf0

	framePadding, framePing, frameACK, frameACKWithECN, frameCrypto = 0, 1, 2, 3, 6

	leastDatagram, tagBytes, longestNumber = 1200, 16, datagram.LongestNumber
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
	return groupName(chosenGroup(x.next)), nil
}

// exchange is the Initial packets of one connection.
type exchange struct {
	conn          io.ReadWriter
	hello, source []byte
	server        *datagram.Keys
	sent          uint32
	// early holds the server's CRYPTO frames by their offsets, until read reaches them.
	early          map[uint64][]byte
	read           uint64
	retried, ended bool
}

// greet sends the hello, a datagram for each piece.
func (x *exchange) greet(destination, token []byte) {
	client := datagram.NewKeys(1, destination, true)
	x.server = datagram.NewKeys(1, destination, false)
	header := slices.Concat([]byte{typeInitial | (longestNumber - 1)}, []byte(version1), sized(1, destination), sized(1, x.source),
		small(len(token)), token)
	const pieceBytes, lengthBytes = 800, 2 // which leaves room for a token
	offset := 0
	for piece := range slices.Chunk(x.hello, pieceBytes) {
		frames := slices.Concat([]byte{frameCrypto}, small(offset), small(len(piece)), piece)
		frames = append(frames, make([]byte, max(leastDatagram-len(header)-lengthBytes-longestNumber-len(frames)-tagBytes, 0))...)
		packet := client.Seal(slices.Concat(header, small(longestNumber+len(frames)+tagBytes)), x.sent, frames)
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
		packets := make([]byte, 1<<16)
		n, err := x.conn.Read(packets)
		for packets, x.ended = packets[:n], err != nil; len(packets) > 0; {
			packets = x.receive(packets)
		}
	}
	return nil
}

// receive takes a datagram's first packet, and returns the rest if that was an Initial.
func (x *exchange) receive(packets []byte) (rest []byte) {
	var version []byte
	var destination, source cryptobyte.String
	s, kind := cryptobyte.String(packets[1:]), packets[0]&0xf0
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
			end := len(packets) - len(s)
			x.takeFrames(x.server.Open(packets[:end], end-len(sealed)))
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
