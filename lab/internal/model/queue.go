package model

import "time"

// Buffers recycles frame storage. Links that run on one thread share one, so
// that a new link allocates nothing for its frames.
type Buffers struct{ free [][]byte }

func (b *Buffers) copyOf(frame []byte) []byte {
	const usualFrame = 1536
	last := len(b.free) - 1
	if last < 0 {
		return append(make([]byte, 0, usualFrame), frame...)
	}
	buffer := b.free[last]
	b.free = b.free[:last]
	return append(buffer[:0], frame...)
}

func (b *Buffers) recycle(buffer []byte) { b.free = append(b.free, buffer) }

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
