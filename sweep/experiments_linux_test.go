package sweep

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis/inspect"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/sweep/grid"
)

// builtin runs a slice of a built-in grid with a few requests, and returns the profiles that it measured.
func builtin(t *testing.T, name, only string, requests int, more ...grid.Override) (*archive.Archive, []measured) {
	t.Helper()
	need.Root(t)
	stacktest.OpenSSL(t)
	more = append(more, grid.Override{Key: "requests", Value: strconv.Itoa(requests)}, grid.Override{Key: "warmup", Value: "1"}, grid.Override{Key: "remeasure", Value: "0"})
	plan := load(t, name+".yaml", strings.Fields(only), more...)
	out := filepath.Join(t.TempDir(), "out")
	check(t, plan.Run(t.Context(), Options{Out: out, Strict: true}))
	results, profiles := readBack(t, out)
	for _, p := range profiles {
		for _, r := range p.requests {
			if !r.OK || r.Unconfirmed != "" {
				t.Errorf("%s: request %d: error %q, unconfirmed %q", p.ID, r.Index, r.Error, r.Unconfirmed)
			}
		}
	}
	return results, slices.DeleteFunc(profiles, func(p measured) bool { return len(p.batches) == 0 })
}

func TestBaselineSplitsEachRequestByPhase(t *testing.T) {
	t.Parallel()
	_, profiles := builtin(t, "baseline", "stack=openssl-3.5.0", 2)
	for _, p := range profiles {
		if r := p.requests[0]; r.Group != p.Axes["group"] || r.Startup.Value <= 0 || r.Handshake.Value <= 0 {
			t.Errorf("%s: %+v", p.ID, r)
		}
	}
	if len(profiles) < 4 {
		t.Errorf("%d configurations, want the four of the paper's Tables 2 and 5", len(profiles))
	}
}

func TestPrimitivesAreTimedBesideConnections(t *testing.T) {
	t.Parallel()
	_, profiles := builtin(t, "primitives", "stack=openssl-3.5.0 tls=hybrid primitive=none,group", 2, grid.Override{Key: "timings", Value: "1"})
	var seen []string
	for _, p := range profiles {
		for _, operation := range p.batches[0].Operations {
			if len(operation.Micros) == 1 && operation.Micros[0] > 0 {
				seen = append(seen, operation.Name)
			}
		}
		for _, r := range p.requests[:min(len(p.requests), 1)] {
			seen = append(seen, fmt.Sprint(p.Axes["response"], r.TTFB.Known, r.Total.Known))
		}
	}
	if slices.Sort(seen); !slices.Equal(seen, []string{"decaps", "encaps", "keygen", "nonefalse true", "pagetrue true"}) {
		t.Errorf("measured %q", seen)
	}
}

func TestPacketizationGivesThePapersTable6(t *testing.T) {
	t.Parallel()
	type column struct {
		segments                 [3]int
		hello, certificateVerify int
	}
	table6 := map[string]column{
		"X25519 rsa2048": {[3]int{4, 4, 5}, 122, 281}, "X25519MLKEM768 rsa2048": {[3]int{5, 5, 5}, 1210, 281},
		"MLKEM768 rsa2048": {[3]int{5, 5, 5}, 1178, 281}, "X25519 mldsa65": {[3]int{10, 12, 12}, 122, 3334},
		"MLKEM768 mldsa65": {[3]int{11, 13, 13}, 1178, 3334},
	}
	results, profiles := builtin(t, "packetization", "stack=openssl-3.5.0", 1)
	for _, p := range profiles {
		want, r := table6[p.Axes["group"]+" "+p.Axes["cert"]], p.requests[0]
		connection, err := inspect.Replay(results, p.batches[0], r)
		check(t, err)
		lengths := map[string]int{}
		for _, m := range connection.TLS.Messages {
			lengths[m.Name] = m.Length
		}
		segments := want.segments[slices.Index([]string{"1500", "1400", "1280"}, p.Axes["mtu"])]
		if got := r.ServerPayloadSegments.Value - r.ServerRetransmissions.Value; got != segments || lengths["ServerHello"] != want.hello || lengths["CertificateVerify"] != want.certificateVerify {
			t.Errorf("%s: %d segments and %v, want %+v", p.ID, got, lengths, want)
		}
	}
	if len(profiles) != 15 {
		t.Errorf("%d profiles, want 15", len(profiles))
	}
}

func TestConcurrencyKeepsItsWorkersBusy(t *testing.T) {
	t.Parallel()
	_, profiles := builtin(t, "concurrency", "stack=openssl-3.5.0 tls=hybrid workers=1,10", 20)
	for _, p := range profiles {
		load := p.batches[0].Load
		if strconv.Itoa(load.PeakOpen) != p.Axes["workers"] || load.ClientCores <= 0 || load.ServerCores <= 0 {
			t.Errorf("%s: %+v", p.ID, load)
		}
		for _, r := range p.requests {
			if r.Group != "X25519MLKEM768" || !r.Handshake.Known {
				t.Errorf("%s: request %d was not found on the wire", p.ID, r.Index)
			}
		}
	}
}

