package study

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/negotiated"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

const (
	// loggingLink is the link that logs every drop.
	loggingLink = "builtin"
	// IntervalAlpha gives 95% intervals.
	IntervalAlpha = 0.05
)

// Places in a profile's phases and samples.
const (
	PhaseStartup = 0
	PhaseTotal   = 4
)

// Profile is what a study keeps of a profile's requests.
type Profile struct {
	Source  *Source
	Planned archive.Profile

	Hosts, Links []string
	Requests     int
	// Classes counts requests by finerClass.
	Classes map[string]int
	// TTFB holds the successes, and WireRTT every request that has one. Both are sorted.
	TTFB, WireRTT []float64
	outcomes      []outcome

	// These count the values of clean requests.
	PayloadSegments, ClientSegments, FlightBytes map[int]int
	ServerBytes                                  map[int]int
	// These count the successes by what their packets showed.
	Sessions, Features map[string]int
	Wire               negotiated.Tally
	// BrowserGroups and Priorities are the distinct ones that the batches record.
	BrowserGroups, Priorities []string
	answers
	// These are as the batches record them. Completed counts the requests whose handshake ended.
	Reissued     *archive.Reissued
	Cliff        *archive.Cliff
	Client       string
	ClientPinned bool
	Completed    int

	linkPackets, linkDrops int
	LinkLateP99            archive.Optional[float64]
	SYNLost                archive.Optional[int]
	TapMissed, Restarts    int
	Guard                  Interference
	// blocked counts the packets that a path's MTU or a middlebox stopped.
	blocked int
	// Overflowed says that the queue of a bandwidth limit lost packets or, on a
	// link that does not say why it lost one, may have.
	Overflowed bool
	// Diagnoses counts the failures that have one, and pathFailures those that a broken path explains.
	Diagnoses    map[string]int
	pathFailures int

	// Phases holds the medians of the four parts of the time to first byte, and of the whole request.
	Phases [5]float64
	// Samples holds their sorted values, for the profiles that timePhases picks.
	Samples [5][]float64
	// FromSYN holds percentiles of the time to first byte less the client's start-up.
	FromSYN struct{ P50, P95, P99 float64 }
	// CountedTrips is the median of the round trips that the packets show. RoundTrips
	// falls back on the median time from the first SYN to the first byte, over rtt_ms.
	CountedTrips, RoundTrips float64
	StartLagP99              float64
	Load                     archive.Load
	Median                   stats.Estimate
	Tail                     Tail
	evidence
	Operations []archive.Operation

	// LossMismatch, RTTMismatch and SYNVerdict depend on how many profiles the study tests.
	LossMismatch, RTTMismatch bool
	SYNVerdict                string
}

func summarise(from *Source, planned archive.Profile, batches []archive.Batch) *Profile {
	p := &Profile{
		Source: from, Planned: planned, SYNLost: archive.Known(0), Classes: map[string]int{},
		PayloadSegments: map[int]int{}, ClientSegments: map[int]int{}, FlightBytes: map[int]int{},
		ServerBytes: map[int]int{}, Sessions: map[string]int{}, Features: map[string]int{}, Load: pooledLoad(batches),
		Diagnoses: map[string]int{}, Wire: negotiated.Count(planned, batches), answers: answers{map[int]int{}, map[Refusal]int{}, map[string]int{}},
	}
	for _, b := range batches {
		p.Hosts, p.Links = append(p.Hosts, from.Hosts[b.Run]), append(p.Links, b.Link)
		p.BrowserGroups, p.Priorities = append(p.BrowserGroups, b.BrowserGroup), append(p.Priorities, b.Priority)
		p.Reissued, p.Cliff, p.Client, p.ClientPinned = b.Reissued, cmp.Or(p.Cliff, b.Cliff), b.Client, b.ClientPinned
		p.Operations = append(p.Operations, b.Operations...)
		// Percentiles cannot be pooled, but the worst batch's bounds the profile's.
		if late := b.LinkLateP99; late.Known && (!p.LinkLateP99.Known || late.Value > p.LinkLateP99.Value) {
			p.LinkLateP99 = late
		}
		if !LogsDrops(&b) || p.QUIC() {
			p.SYNLost.Known = false
		}
		if len(p.Messages) == 0 {
			p.Messages = b.Messages
		}
		p.readLinkLog(&b)
		for i := range b.Requests {
			p.add(&b.Requests[i])
		}
	}
	p.Hosts, p.Links = lists.Distinct(p.Hosts), lists.Distinct(p.Links)
	p.BrowserGroups, p.Priorities = lists.WithoutBlanks(lists.Distinct(p.BrowserGroups)), lists.WithoutBlanks(lists.Distinct(p.Priorities))
	slices.Sort(p.TTFB)
	slices.Sort(p.WireRTT)
	p.Median = stats.Median(p.TTFB)
	p.timePhases(batches)
	floor := RoundTripFloor(p.Asked("rtt_ms"))
	p.Causes, p.Losses, p.Guard = map[CauseKey]*Tally{}, map[LossKey]*Tally{}, newInterference(batches)
	for i := range batches {
		b := &batches[i]
		for j := range b.Requests {
			class := finerClass(&b.Requests[j], p.Median.Value, floor)
			p.Classes[class]++
			p.remember(&b.Requests[j], class)
			p.observe(b, &b.Requests[j], class)
		}
	}
	p.kept = slowestOfEachCause(p.kept)
	p.Tail = p.estimateTail()
	return p
}

