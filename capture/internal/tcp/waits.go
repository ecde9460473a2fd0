package tcp

import (
	"fmt"
	"strings"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/wire"
	"github.com/pqlab/pqlab/internal/cause"
)

// This file builds each kind of wait from its evidence. The account adds the cost.

func sawOnly(name string, sign fact.Sign) fact.Wait {
	return fact.Wait{Cause: name, Evidence: fact.Evidence{Sign: sign}}
}

// saw starts a wait about one side.
func (t *timeline) saw(side uint8, name string, sign fact.Sign) fact.Wait {
	return fact.Wait{Cause: name, Evidence: fact.Evidence{Sign: sign, Client: side == t.client}}
}

func (t *timeline) dataLost(side uint8) string {
	if side == t.client {
		return cause.ClientDataLost
	}
	return cause.ServerDataLost
}

func (t *timeline) busy(side uint8) string {
	if side == t.client {
		return cause.Host
	}
	return cause.ServerBusy
}

func (t *timeline) ignoredSYN(times int) fact.Wait {
	if t.far == nil && t.reach[t.client] > 10*t.reach[t.server]+account.ShortestWait {
		// The tap stands at the server, so the SYN did arrive.
		return fullAcceptQueue(fact.RecoveryTimeout)
	}
	return fact.Wait{Cause: cause.SYNLost, Packet: "syn", Recovery: fact.RecoveryTimeout, Evidence: fact.Evidence{Sign: fact.SYNLost, Times: times}}
}

func fullAcceptQueue(recovery string) fact.Wait {
	return fact.Wait{Cause: cause.ServerBusy, Recovery: recovery, Evidence: fact.Evidence{Sign: fact.SYNIgnored}}
}

func lostSYNACK(recovery string) fact.Wait {
	return fact.Wait{Cause: cause.SYNACKLost, Packet: "synack", Recovery: recovery, Evidence: fact.Evidence{Sign: fact.SYNACKLost}}
}

func eitherSYN(sign fact.Sign, recovery string) fact.Wait {
	return fact.Wait{Cause: cause.Unknown, Alternatives: []string{cause.SYNLost, cause.SYNACKLost}, Recovery: recovery, Evidence: fact.Evidence{Sign: sign}}
}

// segmentWait starts a wait about one payload segment. Within a side's first flight it says of how many.
func (t *timeline) segmentWait(e *event, within account.Turn, sign fact.Sign) fact.Wait {
	numbers, wait := t.numbering(e.side), t.saw(e.side, t.dataLost(e.side), sign)
	seen := &wait.Evidence
	if seen.Segment = numbers.of(e.start); within.Start == 0 && e.start < within.End {
		seen.Of = numbers.of(within.End - 1)
	}
	names, inferred := t.messagesIn(e)
	wait.Packet, wait.Message, seen.Inferred = fmt.Sprintf("%s-data:%d", fact.Side(seen.Client), seen.Segment), strings.Join(names, ", "), inferred
	return wait
}

func (t *timeline) lostData(resent *event, within account.Turn, due time.Duration) fact.Wait {
	if resent.has(wire.SYN) {
		wait := lostSYNACK(fact.RecoveryTimeout)
		// A client that repeats its SYN has had no SYN-ACK.
		if t.far == nil && (t.tookLateSYNACK() || first(t.log, func(e *event) bool { return e.side == t.client && e.has(wire.SYN) && e.kind == repeat }) == nil) {
			wait.Alternatives, wait.Evidence.Sign = []string{cause.SYNACKLost, cause.ACKLost, cause.PathDelay}, fact.SYNACKOrACK
		} else if t.far == nil && t.tookFirstSYNACK(resent) {
			wait = t.saw(t.client, cause.PathDelay, fact.SilentOrQueued)
			wait.Alternatives = []string{cause.PathDelay, cause.Host}
		}
		return wait
	}
	wait := t.segmentWait(resent, within, fact.SegmentLost)
	if original, byProbing := t.recut(resent); original != nil && !t.lostAfterCutting(resent) || t.refillsInPieces(resent) {
		if original != nil {
			wait = t.segmentWait(original, account.Turn{}, fact.TooLarge)
			wait.Evidence.Bytes = int(original.length)
		}
		wait.Cause, wait.Evidence.Sign, wait.Recovery, wait.FromClient = cause.PathMTU, fact.TooLarge, fact.RecoverySmallerSegment, resent.side == t.client
		if byProbing {
			wait.Cause, wait.Evidence.Sign = cause.MTUBlackHole, fact.TooLargeProbed
		}
		return wait
	}
	wait.Recovery = t.recovery(resent, due)
	return t.weighLoss(resent, wait)
}

// neverAcked is about a segment that was sent again, and that no ACK covered.
func (t *timeline) neverAcked(e *event) fact.Wait {
	wait := t.segmentWait(e, account.Turn{}, fact.SegmentLost)
	if t.far == nil {
		wait.Alternatives, wait.Evidence.Sign = []string{wait.Cause, cause.ACKLost, t.busy(1 - e.side)}, fact.NeverAcked
	}
	return wait
}

// vanished is about a segment that was sent again and again.
func (t *timeline) vanished(first *event, sign fact.Sign, attempts int) fact.Wait {
	wait := t.segmentWait(first, account.Turn{}, sign)
	wait.Evidence.Times, wait.Evidence.MayBeObstacle, wait.Evidence.MayBeBurst = attempts, true, true
	return wait
}

// lostACKs is for a sender whose timer fired though its data had arrived. Only a second tap shows why.
func (t *timeline) lostACKs(side uint8) fact.Wait {
	if t.far != nil {
		return sawOnly(cause.PathDelay, fact.SlowPath)
	}
	wait := t.saw(side, cause.ACKLost, fact.ACKsLostOrLate)
	wait.Alternatives = []string{cause.ACKLost, cause.PathDelay}
	return wait
}

func (t *timeline) silence(side uint8) fact.Wait {
	wait := t.saw(side, t.busy(side), fact.Silent)
	overtaken := func(e *event) bool { return e.side == side && e.kind == reordered }
	if t.far == nil && (t.reach[side] > account.ShortestWait || side == t.server && t.openedSlowly() || t.tookLateSYNACK() || first(t.log, overtaken) != nil) {
		wait.Alternatives, wait.Evidence.Sign = []string{wait.Cause, cause.PathDelay}, fact.SilentOrQueued
	}
	return wait
}

func (t *timeline) lostOrSilent(side uint8) fact.Wait {
	wait := t.saw(side, cause.Unknown, fact.SilentOrLost)
	wait.Alternatives = []string{t.dataLost(side), t.busy(side)}
	return wait
}
