package sweep

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis/inspect"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/cause"
	"github.com/pqlab/pqlab/internal/stacktest"
)

// verdicts counts how often a cause was borne out.
type verdicts struct {
	// lossesOnly judges just the waits that name a packet, so that a busy machine changes nothing.
	lossesOnly                 bool
	delayed, right, rightAlone int
	// standing is a cause that the profile's median request waits for too. One such wait delayed nothing.
	standing string
}

func (v *verdicts) largest(waits []archive.Wait) archive.Wait {
	waits = slices.DeleteFunc(slices.Clone(waits), func(w archive.Wait) bool { return v.lossesOnly && w.Packet == "" })
	if i := slices.IndexFunc(waits, func(w archive.Wait) bool { return w.Cause == v.standing }); i >= 0 {
		waits = slices.Delete(waits, i, i+1)
	}
	return slices.MaxFunc(append(waits, archive.Wait{Cause: capture.CauseNone}), func(a, b archive.Wait) int { return cmp.Compare(a.Cost, b.Cost) })
}

// lostInHandshake reports whether a SYN or payload was lost in time to matter.
func lostInHandshake(r archive.Request, lost []archive.Drop) bool {
	return slices.ContainsFunc(lost, func(drop archive.Drop) bool {
		return drop.At < r.Connect.Value+r.Handshake.Value && (drop.Length > 0 || strings.HasPrefix(drop.Packet, "syn"))
	})
}

// judge checks the cause of each delayed request: as the sweep recorded it from
// both taps, and as the client's capture alone gives it.
func (v *verdicts) judge(t *testing.T, results *archive.Archive, p measured, lostBy func(archive.Batch, archive.Request) []archive.Drop) {
	t.Helper()
	onWire := func(r archive.Request) float64 { return r.TTFB.Value - r.Startup.Value }
	var times []float64
	for _, r := range p.requests {
		times = append(times, onWire(r))
	}
	slices.Sort(times)
	v.standing = ""
	median := p.requests[slices.IndexFunc(p.requests, func(r archive.Request) bool { return onWire(r) == times[len(times)/2] })]
	if slices.ContainsFunc(median.Waits, func(w archive.Wait) bool { return w.Cause == cause.AmplificationLimit }) {
		v.standing = cause.AmplificationLimit
	}
	rtt, err := strconv.ParseFloat(p.Axes["rtt_ms"], 64)
	check(t, err)
	for _, batch := range p.batches {
		client, _ := results.CapturePaths(batch)
		alone := map[int]archive.Wait{}
		analyzer := capture.NewAnalyzer(func(c *capture.Connection) {
			var waits []archive.Wait
			for _, wait := range c.Breakdown.Waits {
				waits = append(waits, archive.Wait{Cause: wait.Cause, Packet: wait.Packet, Cost: wait.Cost.Seconds() * 1000})
			}
			alone[int(c.Client.Port())] = v.largest(waits)
		})
		check(t, analyzer.Read(t.Context(), bytes.NewReader(readFile(t, client))))
		analyzer.Finish()
		for _, r := range batch.Requests {
			lost := lostBy(batch, r)
			// Much that QUIC loses delays nothing, so there the quick test judges the requests that name a loss.
			matters := lostInHandshake(r, lost)
			if p.Axes["transport"] == "quic" {
				matters = v.largest(r.Waits).Packet != ""
			}
			if v.lossesOnly && !matters || !v.lossesOnly && r.OK && onWire(r)-times[len(times)/2] <= max(rtt/2, 20) {
				continue
			}
			v.delayed++
			for counter, wait := range map[*int]archive.Wait{&v.right: v.largest(r.Waits), &v.rightAlone: alone[r.ClientPort.Value]} {
				if bornOut(r, wait, lost) {
					*counter++
				} else {
					t.Logf("%s request %d (one tap: %v): %+v, but the link dropped %+v", p.ID, r.Index, counter == &v.rightAlone, wait, lost)
				}
			}
		}
	}
}

func (v *verdicts) require(t *testing.T, both, alone float64) {
	t.Helper()
	t.Logf("%d delayed; borne out: %d with both taps, %d with the client's alone", v.delayed, v.right, v.rightAlone)
	if n := float64(v.delayed); n == 0 || float64(v.right) < both*n || float64(v.rightAlone) < alone*n {
		t.Errorf("want at least %.0f%% and %.0f%%", 100*both, 100*alone)
	}
}

// bornOut reports whether a wait names a packet that is among those lost. A
// busy host or server counts only where nothing that mattered was lost.
func bornOut(r archive.Request, wait archive.Wait, lost []archive.Drop) bool {
	if slices.Contains([]string{capture.CauseHost, capture.CauseServerBusy}, wait.Cause) {
		return r.OK && !lostInHandshake(r, lost)
	}
	return slices.ContainsFunc(lost, func(drop archive.Drop) bool {
		name, _, _ := strings.Cut(drop.Packet, "@")
		return name == wait.Packet || wait.Cause == capture.CauseACKLost && strings.Contains(name, "-ack")
	})
}

