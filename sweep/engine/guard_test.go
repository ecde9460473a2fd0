package engine

import (
	"strings"
	"testing"

	"github.com/pqlab/pqlab/archive"
)

func TestTheGuardJudgesTheLabAndNotTheResult(t *testing.T) {
	ms := archive.Known[float64]
	for want, change := range map[string]func(r []archive.Request){
		"":                      func(r []archive.Request) { r[0].TTFB, r[1].Error = ms(4000), "timeout" },
		"waited 30 ms":          func(r []archive.Request) { r[0].RunQueueWait = ms(30) },
		"link ran 25 ms late":   func(r []archive.Request) { r[0].LinkLate, r[0].RunQueueWait = ms(25), ms(1) },
		"hypervisor took 50":    func(r []archive.Request) { r[0].Stolen = ms(50) },
		"missed 1 packet":       func(r []archive.Request) { r[0].TapMissed = archive.Known(1) },
		"3 of 20 requests were": func(r []archive.Request) { r[0].LinkLate, r[1].LinkLate, r[2].RunQueueWait = ms(6), ms(6), ms(6) },
	} {
		requests := make([]archive.Request, 20)
		change(requests)
		if got := guard(requests); !strings.Contains(got, want) || (got == "") != (want == "") || requests[0].Disturbed != (want != "") || requests[9].Disturbed {
			t.Errorf("the guard says %q and marks the first request %v, want %q", got, requests[0].Disturbed, want)
		}
	}
}
