package tcp

import (
	"math"
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
)

// turns lists the exchange from the SYN-ACK to the first response, and says how far it got.
func (t *timeline) turns(turns []account.Turn) (_ []account.Turn, until string) {
	turns = append(turns, account.Turn{Side: t.server, Start: -1}) // the SYN-ACK
	var reached [2]int64
	extend := func(side uint8, end int64) {
		if end <= reached[side] {
			return
		}
		if last := &turns[len(turns)-1]; last.Side == side && last.End > 0 {
			last.End = end
		} else {
			turns = append(turns, account.Turn{Side: side, Start: reached[side], End: end})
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
			return turns, fact.UntilFirstByte
		}
		extend(e.side, min(e.end(), clearUntil[e.side]))
	}
	if t.tls != nil {
		for i := range t.tls.Messages {
			if m := &t.tls.Messages[i]; t.IsRequest(m) || m == t.Response || tlsmsg.HoldsUpPeer(m) || t.promptsRequest(i) {
				if extend(t.sideOf(m.FromClient), m.End); m == t.Response {
					return turns, fact.UntilFirstByte
				}
			}
		}
		if t.tls.Complete {
			return turns, fact.UntilHandshake
		}
	}
	if len(turns) == 1 {
		return turns, fact.UntilConnect
	}
	return turns, fact.UntilMessage
}

// tlsStarts returns where each side's first TLS record begins.
func (t *timeline) tlsStarts() [2]int64 {
	if t.tls == nil {
		return [2]int64{math.MaxInt64, math.MaxInt64}
	}
	var starts [2]int64
	if len(t.tls.Messages) > 0 { // a peer that never got to TLS may have spoken before it, as a proxy does
		m := &t.tls.Messages[0]
		starts[t.sideOf(!m.FromClient)] = max(m.Acked, 0)
	}
	for _, m := range slices.Backward(t.tls.Messages) {
		starts[t.sideOf(m.FromClient)] = m.Start
	}
	return starts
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
		case e.discarded:
			continue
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
