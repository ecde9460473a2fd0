package engine

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/pqlab/pqlab/sweep/grid"
)

// flightBytes is roughly what a profile's server sends in its handshake.
func flightBytes(p *grid.Profile) float64 {
	size := 500.0
	if strings.Contains(p.Group, "MLKEM") {
		size += 1100
	}
	for _, algorithm := range p.Chain[:max(len(p.Chain)-1, 1)] {
		if strings.HasPrefix(algorithm, "mldsa") {
			size += 7500
		} else {
			size += 1000
		}
	}
	return size
}

// pageBytes is roughly the size of a server's own page.
const pageBytes = 5000

// serverBytes is roughly all that a profile's server sends for a request.
func serverBytes(p *grid.Profile) float64 {
	return flightBytes(p) + float64(max(cmp.Or(p.Response, pageBytes), 0))
}

// ackShare is about how many ACKs a client sends for each full segment.
const ackShare = 0.5

// sendingSeconds is how long a request occupies the slower direction of a path with a bandwidth.
func sendingSeconds(p *grid.Profile) float64 {
	const clientBytes, barePackets = 2000, 5
	link := p.LabConfig()
	payload, headers := p.SegmentBytes()
	down := p.SendingSeconds(serverBytes(p)+barePackets*headers, link.ToClient.Rate)
	acks := p.SendingSeconds((barePackets+ackShare*serverBytes(p)/payload)*headers, link.ToServer.Rate)
	return p.SendingSeconds(clientBytes, link.ToServer.Rate) + max(down, acks)
}

// requestSeconds is how long one request is expected to hold a lane.
func requestSeconds(p *grid.Profile, cost time.Duration) float64 {
	const (
		analysing = 0.003
		// A handshake and a response are three round trips, and the close is one and a half.
		roundTrips = 4.5
		// Losing either SYN costs a second, and the last packet of any of five flights a probe timeout.
		synTimeout, flights, probeTimeout = 1.02, 5, 0.22
	)
	if p.Primitive != "" {
		return 3 // a second for each operation
	}
	// Requests that overlap still share the bandwidth.
	sending, cpu := sendingSeconds(p), cost.Seconds()
	if p.Rate > 0 {
		return max(1/p.Rate, sending)
	}
	rtt := p.RTT.Seconds()
	payload, _ := p.SegmentBytes()
	segments := serverBytes(p) / payload
	// Loss holds a long transfer's window to about 1.22/sqrt(loss) segments (Mathis et al., 1997).
	lossBound := max(segments-30, 0) * rtt * math.Sqrt(p.Loss) / 1.22
	transfer := max(sending, p.WindowSeconds(serverBytes(p), 2), lossBound)
	if p.OverQUIC() && !p.Retry {
		transfer -= rtt // no SYN
	}
	alone := cpu + analysing + handlingSeconds(p) + roundTrips*rtt + transfer + p.Loss*(2*synTimeout+flights*(probeTimeout+2*rtt)+min(segments, 30)*rtt/2)
	return max(alone/float64(max(p.Workers, 1)), cpu/float64(runtime.GOMAXPROCS(0)), sending)
}

// DiskBytes is the disk that profiles are expected to take.
func DiskBytes(g *grid.Grid, profiles []grid.Profile) (bytes float64) {
	for i := range profiles {
		bytes += profileBytes(g, &profiles[i])
	}
	return bytes
}

func profileBytes(g *grid.Grid, profile *grid.Profile) float64 {
	const row, handshake, slowingPackets, pcapngBlock = 220, 6000, 12, 34
	requests := float64(g.RequestsOf(*profile))
	first := min(requests, cleanCaptures)
	kept := map[string]float64{"all": requests, "slow": first + (requests-first)*(1-math.Pow(1-profile.Loss, slowingPackets))}[g.Capture]
	payload, headers := profile.SegmentBytes()
	framing := (1 + ackShare) * (headers + pcapngBlock) / payload
	return expectedAttempts(g, profile) * (requests*row + kept*2*(handshake+serverBytes(profile)*(1+framing)))
}

