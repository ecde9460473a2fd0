//go:build linux

package rig

import (
	"iter"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fullPQC opens a rig with a round trip of 100 ms, long beside a busy machine's pauses.
func fullPQC(t *testing.T, chain ...string) *Rig {
	t.Helper()
	need.Root(t)
	openssl, dir := stacktest.OpenSSL(t), t.TempDir()
	credentials, err := openssl.MakeCredentials(t.Context(), dir, append([]string{"mldsa65"}, chain...))
	check(t, err)
	delay := lab.Impairment{Delay: 50 * time.Millisecond}
	r, err := Open(t.Context(), Setup{
		Lab: lab.Config{Link: lab.Builtin, ToServer: delay, ToClient: delay}, Stack: openssl, Timeout: 10 * time.Second, Isolate: true,
		Endpoint: endpoint.Config{Group: "MLKEM768", Credentials: credentials, Verify: true}, Scratch: dir,
	})
	check(t, err)
	t.Cleanup(func() { check(t, r.Close()) })
	return r
}

// views explains one request from both taps, and from each alone without keys.
func views(result *Result) map[string]capture.Breakdown {
	views := map[string]capture.Breakdown{"both taps": result.Connection.Breakdown}
	for name, packets := range map[string]iter.Seq[capture.Packet]{"client's tap": result.ClientPackets, "server's tap": result.ServerPackets} {
		analyzer := capture.NewAnalyzer(func(c *capture.Connection) { views[name] = c.Breakdown })
		for packet := range packets {
			analyzer.Add(packet)
		}
		analyzer.Finish()
	}
	return views
}

func requireWait(t *testing.T, view string, b capture.Breakdown, want capture.Wait) {
	t.Helper()
	sum := b.Network + b.Processing
	for _, wait := range b.Waits {
		sum += wait.Cost
	}
	if sum != b.Total || b.Until != "first byte" {
		t.Errorf("%s: the parts of %+v add up to %v", view, b, sum)
	}
	if !slices.ContainsFunc(b.Waits, func(got capture.Wait) bool {
		return got.Cause == want.Cause && got.Packet == want.Packet && got.Recovery == want.Recovery && strings.Contains(got.Message, want.Message)
	}) {
		t.Errorf("%s: got %+v, want %+v", view, b.Waits, want)
	}
}

// kernelRecovery says which of its timers fired on a host, by the kernel's own counters.
func kernelRecovery(t *testing.T, host *lab.Host) string {
	t.Helper()
	var data []byte
	check(t, host.Do(func() (err error) {
		data, err = os.ReadFile("/proc/thread-self/net/netstat")
		return err
	}))
	lines := strings.Split(string(data), "\n")
	counted := func(name string) bool {
		return strings.Fields(lines[1])[slices.Index(strings.Fields(lines[0]), name)] != "0"
	}
	switch {
	case counted("TCPTimeouts"), counted("TCPSynRetrans"):
		return capture.RecoveryTimeout
	case counted("TCPLossProbes"):
		return capture.RecoveryTailLossProbe
	case counted("TCPFastRetrans"):
		return capture.RecoveryFastRetransmit
	}
	return ""
}

func TestEachLossIsNamedWithItsRecovery(t *testing.T) {
	const timeout, probe, fast = capture.RecoveryTimeout, capture.RecoveryTailLossProbe, capture.RecoveryFastRetransmit
	for drop, want := range map[string]capture.Wait{
		"syn":                           {Cause: "syn-lost", Packet: "syn", Recovery: timeout},
		"synack":                        {Cause: "synack-lost", Packet: "synack", Recovery: timeout},
		"client-data:1":                 {Cause: "client-data-lost", Packet: "client-data:1", Message: "ClientHello", Recovery: probe},
		"client-data:2":                 {Cause: "client-data-lost", Packet: "client-data:2", Message: "Finished", Recovery: fast},
		"client-data:3":                 {Cause: "client-data-lost", Packet: "client-data:3", Message: "ApplicationData", Recovery: probe},
		"server-data:3":                 {Cause: "server-data-lost", Packet: "server-data:3", Message: "Certificate", Recovery: fast},
		"server-data:8":                 {Cause: "server-data-lost", Packet: "server-data:8", Message: "Finished", Recovery: probe},
		"server-data:7,server-data:8":   {Cause: "server-data-lost", Packet: "server-data:7", Recovery: probe},
		"server-data:8,server-data:8@2": {Cause: "server-data-lost", Packet: "server-data:8", Recovery: timeout},
	} {
		t.Run(drop, func(t *testing.T) {
			t.Parallel()
			r := fullPQC(t)
			rules, err := lab.ParseDrops(drop)
			check(t, err)
			result, err := r.Request(t.Context(), lab.Trial{Drops: rules})
			check(t, err)
			sender := r.lab.Client
			if strings.HasPrefix(drop, "server") || drop == "synack" {
				sender = r.lab.Server
			}
			switch counted := kernelRecovery(t, sender); {
			case drop == "server-data:7,server-data:8" && counted == timeout:
				// Linux ignores the probe's SACK if it beats the shortest round trip so far (tcp_rack_advance).
				want.Recovery = timeout
			case counted != want.Recovery:
				t.Errorf("the kernel counted a %s, not a %s", counted, want.Recovery)
			}
			for view, breakdown := range views(result) {
				if view != "server's tap" || drop != "syn" { // that tap's time starts with the SYN that arrived
					requireWait(t, view, breakdown, want)
				}
			}
		})
	}
}

func TestAChainPastTheInitialWindowWaitsWithNoLoss(t *testing.T) {
	t.Parallel()
	result, err := fullPQC(t, "mldsa65", "mldsa65").Request(t.Context(), lab.Trial{})
	check(t, err)
	for view, breakdown := range views(result) {
		requireWait(t, view, breakdown, capture.Wait{Cause: capture.CauseCongestionWindow})
	}
}

func TestAStoppedServerIsBusyAndNotLossy(t *testing.T) {
	t.Parallel()
	r := fullPQC(t)
	check(t, r.server.cmd.Process.Signal(syscall.SIGSTOP))
	time.AfterFunc(time.Second, func() { _ = r.server.cmd.Process.Signal(syscall.SIGCONT) })
	result, err := r.Request(t.Context(), lab.Trial{})
	check(t, err)
	for view, breakdown := range views(result) {
		requireWait(t, view, breakdown, capture.Wait{Cause: capture.CauseServerBusy})
	}
}
