package study

import (
	"cmp"
	"math"
	"slices"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
)

// The wire's round trip includes the hosts' own forwarding.
const (
	rttToleranceMS    = 1.0
	rttToleranceShare = 0.02
)

// readLinkLog notes the losses that were not by chance.
func (p *Profile) readLinkLog(b *archive.Batch) {
	queue := stats.Number(cmp.Or(p.On("queue"), axis.Absent("queue")))
	limited, logged := p.serialisationMS() > 0, LogsDrops(b)
	for i := range b.Requests {
		r := &b.Requests[i]
		for _, drop := range r.Drops {
			if isBlocked(drop) {
				p.blocked++
			}
			p.Overflowed = p.Overflowed || limited && drop.Reason == "overflow"
		}
		if limited && !logged {
			p.Overflowed = p.Overflowed || p.Loaded() || r.LinkDrops.Value > 0 && float64(r.LinkPackets.Value) > queue
		}
	}
}

func isBlocked(d archive.Drop) bool { return d.Reason == "mtu" || d.Reason == "middlebox" }

// eachWay returns a setting towards the client and towards the server.
func (p *Profile) eachWay(key string) (down, up float64) {
	if p.AtDefault("uplink_" + key) {
		return p.Asked(key), p.Asked(key)
	}
	return p.Asked(key), p.Asked("uplink_" + key)
}

// lossRange is the lesser and the greater of the two directions' loss, as fractions.
func (p *Profile) lossRange() (least, most float64) {
	down, up := p.eachWay("loss_pct")
	return min(down, up) / 100, max(down, up) / 100
}

// LosesByChance reports whether either direction has a rate of loss.
func (p *Profile) LosesByChance() bool {
	_, most := p.lossRange()
	return most > 0
}

// LossAsymmetric reports whether the two directions' rates differ.
func (p *Profile) LossAsymmetric() bool {
	least, most := p.lossRange()
	return least < most
}

// Bursty reports whether losses come in runs, and so are not independent.
func (p *Profile) Bursty() bool { return p.Asked("burst") > 1 && p.LosesByChance() }

// PredictedPct is the share that should lose a SYN or SYN-ACK, or NaN where
// losses are not independent or a request sends no SYN.
func (p *Profile) PredictedPct() float64 {
	if p.QUIC() || !p.opensUnderIndependentLoss() {
		return math.NaN()
	}
	least, most := p.lossRange()
	return 100 * (1 - (1-least)*(1-most))
}

func (p *Profile) opensUnderIndependentLoss() bool {
	least, _ := p.lossRange()
	return !math.IsNaN(least) && !p.DropsChosen() && !p.KeptAlive() && !p.Bursty() && !p.Overflowed
}

// PooledPredictedPct is withheld if that of any profile is.
func PooledPredictedPct(pool []*Profile) float64 {
	if slices.ContainsFunc(pool, func(p *Profile) bool { return p.Overflowed }) {
		return math.NaN()
	}
	return pool[0].PredictedPct()
}

// fitsMap reports whether a profile met what a loss map assumes: one rate of
// independent loss, and packets whose order and delay do not vary.
func (p *Profile) fitsMap() bool {
	return p.opensUnderIndependentLoss() && !p.LossAsymmetric() && !(p.Asked("jitter_ms") > 0) && !(p.Asked("reorder_pct") > 0)
}

// ShowsLoss is false where the link's counts are no binomial sample. A burst
// draws out the very connection that it hits, and so skews them.
func (p *Profile) ShowsLoss() bool {
	return p.linkPackets > 0 && !p.losesBursts() && !p.DropsChosen() && !p.Bursty() && p.pathFailures == 0
}

// losesBursts is true where netem counts a lost burst from TCP as one packet and
// a delivered one by its segments, so that the two counts give no rate.
func (p *Profile) losesBursts() bool { return p.On("layout") == "direct" }

// MeasuredLossPct is the loss that the link counted, or NaN.
func (p *Profile) MeasuredLossPct() float64 {
	if p.losesBursts() {
		return math.NaN()
	}
	return stats.Percent(p.linkDrops, p.linkPackets)
}

// lossDisagrees allows any rate between those of the two directions, and any excess where a queue overflowed.
func (p *Profile) lossDisagrees(alpha float64) bool {
	least, most := p.lossRange()
	if math.IsNaN(least) || !p.ShowsLoss() {
		return false
	}
	if float64(p.linkDrops) > most*float64(p.linkPackets) {
		return !p.Overflowed && stats.RateDisagrees(p.linkDrops, p.linkPackets, most, alpha)
	}
	exposed := p.linkPackets - p.blocked
	return float64(p.linkDrops) < least*float64(exposed) && stats.RateDisagrees(p.linkDrops, exposed, least, alpha)
}

// ShowsRTT is false where the wire's round trip is not the link's: a load queues
// packets, a reordered one skips the delay, and a kept connection has no handshake to time.
func (p *Profile) ShowsRTT() bool {
	return len(p.WireRTT) > 0 && !p.Loaded() && !p.KeptAlive() && !(p.Asked("reorder_pct") > 0)
}

func (p *Profile) rttDisagrees(alpha float64) bool {
	asked := p.Asked("rtt_ms")
	tolerance := rttToleranceMS + rttToleranceShare*asked + p.serialisationMS()
	if jitter := p.Asked("jitter_ms"); jitter > 0 {
		tolerance += 2 * jitter
	}
	return !math.IsNaN(asked) && p.ShowsRTT() && stats.MedianDisagrees(p.WireRTT, asked, tolerance, alpha)
}

// serialisationMS is what the bandwidth limits add to the round trip of a full packet.
func (p *Profile) serialisationMS() (ms float64) {
	down, up := p.eachWay("bandwidth_mbit")
	for _, mbit := range []float64{down, up} {
		if mbit > 0 {
			ms += 8 * p.Asked("mtu") / (1000 * mbit)
		}
	}
	return ms
}
