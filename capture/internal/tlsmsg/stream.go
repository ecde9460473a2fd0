package tlsmsg

import (
	"time"

	"github.com/pqlab/pqlab/capture/fact"
)

// HeaderSize is that of a message's type and length.
const HeaderSize = 4

// Chunk is the next piece of one side's stream.
type Chunk struct {
	// Side is 0 or 1; the hellos show which is the client.
	Side   int
	Offset int64
	Data   []byte
	// Missing counts bytes after Data that the capture does not hold.
	Missing int
	// At is when it passed the tap, and Acked how much of the other stream its sender had by then.
	At    time.Duration
	Acked int64
}

// Stream gathers the messages that one side sends at one level of encryption. The zero value is ready.
type Stream struct {
	header    [HeaderSize]byte
	headerLen int
	remaining int
	start     int64
	// framing counts the bytes within the message's span that are its carrier's.
	framing int
	body    []byte
	cut     bool
}

// InMessage reports whether a message has begun and not ended.
func (s *Stream) InMessage() bool { return s.headerLen > 0 }

// Interrupt notes bytes of the carrier's own that come before the stream's next.
func (s *Stream) Interrupt(framing int) {
	if s.InMessage() {
		s.framing += framing
	}
}

// GatherIn gives the stream room for its next message.
func (s *Stream) GatherIn(room []byte) { s.body = room[:0] }

// Size is how many bytes the stream holds.
func (s *Stream) Size() int { return cap(s.body) }

// Feed takes a stream's next bytes in the clear. Framing counts the carrier's own bytes
// just before them, such as a record's header. It reports false if the stream is no TLS.
func (h *Handshake) Feed(s *Stream, chunk Chunk, framing int) bool {
	for ; len(chunk.Data) > 0; framing = 0 {
		if s.framing += framing; !s.InMessage() {
			s.start = chunk.Offset - int64(framing)
		}
		var taken int
		var whole []byte
		if s.headerLen < HeaderSize {
			taken = copy(s.header[s.headerLen:], chunk.Data)
			s.headerLen += taken
			s.remaining = int(s.header[1])<<16 | int(s.header[2])<<8 | int(s.header[3])
			if !h.Found && !IsHello(s.header[0]) {
				return false
			}
		} else {
			taken = min(s.remaining, len(chunk.Data))
			if s.remaining -= taken; s.remaining == 0 && len(s.body) == 0 && !s.cut {
				whole = chunk.Data[:taken] // read in place
			} else {
				h.keep(s, chunk.Data[:taken])
				whole = s.body
			}
		}
		chunk.Offset, chunk.Data = chunk.Offset+int64(taken), chunk.Data[taken:]
		if s.headerLen == HeaderSize && s.remaining == 0 && !h.endMessage(s, chunk, whole) {
			return false
		}
	}
	return true
}

func (h *Handshake) keep(s *Stream, data []byte) {
	const maxKept = 128 << 10
	limit := 0
	switch s.header[0] {
	case msgClientHello, msgServerHello, msgEncryptedExtensions, msgServerKeyExchange:
		limit = maxKept
	case msgCertificate, msgCompressedCertificate:
		if limit = 2; !h.Brief {
			limit = maxKept
		}
	case msgCertificateVerify:
		limit = 2
	}
	if room := limit - len(s.body); !s.cut && room > 0 {
		if s.body == nil {
			s.body = make([]byte, 0, min(room, len(data)+s.remaining, 4096))
		}
		s.body = append(s.body, data[:min(room, len(data))]...)
	}
}

// Skip passes over a chunk's Missing bytes, and reports whether the stream can go on. With
// none the framing is lost, and what was kept of the current message is read as it is.
func (h *Handshake) Skip(s *Stream, chunk Chunk) bool {
	if s.headerLen < HeaderSize {
		return false
	}
	if s.cut = true; chunk.Missing == 0 || chunk.Missing > s.remaining {
		h.readMessage(chunk.Side, s.header[0], s.body)
		return false
	}
	s.remaining -= chunk.Missing
	chunk.Offset += int64(chunk.Missing)
	return s.remaining > 0 || h.endMessage(s, chunk, s.body)
}

// Flush reads a hello whose end never came, which still says who called whom.
func (h *Handshake) Flush(s *Stream, side int) {
	if s.headerLen == HeaderSize && IsHello(s.header[0]) {
		h.readMessage(side, s.header[0], s.body)
		if s.header[0] == msgClientHello {
			h.Summary.HelloMissing = s.remaining
		}
	}
}

func (h *Handshake) endMessage(s *Stream, chunk Chunk, body []byte) bool {
	if name := h.readMessage(chunk.Side, s.header[0], body); h.Found {
		h.Add(fact.Message{
			Name: name, FromClient: chunk.Side == h.Client, Start: s.start, End: chunk.Offset,
			At: chunk.At, Acked: chunk.Acked, Length: int(chunk.Offset-s.start) - s.framing,
		})
	}
	*s = Stream{}
	return h.Found
}
