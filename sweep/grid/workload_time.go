package grid

import (
	"cmp"
	"math"
	"time"
)

// SegmentBytes is the payload of a full segment on p's path, and the headers
// that go with it, from Ethernet's to TCP's timestamps.
func (p Profile) SegmentBytes() (payload, headers float64) {
	const ethernet = 14
	if headers = 66; p.IPv6 {
		headers = 86
	}
	return float64(cmp.Or(p.PathMTU, p.MTU)+ethernet) - headers, headers
}

// SendingSeconds is how long a bandwidth, or 0 for no limit, takes over so much payload.
func (p Profile) SendingSeconds(bytes, bandwidth float64) float64 {
	if bandwidth == 0 {
		return 0
	}
	payload, headers := p.SegmentBytes()
	return 8 * (bytes + math.Ceil(bytes/payload)*headers) / bandwidth
}

// WindowSeconds is how long so much payload waits for a window that starts at
// initcwnd and grows by a factor each round trip, up to the lab's tcp_wmem.
func (p Profile) WindowSeconds(bytes, growth float64) float64 {
	const largestWindow = 4 << 20
	payload, _ := p.SegmentBytes()
	var waits float64
	for window := min(float64(p.InitCwnd)*payload, largestWindow); bytes > window; window = min(window*growth, largestWindow) {
		bytes -= window
		waits++
	}
	return waits * p.RTT.Seconds()
}

// roundTrips is the least that a fresh request takes to its first byte.
func (p Profile) roundTrips() int {
	if p.OverQUIC() {
		return 2
	}
	return 3
}

// leastRequestTime is a time that no request for a response of a given size can beat.
func (p Profile) leastRequestTime() time.Duration {
	// Slow start doubles the window, or nearly triples it under BBR, and the handshake has opened it a little.
	const growth, headStart = 3, 2
	size, roundTrips := float64(p.Response), float64(p.roundTrips())
	windows := max(p.WindowSeconds(size, growth)-headStart*p.RTT.Seconds(), 0)
	switch p.Session {
	case "0rtt":
		roundTrips--
	case "kept-alive":
		roundTrips = 1
	}
	return time.Duration((roundTrips*p.RTT.Seconds() + max(p.SendingSeconds(size, p.Bandwidth), windows)) * float64(time.Second))
}
