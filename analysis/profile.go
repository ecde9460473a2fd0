package analysis

import (
	"math"
	"slices"
	"strconv"

	"github.com/pqlab/pqlab/analysis/internal/negotiated"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

const (
	// loggingLink is the link that logs every drop.
	loggingLink = "builtin"
	// intervalAlpha gives 95% intervals.
	intervalAlpha = 0.05
)

// Places in a profile's phases and samples.
const (
	phaseStartup = 0
	phaseTotal   = 4
)

// profile is what a study keeps of a profile's requests.
type profile struct {
	source  *source
	planned archive.Profile

	hosts, links []string
	requests     int
	// classes counts requests by finerClass.
	classes map[string]int
	// ttfb holds the successes, and wireRTT every request that has one. Both are sorted.
	ttfb, wireRTT []float64

	// These count the values of clean requests.
	payloadSegments, clientSegments, flightBytes map[int]int
	serverBytes                                  map[int]int
	// These count the successes by what their packets showed.
	sessions, features map[string]int
	wire               negotiated.Tally
	// browserGroups and priorities are the distinct ones that the batches record.
	browserGroups, priorities []string
	answers

	linkPackets, linkDrops int
	linkLateP99            archive.Optional[float64]
	synLost                archive.Optional[int]
	tapMissed, restarts    int
	guard                  interference
	linkLog
	// diagnoses counts the failures that have one, and pathFailures those that a broken path explains.
	diagnoses    map[string]int
	pathFailures int

	// phases holds the medians of the four parts of the time to first byte, and of the whole request.
	phases [5]float64
	// samples holds their sorted values, for the profiles that timePhases picks.
	samples [5][]float64
	// fromSYN holds percentiles of the time to first byte less the client's start-up.
	fromSYN struct{ p50, p95, p99 float64 }
	// countedTrips is the median of the round trips that the packets show. roundTrips
	// falls back on the median time from the first SYN to the first byte, over rtt_ms.
	countedTrips, roundTrips float64
	startLagP99              float64
	load                     archive.Load
	median                   stats.Estimate
	tail                     tail
	evidence
	operations []archive.Operation

	// These depend on how many profiles the study tests.
	distrust   []table.Flag
	synVerdict string
}

func summarise(from *source, planned archive.Profile, batches []archive.Batch) *profile {
	p := &profile{
		source: from, planned: planned, synLost: archive.Known(0), classes: map[string]int{},
		payloadSegments: map[int]int{}, clientSegments: map[int]int{}, flightBytes: map[int]int{},
		serverBytes: map[int]int{}, sessions: map[string]int{}, features: map[string]int{}, load: pooledLoad(batches),
		diagnoses: map[string]int{}, wire: negotiated.Count(planned, batches), answers: countAnswers(batches),
	}
	for _, b := range batches {
		p.hosts, p.links = append(p.hosts, from.hosts[b.Run]), append(p.links, b.Link)
		p.browserGroups, p.priorities = append(p.browserGroups, b.BrowserGroup), append(p.priorities, b.Priority)
		p.operations = append(p.operations, b.Operations...)
		// Percentiles cannot be pooled, but the worst batch's bounds the profile's.
		if late := b.LinkLateP99; late.Known && (!p.linkLateP99.Known || late.Value > p.linkLateP99.Value) {
			p.linkLateP99 = late
		}
		if !logsDrops(&b) {
			p.synLost.Known = false
		}
		p.readLinkLog(&b)
		for i := range b.Requests {
			p.add(&b.Requests[i])
		}
	}
	p.hosts, p.links = distinct(p.hosts), distinct(p.links)
	p.browserGroups, p.priorities = withoutBlanks(distinct(p.browserGroups)), withoutBlanks(distinct(p.priorities))
	slices.Sort(p.ttfb)
	slices.Sort(p.wireRTT)
	p.median = stats.Median(p.ttfb)
	p.timePhases(batches)
	floor := roundTripFloor(p.asked("rtt_ms"))
	p.evidence, p.guard = newEvidence(batches), newInterference(batches)
	for i := range batches {
		b := &batches[i]
		for j := range b.Requests {
			class := finerClass(&b.Requests[j], p.median.Value, floor)
			p.classes[class]++
			p.observe(b, &b.Requests[j], class)
		}
	}
	p.kept = slowestOfEachCause(p.kept)
	p.tail = p.estimateTail()
	return p
}

// timePhases keeps the phases' samples only where a table needs their intervals,
// since they take five times the memory of the rest.
func (p *profile) timePhases(batches []archive.Batch) {
	var times [5][]float64
	var onWire, trips, lags []float64
	for _, b := range batches {
		for i := range b.Requests {
			r := &b.Requests[i]
			for phase, ms := range [...]archive.Optional[float64]{r.Startup, r.Connect, r.Handshake, r.Response, r.Total} {
				if r.OK && ms.Known {
					times[phase] = append(times[phase], ms.Value)
				}
			}
			if r.OK && r.TTFB.Known && r.Startup.Known {
				onWire = append(onWire, r.TTFB.Value-r.Startup.Value)
			}
			if r.OK && r.RoundTrips.Known {
				trips = append(trips, float64(r.RoundTrips.Value))
			}
			if r.StartLag.Known {
				lags = append(lags, r.StartLag.Value)
			}
		}
	}
	for phase := range times {
		p.phases[phase] = stats.MedianOf(times[phase])
	}
	if p.calm() || !p.atDefault("response") {
		p.samples = times
	}
	slices.Sort(onWire)
	p.fromSYN.p50, p.fromSYN.p95, p.fromSYN.p99 = stats.Percentile(onWire, 0.5), stats.Percentile(onWire, 0.95), stats.Percentile(onWire, 0.99)
	slices.Sort(lags)
	p.startLagP99, p.countedTrips = stats.Percentile(lags, 0.99), stats.MedianOf(trips)
	p.roundTrips = p.countedTrips
	if rtt := p.asked("rtt_ms"); rtt > 0 && len(trips) == 0 {
		p.roundTrips = p.fromSYN.p50 / rtt
	}
}

// isClean reports whether a request succeeded with nothing sent twice or missed.
func isClean(r *archive.Request) bool {
	return r.OK && r.ClientRetransmissions.Value == 0 && r.ServerRetransmissions.Value == 0 && r.TapMissed.Value == 0
}

// classified counts the failures and the timed successes: the denominator of a share.
func (p *profile) classified() int { return p.requests - p.classes[""] }

// timed is false for a profile that holds only packet counts or connection times.
func (p *profile) timed() bool { return p.classified() > 0 && !p.sendsNoRequest() }

func (p *profile) succeeded() bool { return len(p.ttfb) > 0 }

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
	if loggedSYNLoss(r) {
		p.synLost.Value++
	}
	p.tapMissed += r.TapMissed.Value
	if p.brokenByPath(r) {
		p.pathFailures++ // its connection lingers, so a restart is to be expected
	} else if r.ServerRestarted {
		p.restarts++
	}
	if !r.OK && r.Diagnosis != "" {
		p.diagnoses[r.Diagnosis]++
	}
	if r.OK && r.WireSession != "" {
		p.sessions[r.WireSession]++
		p.features[r.WireFeatures]++
	}
	if !isClean(r) {
		return
	}
	if r.ServerBytes.Known {
		p.serverBytes[r.ServerBytes.Value]++
	}
	if r.ClientPayloadSegments.Known {
		p.clientSegments[r.ClientPayloadSegments.Value]++
	}
	if r.ServerPayloadSegments.Known {
		p.payloadSegments[r.ServerPayloadSegments.Value]++
	}
	if r.ServerFlightBytes.Known {
		p.flightBytes[r.ServerFlightBytes.Value]++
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

func withoutBlanks(texts []string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// sum adds up a count over profiles.
func sum(profiles []*profile, of func(*profile) int) (total int) {
	for _, p := range profiles {
		total += of(p)
	}
	return total
}

func inClass(class string) func(*profile) int {
	return func(p *profile) int { return p.classes[class] }
}
