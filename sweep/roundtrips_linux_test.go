package sweep

import (
	"slices"
	"testing"

	"github.com/pqlab/pqlab/capture"
)

// Whatever holds a request up without loss, the count is its time on the path over the RTT, rounded up.
func TestRoundTripsAreThoseThatARequestPays(t *testing.T) {
	t.Parallel()
	const rtt = 200
	_, profiles := sweepOpenSSL(t, "rtt: 200ms\nlink: builtin\nwarmup: 0\nrequests: 1\nremeasure: 0\nresponse: 40kB\n"+
		"tls: [hybrid, fullpqc]\npath_mtu: [same, 1280, 1480]\ninitcwnd: [3, 10]\nip: [4, 6]\nhrr: [false, true]\n"+
		"exclude: [{ip: 4, hrr: true}, {ip: 6, hrr: false}]")
	for _, p := range profiles {
		r := p.requests[0]
		onPath, learnt := r.TTFB.Value-r.Startup.Value, false
		for _, wait := range r.Waits {
			if learnt = learnt || wait.Cause == capture.CausePathMTU; wait.Cause == capture.CauseHost || wait.Cause == capture.CauseServerBusy {
				onPath -= min(wait.Cost, rtt/2) // a busy machine's pause, but never a hidden round trip
			} else if !slices.Contains([]string{capture.CausePathMTU, capture.CauseCongestionWindow, capture.CauseDelayedACK}, wait.Cause) {
				t.Errorf("%v: a wait of %+v", p.ID, wait)
			}
		}
		if off := float64(r.RoundTrips.Value) - onPath/rtt; !r.OK || off < -0.4 || off > 0.8 || learnt != (p.Axes["path_mtu"] != "same") {
			t.Errorf("%v: %d round trips in the time of %.2f: %+v", p.ID, r.RoundTrips.Value, onPath/rtt, r.Waits)
		}
	}
}
