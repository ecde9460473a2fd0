package model

import "time"

// Buffers recycles frame storage. Links that run on one thread share one, so
// that a new link allocates nothing for its frames.
type Buffers struct {
	// free keeps jumbo buffers apart, so that an ACK does not tie one up.
	free [2][][]byte
	// lent is the size of those that hold frames.
	lent int
}

const (
	usualFrame = 1536
	// mostLent bounds the frames in flight on all links. It is above what one link of usual frames can hold.
	mostLent = 128 << 20
)

func (b *Buffers) listFor(size int) *[][]byte {
	if size > usualFrame {
		return &b.free[1]
	}
	return &b.free[0]
}

func (b *Buffers) copyOf(frame []byte) (buffer []byte) {
	free := b.listFor(len(frame))
	if last := len(*free) - 1; last >= 0 {
		buffer, (*free)[last], *free = (*free)[last], nil, (*free)[:last]
	}
	if cap(buffer) < max(len(frame), usualFrame) {
		buffer = make([]byte, 0, max(len(frame), usualFrame))
	}
	b.lent += cap(buffer)
	return append(buffer[:0], frame...)
}

func (b *Buffers) recycle(buffer []byte) {
	free := b.listFor(cap(buffer))
	*free, b.lent = append(*free, buffer), b.lent-cap(buffer)
}

// held is a frame waiting out its delay.
type held struct {
	frame  []byte
	due    time.Duration
	trial  int  // the trial whose log counts it, or 0
	tooBig bool // an ICMP message from the narrow hop
}

// queue is a ring that grows to its high-water mark.
type queue struct {
	ring        []held
	head, count int
}

func (q *queue) push(h held) {
	if q.count == len(q.ring) {
		grown := make([]held, max(32, 2*q.count))
		n := copy(grown, q.ring[q.head:])
		copy(grown[n:], q.ring[:q.head])
		q.ring, q.head = grown, 0
	}
	q.ring[(q.head+q.count)%len(q.ring)] = h
	q.count++
}

func (q *queue) pop() held {
	h := q.ring[q.head]
	q.head = (q.head + 1) % len(q.ring)
	q.count--
	return h
}

func (q *queue) due() time.Duration {
	if q.count == 0 {
		return Never
	}
	return q.ring[q.head].due
}
