package capture

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
	"unsafe"

	"github.com/pqlab/pqlab/capture/internal/wire"
)

const (
	// Packets are held back until this many bytes have followed them: few while all
	// are in order but for jitter, more once some were not or there is a second interface, and
	// the most once that has proved too few.
	shortHold, longHold, longestHold = 2 << 20, 5 << 20, 48 << 20
	// jitter is how far one machine's processors may disagree about the time.
	jitter = int64(time.Millisecond)
	// A writer's buffers put packets up to usualDisorder out of order. Up to
	// mostDisorder is believed where the packets' own numbers bear it out.
	usualDisorder, mostDisorder = int64(time.Second), int64(10 * time.Second)
)

// arrival is a decoded packet on its way to its flow.
type arrival struct {
	wire.Segment
	// at is in nanoseconds since 1970, and era counts the clock's steps back before it.
	at  int64
	era int32
	// place tells apart the interfaces that it may have been seen on.
	place uint32
	// slot is its flow's place among the recent ones.
	slot uint16
	// A stray or untimed packet has its neighbour's time, and a late one comes after packets that followed it.
	stray, untimed, late bool
	// udp marks a datagram, and serial numbers its QUIC connection.
	udp    bool
	serial uint32
	part   *part
	block  *block
}

func (p *arrival) size() int { return int(unsafe.Sizeof(*p)) + len(p.Payload) }

const blockPayload = 32 << 10

// block holds some arrivals and their payload, and is used again once all have been taken.
type block struct {
	arrivals    [64]arrival
	payload     []byte
	used, taken int
	// Its bytes count as held until the last of its packets is released, since one keeps them all.
	bytes, released int
}

// sorter puts packets back in order of time. A time that goes back is either a
// packet written late or a fault of the clock, and only the first may be sorted.
// Packets that are in order just pass through its queue.
type sorter struct {
	queue []*arrival
	bytes int
	// The queue is in order unless tangled, and then it is up to judged. Jumped says that jitter cannot explain that.
	tangled, jumped bool
	judged          int
	// disorder is the furthest that a packet has been, or is likely to be, out of order.
	disorder int64
	era      int32
	// overrun says that a packet came too late to be put back.
	overrun bool
	// released is the time of the latest packet to leave, in releasedEra.
	released    int64
	releasedEra int32

	filling *block
	spare   chan *block
}

// next returns room for a packet, which push then takes.
func (s *sorter) next() *arrival {
	if s.filling == nil {
		select {
		case s.filling = <-s.spare:
			b := s.filling
			b.payload, b.used, b.taken, b.bytes, b.released = b.payload[:0], 0, 0, 0, 0
		default:
			s.filling = &block{payload: make([]byte, 0, blockPayload)}
		}
	}
	return &s.filling.arrivals[s.filling.used]
}

func (s *sorter) push(p *arrival) {
	const fullSegment = 1500
	b := s.filling
	b.payload = append(b.payload, p.Payload...)
	p.Payload = slices.Clip(b.payload[len(b.payload)-len(p.Payload):])
	p.block, p.era, p.stray, p.late = b, s.era, false, false
	if b.used++; b.used == len(b.arrivals) || len(b.payload) > blockPayload-fullSegment {
		s.filling = nil
	}
	if last := len(s.queue) - 1; last >= 0 && p.at < s.queue[last].at {
		if s.jumped = s.jumped || s.queue[last].at-p.at > jitter; !s.tangled {
			s.tangled, s.judged = true, last
		}
	}
	if len(s.queue) == cap(s.queue) { // it slides along its array, which append would replace far more often
		s.queue = slices.Grow(s.queue, 2*len(s.queue))
	}
	s.queue, s.bytes, b.bytes = append(s.queue, p), s.bytes+p.size(), b.bytes+p.size()
}

// recycle is told of each packet that has reached its flow. It alone may run beside the other methods.
func (s *sorter) recycle(p *arrival) {
	if p.block.taken++; p.block.taken == p.block.used {
		select {
		case s.spare <- p.block:
		default:
		}
	}
}

