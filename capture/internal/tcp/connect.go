package tcp

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/wire"
	"github.com/pqlab/pqlab/internal/cause"
)

// connect accounts for the time until the SYN-ACK, and reports whether one came.
func (a *walk) connect() bool {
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

func (a *walk) answerSYN(syns []*event, answer *event) {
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
		a.Wait(answer.at-reach, eitherSYN(fact.EitherSYNLost, fact.RecoveryTimeout))
	} else if ignored := a.ignoredSYN(heard); heard > 0 && ignored.Cause == cause.SYNLost && a.far == nil && !a.echoesFirstSYN(answer) {
		a.Wait(syns[heard].at, eitherSYN(fact.EitherSYNEcho, fact.RecoveryTimeout))
	} else if heard > 0 {
		a.Wait(syns[heard].at, ignored)
		for _, syn := range syns[:heard] {
			syn.lost = true
		}
	}
	if answered := a.answeredSYN(syns); answered > heard {
		a.Wait(syns[answered].at, fullAcceptQueue(fact.RecoveryTimeout))
	}
	a.Travel(reach, answer.at)
	const initialTimeout = 900 * time.Millisecond
	switch late := answer.at - a.Total; {
	case answer.twin != nil && answer.twin.kind == repeat && a.synACK(a.far).twin == nil:
		a.Wait(answer.at, lostSYNACK(fact.RecoveryTimeout))
	case late < account.ShortestPause:
		a.Work(answer.at)
	case a.far != nil:
		a.Wait(answer.at, sawOnly(cause.PathDelay, fact.SlowPath))
	case heard >= 0 && (heard < len(syns)-1 || late >= initialTimeout):
		wait := lostSYNACK(fact.RecoveryTimeout)
		if !a.followsTimer(answer, syns[heard:]) {
			wait = sawOnly(cause.Unknown, fact.LateSYNACK)
			wait.Alternatives = []string{cause.SYNACKLost, cause.PathDelay, cause.ServerBusy}
		}
		a.Wait(answer.at, wait)
	default:
		wait := sawOnly(cause.PathDelay, fact.SlowAnswer)
		wait.Alternatives = []string{cause.PathDelay, cause.ServerBusy}
		a.Wait(answer.at, wait)
	}
}

// echoesFirstSYN reports whether a server would have echoed an earlier SYN, had one arrived. Linux does, unless
// it uses SYN cookies and so remembers nothing. A cookie takes the low bits of the SYN-ACK's own
// timestamp, which puts that out of step with the server's later ones.
func (t *timeline) echoesFirstSYN(answer *event) bool {
	const tolerance = 2 * time.Millisecond
	lead := -tolerance // of the packet that the path delayed least
	for e := range from(t.server, t.log) {
		if !e.has(wire.SYN) && e.tsVal != 0 && e.at-answer.at < 10*time.Second {
			lead = max(lead, clockLead(answer, e))
		}
	}
	return t.opensLikeLinux(t.server) && lead.Abs() < tolerance
}

// clockLead is how much more time passed between two packets by their sender's timestamps, if those count milliseconds.
func clockLead(earlier, later *event) time.Duration {
	return time.Duration(int32(later.tsVal-earlier.tsVal))*time.Millisecond - (later.at - earlier.at)
}

// followsTimer reports whether a late SYN-ACK came when a second one would: in answer
// to a repeated SYN, or as the server's timer fired, after 1, 3 or 7 seconds.
func (t *timeline) followsTimer(answer *event, syns []*event) bool {
	left, slack := answer.at-t.reach[t.server], t.reach[t.server]/4+2*account.ShortestPause
	for timer := time.Second; timer < 8*time.Second; timer = 2*timer + time.Second {
		if late := left - syns[0].at - timer; late > -slack && late < slack+timer/8 {
			return true
		}
	}
	return slices.ContainsFunc(syns[1:], func(syn *event) bool { return (left - syn.at).Abs() < slack })
}

// awaitOpeningACK accounts for SYN-ACKs that were sent again before a server could speak first.
func (a *walk) awaitOpeningACK(spoke time.Duration) {
	for e := range from(a.server, a.log) {
		if e.has(wire.SYN) && e.kind == repeat && e.at > a.Total && e.at+a.least[a.client]/2 < spoke {
			a.Wait(e.at, a.lostData(e, account.Turn{}, a.Total))
		}
	}
}

// tookFirstSYNACK reports whether the client's first ACK echoes the first SYN-ACK, which was then late and not lost.
func (t *timeline) tookFirstSYNACK(resent *event) bool {
	original := t.synACK(t.log)
	ack := first(t.log, func(e *event) bool { return e.side == t.client && !e.has(wire.SYN) })
	return original != nil && ack != nil && original.tsVal != 0 && original.tsVal != resent.tsVal && ack.tsEcr == original.tsVal
}

// tookLateSYNACK reports whether the client repeated its SYN after the last SYN-ACK had passed
// the tap, and still went on. The path then held one, and may hold any packet.
func (t *timeline) tookLateSYNACK() bool {
	unanswered := false
	for i := range t.log {
		if e := &t.log[i]; e.has(wire.SYN) && e.kind != duplicate {
			unanswered = e.side == t.client && e.kind == repeat
		} else if e.side == t.client && !e.has(wire.SYN|wire.RST) {
			return unanswered
		}
	}
	return false
}

// openedSlowly reports whether the SYN-ACK took far longer than the server's later ACKs. Those may
// then come from a proxy or a virtual machine's NAT, with the real path behind it.
func (t *timeline) openedSlowly() bool {
	answer := t.synACK(t.log)
	if answer == nil {
		return false
	}
	var asked time.Duration
	for e := range from(t.client, t.log) {
		if e.has(wire.SYN) && e.at <= answer.at {
			asked = e.at
		}
	}
	return answer.at-asked-t.reach[t.server] >= account.ShortestPause
}

// answeredSYN finds the last SYN to reach the server's tap before the first
// SYN-ACK left it. Those that arrived earlier were ignored. It is -1 with one tap.
func (a *walk) answeredSYN(syns []*event) int {
	answered := -1
	if answer := a.synACK(a.far); answer != nil {
		for i, syn := range syns {
			if syn.twin != nil && syn.twin.at <= answer.at {
				answered = i
			}
		}
	}
	return answered
}
