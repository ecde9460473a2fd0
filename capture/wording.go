package capture

import (
	"fmt"
	"strings"
	"time"

	"github.com/pqlab/pqlab/internal/wire"
)

// This file builds each kind of wait, with its sentence. The cost is added later.

func costText(cost time.Duration) string {
	if millis := cost.Seconds() * 1000; millis < 10 {
		return fmt.Sprintf("; that cost %.1f ms", millis)
	}
	return fmt.Sprintf("; that cost %d ms", cost.Round(time.Millisecond).Milliseconds())
}

func (t *timeline) name(side uint8) string {
	if side == t.client {
		return "client"
	}
	return "server"
}

func (t *timeline) dataLost(side uint8) string {
	if side == t.client {
		return CauseClientDataLost
	}
	return CauseServerDataLost
}

func recovered(recovery string) string {
	if recovery == "" {
		return "; nothing recovered it"
	}
	return "; a " + recovery + " recovered it"
}

func (t *timeline) ignoredSYN(times int) Wait {
	if t.far == nil && t.reach[t.client] > 10*t.reach[t.server]+shortestWait {
		// The tap stands at the server, so the SYN did arrive.
		return fullAcceptQueue()
	}
	wait := Wait{Cause: CauseSYNLost, Packet: "syn", Recovery: RecoveryTimeout, Text: "the SYN was lost"}
	if times > 1 {
		wait.Text += fmt.Sprintf(" %d times", times)
	}
	wait.Text += recovered(wait.Recovery)
	return wait
}

func fullAcceptQueue() Wait {
	return Wait{Cause: CauseServerBusy, Recovery: RecoveryTimeout, Text: "the server ignored a SYN, as it does when its accept queue is full"}
}

func lostSYNACK(recovery string) Wait {
	return Wait{Cause: CauseSYNACKLost, Packet: "synack", Recovery: recovery, Text: "the SYN-ACK was lost" + recovered(recovery)}
}

func eitherSYN() Wait {
	return Wait{
		Cause: CauseUnknown, Alternatives: []string{CauseSYNLost, CauseSYNACKLost}, Recovery: RecoveryTimeout,
		Text: "the SYN or the SYN-ACK was lost; without TCP timestamps one tap cannot tell which",
	}
}

// segmentWait starts a wait about one payload segment, with the segment's
// description as its text. Within a side's first flight it says of how many.
func (t *timeline) segmentWait(e *event, within turn) Wait {
	numbers := t.numbering(e.side)
	number := numbers.of(e.start)
	wait := Wait{
		Cause: t.dataLost(e.side), Packet: fmt.Sprintf("%s-data:%d", t.name(e.side), number),
		Message: strings.Join(t.messagesIn(e), ", "), Text: fmt.Sprintf("%s segment %d", t.name(e.side), number),
	}
	if within.start == 0 && e.start < within.end {
		wait.Text += fmt.Sprintf(" of %d", numbers.of(within.end-1))
	}
	if wait.Message == "" {
		return wait
	}
	wait.Text += " (" + wait.Message
	for _, m := range t.tls.Messages {
		if m.Inferred && t.sideOf(m.FromClient) == e.side && m.Start < e.end() && e.start < m.End {
			wait.Text += ", inferred"
			break
		}
	}
	wait.Text += ")"
	return wait
}

func (t *timeline) lostData(resent *event, within turn, due time.Duration) Wait {
	if resent.has(wire.SYN) {
		return lostSYNACK(RecoveryTimeout)
	}
	wait := t.segmentWait(resent, within)
	if original, byProbing := t.recut(resent); original != nil && !t.lostAfterCutting(resent) || t.refillsInPieces(resent) {
		if original != nil {
			wait = t.segmentWait(original, turn{})
			wait.Text += fmt.Sprintf(", of %d bytes,", original.length)
		}
		wait.Cause, wait.Recovery, wait.FromClient = CausePathMTU, RecoverySmallerSegment, resent.side == t.client
		wait.Text += " was too large for the path and was sent again in smaller segments"
		if byProbing {
			wait.Cause, wait.Text = CauseMTUBlackHole, wait.Text+", but only after timeouts"
		}
		return wait
	}
	wait.Recovery = t.recovery(resent, due)
	wait.Text += " was lost" + recovered(wait.Recovery)
	return wait
}

