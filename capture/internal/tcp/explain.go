package tcp

import (
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/internal/cause"
)

// walk enters a timeline in an account.
type walk struct {
	*timeline
	account.Account
}

// explain accounts for a connection whose opening SYN was captured. It reads
// every loss from the tap's own timeline: one between the sender and the tap
// shows as a hole, and one beyond the tap as a repeat before the answer.
func (t *timeline) explain() fact.Breakdown {
	a := walk{timeline: t}
	t.inferLosses()
	if !a.connect() {
		a.Ending = t.brokenOff()
		a.Stall()
		return a.Close()
	}
	var turnRoom [8]account.Turn
	var stepRoom [2][16]advance
	turns, until := t.turns(turnRoom[:0])
	steps := [2][]advance{t.advances(0, stepRoom[0][:0]), t.advances(1, stepRoom[1][:0])}
	for i := 1; i < len(turns); i++ {
		if !a.take(turns[i], turns[i-1], steps[turns[i].Side]) {
			until = fact.UntilMessage // the log ends first
			break
		}
	}
	if a.Until = until; until != fact.UntilFirstByte {
		a.Ending = t.brokenOff()
	}
	if until != fact.UntilFirstByte && a.Ending.Cause == "" && a.stall(turns[len(turns)-1], steps) {
		a.Stall()
	} else {
		a.listLaterLosses()
	}
	for i, turn := range turns {
		if turn.Side == t.server && (i == 0 || !t.rodeOnSYN(turns[i-1])) {
			a.RoundTrips++
		}
	}
	a.CountRoundTrips(t.rtt())
	return a.Close()
}

// rodeOnSYN reports whether the server took a whole turn from the client's SYN, as with TCP Fast Open.
// It then answers in the round trip of its SYN-ACK.
func (t *timeline) rodeOnSYN(turn account.Turn) bool {
	if turn.Side != t.client || turn.Start > 0 || t.log[0].length == 0 {
		return false
	}
	answer := t.synACK(t.log)
	return answer != nil && answer.ack >= turn.End
}

// take accounts for one turn, which follows the peer's. It reports whether the
// log holds all of it.
func (a *walk) take(current, previous account.Turn, steps []advance) bool {
	last := 0
	for last < len(steps) && steps[last].to < current.End {
		last++
	}
	if last == len(steps) {
		return false
	}
	done, least := steps[last].at, a.reach[current.Side]
	if previous.Side == current.Side { // a server that speaks first waits for the client's ACK
		least += a.reach[1-current.Side]
		a.awaitOpeningACK(done)
	} else if a.rodeOnSYN(previous) {
		least = 0
	} else if resent := a.lastNeededRepeat(previous, done); resent != nil {
		a.Wait(resent.at, a.lostData(resent, previous, a.Total))
	}
	a.Travel(least, done)
	a.Begin(current)
	for i, step := range steps[:last+1] {
		if step.at-a.Total < account.ShortestWait {
			a.Work(step.at)
			continue
		}
		p := pause{turn: current, prompt: previous, since: a.Total, advance: step}
		if i > 0 {
			p.before = steps[i-1].by
		}
		p = a.awaitSender(p)
		wait := a.diagnose(p)
		if wait.Recovery == fact.RecoverySmallerSegment && step.by != nil && step.by.isRetransmission() {
			a.awaitFirstTry(p)
		}
		if wait.Cause == cause.ServerBusy && a.Response != nil && current.End == a.Response.End && step.from <= a.Response.Start {
			a.Forgive()
		}
		a.Resume(step.at, step.from, wait)
	}
	return true
}

// lastNeededRepeat finds the retransmission that finally got a turn across,
// where that came after the turn had passed the tap.
func (a *walk) lastNeededRepeat(sent account.Turn, before time.Duration) (needed *event) {
	for i := range a.log {
		e := &a.log[i]
		if e.at > before || e.side != sent.Side && e.ack >= sent.End && e.at > a.Total {
			break
		}
		if e.side == sent.Side && e.kind == repeat && e.at > a.Total && e.start < sent.End && a.wasNeeded(i) {
			needed = e
		}
	}
	return needed
}

// listLaterLosses notes the losses that came after the accounted time.
func (a *walk) listLaterLosses() {
	const most = 16
	for i := range a.log {
		e := &a.log[i]
		if e.at <= a.Total || e.length == 0 || len(a.Later) == most {
			continue
		}
		resentBeforeTap := e.isFirstCopy() && (e.kind == refill || e.twin != nil && e.side == a.server && e.twin.kind == repeat)
		if resentBeforeTap || e.kind == repeat && !e.lost && a.wasNeeded(i) {
			due := a.firstDue(e)
			wait := a.lostData(e, account.Turn{}, due)
			wait.Start, wait.Cost = due, max(e.at-due, 0)
			if cause.Is(wait.Cause, cause.Loss) || wait.Cause == cause.PathMTU {
				a.Later = append(a.Later, wait)
			}
		}
	}
}
