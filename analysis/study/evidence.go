package study

import (
	"slices"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/cause"
	"github.com/pqlab/pqlab/internal/stats"
)

// evidence is what a profile's packets and its link's log showed.
type evidence struct {
	// synSeen counts the requests of which it is known whether they lost a SYN
	// or SYN-ACK, and synSeenLost those that did.
	synSeen, synSeenLost int
	// Causes tallies the requests that have one, and losses their waits for lost packets.
	Causes map[CauseKey]*Tally
	Losses map[LossKey]*Tally
	// Blamed counts the waits that name a lost packet where the link kept a log,
	// and BorneOut those whose packet the log holds.
	Blamed, BorneOut int
	TapsChecked      bool

	// kept holds the slowest requests that have packets, and clean one that lost nothing.
	kept  []KeptRequest
	Clean *KeptRequest
	// Messages are those of an archive that has sizes but no packets.
	Messages []archive.Message
}

// CauseKey is a delay class and the cause of a request in it.
type CauseKey struct{ Class, Cause string }

// LossKey is what was lost, and how it was recovered.
type LossKey struct{ Cause, Message, Recovery string }

// Tally counts events, and holds the costs of those that have one.
type Tally struct {
	Count int
	Costs []float64
}

func addTo[K comparable](tallies map[K]*Tally, key K, count int, costs ...float64) {
	if tallies[key] == nil {
		tallies[key] = &Tally{}
	}
	tallies[key].Count += count
	tallies[key].Costs = append(tallies[key].Costs, costs...)
}

// PooledTallies adds up the profiles' tallies, key by key.
func PooledTallies[K comparable](profiles []*Profile, of func(*Profile) map[K]*Tally) map[K]*Tally {
	pooled := map[K]*Tally{}
	for _, p := range profiles {
		for key, t := range of(p) {
			addTo(pooled, key, t.Count, t.Costs...)
		}
	}
	return pooled
}

func (p *Profile) observe(b *archive.Batch, r *archive.Request, class string) {
	p.TapsChecked = p.TapsChecked || r.TapMissed.Known
	if seen, lost := p.sawSYNLoss(b, r); seen {
		p.synSeen++
		if lost {
			p.synSeenLost++
		}
	}
	if r.Captured && r.ClientPort.Known {
		kept := KeptRequest{Profile: p, Batch: b.Index, Index: r.Index, TTFB: r.TTFB, OK: r.OK, Cause: r.Cause}
		p.kept = append(p.kept, kept)
		if p.Clean == nil && isClean(r) && r.LinkDrops.Value == 0 {
			p.Clean = new(kept)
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
		if !cause.Is(wait.Cause, cause.Loss) {
			continue
		}
		addTo(p.Losses, LossKey{wait.Cause, wait.Message, wait.Recovery}, 1, wait.Cost)
		if LogsDrops(b) && wait.Packet != "" && cause.Is(wait.Cause, cause.Logged) {
			p.Blamed++
			if slices.ContainsFunc(r.Drops, func(d archive.Drop) bool { return d.Packet == wait.Packet }) {
				p.BorneOut++
			}
		}
	}
	addTo(p.Causes, CauseKey{class, r.Cause}, 1, largest...)
}

// sawSYNLoss goes by the link's log, or else by the waits. In the direct layout
// the taps sit behind the loss, and see none.
func (p *Profile) sawSYNLoss(b *archive.Batch, r *archive.Request) (seen, lost bool) {
	if r.LinkPackets == archive.Known(0) {
		return false, false // the client failed before it had a SYN to lose
	}
	if LogsDrops(b) {
		return true, loggedSYNLoss(r)
	}
	return r.Cause != "" && p.On("layout") != "direct", slices.ContainsFunc(r.Waits, func(w archive.Wait) bool { return cause.Is(w.Cause, cause.OfSYN) })
}

// LogsDrops reports whether a batch's requests each list their lost packets.
// Under load they share the link, and do only if they have its counts too.
func LogsDrops(b *archive.Batch) bool {
	return b.Link == loggingLink && (b.Load == nil || len(b.Requests) > 0 && b.Requests[0].LinkPackets.Known)
}

func loggedSYNLoss(r *archive.Request) bool {
	return slices.ContainsFunc(r.Drops, func(d archive.Drop) bool { return d.Packet == "syn" || d.Packet == "synack" })
}

// CountCauses counts some profiles' requests by cause: those of a delay class, or all if that is empty.
func CountCauses(class string, profiles ...*Profile) map[string]int {
	counts := map[string]int{}
	for _, p := range profiles {
		for key, found := range p.Causes {
			if class == "" || key.Class == class {
				counts[key.Cause] += found.Count
			}
		}
	}
	return counts
}

// UsualCause is the commonest largest wait, or none, with its share of the requests that have a cause.
func (p *Profile) UsualCause() (cause string, sharePct float64) {
	counts := CountCauses("", p)
	cause = stats.Commonest(counts)
	return cause, stats.Percent(counts[cause], stats.Total(counts))
}

// FailureCause is the commonest cause of some profiles' failures.
func FailureCause(profiles ...*Profile) string {
	return stats.Commonest(CountCauses(ClassFailed, profiles...))
}