// timePhases keeps the phases' samples only where a table needs their intervals,
// since they take five times the memory of the rest.
func (p *Profile) timePhases(batches []archive.Batch) {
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
		p.Phases[phase] = stats.MedianOf(times[phase])
	}
	if p.Calm() || !p.AtDefault("response") {
		p.Samples = times
	}
	slices.Sort(onWire)
	p.FromSYN.P50, p.FromSYN.P95, p.FromSYN.P99 = stats.Percentile(onWire, 0.5), stats.Percentile(onWire, 0.95), stats.Percentile(onWire, 0.99)
	slices.Sort(lags)
	p.StartLagP99, p.CountedTrips = stats.Percentile(lags, 0.99), stats.MedianOf(trips)
	p.RoundTrips = p.CountedTrips
	if rtt := p.Asked("rtt_ms"); rtt > 0 && len(trips) == 0 {
		p.RoundTrips = p.FromSYN.P50 / rtt
	}
}

// isClean reports whether a request succeeded with nothing sent twice or missed.
func isClean(r *archive.Request) bool {
	return r.OK && r.ClientRetransmissions.Value == 0 && r.ServerRetransmissions.Value == 0 && r.TapMissed.Value == 0
}

// Classified counts the failures and the timed successes: the denominator of a share.
func (p *Profile) Classified() int { return p.Requests - p.Classes[""] }

// Timed is false for a profile that holds only packet counts or connection times.
func (p *Profile) Timed() bool { return p.Classified() > 0 && !p.SendsNoRequest() }

// Succeeded reports whether any request has a time to first byte.
func (p *Profile) Succeeded() bool { return len(p.TTFB) > 0 }

func (p *Profile) add(r *archive.Request) {
	p.Requests++
	p.count(r)
	if r.OK && r.TTFB.Known {
		p.TTFB = append(p.TTFB, r.TTFB.Value)
	}
	if r.WireRTT.Known {
		p.WireRTT = append(p.WireRTT, r.WireRTT.Value)
	}
	if r.LinkPackets.Known && r.LinkDrops.Known {
		p.linkPackets += r.LinkPackets.Value
		p.linkDrops += r.LinkDrops.Value
	}
	if loggedSYNLoss(r) {
		p.SYNLost.Value++
	}
	p.TapMissed += r.TapMissed.Value
	if p.brokenByPath(r) {
		p.pathFailures++ // its connection lingers, so a restart is to be expected
	} else if r.ServerRestarted {
		p.Restarts++
	}
	if !r.OK && r.Diagnosis != "" {
		p.Diagnoses[r.Diagnosis]++
	}
	if r.WireSession != "" {
		p.Completed++
	}
	if r.OK && r.WireSession != "" {
		p.Sessions[r.WireSession]++
		p.Features[r.WireFeatures]++
	}
	if !isClean(r) {
		return
	}
	countKnown(p.ServerBytes, r.ServerBytes)
	countKnown(p.ClientSegments, r.ClientPayloadSegments)
	countKnown(p.PayloadSegments, r.ServerPayloadSegments)
	countKnown(p.FlightBytes, r.ServerFlightBytes)
}

func countKnown(counts map[int]int, o archive.Optional[int]) {
	if o.Known {
		counts[o.Value]++
	}
}

// Percentile is of the time to first byte, over successes.
func (p *Profile) Percentile(fraction float64) float64 { return stats.Percentile(p.TTFB, fraction) }

// InClass counts a profile's requests of a delay class.
func InClass(class string) func(*Profile) int {
	return func(p *Profile) int { return p.Classes[class] }
}

// Failures counts the requests that failed.
func (p *Profile) Failures() int { return p.Classes[ClassFailed] }

// MedianTime is the median of times.
func (p *Profile) MedianTime() float64 { return stats.Percentile(p.Times(), 0.5) }

// MeanTime is the mean time to first byte.
func (p *Profile) MeanTime() float64 { return stat.Mean(p.TTFB, nil) }

// TimesName is what times are of: "connection" or "ttfb".
func (p *Profile) TimesName() string {
	if p.SendsNoRequest() {
		return "connection"
	}
	return "ttfb"
}

// Times returns the sorted times that stand for a profile's successes.
func (p *Profile) Times() []float64 {
	if p.SendsNoRequest() {
		return p.Samples[PhaseTotal]
	}
	return p.TTFB
}

// HasTimes reports whether Times has any.
func (p *Profile) HasTimes() bool { return len(p.Times()) > 0 }

// FlightShare is the handshake's percentage of the server's bytes, or NaN.
func (p *Profile) FlightShare() float64 {
	flight, hasFlight := stats.Mode(p.FlightBytes)
	all, hasAll := stats.Mode(p.ServerBytes)
	if !hasFlight || !hasAll {
		return math.NaN()
	}
	return stats.Percent(flight, all)
}