// due returns the packets that have been held for long enough, if they are enough to be worth handing over.
func (s *sorter) due() []*arrival {
	hold, batch := shortHold, 256<<10
	if s.overrun {
		hold = longestHold
	} else if s.jumped || s.disorder > jitter {
		hold = longHold
	}
	if s.tangled {
		batch = hold / 6 // each batch costs a sort of all that is held
	}
	if s.bytes < hold+batch {
		return nil
	}
	return s.release(hold)
}

// release returns the oldest packets, and keeps so many bytes of the rest.
func (s *sorter) release(keep int) []*arrival {
	if s.filling = nil; s.tangled { // a block must be closed before its packets are recycled
		s.untangle()
	}
	count := 0
	for ; s.bytes > keep; count++ {
		p := s.queue[count]
		if p.block.released++; p.block.released == p.block.used {
			s.bytes -= p.block.bytes
		}
		if p.era != s.releasedEra || p.at >= s.released {
			s.released, s.releasedEra = p.at, p.era
		} else {
			p.late = s.released-p.at > jitter
			s.overrun = s.overrun || p.late
		}
	}
	batch := s.queue[:count:count]
	s.queue = s.queue[count:]
	return batch
}

func (s *sorter) untangle() {
	near, far := s.vote()
	isFault := func(back int64) bool {
		return back > mostDisorder || back > usualDisorder && far.byTime == 0 || back > jitter && far.byFile > far.byTime
	}
	for i := s.judged + 1; i < len(s.queue); i++ {
		p, before := s.queue[i], s.queue[i-1]
		switch back := before.at - p.at; {
		case back <= 0:
		case back <= jitter && near.byFile > near.byTime:
			p.at = before.at
		case !isFault(back):
			s.disorder = max(s.disorder, back)
		case i > 1 && p.at >= s.queue[i-2].at:
			before.at, before.stray = s.queue[i-2].at, true
			before.part.ClockFaults++
		case i+1 < len(s.queue) && s.queue[i+1].at >= before.at:
			p.at, p.stray = before.at, true
			p.part.ClockFaults++
		default:
			s.era++
			p.part.ClockFaults++
		}
		p.era = s.era
	}
	slices.SortStableFunc(s.queue, func(a, b *arrival) int { return cmp.Or(cmp.Compare(a.era, b.era), cmp.Compare(a.at, b.at)) })
	s.tangled, s.jumped = false, false
}

// votes counts the pairs of packets that were sent in order of their times, and in that of the file.
type votes struct{ byTime, byFile int }

// vote takes the pairs of one connection's packets whose times and places in the file
// disagree, and asks their TCP numbers. Pairs within the jitter of each other are near.
func (s *sorter) vote() (near, far votes) {
	type way struct{ from, to netip.AddrPort }
	latest := map[way]*arrival{}
	lookBack := 256
	if s.jumped {
		lookBack = 4096
	}
	for _, p := range s.queue[max(s.judged-lookBack, 0):] {
		for _, earlier := range [...]*arrival{latest[way{p.Src, p.Dst}], latest[way{p.Dst, p.Src}]} {
			if earlier == nil || earlier.at <= p.at || earlier.era != p.era {
				continue
			}
			count := &near
			if earlier.at-p.at > jitter {
				count = &far
			}
			if precedes(&p.Segment, &earlier.Segment) {
				count.byTime++
			} else if precedes(&earlier.Segment, &p.Segment) {
				count.byFile++
			}
		}
		latest[way{p.Src, p.Dst}] = p
	}
	return near, far
}

// precedes reports whether one segment of a connection was surely sent before another.
func precedes(a, b *wire.Segment) bool {
	below := func(x, y uint32) bool { return y-x-1 < 1<<24 }
	switch {
	case a.Src != b.Src:
		return b.Flags&wire.ACK != 0 && below(a.Seq, b.Ack)
	case a.TSVal != b.TSVal:
		return below(a.TSVal, b.TSVal)
	}
	return below(a.Seq, b.Seq) || a.Seq == b.Seq && below(a.Ack, b.Ack)
}
