package sweep

import (
	"slices"
	"testing"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/cause"
)

func TestTheLabsHindrancesAreOneWaitEach(t *testing.T) {
	t.Parallel()
	for want, grid := range map[string]string{
		capture.CauseACKLost:   "tls: hybrid\nmtu: 1280\ndrop: \"syn,syn@2,server-ack:1228\"",
		capture.CauseBandwidth: "tls: fullpqc\nbandwidth: 100kbit",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			_, profiles := sweepOpenSSL(t, "rtt: 50ms\nlink: builtin\nwarmup: 0\nrequests: 1\nremeasure: 0\ntimeout: 20s\n"+grid)
			all := profiles[0].requests[0].Waits
			if waits := slices.DeleteFunc(slices.Clone(all), func(w archive.Wait) bool { return w.Cause != want }); len(waits) != 1 || waits[0].Cost < 200 {
				t.Errorf("the waits are %+v", all)
			}
		})
	}
}

func TestReorderingIsNoLossAndLeavesTheUsualRoundTrip(t *testing.T) {
	t.Parallel()
	_, profiles := sweepOpenSSL(t, "tls: fullpqc\nrtt: 100ms\nreorder: 5%\nlink: builtin\nwarmup: 0\nrequests: 40\nbatch: 5\nlanes: 8\nremeasure: 0")
	lucky := 0
	for _, r := range profiles[0].requests {
		if slices.ContainsFunc(r.Waits, func(w archive.Wait) bool { return cause.Is(w.Cause, cause.Loss) }) {
			t.Errorf("request %d: %+v", r.Index, r.Waits)
		}
		if r.WireRTT.Value < 90 {
			lucky++
		}
	}
	if lucky > 3 {
		t.Errorf("%d of 40 round trips are under 90 ms", lucky)
	}
}
