package sweep

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/heaptest"
	"github.com/pqlab/pqlab/internal/realtime"
)

func TestAllWorkersRunAtOnceWithTheDefaultBatch(t *testing.T) {
	_, profiles := sweepText(t, "tls: hybrid\nclient: persistent\nrtt: 200ms\nworkers: 70\nrequests: 140\nwarmup: 0\ntimeout: 30s")
	batch := profiles[0].batches[0]
	// No request beats three round trips.
	if l := batch.Load; l.PeakOpen != 70 || l.SteadySuccesses != 70 || l.SteadySeconds < 0.6 || batch.Priority != "normal" {
		t.Errorf("priority %s, %+v", batch.Priority, l)
	}
}

func TestTheLargestResponseIsCapturedWholeInLittleMemory(t *testing.T) {
	const response = 100_000_000
	var results *archive.Archive
	var profiles []measured
	allocated := heaptest.Allocated(func() {
		results, profiles = sweepOpenSSL(t, "tls: hybrid\nrtt: 2ms\nlink: builtin\nresponse: 100MB\nrequests: 1\nwarmup: 0\nremeasure: 0\ntimeout: 60s")
	})
	if r := profiles[0].requests[0]; !r.OK || r.TapMissed != archive.Known(0) || r.ServerBytes.Value < response || allocated > response {
		t.Errorf("allocated %d bytes for %+v", allocated, r)
	}
	batch := profiles[0].batches[0]
	client, server := results.CapturePaths(batch)
	for _, path := range []string{client, server} {
		if info, err := os.Stat(path); err != nil || info.Size() < response {
			t.Errorf("%s is not whole: %v", path, err)
		}
	}
	check(t, results.CheckCaptures(batch))
	if want := map[bool]string{true: "real-time", false: "denied"}[realtime.Allowed()]; batch.Priority != want {
		t.Errorf("priority %q, want %q", batch.Priority, want)
	}
}

func TestLanesOpenOnlyAsMemoryAllows(t *testing.T) {
	admitted := func(r *room, j job) (lanes int) {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		for ; lanes < mostLanes; lanes++ {
			if _, err := r.enter(ctx, j); err != nil {
				break
			}
		}
		return lanes
	}
	for text, want := range map[string]int{"response: page": mostLanes, "response: 50MB": 3} {
		if got := admitted(newRoom(), planOf(t, text).jobs()[0]); got != want {
			t.Errorf("%s: %d lanes, want %d", text, got, want)
		}
	}
	r, own := newRoom(), planOf(t, "response: page").jobs()[0]
	own.profile.ServerCommand = []string{"server"}
	if got := admitted(r, own); got != 1 {
		t.Errorf("%d lanes before a user's server has answered", got)
	}
	r.learn(own.profile, 50e6)
	if got := admitted(r, own); got != 3 {
		t.Errorf("%d more lanes once it has sent 50 MB", got)
	}
}

func TestTheEstimateAllowsForBandwidthAndSize(t *testing.T) {
	const serial = "requests: 10\nwarmup: 0\nlanes: 1\ntimeout: 30m\nresponse: 1MB\n"
	for text, seconds := range map[string]float64{"bandwidth: 10kbit": 800, "network: mobile-2g": 29, "uplink_bandwidth: 10kbit": 18} {
		plan := planOf(t, serial+text)
		if each := plan.duration().Seconds() / 10 / float64(len(plan.profiles)); each < seconds || each > 1.5*seconds {
			t.Errorf("%s: %.0f s a request, want a little over %.0f", text, each, seconds)
		}
		// Both taps keep the first three requests.
		if bytes := plan.profileBytes(&plan.profiles[0]); bytes < 6e6 || bytes > 7.5e6 {
			t.Errorf("%s: %.0f bytes", text, bytes)
		}
	}
}
