package analysis

import (
	"math"
	"slices"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

// defaultQueue is the packets that may wait for a bandwidth limit.
const defaultQueue = 100

// linkLog is what a profile's requests show of losses that were not by chance.
type linkLog struct {
	// blocked counts the packets that a path's MTU or a middlebox stopped.
	blocked int
	// overflowed says that the queue of a bandwidth limit lost packets or, on a
	// link that does not say why it lost one, may have.
	overflowed bool
}

func (p *profile) readLinkLog(b *archive.Batch) {
	queue := p.asked("queue")
	if math.IsNaN(queue) {
		queue = defaultQueue
	}
	limited, logged := p.serialisationMS() > 0, logsDrops(b)
	for i := range b.Requests {
		r := &b.Requests[i]
		for _, drop := range r.Drops {
			if isBlocked(drop) {
				p.blocked++
			}
			p.overflowed = p.overflowed || limited && drop.Reason == "overflow"
		}
		if limited && !logged {
			p.overflowed = p.overflowed || p.loaded() || r.LinkDrops.Value > 0 && float64(r.LinkPackets.Value) > queue
		}
	}
}

func isBlocked(d archive.Drop) bool { return d.Reason == "mtu" || d.Reason == "middlebox" }

// eachWay returns a setting towards the client and towards the server.
func (p *profile) eachWay(axis string) (down, up float64) {
	if own := p.on("uplink_" + axis); own == "" || own == "same" {
		return p.asked(axis), p.asked(axis)
	}
	return p.asked(axis), p.asked("uplink_" + axis)
}

// lossRange is the lesser and the greater of the two directions' loss, as fractions.
func (p *profile) lossRange() (least, most float64) {
	down, up := p.eachWay("loss_pct")
	return min(down, up) / 100, max(down, up) / 100
}

func (p *profile) losesByChance() bool {
	_, most := p.lossRange()
	return most > 0
}

func (p *profile) lossAsymmetric() bool {
	least, most := p.lossRange()
	return least < most
}

func (p *profile) lossWords() string {
	if p.lossAsymmetric() {
		return p.on("loss_pct") + "% loss (" + p.on("uplink_loss_pct") + "% towards the server)"
	}
	return p.on("loss_pct") + "% loss"
}

func (p *profile) bursty() bool { return p.asked("burst") > 1 && p.losesByChance() }

// predictedPct is the share that should lose a SYN or SYN-ACK, or NaN where
// losses are not independent or a request sends no SYN.
func (p *profile) predictedPct() float64 {
	if p.dropsChosen() || p.keptAlive() || p.bursty() || p.overflowed {
		return math.NaN()
	}
	least, most := p.lossRange()
	return 100 * (1 - (1-least)*(1-most))
}

// pooledPredictedPct is withheld if that of any profile is.
func pooledPredictedPct(pool []*profile) float64 {
	if slices.ContainsFunc(pool, func(p *profile) bool { return p.overflowed }) {
		return math.NaN()
	}
	return pool[0].predictedPct()
}

// predictionNotes says where the prediction is not 1-(1-p)^2.
func (s *Study) predictionNotes() (notes []string) {
	if slices.ContainsFunc(s.profiles, (*profile).lossAsymmetric) {
		notes = append(notes, "Where uplink_loss differs from loss, the prediction is 1-(1-p_up)(1-p_down).")
	}
	if slices.ContainsFunc(s.profiles, (*profile).bursty) {
		notes = append(notes, "There is no prediction for loss in bursts, which is not independent.")
	}
	if slices.ContainsFunc(s.profiles, func(p *profile) bool { return p.overflowed }) {
		notes = append(notes, "There is no prediction where the queue of a bandwidth limit overflowed, or on netem may have.")
	}
	return notes
}

// fitsMap reports whether a profile met what a loss map assumes: one rate of
// independent loss, and packets whose order and delay do not vary.
func (p *profile) fitsMap() bool {
	return !math.IsNaN(p.predictedPct()) && !p.lossAsymmetric() && !(p.asked("jitter_ms") > 0) && !(p.asked("reorder_pct") > 0)
}

// showsLoss is false where the link's counts are no binomial sample. A burst
// draws out the very connection that it hits, and so skews them.
func (p *profile) showsLoss() bool {
	return p.linkPackets > 0 && !p.losesBursts() && !p.dropsChosen() && !p.bursty() && p.pathFailures == 0
}

// losesBursts is true where netem counts a lost burst from TCP as one packet and
// a delivered one by its segments, so that the two counts give no rate.
func (p *profile) losesBursts() bool { return p.on("layout") == "direct" }

func (p *profile) measuredLossPct() float64 {
	if p.losesBursts() {
		return math.NaN()
	}
	return percent(p.linkDrops, p.linkPackets)
}

// lossDisagrees allows any rate between those of the two directions, and any excess where a queue overflowed.
func (p *profile) lossDisagrees(alpha float64) bool {
	least, most := p.lossRange()
	if math.IsNaN(least) || !p.showsLoss() {
		return false
	}
	if float64(p.linkDrops) > most*float64(p.linkPackets) {
		return !p.overflowed && stats.RateDisagrees(p.linkDrops, p.linkPackets, most, alpha)
	}
	exposed := p.linkPackets - p.blocked
	return float64(p.linkDrops) < least*float64(exposed) && stats.RateDisagrees(p.linkDrops, exposed, least, alpha)
}

// showsRTT is false where the wire's round trip is not the link's: a load queues
// packets, a reordered one skips the delay, and a kept connection has no handshake to time.
func (p *profile) showsRTT() bool {
	return len(p.wireRTT) > 0 && !p.loaded() && !p.keptAlive() && !(p.asked("reorder_pct") > 0)
}

func (p *profile) rttDisagrees(alpha float64) bool {
	asked := p.asked("rtt_ms")
	tolerance := rttToleranceMS + rttToleranceShare*asked + p.serialisationMS()
	if jitter := p.asked("jitter_ms"); jitter > 0 {
		tolerance += 2 * jitter
	}
	return !math.IsNaN(asked) && p.showsRTT() && stats.MedianDisagrees(p.wireRTT, asked, tolerance, alpha)
}

// serialisationMS is what the bandwidth limits add to the round trip of a full packet.
func (p *profile) serialisationMS() (ms float64) {
	down, up := p.eachWay("bandwidth_mbit")
	for _, mbit := range []float64{down, up} {
		if mbit > 0 {
			ms += 8 * p.asked("mtu") / (1000 * mbit)
		}
	}
	return ms
}
