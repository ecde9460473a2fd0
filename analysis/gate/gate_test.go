package gate_test

import (
	"encoding/xml"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis/gate"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/archivetest"
	"github.com/pqlab/pqlab/internal/expect"
)

// measured is a profile whose successes spread evenly over 10 ms from a time.
func measured(axes string, successes, failures int, fromMS float64, roundTrips int) archivetest.Profile {
	p := archivetest.Profile{Axes: axes}
	for i := range successes + failures {
		r := archive.Request{Index: i, Error: "timeout", Diagnosis: "the hello <vanished>"}
		if i < successes {
			r = archive.Request{Index: i, OK: true, TTFB: archive.Known(fromMS + 10*float64(i)/float64(successes)), Group: "X25519"}
			r.RoundTrips = archive.Optional[int]{Value: roundTrips, Known: roundTrips > 0}
		}
		p.Batch.Requests = append(p.Batch.Requests, r)
	}
	return p
}

func gateOf(t *testing.T, dir string, limits ...expect.Limit) gate.Gate {
	t.Helper()
	a, err := archive.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	g := gate.Gate{Limits: limits, Plan: a.Manifest, Selected: map[string]string{}}
	for _, p := range a.Manifest.Profiles {
		g.Selected[p.ID] = p.Axes["tls"]
	}
	return g
}

