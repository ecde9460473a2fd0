package tcp

import (
	"bytes"
	"cmp"
	"slices"
	"time"
	"unsafe"

	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
	"github.com/pqlab/pqlab/capture/internal/tlsrecord"
)

// Past these bounds on what waits behind a hole, the hole is taken for a packet
// that the capture missed.
const (
	maxHeldBytes  = 128 << 10
	maxHeldChunks = 128
)

// reassembly puts one side's payload back in order for the TLS parser.
type reassembly struct {
	next      int64
	held      []tlsmsg.Chunk
	heldBytes int
	// now is when the stream last moved on.
	now time.Duration
}

func (r *reassembly) size() int {
	return r.heldBytes + cap(r.held)*int(unsafe.Sizeof(tlsmsg.Chunk{}))
}

func (r *reassembly) add(parser *tlsrecord.Parser, chunk *tlsmsg.Chunk) {
	if chunk.Offset <= r.next {
		r.deliver(parser, chunk)
		r.release(parser)
		return
	}
	chunk.Data = bytes.Clone(chunk.Data)
	i, _ := slices.BinarySearchFunc(r.held, chunk.Offset, func(c tlsmsg.Chunk, offset int64) int { return cmp.Compare(c.Offset, offset) })
	r.held, r.heldBytes = slices.Insert(r.held, i, *chunk), r.heldBytes+len(chunk.Data)
	if r.heldBytes > maxHeldBytes || len(r.held) > maxHeldChunks {
		r.skipHole(parser)
	}
}

// deliver feeds the parser whatever part of a chunk is new.
func (r *reassembly) deliver(parser *tlsrecord.Parser, chunk *tlsmsg.Chunk) {
	end := chunk.Offset + int64(len(chunk.Data)+chunk.Missing)
	if end <= r.next {
		return
	}
	chunk.Data = chunk.Data[min(r.next-chunk.Offset, int64(len(chunk.Data))):]
	chunk.Offset, chunk.Missing = r.next, int(end-r.next)-len(chunk.Data)
	r.next, r.now = end, max(r.now, chunk.At)
	chunk.At = r.now
	parser.Feed(*chunk)
}

func (r *reassembly) release(parser *tlsrecord.Parser) {
	count := 0
	for ; count < len(r.held) && r.held[count].Offset <= r.next; count++ {
		r.heldBytes -= len(r.held[count].Data)
		r.deliver(parser, &r.held[count])
	}
	if count > 0 {
		r.held = slices.Delete(r.held, 0, count)
	}
}

func (r *reassembly) skipHole(parser *tlsrecord.Parser) {
	hole := r.held[0]
	hole.Offset, hole.Data, hole.Missing = r.next, nil, int(hole.Offset-r.next)
	r.deliver(parser, &hole)
	r.release(parser)
}

// flush passes over the holes that the peer acknowledged, which only the capture lacks.
func (r *reassembly) flush(parser *tlsrecord.Parser, acked int64) {
	for len(r.held) > 0 && r.held[0].Offset <= acked {
		r.skipHole(parser)
	}
}
