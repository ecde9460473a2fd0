package wire

import (
	"bytes"
	"net/netip"
	"slices"
)

// A packet's fragments come close together, so few need holding: 4 MiB at the very most.
const (
	maxPartial  = 64
	maxPieces   = 64
	maxDatagram = 1 << 16
	// maxAge, in frames, ends the wait before a busy sender's identification comes round again.
	maxAge = 1 << 13
)

// fragments puts IP packets together again. A tunnel's header makes every full packet two.
// gopacket's defragmenter has no IPv6, no bound on its packets, and no notion of a snap length.
type fragments struct {
	partial []partial
	// frames counts all that were decoded.
	frames int
}

type partial struct {
	src, dst netip.Addr
	id       uint32
	began    int
	// pieces are in order, and do not overlap.
	pieces []piece
}

type piece struct {
	start, end int
	data       []byte
	more       bool
}

// join takes a fragment. If that completes its packet, g becomes the packet.
func (f *fragments) join(g *datagram, id uint32, offset int, more bool) bool {
	if offset+g.size > maxDatagram {
		return false
	}
	f.partial = slices.DeleteFunc(f.partial, func(p partial) bool { return f.frames-p.began > maxAge })
	at := slices.IndexFunc(f.partial, func(p partial) bool { return p.id == id && p.src == g.src && p.dst == g.dst })
	if at < 0 {
		if len(f.partial) == maxPartial {
			f.partial = slices.Delete(f.partial, 0, 1)
		}
		at, f.partial = len(f.partial), append(f.partial, partial{src: g.src, dst: g.dst, id: id, began: f.frames})
	}
	p, next := &f.partial[at], piece{offset, offset + g.size, bytes.Clone(g.data), more}
	p.pieces = slices.DeleteFunc(p.pieces, func(old piece) bool { return old.start < next.end && next.start < old.end })
	if len(p.pieces) == maxPieces {
		return false
	}
	p.pieces = append(p.pieces, next)
	slices.SortFunc(p.pieces, func(a, b piece) int { return a.start - b.start })
	size := 0
	for _, part := range p.pieces {
		if part.start != size {
			return false
		}
		size, more = part.end, part.more
	}
	if more {
		return false
	}
	g.data, g.size = nil, size
	for _, part := range p.pieces {
		if len(g.data) == part.start { // or else the capture cut an earlier piece
			g.data = append(g.data, part.data...)
		}
	}
	f.partial = slices.Delete(f.partial, at, at+1)
	return true
}
