package quic

import (
	"cmp"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
)

// These bound what waits behind a hole in a CRYPTO stream.
const (
	maxHeldBytes  = 256 << 10
	maxHeldChunks = 512
)

// spaceShift keeps the spaces' offsets apart, until their lengths are known.
const spaceShift = 32

// cryptoStream puts one side's CRYPTO frames of one space in order.
type cryptoStream struct {
	// pending is nil between messages.
	*pending
	// next is the first byte not yet read, and top is the end of the furthest frame.
	next, top int64
	broken    bool
}

// pending is a message that has begun, and the chunks that a hole holds back.
type pending struct {
	messages                tlsmsg.Stream
	held                    []tlsmsg.Chunk
	heldBytes, heldRoomUsed int
	// Both have room for a hybrid hello, since browsers scatter theirs and it would be copied twice.
	messageRoom, heldRoom [2048]byte
}

var sparePending = sync.Pool{New: func() any { return new(pending) }}

func chunkEnd(c *tlsmsg.Chunk) int64 { return c.Offset + int64(len(c.Data)+c.Missing) }

// lacks reports whether any of some bytes is yet to come.
func (s *cryptoStream) lacks(start, end int64) bool {
	start = max(start, s.next)
	for i := 0; s.pending != nil && i < len(s.held) && s.held[i].Offset <= start; i++ {
		start = max(start, chunkEnd(&s.held[i]))
	}
	return start < end
}

// handshake gives both sides' CRYPTO frames to the parser of TLS messages.
type handshake struct {
	tlsmsg.Handshake
	streams [2][quiclog.Spaces]cryptoStream
	// greeted says that the ServerHello has been read. Neither side can use a later space before that.
	greeted bool
	// opening is the ClientHello as far as its random, which finds the keys even if the rest is missing.
	opening [tlsmsg.HeaderSize + 2 + 32]byte
}

// InstallKeys is called at the ServerHello.
func (h *handshake) InstallKeys() { h.greeted = true }

func (h *handshake) clientRandom() (random [32]byte, known bool) {
	return [32]byte(h.opening[len(h.opening)-len(random):]), h.streams[quiclog.Client][quiclog.InitialSpace].next >= int64(len(h.opening))
}

func (h *handshake) size() int {
	size := tlsmsg.ListSize(&h.Summary.TLS) + h.Summary.TextSize()
	for side := range h.streams {
		for space := range h.streams[side] {
			if s := h.streams[side][space].pending; s != nil {
				size += int(unsafe.Sizeof(*s)) + s.messages.Size() + s.heldBytes + cap(s.held)*int(unsafe.Sizeof(tlsmsg.Chunk{}))
			}
		}
	}
	return size
}

// add takes a CRYPTO frame, and reports whether it brought anything new.
func (h *handshake) add(side uint8, space quiclog.Space, f *frame, at time.Duration) bool {
	s, greeted := &h.streams[side][space], h.greeted
	if f.End >= 1<<spaceShift || !s.lacks(f.Start, f.End) {
		return false
	}
	if s.top = max(s.top, f.End); s.pending == nil {
		s.pending = sparePending.Get().(*pending)
		s.messages.GatherIn(s.messageRoom[:])
	}
	chunk := tlsmsg.Chunk{Side: int(side), Offset: f.Start, Data: f.data, Missing: int(f.End-f.Start) - len(f.data), At: at}
	switch {
	case f.Start <= s.next && (greeted || space == quiclog.InitialSpace):
		h.read(s, space, chunk)
		h.release(s, space, at)
	case s.heldBytes < maxHeldBytes && len(s.held) < maxHeldChunks:
		from := min(s.heldRoomUsed, len(s.heldRoom))
		chunk.Data, s.heldRoomUsed = append(s.heldRoom[from:from], chunk.Data...), s.heldRoomUsed+len(chunk.Data)
		i, _ := slices.BinarySearchFunc(s.held, chunk.Offset, func(c tlsmsg.Chunk, offset int64) int { return cmp.Compare(c.Offset, offset) })
		s.held, s.heldBytes = slices.Insert(s.held, i, chunk), s.heldBytes+len(chunk.Data)
	}
	if h.greeted && !greeted {
		h.releaseLaterSpaces(at)
	}
	return true
}

func (h *handshake) releaseLaterSpaces(at time.Duration) {
	for space := quiclog.HandshakeSpace; space < quiclog.Spaces; space++ {
		h.release(&h.streams[quiclog.Server][space], space, at)
		h.release(&h.streams[quiclog.Client][space], space, at)
	}
}

