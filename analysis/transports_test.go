package analysis

import (
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis/experiment"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/archivetest"
)

// withTail makes 1,000 requests of a median time, of which some take a second more and some fail.
func withTail(axes string, median float64, slow, failed int) archivetest.Profile {
	times := func(n int, ms float64) []archive.Request {
		return slices.Repeat([]archive.Request{{OK: true, TTFB: archive.Known(ms)}}, n)
	}
	requests := slices.Concat(times(1000-slow-failed, median), times(slow, median+1000), slices.Repeat([]archive.Request{{Error: "timeout"}}, failed))
	for i := range requests {
		requests[i].Index = i
	}
	return archivetest.Profile{Axes: "rtt_ms=50,loss_pct=2," + axes, Batch: archive.Batch{Requests: requests}}
}

func TestATransportDoesNotWinTheTailByFailing(t *testing.T) {
	const tcp, quic = "transport=tcp,initcwnd=10,tls=", "transport=quic,initcwnd=n/a,tls="
	s := studyOf(t,
		withTail(tcp+"classical", 150, 40, 0), withTail(quic+"classical", 100, 0, 0),
		withTail(tcp+"hanging", 150, 40, 0), withTail(quic+"hanging", 100, 0, 40),
		withTail(tcp+"alike", 150, 10, 0), withTail(quic+"alike", 150, 10, 0))
	wantCells(t, s, "transports", "shorter_tail", "quic", "tcp", "cannot tell")
	wantCells(t, s, "transports", "p99_difference_ms", "-1050", "-1050", "0")
	wantPhrases(t, cellsIn(s, "findings", "finding")[0], "Of 3 pairs with loss, QUIC had the shorter tail in 1 and TCP in 1; in 1 the data cannot tell. That counts as slowest the failures in those pairs: 0 on TCP and 40 on QUIC.")
	for i, predicted := range cellsIn(s, "profiles", "one_second_predicted_pct") {
		if onQUIC := i%2 == 1; onQUIC != (predicted == "") {
			t.Errorf("row %d has the SYN prediction %q", i, predicted)
		}
	}
	wantPhrases(t, exported(t, s, "classes", "text"), "QUIC has no prediction")
	if syn := exported(t, s, "syn", "csv"); strings.Contains(syn, "quic") {
		t.Errorf("a QUIC row is tested for lost SYNs:\n%s", syn)
	}
}

func TestQUICStandsBesideEachOfTCPsWindows(t *testing.T) {
	s := studyOf(t, withTail("transport=tcp,initcwnd=10", 200, 0, 0), withTail("transport=tcp,initcwnd=20", 150, 0, 0), withTail("transport=quic,initcwnd=n/a", 160, 0, 0))
	wantCells(t, s, "transports", "initcwnd", "10", "20")
	wantCells(t, s, "transports", "p50_difference_ms", "-40", "10")
	wantCells(t, s, "profiles", "initcwnd", "10", "20", "")
	figures, err := experiment.Figures(s.computed)
	if err != nil || !slices.ContainsFunc(figures, func(f figure.Figure) bool {
		return f.Name == "transports" && strings.Contains(f.Caption, "initial window 10")
	}) {
		t.Errorf("no figure sets QUIC beside one window: %v", err)
	}
}
