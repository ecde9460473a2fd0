package audit

import (
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/pcapview"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/cause"
)

// count is something that a handshake did or met.
type count int

// From negotiated to cannotTell, each handshake has exactly one.
const (
	handshakes count = iota
	overQUIC
	offered
	offeredOnlyDraft
	sentShare
	offeredSignatures
	helloUnread
	negotiatedDraft

	negotiated
	clientLacksGroup
	clientTooOld
	serverPassedOver
	serverTooOld
	resumedOnly
	noChoice
	cannotTell

	failed
	retried
	waitedForWindow
	waitedForLimit
	countsInAll
)

// countNames are their keys in JSON, and their columns.
var countNames = [countsInAll]string{
	"handshakes", "over_quic", "offered_post_quantum", "offered_only_kyber_draft", "sent_post_quantum_key_share", "offered_post_quantum_signatures", "hello_unread", "negotiated_kyber_draft",
	"negotiated_post_quantum", "client_did_not_offer", "client_version_too_old", "server_passed_over", "server_version_too_old", "resumed_without_key_exchange", "failed_before_choice", "cannot_tell",
	"failed", "hello_retries", "waited_for_congestion_window", "waited_for_amplification_limit",
}

// marks is the set of counts that one handshake has.
type marks uint32

func (m marks) has(c count) bool { return m&(1<<c) != 0 }

func (m *marks) set(c count, holds bool) {
	if holds {
		*m |= 1 << c
	}
}

// counts tallies handshakes. Its size matters, since there is one for each client.
type counts [countsInAll]uint32

func (c *counts) add(m marks) {
	for i := range c {
		c[i] += uint32(m >> i & 1)
	}
}

func (c *counts) of(some ...count) (sum int) {
	for _, one := range some {
		sum += int(c[one])
	}
	return sum
}

// behind ranks by the handshakes that were not post-quantum, and then by all.
func (c *counts) behind() int {
	return (c.of(handshakes)-c.of(negotiated, resumedOnly))<<32 + c.of(handshakes)
}

// costs are the waits that a larger handshake brings about, in this order.
var costs = [...]count{retried, waitedForWindow, waitedForLimit}

// handshake is what an audit takes from one connection.
type handshake struct {
	marks
	// lostMS is the time that went on each of the costs.
	lostMS [len(costs)]float64
}

func judge(e pcapview.Entry) (h handshake) {
	t := e.TLS
	h.set(handshakes, true)
	h.set(overQUIC, e.QUIC != nil)
	h.set(offered, slices.ContainsFunc(t.OfferedGroups, fact.IsPostQuantum))
	h.set(offeredOnlyDraft, h.has(offered) && !slices.ContainsFunc(t.OfferedGroups, fact.IsMLKEM))
	h.set(sentShare, slices.ContainsFunc(t.KeyShares, fact.IsPostQuantum))
	h.set(offeredSignatures, t.Offer.Signatures != 0)
	h.set(helloUnread, !t.Offer.Whole)
	h.set(negotiatedDraft, fact.IsPostQuantum(t.Group) && !fact.IsMLKEM(t.Group))
	h.set(whoseMove(e, h.marks), true)
	// Browsers open spare connections and drop them, which is no failure.
	h.set(failed, e.Ending.Failed() && e.Ending.How != fact.Abandoned && e.Ending.Phase != fact.PhaseRequest)
	if h.set(retried, t.HRR); t.HRR {
		h.lostMS[0] = e.RTT.Seconds() * 1000
	}
	for _, wait := range e.HandshakeWaits() {
		if at := slices.Index(costs[:], costOf(wait)); at >= 0 {
			h.set(costs[at], true)
			h.lostMS[at] += wait.Cost.Seconds() * 1000
		}
	}
	return h
}

// costOf leaves out a wait that may have had another cause, and a window that a loss had shrunk.
func costOf(wait capture.Wait) count {
	switch {
	case len(wait.Alternatives) > 0 || wait.Evidence.Sign == fact.WindowShrunk:
	case wait.Cause == capture.CauseCongestionWindow:
		return waitedForWindow
	case wait.Cause == cause.AmplificationLimit:
		return waitedForLimit
	}
	return countsInAll
}

// whoseMove says how the key exchange came out and, unless it was post-quantum, which end has to change first.
func whoseMove(e pcapview.Entry, m marks) count {
	t := e.TLS
	old := t.Version != "" && !strings.HasPrefix(t.Version, "TLS 1.3")
	switch {
	case fact.IsPostQuantum(t.Group):
		return negotiated
	case t.Resumed && t.Group == "" && !e.Hidden.Has(fact.SnapLength):
		return resumedOnly
	case strings.HasPrefix(t.Group, "group-"):
		return cannotTell // a code point without a name may be post-quantum
	case t.Offer.Whole && !t.Offer.TLS13:
		return clientTooOld
	case old && t.Offer.TLS13:
		return serverTooOld
	case t.Offer.Whole && (!m.has(offered) || m.has(offeredOnlyDraft)) && (t.Group != "" || !m.has(offered)):
		return clientLacksGroup
	case t.Group != "" && m.has(offered):
		return serverPassedOver
	case t.Group == "" && e.Ending.Failed() && e.Hidden == 0:
		return noChoice
	}
	return cannotTell
}
