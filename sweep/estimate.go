package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/pqlab/pqlab/internal/stack"
	"github.com/pqlab/pqlab/sweep/internal/grid"
	"github.com/pqlab/pqlab/sweep/internal/pace"
	"github.com/pqlab/pqlab/sweep/internal/progress"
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

// requestSeconds is how long one request is expected to hold a lane.
func requestSeconds(p *grid.Profile) float64 {
	const (
		analysing = 0.003
		// A handshake and a response are three round trips, and the close is one and a half.
		roundTrips = 4.5
		// Losing either SYN costs a second, and the last packet of any of five flights a probe timeout.
		synTimeout, flights, probeTimeout = 1.02, 5, 0.22
	)
	if p.Primitive != "" {
		return 3 // a second for each operation
	} else if p.Rate > 0 {
		return 1 / p.Rate
	}
	rtt := p.RTT.Seconds()
	segments := (flightBytes(p) + float64(max(p.Response, 5000))) / float64(p.MTU)
	slowStart := math.Floor(math.Log2(1 + segments/float64(2*p.InitCwnd)))
	alone := requestCPU(p).Seconds() + analysing + (roundTrips+slowStart)*rtt + p.Loss*(2*synTimeout+flights*(probeTimeout+2*rtt)+min(segments, 30)*rtt/2)
	return max(alone/float64(max(p.Workers, 1)), requestCPU(p).Seconds()/float64(runtime.GOMAXPROCS(0)))
}

// requestBytes is the disk that one request is expected to take.
func requestBytes(p *grid.Profile, capture string) float64 {
	const row, headersAndResponse, slowingPackets = 220, 11000, 12
	kept := map[string]float64{"all": 1, "slow": 1 - math.Pow(1-p.Loss, slowingPackets)}[capture]
	return row + kept*2*(flightBytes(p)+headersAndResponse+float64(p.Response))
}

// duration is how long the plan should take on this machine when idle, if its
// cores are about as fast as those in docs/speed.md.
func (p *Plan) duration() time.Duration {
	// The link's CPU time for a request looks to the pacer like other work.
	const setUp, linkCPU = 1.5, 0.0015
	var alone, waiting, cpu, longest float64
	requests, batches := float64(p.grid.Warmup+p.grid.Requests), float64(p.grid.Batches())
	for i := range p.profiles {
		profile := &p.profiles[i]
		// A profile's first batch is its largest, and a primitive's only one.
		first := p.job(profile, 0).weight()
		switch {
		case profile.Primitive != "":
			alone += first
		case runsAlone(profile):
			alone += requests * requestSeconds(profile)
		default:
			waiting, longest = waiting+requests*requestSeconds(profile)+3*batches*laneCPU.Seconds(), max(longest, first)
			cpu += requests*(requestCPU(profile).Seconds()/pace.Share+linkCPU) + batches*laneCPU.Seconds()/pace.Share
		}
	}
	seconds := waiting
	if lanes := float64(cmp.Or(p.grid.Lanes, mostLanes)); lanes > 1 {
		paced := cpu / float64(runtime.GOMAXPROCS(0))
		seconds = max(paced, waiting/lanes, longest) + longest/8
	}
	// Past 292 years a Duration would turn negative.
	const mostSeconds = 9e9
	return time.Duration(min(setUp+alone+seconds, mostSeconds) * float64(time.Second))
}

// Describe writes what running the plan would take. It needs no privilege.
func (p *Plan) Describe(w io.Writer) {
	var bytes float64
	var stacks []string
	for i := range p.profiles {
		profile := &p.profiles[i]
		bytes += float64(p.grid.RequestsOf(*profile)) * requestBytes(profile, p.grid.Capture)
		for _, name := range stacksOf(profile) {
			if !slices.Contains(stacks, name) {
				stacks = append(stacks, name)
			}
		}
	}
	fmt.Fprintf(w, "%s: %s, each of %d requests after %d to warm up\n", p.Name(), count(len(p.profiles), "profile"), p.grid.Requests, p.grid.Warmup)
	fmt.Fprintf(w, "time: about %s\n", progress.Words(p.duration()))
	fmt.Fprintf(w, "disk: about %s\n", size(bytes))
	for _, name := range stacks {
		state := "ready"
		if _, err := stack.Find(name); installable(err) {
			state = "the sweep will install it"
		} else if err != nil {
			state = strings.TrimPrefix(err.Error(), "stack "+name+": ")
		}
		fmt.Fprintf(w, "stack %s: %s\n", name, state)
	}
}

// stacksOf names a profile's server stack, then its client's.
func stacksOf(p *grid.Profile) [2]string {
	if p.ClientStack == "same" {
		return [2]string{p.Stack, p.Stack}
	}
	return [2]string{p.Stack, p.ClientStack}
}

func installable(err error) bool {
	missing, ok := errors.AsType[*stack.MissingError](err)
	return ok && missing.Installable
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func size(bytes float64) string {
	if bytes >= 1e9 {
		return fmt.Sprintf("%.1f GB", bytes/1e9)
	}
	return fmt.Sprintf("%.0f MB", max(bytes/1e6, 1))
}

// laneCPU is about what it takes to build a lab, start its server and free both.
const laneCPU = 15 * time.Millisecond

// requestCPU is about what a request costs its client and server together.
func requestCPU(p *grid.Profile) time.Duration {
	if p.Client == "persistent" {
		return 3600 * time.Microsecond
	}
	return 14 * time.Millisecond
}
