package capture

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/internal/wire"
)

const (
	// shortestWait is the least that a loss or a closed window must cost to be listed.
	shortestWait = time.Millisecond
	// shortestPause is the least that silence must last to be a wait, and not
	// the ordinary cost of signing and verifying.
	shortestPause = 10 * time.Millisecond
)

// account walks a connection's critical path. Its clock only moves through the
// three methods below, so the parts always add up.
type account struct {
	*timeline
	Breakdown
}

// travel moves the clock by one turn's least time, but not past a moment.
func (a *account) travel(least, limit time.Duration) {
	step := max(min(least, limit-a.Total), 0)
	a.Network += step
	a.Total += step
}

// wait moves the clock to a moment, and charges that time to the wait's cause.
func (a *account) wait(until time.Duration, wait Wait) {
	if wait.Cause == "" || until-a.Total < shortestWait {
		a.work(until)
		return
	}
	wait.Start, wait.Cost = a.Total, until-a.Total
	wait.Text += costText(wait.Cost)
	a.Waits, a.Total = append(a.Waits, wait), until
}

func (a *account) work(until time.Duration) {
	step := max(until-a.Total, 0)
	a.Processing += step
	a.Total += step
}

// explain accounts for a connection whose opening SYN was captured. It reads
// every loss from the tap's own timeline: one between the sender and the tap
// shows as a hole, and one beyond the tap as a repeat before the answer.
func (t *timeline) explain() Breakdown {
	a := account{timeline: t}
	t.inferLosses()
	if !a.connect() {
		a.Until, a.Ending = untilStall, t.brokenOff()
		a.endWithLastWait()
		return a.Breakdown
	}
	var turnRoom [8]turn
	var stepRoom [2][16]advance
	turns, until := t.turns(turnRoom[:0])
	steps := [2][]advance{t.advances(0, stepRoom[0][:0]), t.advances(1, stepRoom[1][:0])}
	for i := 1; i < len(turns); i++ {
		if !a.take(turns[i], turns[i-1], steps[turns[i].side]) {
			until = untilMessage // the log ends first
			break
		}
	}
	if a.Until = until; until != untilFirstByte {
		a.Ending = t.brokenOff()
	}
	if until != untilFirstByte && a.Ending.Cause == "" && a.stall(turns[len(turns)-1], steps) {
		a.Until = untilStall
		a.endWithLastWait()
	} else {
		a.listLaterLosses()
	}
	for _, turn := range turns {
		if turn.side == t.server {
			a.RoundTrips++
		}
	}
	a.countRoundTrips()
	return a.Breakdown
}

// endWithLastWait takes the wait that was never over as the reason that no response came.
func (a *account) endWithLastWait() {
	if a.Ending.Cause == "" && len(a.Waits) > 0 {
		a.Ending = a.Waits[len(a.Waits)-1]
	}
}

// connect accounts for the time until the SYN-ACK, and reports whether one came.
func (a *account) connect() bool {
	var room [4]*event
	syns := room[:0]
	for i := range a.log {
		switch e := &a.log[i]; {
		case !e.has(wire.SYN) || e.kind == duplicate:
		case e.side == a.client:
			syns = append(syns, e)
		case len(syns) > 0:
			a.answerSYN(syns, e)
			return true
		default:
			return false
		}
	}
	if len(syns) > 0 {
		a.unansweredSYN(syns)
	}
	return false
}

func (a *account) answerSYN(syns []*event, answer *event) {
	// The answer echoes the timestamp of the first SYN that got through.
	heard := -1
	for i, syn := range syns {
		if syn.twin != nil || a.far == nil && (len(syns) == 1 || syn.tsVal != 0 && syn.tsVal == answer.tsEcr) {
			heard = i
			break
		}
	}
	reach := a.reach[a.server]
	if heard < 0 {
		a.wait(answer.at-reach, eitherSYN())
	} else if heard > 0 {
		a.wait(syns[heard].at, a.ignoredSYN(heard))
		for _, syn := range syns[:heard] {
			syn.lost = true
		}
	}
	if answered := a.answeredSYN(syns); answered > heard {
		a.wait(syns[answered].at, fullAcceptQueue())
	}
	a.travel(reach, answer.at)
	const initialTimeout = 900 * time.Millisecond
	switch late := answer.at - a.Total; {
	case answer.twin != nil && answer.twin.kind == repeat,
		a.far == nil && heard >= 0 && late >= shortestPause && (heard < len(syns)-1 || late >= initialTimeout):
		a.wait(answer.at, lostSYNACK(RecoveryTimeout))
	case late >= shortestPause:
		a.wait(answer.at, slowPath())
	default:
		a.work(answer.at)
	}
}

