// Package account splits a connection's time into network, processing and waits,
// whatever its transport. The transport says when each turn moved, and why it paused.
package account

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/cause"
)

const (
	// ShortestWait is the least that a loss or a closed window must cost to be listed.
	ShortestWait = time.Millisecond
	// ShortestPause is the least that silence must last to be a wait, and not
	// the ordinary cost of signing and verifying.
	ShortestPause = 10 * time.Millisecond
	// LongSilence is how far beyond a round trip a peer has gone silent, and not merely been
	// given no time. It is just under the usual first timeout.
	LongSilence = 900 * time.Millisecond
)

// Turn is what one side must send before the other can go on: its stream from Start up to End.
type Turn struct {
	Side       uint8
	Start, End int64
}

// Account walks a connection's critical path. Its clock, Total, moves only
// through its methods, so the parts always add up.
type Account struct {
	fact.Breakdown
	turn Turn
	// began is when that turn was due, and round is where its sender's latest round trip began.
	began time.Duration
	round int64
}

// Travel moves the clock by one turn's least time, but not past a moment.
func (a *Account) Travel(least, limit time.Duration) {
	step := max(min(least, limit-a.Total), 0)
	a.Network += step
	a.Total += step
}

// Wait moves the clock to a moment, and charges that time to the wait's cause.
// A wait without one is processing.
func (a *Account) Wait(until time.Duration, wait fact.Wait) {
	if wait.Cause == "" || until-a.Total < ShortestWait {
		a.Work(until)
		return
	}
	wait.Start, wait.Cost = a.Total, until-a.Total
	a.Waits, a.Total = append(a.Waits, wait), until
}

// Work moves the clock to a moment, as processing.
func (a *Account) Work(until time.Duration) {
	step := max(until-a.Total, 0)
	a.Processing += step
	a.Total += step
}

// Begin notes that a turn is now due.
func (a *Account) Begin(turn Turn) { a.turn, a.began, a.round = turn, a.Total, turn.Start }

// Resume is Wait for a pause within the turn, which went on from an offset.
func (a *Account) Resume(at time.Duration, offset int64, wait fact.Wait) {
	// A window that opens in instalments costs one round trip.
	if wait.RoundTrips > 0 && wait.Evidence.Released <= a.round && a.round > a.turn.Start {
		wait.RoundTrips = 0
	} else if wait.RoundTrips > 0 {
		a.round = offset
	}
	if delay := wait.Evidence.ACKDelay; delay > 0 {
		held := fact.Wait{Cause: cause.DelayedACK, FromClient: wait.FromClient, Evidence: fact.Evidence{Sign: fact.ACKDelayed, Client: wait.FromClient}}
		if wait.Evidence.ACKMayBeQueued {
			held.Cause, held.Alternatives, held.Evidence.Sign = cause.PathDelay, []string{cause.PathDelay, cause.DelayedACK}, fact.ACKLate
		}
		a.Wait(a.Total+delay, held)
	}
	a.Wait(at, wait)
}

// Forgive moves the clock back over the turn's latest waits that lost nothing.
// What held up a ticket while the server worked on its response cost no time.
func (a *Account) Forgive() {
	for len(a.Waits) > 0 {
		last := a.Waits[len(a.Waits)-1]
		if last.Start < a.began || last.Recovery != "" {
			return
		}
		a.Processing -= a.Total - last.Start - last.Cost
		a.Waits, a.Total = a.Waits[:len(a.Waits)-1], last.Start
	}
}

// Stall ends the account with a wait that was never over. That is why no
// response came, unless another reason is known.
func (a *Account) Stall() {
	if a.Until = fact.UntilStall; a.Ending.Cause == "" && len(a.Waits) > 0 {
		a.Ending = a.Waits[len(a.Waits)-1]
	}
}

// CarryTo extends a breakdown to the refusal, reset or close that ended its exchange,
// given the round trip from the tap to the server.
func CarryTo(b fact.Breakdown, e *fact.Ending, reach time.Duration) fact.Breakdown {
	a := Account{Breakdown: b}
	if e.How == fact.Refused {
		a.Travel(e.At, e.At)
	} else if a.Travel(reach, e.At); e.At-a.Total >= ShortestPause {
		a.Wait(e.At, fact.Wait{Cause: e.Cause(), Evidence: fact.Evidence{Sign: fact.HeldOpen}})
	}
	a.Work(e.At)
	a.Until = fact.UntilEnding
	return a.Close()
}

// CountRoundTrips adds the waits' round trips to the turns'. ICMP comes from part
// of the way along a path, and puts the sender's rounds out of step. So from a
// discovery on, waits are counted by their time, rounded up.
func (a *Account) CountRoundTrips(rtt time.Duration) {
	var spent time.Duration
	probing := map[bool]bool{}
	counted := 0
	for i := range a.Waits {
		wait := &a.Waits[i]
		if wait.Recovery == fact.RecoverySmallerSegment {
			if probing[wait.FromClient] || wait.Cause == cause.MTUBlackHole {
				probing[wait.FromClient], wait.Cause = true, cause.MTUBlackHole
			}
			spent += wait.Cost
		} else if spent > 0 && wait.Evidence.Released > 0 {
			spent += min(wait.Cost, rtt)
		}
		if spent > 0 && rtt > 0 {
			wait.RoundTrips = int((spent+rtt*3/4)/rtt) - counted
			counted += wait.RoundTrips
		}
		a.RoundTrips += wait.RoundTrips
	}
}

// merge makes one wait of each run of like ones. A slow link is one wait across turns, and
// is processing if it cost little.
func (a *Account) merge() {
	merged, link := a.Waits[:0], -1
	var end time.Duration
	for _, wait := range a.Waits {
		into := len(merged) - 1
		if wait.Cause == cause.Bandwidth {
			if into = link; link < 0 {
				link = len(merged)
			}
		} else if into >= 0 && (wait.Start-end >= ShortestPause || !continues(&merged[into], &wait)) {
			into = -1
		}
		if end = wait.Start + wait.Cost; into < 0 {
			merged = append(merged, wait)
			continue
		}
		run := &merged[into]
		if wait.Alternatives == nil {
			run.Alternatives = nil // a later packet settled it
		}
		run.Cost, run.RoundTrips = run.Cost+wait.Cost, run.RoundTrips+wait.RoundTrips
	}
	if link >= 0 && merged[link].Cost < ShortestPause {
		a.Processing += merged[link].Cost
		merged = slices.Delete(merged, link, link+1)
	}
	a.Waits = merged
}

// continues reports whether a wait is more of the one before. Each loss, and each round of a growing window, stands alone.
func continues(run, wait *fact.Wait) bool {
	return run.Cause == wait.Cause && run.Evidence.Sign == wait.Evidence.Sign && run.Evidence.Client == wait.Evidence.Client &&
		(wait.Recovery == "" || wait.Cause == cause.PathDelay) && wait.Packet == "" && (wait.RoundTrips == 0 || run.Evidence.Count == wait.Evidence.Count)
}

// Close returns the breakdown. Only now, with the facts final, do waits get their Text.
func (a *Account) Close() fact.Breakdown {
	a.merge()
	for _, waits := range [][]fact.Wait{a.Waits, a.Later} {
		for i := range waits {
			waits[i].Describe()
		}
	}
	if a.Ending.Cost > 0 {
		a.Ending.Describe()
	} else if a.Ending.Cause != "" {
		a.Ending.Text = a.Ending.Sentence()
	}
	return a.Breakdown
}
