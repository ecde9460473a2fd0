package grid

import (
	"strings"
	"testing"
)

func TestEveryBatchOfALoadCanReachIt(t *testing.T) {
	for text, want := range map[string]struct{ batches, least int }{
		"workers: 200\nrequests: 400":            {1, 400},
		"workers: 200\nrequests: 4100":           {2, 2050},
		"workers: 10000\nrequests: 20001":        {2, 10000},
		"rate: 100\nrequests: 7000":              {2, 3500},
		"workers: 10\nrequests: 100\nbatch: 50":  {2, 50},
		"workers: none\nrequests: 101\nrtt: 1ms": {3, 1},
	} {
		g := mustParse(t, "stack: go\ntls: hybrid\n"+text)
		p := g.Profiles[0]
		spans := g.Spans(p, g.Planned(p))
		if last := spans[len(spans)-1]; len(spans) != want.batches || last.First+last.Requests != g.Requests {
			t.Errorf("%q: %d batches", text, len(spans))
		}
		for i, span := range spans {
			if size := span.Requests; size < want.least || size > maxLoadBatch {
				t.Errorf("%q: batch %d has %d requests", text, i, size)
			}
		}
	}
}

func TestWhatCannotBeMeasuredIsRefusedWithItsRemedy(t *testing.T) {
	for text, remedy := range map[string]string{
		"workers: 200":                                    "raise requests to 600",
		"workers: 200\nrequests: 400\nbatch: 50":          "leave batch out",
		"workers: 200\nrequests: 450\nbatch: 200":         "a batch of 50 requests",
		"rate: 100\nrtt: 300ms\nrequests: 200\nbatch: 50": "leave batch out",
		"network: mobile-2g\nresponse: 200kB":             "raise timeout to 17s",
		"bandwidth: 10kbit\nresponse: 1MB":                "takes at least 13m56",
		"rtt: 300ms\nresponse: 100MB":                     "raise timeout",
		"network: mobile-2g\nresponse: 20kB":              "",
		"uplink_bandwidth: 10kbit\nresponse: 1MB":         "",
	} {
		g, err := parse("g.yaml", []byte("stack: go\ntls: hybrid\n"+text), nil)
		if err == nil {
			err = g.CheckWorkers(g.Profiles)
		}
		if (err == nil) != (remedy == "") || err != nil && !strings.Contains(err.Error(), remedy) {
			t.Errorf("%q: got %v, want %q", text, err, remedy)
		}
	}
}
