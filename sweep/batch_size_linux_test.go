package sweep

import (
	"os"
	"testing"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/heaptest"
	"github.com/pqlab/pqlab/internal/realtime"
)

func TestAllWorkersRunAtOnceWithTheDefaultBatch(t *testing.T) {
	t.Parallel()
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