// expectedAttempts is how often a batch is expected to be measured. A long transfer gives the guard many chances to distrust it.
func expectedAttempts(g *grid.Grid, profile *grid.Profile) float64 {
	const long = 10e6
	if profile.Response >= long && g.Remeasure > 0 && !UnderLoad(profile) {
		return 1.5
	}
	return 1
}

// handlingSeconds is what pqlab itself takes over a profile's response, to spool, analyse and store it.
func handlingSeconds(p *grid.Profile) float64 {
	const perByte = 20e-9
	return perByte * float64(max(p.Response, 0))
}

// cleanCaptures is how many of a profile's first requests are kept for comparison.
const cleanCaptures = 3

// laneMemory is what the open lanes may need together. The rest of 1 GiB is for
// the builtin link, the plan and the garbage collector.
const laneMemory = 512 << 20

// footprint is the most that a job's lane should need. A response counts in
// both taps, whose queues hold it if pqlab gets no CPU, and in the server.
func footprint(j Job, response int) int64 {
	const lab, record, copies = 512 << 10, 4 << 10, 3
	return min(lab+record*int64(j.Requests)+copies*int64(max(response, 0)), laneMemory)
}

// Duration is how long profiles should take on this machine when idle.
func (c *Costs) Duration(g *grid.Grid, profiles []grid.Profile) time.Duration {
	// The link's and the kernel's CPU time for a request look to the pacer like other work.
	setUp, linkCPU, lane := c.scaled(1500*time.Millisecond).Seconds(), c.scaled(1100*time.Microsecond).Seconds(), c.scaled(laneCPU).Seconds()
	var alone, waiting, crowding, cpu, longest float64
	trials := map[[2]any]float64{}
	for i := range profiles {
		profile := &profiles[i]
		requests, batches := expectedAttempts(g, profile)*float64(g.Warmup+g.RequestsOf(*profile)), float64(g.BatchesOf(*profile))
		trials[[2]any{profile.Stack + " " + profile.TLS, profile.Response}] = handlingSeconds(profile)
		// No batch of a profile is much larger than its first, which is a primitive's only one.
		job, cost := Job{Span: g.FirstSpan(*profile)}, c.of(profile)
		each := requestSeconds(profile, cost)
		first := float64(job.Warmup+job.Requests) * each
		switch {
		case profile.Primitive != "":
			alone += first
		case runsAlone(profile):
			alone += requests * each
		default:
			crowding += requests * each / float64(laneMemory/footprint(job, profile.Response))
			waiting, longest = waiting+requests*each+2*batches*lane, max(longest, first)
			cpu += requests*(cost.Seconds()/shareOf(profile, profile.Isolate)+linkCPU+handlingSeconds(profile)) + batches*lane
		}
	}
	// The preflight fetches each response once.
	for _, seconds := range trials {
		alone += seconds
	}
	seconds := waiting
	if lanes := float64(cmp.Or(g.Lanes, mostLanes())); lanes > 1 {
		paced := cpu / float64(runtime.GOMAXPROCS(0))
		seconds = max(paced, waiting/lanes, crowding, longest) + longest/5
	}
	// Past 292 years a Duration would turn negative.
	const mostSeconds = 9e9
	return time.Duration(min(setUp+alone+seconds, mostSeconds) * float64(time.Second))
}

// laneCPU is the pacer's time for building a lab, starting its server and freeing both.
const laneCPU = 17 * time.Millisecond

// lastWave is the place of the first job from which the rest are too few to keep the cores busy.
// Left until earlier jobs have ended, they would run on in a machine that is partly idle.
func (c *Costs) lastWave(jobs []Job, cores float64) int {
	var rest float64
	for i, j := range slices.Backward(jobs) {
		paced, unhindered := c.seconds(j)
		if rest += paced / cores; rest > unhindered {
			return i + 1
		}
	}
	return 0
}

// seconds is how much of one core's time the pacer books for a job, and how long the job takes if it never waits for that.
func (c *Costs) seconds(j Job) (paced, unhindered float64) {
	requests, cost := float64(max(j.Warmup+j.Requests, 1)), c.of(j.Profile)
	return requests * cost.Seconds() / shareOf(j.Profile, j.Profile.Isolate), requests * requestSeconds(j.Profile, cost)
}
