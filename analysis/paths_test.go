package analysis_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/archive"
)

// alike makes a study in which each profile has 400 requests like one.
func alike(t *testing.T, link string, axes []string, requests ...archive.Request) *analysis.Study {
	t.Helper()
	var profiles []archive.Profile
	var batches []archive.Batch
	for i, pairs := range axes {
		id := strconv.Itoa(i)
		b := batch(id, slices.Repeat(requests[i:i+1], 400)...)
		b.Link = link
		profiles, batches = append(profiles, planned(id, 400, pairs)), append(batches, b)
	}
	return study(t, profiles, batches...)
}

func TestPathsSayWhatSurvived(t *testing.T) {
	sound := archive.Request{OK: true, TTFB: archive.Known(160.0), Cause: "none", RoundTrips: archive.Known(3)}
	vanished := archive.Request{Cause: "mtu-black-hole", Diagnosis: "the ClientHello vanished", ServerRestarted: true, LinkPackets: archive.Known(9), LinkDrops: archive.Known(4)}
	reset := archive.Request{Cause: "connection-reset", Diagnosis: "a reset came", ServerRestarted: true}
	const whole = "loss_pct=0 path_mtu=same icmp=on middlebox=none "
	s := alike(t, "builtin", []string{
		whole + "path_mtu=1280 icmp=off", whole + "path_mtu=1280", whole + "path_mtu=1280 icmp=off tls=classical", whole + "middlebox=reset", whole,
	}, vanished, sound, sound, reset, reset)
	wantColumns(t, s, "paths", map[string]string{
		"survived": "no,yes,yes,no,no", "successes": "0,400,400,0,0", "p50_ms": ",160,160,,",
		"cause": "mtu-black-hole,none,none,connection-reset,connection-reset", "diagnosis": "the ClientHello vanished,,,a reset came,a reset came",
		"flags": ",,,,server-restarted", // no middlebox explains the last
	})
	wantColumns(t, s, "profiles", map[string]string{"round_trips": ",3,3,,"})
	wantFindings(t, s, "Requests failed on 3 of 4 paths", "With path_mtu=1280 icmp=off: hybrid failed (most often mtu-black-hole); classical survived.", "survived with path_mtu=1280.")
	if got := written(t, s, "summary", "text"); strings.Count(got, "a reset came") != 1 || !strings.Contains(got, "400 failures of hybrid: the ClientHello vanished.") {
		t.Error(got)
	}
	var page strings.Builder
	if must(t, s.WriteReport(&page)); !strings.Contains(page.String(), "Survival on each path") {
		t.Error("the report has no paths")
	}
	wantColumns(t, alike(t, "builtin", []string{whole}, sound), "paths", map[string]string{"survived": ""})
}

func TestChainsPreferCountedRoundTrips(t *testing.T) {
	slow := archive.Request{OK: true, TTFB: archive.Known(185.0), Startup: archive.Known(10.0)}
	counted := slow
	counted.RoundTrips = archive.Known(3)
	s := alike(t, "builtin", []string{"initcwnd=10", "initcwnd=20"}, counted, slow)
	wantColumns(t, s, "chains", map[string]string{"round_trips": "3,3.5", "basis": "packets,timing"})
}

func TestTheDirectLayoutsCountsGiveNoLossRate(t *testing.T) {
	r := archive.Request{OK: true, TTFB: archive.Known(160.0), LinkPackets: archive.Known(10000), LinkDrops: archive.Known(50)}
	s := alike(t, "netem", []string{"layout=routed", "layout=direct"}, r, r)
	wantColumns(t, s, "profiles", map[string]string{"measured_loss_pct": "0.5,"})
	if routed, direct, _ := strings.Cut(column(t, s, "profiles", "flags"), ","); !strings.Contains(routed, "loss-mismatch") || strings.Contains(direct, "loss-mismatch") {
		t.Errorf("the flags are %q and %q", routed, direct)
	}
}

func TestPredictionsAndAlarmsAllowForTheNetwork(t *testing.T) {
	for _, c := range []struct {
		axes, link, reason string
		drops              int
		wireRTT            float64
		predicted, flags   string
	}{
		{"", "builtin", "", 3, 50, "1.99", "loss-mismatch"},
		{"uplink_loss_pct=5", "builtin", "", 3, 50, "5.95", ""},
		{"uplink_loss_pct=5", "builtin", "", 7, 50, "5.95", "loss-mismatch"},
		{"uplink_loss_pct=5", "builtin", "", 0, 50, "5.95", "loss-mismatch"},
		{"burst=4", "builtin", "", 3, 50, "", ""},
		{"bandwidth_mbit=10", "builtin", "loss", 3, 50, "1.99", "loss-mismatch"},
		{"bandwidth_mbit=10", "builtin", "overflow", 3, 50, "", ""},
		{"bandwidth_mbit=10 queue=20", "netem", "", 3, 50, "", ""},
		{"bandwidth_mbit=10 queue=200", "netem", "", 1, 50, "1.99", ""},
		{"", "builtin", "", 1, 58, "1.99", "rtt-mismatch"},
		{"jitter_ms=5", "builtin", "", 1, 58, "1.99", ""},
		{"jitter_ms=5", "builtin", "", 1, 70, "1.99", "rtt-mismatch"},
		{"uplink_bandwidth_mbit=1", "builtin", "", 1, 58, "1.99", ""},
		{"reorder_pct=60", "builtin", "", 1, 25, "1.99", ""},
	} {
		t.Run(c.axes, func(t *testing.T) {
			s := alike(t, c.link, []string{c.axes}, archive.Request{
				OK: true, TTFB: archive.Known(160.0), WireRTT: archive.Known(c.wireRTT),
				LinkPackets: archive.Known(100), LinkDrops: archive.Known(c.drops), Drops: []archive.Drop{{Reason: c.reason}},
			})
			wantColumns(t, s, "profiles", map[string]string{"one_second_predicted_pct": c.predicted})
			wantColumns(t, s, "syn", map[string]string{"predicted_pct": c.predicted})
			if c.predicted == "5.95" {
				wantFindings(t, s, "at 1% loss (5% towards the server)", "chance would give 5.95%")
			}
			if got := strings.TrimSpace(strings.TrimSuffix(column(t, s, "profiles", "flags"), "p99-straddles")); got != c.flags {
				t.Errorf("the flags are %q, want %q", got, c.flags)
			}
		})
	}
}