// answeredSYN finds the last SYN to reach the server's tap before the first
// SYN-ACK left it. Those that arrived earlier were ignored. It is -1 with one tap.
func (a *account) answeredSYN(syns []*event) int {
	answered := -1
	if first := slices.IndexFunc(a.far, func(e event) bool { return e.side == a.server && e.has(wire.SYN) }); first >= 0 {
		for i, syn := range syns {
			if syn.twin != nil && syn.twin.at <= a.far[first].at {
				answered = i
			}
		}
	}
	return answered
}

// take accounts for one turn, which follows the peer's. It reports whether the
// log holds all of it.
func (a *account) take(current, previous turn, steps []advance) bool {
	last := 0
	for last < len(steps) && steps[last].to < current.end {
		last++
	}
	if last == len(steps) {
		return false
	}
	done, least := steps[last].at, a.reach[current.side]
	if previous.side == current.side { // a server that speaks first waits for the client's ACK
		least += a.reach[1-current.side]
	} else if resent := a.lastNeededRepeat(previous, done); resent != nil {
		a.wait(resent.at, a.lostData(resent, previous, a.Total))
	}
	a.travel(least, done)
	began := a.Total
	round := current.start // where the sender's latest round trip began
	for i, step := range steps[:last+1] {
		if step.at-a.Total < shortestWait {
			a.work(step.at)
			continue
		}
		var before *event
		if i > 0 {
			before = steps[i-1].by
		}
		wait := a.diagnose(pause{turn: current, since: a.Total, advance: step, before: before})
		if wait.Recovery == RecoverySmallerSegment && step.by != nil && step.by.isRetransmission() {
			a.awaitFirstTry(pause{turn: current, since: a.Total, advance: step, before: before})
		}
		// A window that opens in instalments costs one round trip.
		if wait.RoundTrips > 0 && wait.released <= round && round > current.start {
			wait.RoundTrips = 0
		} else if wait.RoundTrips > 0 {
			round = step.from
		}
		if wait.Cause == CauseServerBusy && a.response != nil && current.end == a.response.End && step.from <= a.response.Start {
			a.forgetWaitsSince(began)
		}
		if wait.ackDelay > 0 {
			a.wait(a.Total+wait.ackDelay, a.delayedACK(current.side))
		}
		a.wait(step.at, wait)
	}
	return true
}

// forgetWaitsSince moves the clock back over the latest waits that lost nothing.
// What held up a ticket while the server worked on its response cost no time.
func (a *account) forgetWaitsSince(moment time.Duration) {
	for len(a.Waits) > 0 {
		last := a.Waits[len(a.Waits)-1]
		if last.Start < moment || last.Recovery != "" {
			return
		}
		a.Processing -= a.Total - last.Start - last.Cost
		a.Waits, a.Total = a.Waits[:len(a.Waits)-1], last.Start
	}
}

// lastNeededRepeat finds the retransmission that finally got a turn across,
// where that came after the turn had passed the tap.
func (a *account) lastNeededRepeat(sent turn, before time.Duration) (needed *event) {
	for i := range a.log {
		e := &a.log[i]
		if e.at > before || e.side != sent.side && e.ack >= sent.end && e.at > a.Total {
			break
		}
		if e.side == sent.side && e.kind == repeat && e.at > a.Total && e.start < sent.end && a.wasNeeded(i) {
			needed = e
		}
	}
	return needed
}

// listLaterLosses notes the losses that came after the accounted time.
func (a *account) listLaterLosses() {
	const most = 16
	for i := range a.log {
		e := &a.log[i]
		if e.at <= a.Total || e.length == 0 || len(a.Later) == most {
			continue
		}
		resentBeforeTap := e.isFirstCopy() && (e.kind == refill || e.twin != nil && e.side == a.server && e.twin.kind == repeat)
		if resentBeforeTap || e.kind == repeat && !e.lost && a.wasNeeded(i) {
			due := a.firstDue(e)
			wait := a.lostData(e, turn{}, due)
			wait.Start, wait.Cost = due, max(e.at-due, 0)
			wait.Text += costText(wait.Cost)
			a.Later = append(a.Later, wait)
		}
	}
}