func TestARateThatTheGeneratorCannotHoldIsCalledOut(t *testing.T) {
	t.Parallel()
	stacktest.Nginx(t)
	if runtime.NumCPU() < 2 {
		need.Missing(t, "rate.yaml pins its ends to two CPUs")
	}
	// One connection of at least 60 ms at a time cannot make 100 a second.
	_, profiles := builtin(t, "rate", "rate=100 tls=hybrid", 10, grid.Override{Key: "rtt", Value: "20ms"}, grid.Override{Key: "connections", Value: "1"})
	last := profiles[0].requests[9]
	if load := profiles[0].batches[0].Load; !strings.Contains(load.Generator, "connections were open") || last.StartLag.Value < 9*50 || last.TTFB.Value < last.StartLag.Value+60 {
		t.Errorf("%+v, and the last request %+v", load, last)
	}
}

func TestEachKindOfSessionIsConfirmedOnTheWire(t *testing.T) {
	t.Parallel()
	stacktest.Nginx(t)
	_, profiles := builtin(t, "resumption", "tls=hybrid rtt=1ms", 30)
	for _, p := range profiles {
		kinds, want := map[string]bool{}, []string{p.Axes["session"]}
		for _, r := range p.requests {
			kinds[r.WireSession] = true
		}
		if strings.Contains(want[0], "%") {
			want = []string{"fresh", "resumed"}
		}
		if len(kinds) != len(want) || !kinds[want[0]] || !kinds[want[len(want)-1]] {
			t.Errorf("%s: the wire shows %v", p.ID, kinds)
		}
	}
	if len(profiles) != 5 {
		t.Errorf("%d kinds of session, want 5", len(profiles))
	}
}

func TestPayloadsHaveTheirSize(t *testing.T) {
	t.Parallel()
	stacktest.Nginx(t)
	_, profiles := builtin(t, "payload", "tls=hybrid", 2)
	for _, p := range profiles {
		size, err := strconv.Atoi(p.Axes["response"])
		check(t, err)
		if r := p.requests[1]; r.ServerBytes.Value < size || r.ServerRetransmissions.Value == 0 && r.ServerBytes.Value > size*101/100+12000 {
			t.Errorf("%s: the server sent %d bytes", p.ID, r.ServerBytes.Value)
		}
	}
}

func TestOnlyLongChainsFillTheInitialWindow(t *testing.T) {
	t.Parallel()
	_, profiles := builtin(t, "chains", "rtt=148ms", 1)
	checked := 0
	for _, p := range profiles {
		chain := p.Axes["cert"]
		if !strings.HasPrefix(chain, "mldsa65") {
			continue
		}
		waited := slices.ContainsFunc(p.requests[0].Waits, func(w archive.Wait) bool { return w.Cause == capture.CauseCongestionWindow })
		if checked++; waited != (chain != "mldsa65" && p.Axes["initcwnd"] == "10") {
			t.Errorf("%s at initcwnd %s: waits %+v", chain, p.Axes["initcwnd"], p.requests[0].Waits)
		}
	}
	if checked != 6 {
		t.Errorf("%d ML-DSA-65 profiles, want three chains at two windows", checked)
	}
}

func TestMutualTLSAndRetryAreConfirmedOnTheWire(t *testing.T) {
	t.Parallel()
	stacktest.Nginx(t)
	_, profiles := sweepText(t, "stack: [openssl-3.5.0, nginx]\nclient_stack: openssl-3.5.0\ntls: fullpqc\nclient: [s_client, persistent]\n"+
		"mutual: true\nhrr: true\nwarmup: 0\nrequests: 1\nremeasure: 0")
	for _, p := range profiles {
		if r := p.requests[0]; !r.OK || r.WireFeatures != "hrr+mutual" {
			t.Errorf("%s: %q, features %q", p.ID, r.Error, r.WireFeatures)
		}
	}
}

func TestWhatAStackCannotDoIsAGapWithItsReason(t *testing.T) {
	t.Parallel()
	need.Root(t)
	stacktest.OpenSSL(t)
	var log strings.Builder
	out := filepath.Join(t.TempDir(), "out")
	plan := planOf(t, "stack: openssl-3.5.0\ntls: {plain: {group: X25519, cert: ed25519}, hash: {group: X25519, cert: slhdsa-sha2-128f}}\n"+
		"compression: [false, true]\nclient: persistent\nsession: [fresh, 0rtt]\nwarmup: 0\nrequests: 1")
	check(t, plan.Run(t.Context(), Options{Out: out, Log: &log}))
	results, _ := readBack(t, out)
	gaps := 0
	for _, gap := range results.Runs[0].Gaps {
		gaps += len(gap.Profiles)
	}
	for _, want := range []string{"compression", "nginx", "chain: ["} {
		if !strings.Contains(log.String(), want) || gaps != 7 {
			t.Errorf("%d gaps, and no word of %q in:\n%s", gaps, want, &log)
		}
	}
}
