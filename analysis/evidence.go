package analysis

import (
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
)

// evidence is what a profile's packets and its link's log showed.
type evidence struct {
	// synSeen counts the requests of which it is known whether they lost a SYN
	// or SYN-ACK, and synSeenLost those that did.
	synSeen, synSeenLost int
	// causes tallies the requests that have one, and losses their waits for lost packets.
	causes map[causeKey]*tally
	losses map[lossKey]*tally
	// blamed counts the waits that name a lost packet where the link kept a log,
	// and borneOut those whose packet the log holds.
	blamed, borneOut int
	tapsChecked      bool

	// kept holds the slowest requests that have packets, and clean one that lost nothing.
	kept  []keptRequest
	clean *keptRequest
	// messages are those of an archive that has sizes but no packets.
	messages []archive.Message
}

type causeKey struct{ class, cause string }

type lossKey struct{ cause, message, recovery string }

// tally counts events, and holds the costs of those that have one.
type tally struct {
	count int
	costs []float64
}

func addTo[K comparable](tallies map[K]*tally, key K, count int, costs ...float64) {
	if tallies[key] == nil {
		tallies[key] = &tally{}
	}
	tallies[key].count += count
	tallies[key].costs = append(tallies[key].costs, costs...)
}

func pooledTallies[K comparable](profiles []*profile, of func(*profile) map[K]*tally) map[K]*tally {
	pooled := map[K]*tally{}
	for _, p := range profiles {
		for key, t := range of(p) {
			addTo(pooled, key, t.count, t.costs...)
		}
	}
	return pooled
}

func newEvidence(batches []archive.Batch) evidence {
	e := evidence{causes: map[causeKey]*tally{}, losses: map[lossKey]*tally{}}
	for _, b := range batches {
		if len(e.messages) == 0 {
			e.messages = b.Messages
		}
	}
	return e
}

func (p *profile) observe(b *archive.Batch, r *archive.Request, class string) {
	p.tapsChecked = p.tapsChecked || r.TapMissed.Known
	if seen, lost := p.sawSYNLoss(b, r); seen {
		p.synSeen++
		if lost {
			p.synSeenLost++
		}
	}
	if r.Captured && r.ClientPort.Known {
		kept := keptRequest{profile: p, batch: b.Index, index: r.Index, ttfb: r.TTFB, ok: r.OK, cause: r.Cause}
		p.kept = append(p.kept, kept)
		if p.clean == nil && isClean(r) && r.LinkDrops.Value == 0 {
			p.clean = new(kept)
		}
	}
	if r.Cause == "" {
		return
	}
	var largest []float64
	for _, wait := range r.Waits {
		if wait.Cause == r.Cause && (largest == nil || wait.Cost > largest[0]) {
			largest = []float64{wait.Cost}
		}
		if !strings.HasSuffix(wait.Cause, "-lost") && wait.Cause != capture.CauseMTUBlackHole {
			continue
		}
		addTo(p.losses, lossKey{wait.Cause, wait.Message, wait.Recovery}, 1, wait.Cost)
		if logsDrops(b) && wait.Packet != "" && wait.Cause != capture.CauseACKLost && wait.Cause != capture.CauseMTUBlackHole {
			p.blamed++
			if slices.ContainsFunc(r.Drops, func(d archive.Drop) bool { return d.Packet == wait.Packet }) {
				p.borneOut++
			}
		}
	}
	addTo(p.causes, causeKey{class, r.Cause}, 1, largest...)
}

// sawSYNLoss goes by the link's log, or else by the waits. In the direct layout
// the taps sit behind the loss, and see none.
func (p *profile) sawSYNLoss(b *archive.Batch, r *archive.Request) (seen, lost bool) {
	if r.LinkPackets == archive.Known(0) {
		return false, false // the client failed before it had a SYN to lose
	}
	if logsDrops(b) {
		return true, loggedSYNLoss(r)
	}
	return r.Cause != "" && p.on("layout") != "direct", slices.ContainsFunc(r.Waits, func(w archive.Wait) bool { return isSYNCause(w.Cause) })
}

// logsDrops reports whether a batch's requests each list their lost packets.
// Under load they share the link, and do only if they have its counts too.
func logsDrops(b *archive.Batch) bool {
	return b.Link == loggingLink && (b.Load == nil || len(b.Requests) > 0 && b.Requests[0].LinkPackets.Known)
}

func loggedSYNLoss(r *archive.Request) bool {
	return slices.ContainsFunc(r.Drops, func(d archive.Drop) bool { return d.Packet == "syn" || d.Packet == "synack" })
}

func isSYNCause(cause string) bool {
	return cause == capture.CauseSYNLost || cause == capture.CauseSYNACKLost
}
