// Package model decides what the builtin link does to each frame: whether it is
// lost, and when it leaves. It does no I/O and reads no clock. Times are
// durations since any fixed instant, and randomness comes from the trial's seeds.
package model

import (
	"math"
	"math/rand/v2"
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

// QueueLimit is the most frames that a link delays in one direction.
const QueueLimit = 1 << 15

// Why a frame was dropped.
const (
	ReasonLoss     = "loss"
	ReasonChosen   = "chosen"
	ReasonOverflow = "overflow"
)

// Impairment is what one direction does to frames.
type Impairment struct {
	Delay   time.Duration
	Loss    float64
	Jitter  time.Duration
	Reorder float64
	Burst   float64
	Rate    float64
	Queue   int
}

// Trial sets the link up for one request.
type Trial struct {
	Seeds    [2]uint64
	Rules    []Name
	Places   []int // of packets to drop, from 1
	Isolated bool
}

// Log is what the link did during a trial.
type Log struct {
	Packets, Lost, Overflowed int
	Drops                     []Drop
	Lateness                  []time.Duration
}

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
	impairments [2]Impairment
	queues      [2]queue
	random      [2]rand.PCG
	buffers     *Buffers
	namer       namer

	trial  Trial
	number int  // of the latest trial, from 1
	open   bool // between Begin and End
	log    Log
}

// New returns a link that drops nothing until its first trial.
func New(impairments [2]Impairment, buffers *Buffers) *Link {
	return &Link{impairments: impairments, buffers: buffers, namer: newNamer()}
}

// Begin reseeds the link and clears its log. Frames in flight stay in flight.
func (l *Link) Begin(trial Trial) {
	l.trial, l.open = trial, true
	l.number++
	l.log = Log{Drops: l.log.Drops[:0], Lateness: l.log.Lateness[:0]}
	l.namer.forgetIdle()
	for d, seed := range trial.Seeds {
		seed = StreamSeed(seed, Direction(d))
		l.random[d].Seed(seed, scramble(seed))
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
	ofThisTrial := p.connection != nil && p.connection.trial == l.number
	impaired := l.number > 0
	if l.trial.Isolated {
		impaired = l.open && (ofThisTrial || !p.tcp)
	}
	// A chosen packet draws too, so that a rule does not shift the stream.
	unlucky := impaired && float64(l.random[d].Uint64()>>11)/(1<<53) < l.impairments[d].Loss

	reason := ""
	switch {
	case l.open && ofThisTrial && p.chosenBy(l.trial.Rules),
		l.open && impaired && slices.Contains(l.trial.Places, l.log.Packets+1):
		reason = ReasonChosen
	case unlucky:
		reason = ReasonLoss
	case l.queues[d].count >= QueueLimit:
		reason = ReasonOverflow
	}
	countedIn := 0
	if impaired && l.open {
		countedIn = l.number
		l.record(p, at, reason)
	}
	if reason == "" {
		l.queues[d].push(held{frame: l.buffers.copyOf(frame), due: at + l.impairments[d].Delay, trial: countedIn})
	}
}

func (l *Link) record(p packet, at time.Duration, reason string) {
	l.log.Packets++
	switch reason {
	case "":
		return
	case ReasonOverflow:
		l.log.Overflowed++
	default:
		l.log.Lost++
	}
	l.log.Drops = append(l.log.Drops, Drop{
		At: at, Name: p.name, ClientPort: p.clientPort, Offset: p.offset, Length: p.length, Reason: reason,
	})
}

// Due is when Release next has a frame, or Never.
func (l *Link) Due() time.Duration { return min(l.queues[ToServer].due(), l.queues[ToClient].due()) }

// Release removes the frame that is due first, or returns nil if none is due by
// now. The frame is valid until the next Arrive on a link with the same Buffers.
func (l *Link) Release(now time.Duration) (Direction, []byte) {
	d := ToServer
	if l.queues[ToClient].due() < l.queues[ToServer].due() {
		d = ToClient
	}
	if l.queues[d].due() > now {
		return d, nil
	}
	h := l.queues[d].pop()
	if l.open && h.trial == l.number {
		l.log.Lateness = append(l.log.Lateness, now-h.due)
	}
	l.buffers.recycle(h.frame)
	return d, h.frame
}