func (t *timeline) neverArrived(first *event) Wait {
	if first.at == 0 { // only its absence was seen
		return Wait{Cause: t.dataLost(first.side), Text: fmt.Sprintf("the %s's bytes from offset %d never arrived", t.name(first.side), first.start)}
	}
	wait := t.segmentWait(first, turn{})
	wait.Text += " was lost" + recovered("")
	return wait
}

func (t *timeline) blackHole(first *event, attempts int, largestDelivered int32) Wait {
	wait := t.segmentWait(first, turn{})
	passed := "its empty packets"
	if largestDelivered > 0 {
		passed = fmt.Sprintf("segments of up to %d bytes", largestDelivered)
	}
	wait.Cause, wait.Alternatives = CauseMTUBlackHole, []string{CauseMTUBlackHole, wait.Cause}
	wait.Text += fmt.Sprintf(", of %d bytes, vanished %d times on its way to the %s while %s got through, as on a path with a smaller MTU and no ICMP, or in a long burst of loss",
		first.length, attempts, t.name(1-first.side), passed)
	return wait
}

func (t *timeline) blockedHello(first *event, attempts int) Wait {
	wait := t.segmentWait(first, turn{})
	wait.Text = fmt.Sprintf("the ClientHello, which spans %d segments, vanished %d times on its way to the server, its small segment too, "+
		"as behind a middlebox that cannot read a split hello, or in a long burst of loss", t.helloSegments(), attempts)
	return wait
}

func (t *timeline) busy(side uint8) string {
	if side == t.client {
		return CauseHost
	}
	return CauseServerBusy
}

func (t *timeline) silence(side uint8) Wait {
	wait := Wait{Cause: t.busy(side), Text: "the " + t.name(side) + " had its turn and sent nothing"}
	if t.far == nil && t.reach[side] > shortestWait {
		wait.Alternatives = []string{wait.Cause, CausePathDelay}
		wait.Text = "the " + t.name(side) + " was slow to send, or a queue on the path held its packets; nothing was lost"
	}
	return wait
}

func (t *timeline) lostOrSilent(side uint8) Wait {
	return Wait{
		Cause: CauseUnknown, Alternatives: []string{t.dataLost(side), t.busy(side)},
		Text: "the " + t.name(side) + " was slow or its last segment was lost; this tap cannot tell which",
	}
}

func (t *timeline) lostACK(sender uint8) Wait {
	return Wait{Cause: CauseACKLost, Text: fmt.Sprintf("the %s's ACKs were lost, and the %s waited for them", t.name(1-sender), t.name(sender))}
}

func (t *timeline) delayedACK(sender uint8) Wait {
	return Wait{
		Cause: CauseDelayedACK, FromClient: sender == t.client,
		Text: fmt.Sprintf("the %s delayed an ACK that the %s was waiting for", t.name(1-sender), t.name(sender)),
	}
}

func (t *timeline) heldByNagle(sender uint8) Wait {
	return Wait{
		Cause: CauseDelayedACK, RoundTrips: 1, FromClient: sender == t.client,
		Text: fmt.Sprintf("the %s held a segment until its last was acknowledged, as Nagle's algorithm does", t.name(sender)),
	}
}

func (t *timeline) fullWindow(sender uint8, w window) Wait {
	text := fmt.Sprintf("the %s's congestion window was full at %d segments", t.name(sender), w.segments)
	if w.afterLoss {
		text = fmt.Sprintf("the %s's congestion window, shrunk by an earlier loss, was full", t.name(sender))
	}
	return Wait{Cause: CauseCongestionWindow, RoundTrips: 1, FromClient: sender == t.client, Text: text}
}

func (t *timeline) closedWindow(sender uint8) Wait {
	return Wait{
		Cause: CauseReceiveWindow, RoundTrips: 1, FromClient: sender == t.client,
		Text: fmt.Sprintf("the %s had filled the %s's receive window", t.name(sender), t.name(1-sender)),
	}
}

func slowPath() Wait {
	return Wait{Cause: CausePathDelay, Text: "packets took longer on the path than its shortest round trip"}
}

func overtaken() Wait {
	return Wait{Cause: CausePathDelay, Text: "a segment was overtaken on the path"}
}

func missedByCapture(p pause) Wait {
	if p.length() < shortestPause {
		return Wait{}
	}
	return Wait{Cause: CauseUnknown, Text: "the capture lacks the packets that would explain this pause"}
}
