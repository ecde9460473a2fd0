package analysis

import (
	"math"
	"slices"
	"strconv"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

const (
	// loggingLink is the link that logs every drop.
	loggingLink = "builtin"
	// intervalAlpha gives 95% intervals.
	intervalAlpha = 0.05
)

// profile is what a study keeps of a profile's requests.
type profile struct {
	source  *source
	planned archive.Profile

	hosts, links []string
	requests     int
	classes      map[string]int
	// ttfb holds the successes, and wireRTT every request that has one. Both are sorted.
	ttfb, wireRTT []float64

	// These count the values of clean requests.
	payloadSegments, flightBytes map[int]int
	groups                       map[string]int

	linkPackets, linkDrops int
	linkLateP99            archive.Optional[float64]
	synLost                archive.Optional[int]
	tapMissed, restarts    int
}

func summarise(from *source, planned archive.Profile, batches []archive.Batch) *profile {
	p := &profile{
		source: from, planned: planned, synLost: archive.Known(0), classes: map[string]int{},
		payloadSegments: map[int]int{}, flightBytes: map[int]int{}, groups: map[string]int{},
	}
	for _, b := range batches {
		p.hosts, p.links = append(p.hosts, from.hosts[b.Run]), append(p.links, b.Link)
		// Percentiles cannot be pooled, but the worst batch's bounds the profile's.
		if late := b.LinkLateP99; late.Known && (!p.linkLateP99.Known || late.Value > p.linkLateP99.Value) {
			p.linkLateP99 = late
		}
		if b.Link != loggingLink {
			p.synLost.Known = false
		}
		for i := range b.Requests {
			p.add(&b.Requests[i])
		}
	}
	p.hosts, p.links = distinct(p.hosts), distinct(p.links)
	slices.Sort(p.ttfb)
	slices.Sort(p.wireRTT)
	median := p.percentile(0.5)
	for _, b := range batches {
		for i := range b.Requests {
			p.classes[delayClass(&b.Requests[i], median)]++
		}
	}
	return p
}

func (p *profile) add(r *archive.Request) {
	p.requests++
	if r.OK && r.TTFB.Known {
		p.ttfb = append(p.ttfb, r.TTFB.Value)
	}
	if r.WireRTT.Known {
		p.wireRTT = append(p.wireRTT, r.WireRTT.Value)
	}
	if r.LinkPackets.Known && r.LinkDrops.Known {
		p.linkPackets += r.LinkPackets.Value
		p.linkDrops += r.LinkDrops.Value
	}
	if slices.ContainsFunc(r.Drops, func(d archive.Drop) bool { return d.Packet == "syn" || d.Packet == "synack" }) {
		p.synLost.Value++
	}
	p.tapMissed += r.TapMissed.Value
	if r.ServerRestarted {
		p.restarts++
	}
	if !r.OK || r.ClientRetransmissions.Value > 0 || r.ServerRetransmissions.Value > 0 || r.TapMissed.Value > 0 {
		return
	}
	if r.ServerPayloadSegments.Known {
		p.payloadSegments[r.ServerPayloadSegments.Value]++
	}
	if r.ServerFlightBytes.Known {
		p.flightBytes[r.ServerFlightBytes.Value]++
	}
	if r.Group != "" {
		p.groups[r.Group]++
	}
}

func (p *profile) percentile(fraction float64) float64 { return stats.Percentile(p.ttfb, fraction) }

// asked returns the profile's value on a numeric axis, or NaN.
func (p *profile) asked(axis string) float64 {
	value, err := strconv.ParseFloat(p.planned.Axes[axis], 64)
	if err != nil || math.IsInf(value, 0) {
		return math.NaN()
	}
	return value
}

// dropsChosen reports whether the link lost packets by rule, so that its losses are not chance.
func (p *profile) dropsChosen() bool {
	drop := p.planned.Axes["drop"]
	return drop != "" && drop != "none"
}

// percent is NaN, and so unknown, for 0 of 0.
func percent(part, whole int) float64 { return 100 * float64(part) / float64(whole) }

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }
