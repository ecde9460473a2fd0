package gate_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis/gate"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/archivetest"
	"github.com/pqlab/pqlab/internal/expect"
)

// altered is 40 successes of about 105 ms and 3 round trips, of which the first n are changed.
func altered(axes string, n int, change func(*archive.Request)) archivetest.Profile {
	p := measured(axes, 40, 0, 100, 3)
	for i := range p.Batch.Requests {
		r := &p.Batch.Requests[i]
		if r.Startup, r.Status = archive.Known(80.0), archive.Known(200); i < n {
			change(r)
		}
	}
	return p
}

func TestNoLimitIsMetAgainstTheRecords(t *testing.T) {
	plain := func(axes string) archivetest.Profile { return altered(axes, 0, nil) }
	forBrowsers := func(name, group string) archivetest.Profile {
		p := plain("server_command=nginx,tls=" + name)
		p.Batch.BrowserGroup = group
		return p
	}
	loaded := func(name string, load archive.Load) archivetest.Profile {
		p := plain("workers=200,tls=" + name)
		p.Batch.Load = &load
		return p
	}
	blind := func(r *archive.Request) { *r = archive.Request{Index: r.Index, OK: true} }
	dir := archivetest.WriteProfiles(t, plain("tls=plain"), plain("tls=curve,group=P-384"), plain("tls=fallback,group=X25519MLKEM768"),
		altered("tls=old", 40, func(r *archive.Request) { r.Version, r.Unconfirmed = "TLS 1.2", "version" }),
		altered("tls=unresumed", 1, func(r *archive.Request) { r.WireSession, r.Unconfirmed = "fresh", "resumed" }),
		altered("tls=blind", 30, blind), altered("tls=blinks", 1, blind),
		altered("tls=missed", 30, func(r *archive.Request) { r.TapMissed = archive.Known(1) }),
		altered("tls=stalls", 30, func(r *archive.Request) { r.OK, r.Error = false, "timeout" }),
		altered("tls=gateway", 1, func(r *archive.Request) { r.OK, r.Status = false, archive.Known(502) }),
		measured("tls=dead", 0, 3, 0, 0), measured("tls=dead2", 0, 3, 0, 0), measured("tls=flaky", 39, 1, 100, 3),
		forBrowsers("agrees", "X25519"), forBrowsers("prefers", "P-256"), forBrowsers("refuses", "none"), forBrowsers("unasked", ""),
		loaded("full", archive.Load{PeakOpen: 200}), loaded("short", archive.Load{PeakOpen: 50}), loaded("starved", archive.Load{PeakOpen: 200, Generator: "no CPU"}))
	p50, trips, group := expect.Limit{Measure: expect.P50, Max: 200}, expect.Limit{Measure: expect.RoundTrips, Max: 3}, expect.Limit{Measure: expect.Group, Group: "X25519"}
	status := expect.Limit{Measure: expect.Status, Statuses: []int{200, 404}}
	versus := func(baseline, measure string, most float64) expect.Limit {
		return expect.Limit{Measure: measure, Max: most, Versus: baseline}
	}
	for _, c := range []struct {
		tls     string
		limit   expect.Limit
		verdict gate.Verdict
		phrase  string
	}{
		{"fallback", versus("plain", expect.RoundTrips, 0), gate.Undecided, "fallback was not measured as asked: the wire shows X25519, in 40 of 40"},
		{"plain", versus("fallback", expect.RoundTrips, 0), gate.Undecided, "fallback was not measured as asked"},
		{"fallback", expect.Limit{Measure: expect.Failures}, gate.Undecided, "the wire shows X25519"},
		{"fallback", expect.Limit{Measure: expect.P50, Max: 50}, gate.Unmet, "the wire shows X25519"},
		{"fallback", group, gate.Met, ""},
		{"old", p50, gate.Met, ""},
		{"curve", p50, gate.Met, ""},
		{"plain", versus("curve", expect.P50, 50), gate.Undecided, "curve was not measured as asked"},
		{"old", versus("plain", expect.P50, 50), gate.Undecided, "the wire shows TLS 1.2"},
		{"unresumed", trips, gate.Undecided, "partly fresh session, in 1 of 40"},

		{"blind", p50, gate.Undecided, "no time to first byte for 30 of the successes"},
		{"blind", expect.Limit{Measure: expect.P50, Max: 50}, gate.Undecided, ""},
		{"blind", trips, gate.Undecided, "no count of round trips for 30"},
		{"blind", versus("plain", expect.P50, 50), gate.Undecided, "for 30"},
		{"plain", versus("blind", expect.P50, 50), gate.Undecided, "for 30"},
		{"plain", versus("blind", expect.RoundTrips, 0), gate.Undecided, "for 30"},
		{"blinks", p50, gate.Met, ""},
		{"blinks", expect.Limit{Measure: expect.P50, Max: 50}, gate.Unmet, ""},
		{"blinks", group, gate.Undecided, "the packets of 1 show no group"},
		{"missed", trips, gate.Undecided, "for 30"},
		{"stalls", p50, gate.Unmet, "among the failures"},
		{"dead", versus("dead2", expect.Failures, 0), gate.Unmet, "every request failed"},
		{"flaky", versus("dead", expect.Failures, 0), gate.Undecided, "nothing to compare with"},

		{"plain", expect.Limit{Measure: expect.P50, Max: 30}, gate.Unmet, ""},
		{"plain", expect.Limit{Measure: expect.P50, Max: 30, WithoutStartup: true}, gate.Met, "p50 without start-up at most 30 ms (line 0): measured 24.88 ms"},
		{"flaky", expect.Limit{Measure: expect.P50, Max: 500, WithoutStartup: true}, gate.Undecided, "no time from the first SYN"},

		{"plain", status, gate.Met, "status 200 or 404 (line 0): status 200 in 40 of 40"},
		{"gateway", status, gate.Unmet, "status 502 in 1"},
		{"dead", status, gate.Unmet, "no response in 3"},
		{"blinks", status, gate.Undecided, "no status that could be read in 1"},

		{"agrees", group, gate.Met, ""},
		{"prefers", group, gate.Unmet, "both X25519MLKEM768 and X25519, got P-256"},
		{"refuses", group, gate.Unmet, "was refused"},
		{"unasked", group, gate.Undecided, "does not record"},

		{"full", p50, gate.Met, ""},
		{"short", p50, gate.Undecided, "at most 50 of its 200 workers"},
		{"starved", p50, gate.Undecided, "bottleneck: no CPU"},
	} {
		c.limit.Where = map[string][]string{"tls": {c.tls}}
		got := judge(t, gateOf(t, dir, c.limit), dir)
		if len(got) != 1 || got[0].Verdict != c.verdict || !strings.Contains(got[0].String(), c.phrase) || got.WantsRequests() {
			t.Errorf("%s, %s: got %q, want %s with %q", c.tls, c.limit, got[0], c.verdict, c.phrase)
		}
	}
	if !judge(t, gateOf(t, dir, expect.Limit{Measure: expect.P99, Max: 200}), dir).WantsRequests() {
		t.Error("40 requests cannot bound p99, and more would")
	}
}

func TestMeasuringABatchAgainHidesNoFailure(t *testing.T) {
	first, second := measured("", 8, 2, 100, 3).Batch, measured("", 10, 0, 100, 3).Batch
	first.Profile, first.Run, first.Disturbed = "p", "run", "the link ran late"
	second.Profile, second.Run, second.Attempt = "p", "run", 1
	dir := t.TempDir()
	w, err := archive.Create(dir, archive.Manifest{Profiles: []archive.Profile{{ID: "p", Requests: 10, Batches: 1}}})
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(w.AddRun(archive.Run{ID: "run"}), w.AddBatch(second, archive.Captures{}, archive.Attempt{Batch: first}), w.Close()); err != nil {
		t.Fatal(err)
	}
	got := judge(t, gateOf(t, dir, expect.Limit{Measure: expect.Failures, Max: 1}, expect.Limit{Measure: expect.Failures, Max: 2}), dir)
	if got[0].Verdict != gate.Undecided || !strings.Contains(got[0].Detail, "2 more did") || got[1].Verdict != gate.Met {
		t.Errorf("%q and %q", got[0], got[1])
	}
}