// release reads the chunks that no hole holds back.
func (h *handshake) release(s *cryptoStream, space quiclog.Space, at time.Duration) {
	for s.pending != nil && len(s.held) > 0 && s.held[0].Offset <= s.next {
		chunk := s.held[0]
		at = max(at, chunk.At)
		if s.held, s.heldBytes, chunk.At = s.held[1:], s.heldBytes-len(chunk.Data), at; len(s.held) == 0 {
			s.held = nil
		}
		h.read(s, space, chunk)
	}
	if s.pending != nil && len(s.held) == 0 && !s.messages.InMessage() {
		s.messages, s.heldRoomUsed = tlsmsg.Stream{}, 0
		sparePending.Put(s.pending)
		s.pending = nil
	}
}

// read feeds the parser whatever part of a chunk is new.
func (h *handshake) read(s *cryptoStream, space quiclog.Space, chunk tlsmsg.Chunk) {
	start, end := s.next, chunkEnd(&chunk)
	if s.next = max(start, end); end <= start || s.broken {
		return
	}
	chunk.Data = chunk.Data[min(start-chunk.Offset, int64(len(chunk.Data))):]
	if s == &h.streams[quiclog.Client][quiclog.InitialSpace] && start < int64(len(h.opening)) {
		copy(h.opening[start:], chunk.Data)
	}
	chunk.Offset, chunk.Missing = int64(space)<<spaceShift+start, int(end-start)-len(chunk.Data)
	if s.broken = !h.Feed(&s.messages, chunk, 0); !s.broken && chunk.Missing > 0 {
		chunk.Offset += int64(len(chunk.Data))
		s.broken = !h.Skip(&s.messages, chunk)
	}
}

// conclude completes a log's TLS. Heard says that the client did get the ServerHello.
func (h *handshake) conclude(log *quiclog.Log, heard bool) {
	for side := range h.streams {
		if s := &h.streams[side][quiclog.InitialSpace]; !s.broken && s.pending != nil {
			h.Flush(&s.messages, side)
		}
	}
	if heard || log.Hidden != 0 {
		h.Summary.HelloMissing = 0 // only the capture lacks it
	}
	if !h.Found || h.Client != quiclog.Client {
		return
	}
	if h.Hello.TLS13 = true; heard {
		h.releaseLaterSpaces(0)
	}
	for side, streams := range &h.streams {
		for space := quiclog.HandshakeSpace; space < quiclog.Spaces; space++ {
			log.Base[side][space] = log.Base[side][space-1] + streams[space-1].top
		}
	}
	for i := range h.Summary.Messages {
		m, side := &h.Summary.Messages[i], uint8(quiclog.Server)
		if m.FromClient {
			side = quiclog.Client
		}
		space := quiclog.Space(m.Start >> spaceShift)
		shift := log.Base[side][space] - int64(space)<<spaceShift
		m.Start, m.End = m.Start+shift, m.End+shift
		m.Segments = log.FirstCarriers(side, m)
	}
	log.TLS = h.Conclude()
}

// readParameters reads a side's transport parameters (RFC 9000, section 18.2).
func (f *flow) readParameters(fromClient bool, data []byte) {
	const (
		idleTimeout, maxData, maxOwnStream, maxPeerStream = 0x01, 0x04, 0x05, 0x06
		ackDelayExponent, maxACKDelay, preferredAddress   = 0x0a, 0x0b, 0x0d
		greasesFixedBit                                   = 0x2ab2 // RFC 9287
		addresses, largestExponent, longestMillis         = 4 + 2 + 16 + 2, 20, 1 << 32
	)
	p := &f.detail.log.Parameters[quiclog.Server]
	if fromClient {
		p = &f.detail.log.Parameters[quiclog.Client]
	}
	for c := (cursor{rest: data}); len(c.rest) > 0; {
		kind, value := c.number(), cursor{rest: c.bytes(c.number())}
		switch p.Known = !c.short; {
		case c.short:
		case kind == idleTimeout:
			p.IdleTimeout = time.Duration(min(value.number(), longestMillis)) * time.Millisecond
		case kind == maxACKDelay:
			p.MaxACKDelay = time.Duration(min(value.number(), longestMillis)) * time.Millisecond
		case kind == ackDelayExponent:
			p.ACKDelayExponent = uint8(min(value.number(), largestExponent))
		case kind == maxData:
			p.MaxData = value.number()
		case kind == maxOwnStream && fromClient, kind == maxPeerStream && !fromClient:
			p.MaxStreamData = value.number()
		case kind == preferredAddress && !fromClient:
			value.bytes(addresses)
			f.noteID(quiclog.Server, value.id())
		case kind == greasesFixedBit:
			f.greases = true
		}
	}
}
