// Package model decides what the builtin link does to each frame: whether it is
// lost, and when it leaves. It does no I/O and reads no clock. Times are
// durations since any fixed instant, and randomness comes from the trial's seeds.
package model

import (
	"math"
	"slices"
	"time"
)

// Direction indexes the two ways across a link.
type Direction int

// The directions.
const (
	ToServer Direction = iota
	ToClient
)

// Never is when an empty link next has work.
const Never = time.Duration(math.MaxInt64)

// Why a frame was dropped.
const (
	ReasonLoss      = "loss"
	ReasonChosen    = "chosen"
	ReasonOverflow  = "overflow"
	ReasonMTU       = "mtu"
	ReasonMiddlebox = "middlebox"
)

// Trial sets the link up for one request.
type Trial struct {
	SeedToServer, SeedToClient uint64

	// Drops apply to each connection opened during the trial. They need the builtin link.
	Drops []Name

	// Places drops packets by their order at the link, counting both directions
	// from 1. It too needs the builtin link.
	Places []int

	// Isolated shields the trial from earlier ones. The client gets 256 fresh
	// ports, and the builtin link delays the frames of earlier connections but
	// never drops them, counts them or draws a random number for them. Both hosts
	// forget any path MTU that they have learnt.
	Isolated bool
}

// Seeds has the seed of each Direction.
func (t Trial) Seeds() [2]uint64 {
	return [2]uint64{ToServer: t.SeedToServer, ToClient: t.SeedToClient}
}

// Log is what the link did during a trial.
type Log struct {
	Packets, Lost, Overflowed, Blocked int
	Drops                              []Drop
	// Lateness is each released packet's or, past mostLateness, a fair sample that holds the worst.
	Lateness []time.Duration
	// Missed frames found no memory. That is the lab's failure, and no part of the path.
	Missed int
}

const mostLateness = 1 << 15

// Drop is a frame that the link did not deliver.
type Drop struct {
	At             time.Duration
	Name           Name
	ClientPort     uint16
	Offset, Length int
	Reason         string
}

// Link is a delay line in each direction.
type Link struct {
	path    Path
	lanes   [2]lane
	forge   forge
	buffers *Buffers
	namer   namer

	trial  Trial
	number int  // of the latest trial, from 1
	open   bool // between Begin and End
	log    Log
	// released counts the trial's packets that have left.
	released int
}

// New returns a link that drops nothing until its first trial.
func New(path Path, buffers *Buffers) *Link {
	l := &Link{path: path, buffers: buffers, namer: newNamer()}
	for d, impairment := range path.Impairments {
		l.lanes[d].Impairment = impairment
	}
	return l
}

// Begin reseeds the link and clears its log. Frames in flight stay in flight,
// except for ICMP that would teach an isolated trial the path MTU.
func (l *Link) Begin(trial Trial) {
	l.trial, l.open = trial, true
	l.number++
	l.log = Log{Drops: l.log.Drops[:0], Lateness: l.log.Lateness[:0]}
	l.released = 0
	l.namer.forgetIdle()
	for d, seed := range trial.Seeds() {
		l.lanes[d].seed(StreamSeed(seed, Direction(d)))
		if trial.Isolated && l.path.MTU > 0 {
			l.lanes[d].discardTooBig(l.buffers)
		}
	}
}

// StreamSeed mixes in the direction, so that equal seeds still give two streams.
func StreamSeed(seed uint64, d Direction) uint64 { return scramble(scramble(seed) + uint64(d)) }

// scramble is SplitMix64's output step. It keeps the first draws of
// neighbouring seeds unrelated, and the first draw decides the SYN.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// End closes the log and returns it. Its slices are valid until the next Begin.
func (l *Link) End() Log {
	l.open = false
	return l.log
}

// Arrive takes a copy of a frame that reached the link at the given time.
func (l *Link) Arrive(d Direction, frame []byte, at time.Duration) {
	p := l.namer.identify(frame, d == ToServer, l.number)
	impaired := l.number > 0
	if l.trial.Isolated {
		impaired = l.open && (p.openedIn(l.number) || p.stray())
	}
	l.admit(d, frame, &p, at, impaired)
}

// admit drops a frame or holds a copy of it.
func (l *Link) admit(d Direction, frame []byte, p *packet, at time.Duration, impaired bool) {
	lane := &l.lanes[d]
	// A chosen or blocked packet draws too, so that neither shifts the stream.
	unlucky := impaired && lane.drawLoss()
	obstacle := ""
	if impaired {
		obstacle = l.path.obstacle(frame, p)
	}

	reason := ""
	switch {
	case l.open && p.openedIn(l.number) && p.chosenBy(l.trial.Drops),
		l.open && impaired && slices.Contains(l.trial.Places, l.log.Packets+1):
		reason = ReasonChosen
	case obstacle != "":
		reason = obstacle
	case unlucky:
		reason = ReasonLoss
	case lane.full(at):
		reason = ReasonOverflow
	}
	countedIn := 0
	if impaired && l.open {
		countedIn = l.number
		l.record(p, at, reason)
	}
	if reason != "" {
		l.answer(d, frame, p, at, reason)
		return
	}
	if l.buffers.lent >= mostLent {
		l.log.Missed++
		return
	}
	frame = l.buffers.copyOf(frame)
	if l.path.ClampMSS && l.path.MTU > 0 && (p.name.Kind == Syn || p.name.Kind == SynAck) {
		clampMSS(frame, l.path.MTU)
	}
	lane.hold(held{frame: frame, trial: countedIn, tooBig: p.tooBig}, at, impaired)
}

func (l *Link) record(p *packet, at time.Duration, reason string) {
	l.log.Packets++
	switch reason {
	case "":
		return
	case ReasonOverflow:
		l.log.Overflowed++
	case ReasonMTU, ReasonMiddlebox:
		l.log.Blocked++
	default:
		l.log.Lost++
	}
	l.log.Drops = append(l.log.Drops, Drop{
		At: at, Name: p.name, ClientPort: p.clientPort, Offset: p.offset, Length: p.length, Reason: reason,
	})
}

// noteLateness keeps a reservoir sample, whose first place is for the worst.
func (l *Link) noteLateness(late time.Duration) {
	sample := l.log.Lateness
	if l.released++; len(sample) < mostLateness {
		l.log.Lateness = append(sample, late)
		return
	}
	if place := scramble(uint64(l.released)) % uint64(l.released); place > 0 && place < mostLateness {
		late, sample[place] = max(late, sample[place]), late
	}
	sample[0] = max(sample[0], late)
}

// Close gives back the buffers of the frames in flight.
func (l *Link) Close() {
	for l.open = false; l.Due() != Never; {
		l.Release(l.Due())
	}
}

// Due is when Release next has a frame, or Never.
func (l *Link) Due() time.Duration {
	return min(l.lanes[ToServer].next().due(), l.lanes[ToClient].next().due())
}

// Release removes the frame that is due first, or returns nil if none is due by
// now. The frame is valid until the next Arrive on a link with the same Buffers.
func (l *Link) Release(now time.Duration) (Direction, []byte) {
	d, q := ToServer, l.lanes[ToServer].next()
	if other := l.lanes[ToClient].next(); other.due() < q.due() {
		d, q = ToClient, other
	}
	if q.due() > now {
		return d, nil
	}
	h := q.pop()
	if l.open && h.trial == l.number {
		l.noteLateness(now - h.due)
	}
	l.buffers.recycle(h.frame)
	return d, h.frame
}
