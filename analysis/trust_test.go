package analysis_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/archive"
)

func TestSupersededAttemptsAreListedAndNeverCounted(t *testing.T) {
	attempt := func(profile string, number int, reason string, ttfb, wait float64) archive.Batch {
		b := batch(profile, timed(ttfb, ttfb)...)
		b.Attempt, b.Disturbed = number, reason
		b.Requests[0].RunQueueWait, b.Requests[0].LinkLate, b.Requests[0].Disturbed = archive.Known(wait), archive.Known(0.25), reason != ""
		b.Requests[1].Index = 1
		return b
	}
	dir := t.TempDir()
	w, err := archive.Create(dir, archive.Manifest{Profiles: []archive.Profile{planned("p", 2, ""), planned("q", 2, "mtu=1280"), planned("old", 1, "mtu=1400")}})
	must(t, err)
	must(t, errors.Join(w.AddRun(archive.Run{ID: "first"}),
		w.AddBatch(attempt("p", 1, "", 100, 0.07), archive.Captures{}, archive.Attempt{Batch: attempt("p", 0, "the link ran late", 900, 80)})))
	s, err := analysis.Load(dir)
	must(t, err)
	const trusted = "trusts this run: it had 1 of 1 batch measured again, found none still disturbed, and marked 0 of 2 requests; at p99, a request waited 0.07 ms"
	if got := written(t, s, "validity", "json"); !strings.Contains(got, trusted) {
		t.Errorf("validity does not trust the run: %s", got)
	}

	must(t, errors.Join(w.AddBatch(attempt("q", 0, "no CPU", 130, 30), archive.Captures{}), w.AddBatch(batch("old", timed(5)...), archive.Captures{}), w.Close()))
	s, err = analysis.Load(dir)
	must(t, err)
	wantColumns(t, s, "profiles", map[string]string{
		"p50_ms": "100,130,5", "remeasured_batches": "1,0,", "disturbed_requests": "0,1,", "flags": "few-samples,disturbed few-samples,few-samples",
	})
	wantColumns(t, s, "requests", map[string]string{"run_queue_wait_ms": "0.07,,30,,", "disturbed": "false,false,true,false,false"})
	wantColumns(t, s, "superseded", map[string]string{"ttfb_ms": "900,900", "attempt": "1,1", "reason": "the link ran late,the link ran late"})
	const sentence = "distrusts 1 profile, flagged disturbed: it had 1 of 2 batches measured again, found 1 still disturbed, and marked 1 of 4 requests; " +
		"at p99, a request waited 30.00 ms for a CPU and had a packet leave the link 0.25 ms late."
	for _, name := range []string{"validity", "findings"} {
		if got := written(t, s, name, "json"); !strings.Contains(got, sentence) {
			t.Errorf("%s does not say how far to trust the run: %s", name, got)
		}
	}
	wantColumns(t, s, "summary", map[string]string{"flags": ",disturbed,"})
}

func TestFindingsAreFew(t *testing.T) {
	g := oneCondition(0)
	g.TLS, g.LossPcts, g.Repeats, g.Requests = []string{"classical", "b", "c", "d", "e"}, []float64{0, 0.5, 2}, 2, 300
	lines := strings.Split(strings.TrimSpace(written(t, synthetic(t, g), "findings", "csv")), "\n")[1:]
	warning := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "Too few successes") })
	if len(lines) > 8 || warning != len(lines)-1 {
		t.Errorf("want at most 8 findings, the warnings last:\n%s", strings.Join(lines, "\n"))
	}
}