func judge(t *testing.T, g gate.Gate, dir string) gate.Outcome {
	t.Helper()
	outcome, err := g.Judge(dir, "absent")
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func TestVerdicts(t *testing.T) {
	dir := archivetest.WriteProfiles(t,
		measured("tls=classical,rtt_ms=9", 400, 0, 900, 9), measured("tls=classical", 400, 0, 100, 3),
		measured("tls=slow", 400, 0, 150, 4), measured("tls=few", 3, 0, 100, 3), measured("tls=flaky", 398, 2, 100, 3),
		measured("tls=failing", 380, 20, 100, 3), measured("tls=dead", 0, 3, 0, 0), measured("tls=blind", 9, 0, 100, 0),
		measured("tls=alone,mtu=1280", 9, 0, 100, 3))
	for _, c := range []struct {
		tls, measure string
		most         float64
		versus       string
		verdict      gate.Verdict
		phrase       string
	}{
		{"slow", expect.P99, 160, "", gate.Met, "measured 159.88 ms"},
		{"slow", expect.P99, 120, "", gate.Unmet, "unmet: slow: p99 at most 120 ms (line 7): measured 159.88 ms (95% interval"},
		{"slow", expect.P50, 155.2, "", gate.Undecided, "straddles the limit; about"},
		{"few", expect.P99, 5000, "", gate.Undecided, "too small to bound it; about 368 requests"},
		{"few", expect.P99, 50, "", gate.Unmet, "up)"},
		{"flaky", expect.P99, 5000, "", gate.Undecided, "failures could hide in the tail"},
		{"flaky", expect.P95, 5000, "", gate.Met, ""},
		{"failing", expect.P99, 5000, "", gate.Unmet, "among the failures; 20 of 400 failed with: the hello <vanished>"},
		{"dead", expect.P50, 5000, "", gate.Unmet, "every request failed"},
		{"flaky", expect.Failures, 2, "", gate.Met, ""},
		{"flaky", expect.Failures, 1, "", gate.Unmet, "2 of 400 requests failed"},
		{"few", expect.FailuresPct, 0, "", gate.Met, ""},
		{"few", expect.FailuresPct, 1, "", gate.Undecided, "about 368 requests"},
		{"slow", expect.FailuresPct, 1, "", gate.Met, ""},
		{"failing", expect.FailuresPct, 1, "", gate.Unmet, "measured 5%"},
		{"few", expect.RoundTrips, 3, "", gate.Met, ""},
		{"slow", expect.RoundTrips, 3, "", gate.Unmet, "measured 4"},
		{"blind", expect.RoundTrips, 3, "", gate.Undecided, "no count"},
		{"slow", expect.P50, 55, "classical", gate.Met, ""},
		{"slow", expect.P99, 45, "classical", gate.Unmet, "over classical (line 7): measured +50 ms"},
		{"slow", expect.P50, 50.2, "classical", gate.Undecided, "requests may decide"},
		{"few", expect.P50, 500, "classical", gate.Undecided, "about 6 requests"},
		{"flaky", expect.P99, 500, "classical", gate.Undecided, "failures could hide"},
		{"slow", expect.P99, 10, "failing", gate.Unmet, ""},
		{"slow", expect.P50, 500, "dead", gate.Undecided, "nothing to compare with"},
		{"slow", expect.RoundTrips, 0, "classical", gate.Unmet, "measured +1"},
		{"failing", expect.FailuresPct, 1, "classical", gate.Unmet, "+5 points"},
		{"failing", expect.Failures, 18, "flaky", gate.Met, ""},
		{"alone", expect.P50, 500, "classical", gate.NotRun, "no classical profile under the same conditions"},
		{"nonesuch", expect.P50, 500, "", gate.NotRun, "covers no profile"},
	} {
		limit := expect.Limit{Where: map[string][]string{"tls": {c.tls}}, Measure: c.measure, Max: c.most, Versus: c.versus, Line: 7}
		got := judge(t, gateOf(t, dir, limit), dir)
		if len(got) != 1 || got[0].Verdict != c.verdict || !strings.Contains(got[0].String(), c.phrase) || got.Blocks() == (c.verdict == gate.Met) {
			t.Errorf("%s, %s: got %v, want %s with %q", c.tls, limit, []gate.Check(got), c.verdict, c.phrase)
		}
	}
}

func TestOnlySelectedAndCompleteProfilesCanPass(t *testing.T) {
	short := measured("tls=b", 9, 0, 100, 3)
	short.Missing = 1
	dir := archivetest.WriteProfiles(t, measured("tls=a", 9, 0, 100, 3), short, measured("tls=c", 9, 0, 100, 3))
	g := gateOf(t, dir, expect.Limit{Measure: expect.Group, Group: "x25519"}, expect.Limit{Measure: expect.Group, Group: "MLKEM768"},
		expect.Limit{Measure: expect.Failures, Where: map[string][]string{"tls": {"c"}}})
	delete(g.Selected, g.Plan.Profiles[2].ID)
	outcome := judge(t, g, dir)
	if got := outcome.String(); got != "1 unmet, 2 not run, 1 met, 1 skipped" || outcome[1].Detail != "only 9 of 10 requests were measured: absent" {
		t.Errorf("%s: %v", got, []gate.Check(outcome))
	}

	encoded, err := outcome.JUnit("a<b")
	var read struct {
		Tests    int        `xml:"tests,attr"`
		Errors   int        `xml:"errors,attr"`
		Failed   []struct{} `xml:"testsuite>testcase>failure"`
		InError  []struct{} `xml:"testsuite>testcase>error"`
		LeftOver []struct{} `xml:"testsuite>testcase>skipped"`
	}
	if err != nil || xml.Unmarshal(encoded, &read) != nil || read.Tests != 5 || read.Errors != 2 || len(read.Failed) != 1 || len(read.InError) != 2 || len(read.LeftOver) != 1 {
		t.Errorf("%v: %s", err, encoded)
	}

	g.Plan.Settings = map[string]string{"timeout": "10s"}
	if _, err := g.Judge(dir, "absent"); err == nil {
		t.Error("the archive of another grid was judged")
	}
}

// The true p95 is just over the limit, so a pass is an error that the interval should keep to 2.5%.
func TestALimitThatDoesNotHoldSeldomPasses(t *testing.T) {
	const profiles = 120
	random := rand.New(rand.NewPCG(8, 8))
	var all []archivetest.Profile
	for range profiles {
		p := measured("tls=a", 100, 0, 0, 3)
		for i := range p.Batch.Requests {
			p.Batch.Requests[i].TTFB = archive.Known(100 * random.Float64())
		}
		all = append(all, p)
	}
	dir := archivetest.WriteProfiles(t, all...)
	if outcome := judge(t, gateOf(t, dir, expect.Limit{Measure: expect.P95, Max: 94.9}), dir); len(outcome) != profiles || outcome.Count(gate.Met) > 6 {
		t.Error(outcome)
	}
}

func TestAnErrorThatManyProfilesShareIsPrintedOnce(t *testing.T) {
	outcome := gate.Outcome{{Verdict: gate.Unmet, Profile: "odd", Detail: "measured 4"}}
	for _, name := range strings.Fields("a b c d e") {
		outcome = append(outcome, gate.Check{Verdict: gate.NotRun, Profile: name, Detail: "the server did not start"})
	}
	if lines := outcome.Lines(); len(lines) != 2 || !strings.HasSuffix(lines[1], "the server did not start; the same for 4 more checks") {
		t.Errorf("got %q", lines)
	}
}