// TestCausesMatchTheDropLog is quick by default. PQLAB_CAUSES_REQUESTS sets the
// requests for each of its nine profiles, and judges every delayed one; that
// needs an idle machine.
func TestCausesMatchTheDropLog(t *testing.T) {
	t.Parallel()
	asked := os.Getenv("PQLAB_CAUSES_REQUESTS")
	v, loss := verdicts{lossesOnly: asked == ""}, "2%"
	if v.lossesOnly {
		loss = "5%"
	}
	results, profiles := sweepOpenSSL(t, fmt.Sprintf("tls: [classical, hybrid, fullpqc]\nrtt: [20ms, 50ms, 100ms]\nloss: %s\n"+
		"link: builtin\nwarmup: 0\nrequests: %s\nbatch: 10\nlanes: 14\ncapture: all", loss, cmp.Or(asked, "20")))
	for _, p := range profiles {
		v.judge(t, results, p, func(_ archive.Batch, r archive.Request) []archive.Drop { return r.Drops })
	}
	if v.lossesOnly {
		v.require(t, 0.95, 0.9)
	} else {
		v.require(t, 0.99, 0.95)
	}
}

// quicProfiles has, for each stack, two configurations that fit under the amplification limit and one that does not.
func quicProfiles(stack string) string {
	large := "{group: X25519MLKEM768, chain: [mldsa44, mldsa44, mldsa44]}"
	if stack == "go" {
		large = "{group: X25519, chain: [rsa4096, rsa4096, rsa4096, rsa4096]}"
	}
	return "stack: " + stack + "\ntransport: quic\nlink: builtin\nclient: persistent\nwarmup: 0\nremeasure: 0\ncapture: all\n" +
		"tls:\n  classical: {group: X25519, cert: rsa2048}\n  hybrid: {group: X25519MLKEM768, cert: rsa2048}\n  large: " + large + "\n"
}

// TestQUICCausesMatchTheDropLog is the same for QUIC. PQLAB_CAUSES_REQUESTS is for each of six profiles.
func TestQUICCausesMatchTheDropLog(t *testing.T) {
	t.Parallel()
	stacktest.OpenSSL(t)
	asked := os.Getenv("PQLAB_CAUSES_REQUESTS")
	v, stacks, path := verdicts{}, []string{"openssl-3.5.0", "go"}, "rtt: 50ms\nloss: 2%\nbatch: 50\nrequests: "+asked
	if asked == "" {
		v.lossesOnly, path = true, "rtt: 50ms\nloss: 5%\nbatch: 5\nrequests: 20"
	}
	for _, stack := range stacks {
		results, profiles := sweepText(t, quicProfiles(stack)+path+"\nlanes: 12")
		for _, p := range profiles {
			v.judge(t, results, p, func(_ archive.Batch, r archive.Request) []archive.Drop { return r.Drops })
		}
	}
	if v.lossesOnly {
		v.require(t, 0.95, 0)
	} else {
		v.require(t, 0.98, 0)
	}
}

// Netem keeps no log, so what it lost is the difference between the two taps,
// which its own counters must bear out.
func TestNetemCausesMatchTheTaps(t *testing.T) {
	needNetem(t)
	results, profiles := sweepOpenSSL(t, "tls: fullpqc\nrtt: 20ms\nloss: 5%\nlink: netem\nwarmup: 0\nrequests: "+
		cmp.Or(os.Getenv("PQLAB_CAUSES_REQUESTS"), "30")+"\nbatch: 6\nlanes: 5\ntimeout: 30s\ncapture: all")
	v, byTaps, byQdisc := verdicts{lossesOnly: true}, 0, 0
	v.judge(t, results, profiles[0], func(batch archive.Batch, r archive.Request) (lost []archive.Drop) {
		connection, err := inspect.Replay(results, batch, r)
		check(t, err)
		for _, s := range connection.Ladder() {
			if !s.Lost {
				continue
			}
			name := map[bool]string{true: "client", false: "server"}[s.FromClient] + "-data:" + strconv.Itoa(s.Number)
			if s.SYN {
				name = map[bool]string{true: "syn", false: "synack"}[s.FromClient]
			}
			lost = append(lost, archive.Drop{At: s.At.Seconds() * 1000, Packet: name, Length: s.Length})
		}
		byTaps, byQdisc = byTaps+len(lost), byQdisc+r.LinkDrops.Value
		return lost
	})
	v.require(t, 0.95, 0.9)
	// The qdisc also counts the last packets of a close, which no later packet proves lost.
	t.Logf("the taps show %d packets lost, and the qdiscs count %d", byTaps, byQdisc)
	if byTaps > byQdisc || byTaps < byQdisc*3/4 {
		t.Error("those should agree")
	}
}
