package capture

import (
	"math"
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/internal/tlsflow"
)

// turn is what one side must send before the other can go on: its stream from
// start up to end. A SYN is the turn that ends at 0.
type turn struct {
	side       uint8
	start, end int64
}

// Where a breakdown ends.
const (
	untilFirstByte = "first byte"
	untilHandshake = "handshake"
	untilConnect   = "connect"
	untilMessage   = "last message"
	untilStall     = "stall"
)

// turns lists the exchange from the SYN-ACK to the first response, and says how far it got.
func (t *timeline) turns(turns []turn) (_ []turn, until string) {
	turns = append(turns, turn{t.server, -1, 0})
	var reached [2]int64
	extend := func(side uint8, end int64) {
		if end <= reached[side] {
			return
		}
		if last := &turns[len(turns)-1]; last.side == side && last.end > 0 {
			last.end = end
		} else {
			turns = append(turns, turn{side, reached[side], end})
		}
		reached[side] = end
	}

	// Before TLS starts, or without it, only a change of direction marks a turn.
	clearUntil := t.tlsStarts()
	for i := range t.log {
		e := &t.log[i]
		if !e.isFirstCopy() || e.start >= clearUntil[e.side] {
			continue
		}
		if t.tls == nil && e.side == t.server && reached[t.client] > 0 {
			extend(t.server, reached[t.server]+1)
			return turns, untilFirstByte
		}
		extend(e.side, min(e.end(), clearUntil[e.side]))
	}
	if t.tls != nil {
		for i := range t.tls.Messages {
			if m := &t.tls.Messages[i]; t.isRequest(m) || m == t.response || holdsUpPeer(m) || t.promptsRequest(i) {
				if extend(t.sideOf(m.FromClient), m.End); m == t.response {
					return turns, untilFirstByte
				}
			}
		}
		if t.tls.Complete {
			return turns, untilHandshake
		}
	}
	if len(turns) == 1 {
		return turns, untilConnect
	}
	return turns, untilMessage
}

// tlsStarts returns where each side's first TLS record begins.
func (t *timeline) tlsStarts() [2]int64 {
	if t.tls == nil {
		return [2]int64{math.MaxInt64, math.MaxInt64}
	}
	var starts [2]int64
	for _, m := range slices.Backward(t.tls.Messages) {
		starts[t.sideOf(m.FromClient)] = m.Start
	}
	return starts
}

func holdsUpPeer(m *tlsflow.Message) bool {
	switch m.Name {
	case tlsflow.ApplicationData, tlsflow.EarlyData, tlsflow.AlertMessage, tlsflow.ChangeCipherSpec, tlsflow.NewSessionTicket:
		return false
	}
	return true
}

// advance is a moment at which more of a side's stream had passed the tap in order.
type advance struct {
	at       time.Duration
	from, to int64
	// by is nil where the capture missed bytes that the peer acknowledged.
	by *event
}

// advances appends each step of a side's stream, in order.
func (t *timeline) advances(side uint8, steps []advance) []advance {
	var front int64
	var ahead []*event
	for i := range t.log {
		e, step := &t.log[i], advance{at: t.log[i].at, from: front}
		switch {
		case e.side == side && e.length > 0 && e.start > front:
			ahead = append(ahead, e)
			continue
		case e.side == side && e.length > 0 && e.end() > front:
			front, step.by = e.end(), e
		case e.side != side && e.ack > front+1 && !t.comesLater(side, front, i): // a FIN takes one number
			front = e.ack - 1
		default:
			continue
		}
		for joined := true; joined; {
			joined = false
			for _, waiting := range ahead {
				if waiting.start <= front && waiting.end() > front {
					front, joined = waiting.end(), true
				}
			}
			ahead = slices.DeleteFunc(ahead, func(waiting *event) bool { return waiting.end() <= front })
		}
		step.to = front
		steps = append(steps, step)
	}
	return steps
}

func (t *timeline) comesLater(side uint8, offset int64, after int) bool {
	return slices.ContainsFunc(t.log[after:], func(e event) bool { return e.side == side && e.covers(offset) })
}

func (e *event) covers(offset int64) bool { return e.start <= offset && offset < e.end() }
