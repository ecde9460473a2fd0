package sweep

import (
	"bytes"
	"math"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/lab"
)

func TestOnlyPairedConfigurationsShareRandomStreams(t *testing.T) {
	for paired, sets := range map[string]int{"true": 1, "false": 2} {
		plan, seen := planOf(t, "repeats: 2\nrequests: 100\nwarmup: 10\npaired: "+paired), map[uint64]bool{}
		for _, j := range plan.jobs(plan.Grid.Planned) {
			for i := -j.Warmup; i < j.Requests; i++ {
				trial := plan.trial(j, plan.Grid.Planned(*j.Profile), i)
				seen[trial.SeedToServer], seen[trial.SeedToClient] = true, true
			}
		}
		if want := sets * 2 * 110 * 2; len(seen) != want {
			t.Errorf("paired %s: %d distinct seeds, want %d", paired, len(seen), want)
		}
	}
}

func TestPairedConfigurationsLoseTheSameSYNs(t *testing.T) {
	t.Parallel()
	_, profiles := sweepOpenSSL(t, "tls: [classical, fullpqc]\nrtt: 4ms\nloss: 10%\nlink: builtin\nwarmup: 0\nrequests: 24\nbatch: 2\nlanes: 24\ntimeout: 20s")
	var lost [2][]int
	for i, p := range profiles {
		for _, r := range p.requests {
			if slices.ContainsFunc(r.Drops, func(d archive.Drop) bool { return d.Packet == "syn" || d.Packet == "synack" }) {
				lost[i] = append(lost[i], r.Index)
			}
		}
	}
	if len(lost[0]) == 0 || !slices.Equal(lost[0], lost[1]) {
		t.Errorf("the requests that lost a SYN or SYN-ACK are %v", lost)
	}
}

func TestACleanRequestIsReadOffTheWire(t *testing.T) {
	t.Parallel()
	_, profiles := sweepOpenSSL(t, "tls: [classical, hybrid, fullpqc]\nrtt: 20ms\nlink: builtin\nwarmup: 1\nrequests: 3")
	// The paper's Table 6, less the 18 bytes by which its certificates were longer.
	flights := map[string]int{"classical": 1305 - 18, "hybrid": 2393 - 18, "fullpqc": 10143 - 18}
	for _, p := range profiles {
		for _, r := range p.requests {
			if !r.OK || r.Group != p.Axes["group"] || r.ServerFlightBytes.Value != flights[p.Axes["tls"]] {
				t.Errorf("%s: ok %v, group %s, flight of %d bytes", p.ID, r.OK, r.Group, r.ServerFlightBytes.Value)
			}
			phases := r.Startup.Value + r.Connect.Value + r.Handshake.Value + r.Response.Value
			if math.Abs(phases-r.TTFB.Value) > 1e-6 || min(r.Connect.Value, r.Handshake.Value, r.Response.Value, r.WireRTT.Value) < 20 {
				t.Errorf("%s: each phase should hold a round trip and all add up: %+v", p.ID, r)
			}
			if r.LinkDrops != archive.Known(0) || r.TapMissed != archive.Known(0) {
				t.Errorf("%s: %v drops, %v missed", p.ID, r.LinkDrops, r.TapMissed)
			}
		}
	}
}

func TestALostSYNIsLoggedRetransmittedAndKept(t *testing.T) {
	t.Parallel()
	const grid = "tls: hybrid\nrtt: 4ms\nloss: 10%\nlink: builtin\nwarmup: 0\nrequests: 40\nbatch: 4\nlanes: 10\ntimeout: 20s"
	lostSYNs := func() (indexes []int) {
		_, profiles := sweepText(t, grid)
		for _, r := range profiles[0].requests {
			if !slices.ContainsFunc(r.Drops, func(d archive.Drop) bool { return d.Packet == "syn" }) {
				continue
			}
			indexes = append(indexes, r.Index)
			if r.Connect.Value < 1000 || r.ClientRetransmissions.Value == 0 || !r.Captured {
				t.Errorf("request %d lost its SYN, yet: %+v", r.Index, r)
			}
		}
		return indexes
	}
	if first, again := lostSYNs(), lostSYNs(); len(first) == 0 || !reflect.DeepEqual(first, again) {
		t.Errorf("one seed lost the SYNs of requests %v, then of %v", first, again)
	}
}

func TestATimeoutIsKeptAsAFailure(t *testing.T) {
	t.Parallel()
	_, profiles := sweepText(t, "tls: hybrid\nloss: 99%\nwarmup: 0\nrequests: 2\ntimeout: 300ms")
	for _, r := range profiles[0].requests {
		if r.OK || r.Error != "timeout" || r.TTFB.Known || !r.ServerRestarted || !r.Captured {
			t.Errorf("request %d: %+v", r.Index, r)
		}
	}
}

func TestWiresharkDecryptsTheCaptures(t *testing.T) {
	t.Parallel()
	tshark := need.Tool(t, "tshark")
	results, profiles := sweepOpenSSL(t, "tls: fullpqc\nwarmup: 0\nrequests: 2\ncapture: all")
	client, server := results.CapturePaths(profiles[0].batches[0])
	for _, path := range []string{client, server} {
		// TShark will not read another user's private folder, so it gets the bytes.
		cmd := exec.Command(tshark, "-r", "-", "-d", "tcp.port==4433,tls", "-Y", "tls.handshake.type == 15", "-T", "fields", "-e", "tls.handshake.sig_hash_alg")
		cmd.Stdin = bytes.NewReader(readFile(t, path))
		output, err := cmd.Output()
		check(t, err)
		if got := strings.Fields(string(output)); !slices.Equal(got, []string{"0x0905", "0x0905"}) {
			t.Errorf("%s: CertificateVerify schemes %v, want ML-DSA-65 twice", path, got)
		}
	}
}

func needNetem(t *testing.T) {
	t.Helper()
	need.Root(t)
	present, err := lab.HasNetem()
	check(t, err)
	need.Netem(t, present)
}

func TestNetemSweepsInBothLayouts(t *testing.T) {
	needNetem(t)
	_, profiles := sweepOpenSSL(t, "tls: fullpqc\nrtt: 20ms\nloss: 5%\nlayout: [routed, direct]\nwarmup: 0\nrequests: 16\nbatch: 4\nlanes: 4\ntimeout: 30s")
	for _, p := range profiles {
		var drops, retransmissions int
		for _, r := range p.requests {
			drops += r.LinkDrops.Value
			retransmissions += r.ClientRetransmissions.Value + r.ServerRetransmissions.Value
			if routed := p.Axes["layout"] == lab.Routed; !r.OK || r.Group != "MLKEM768" || r.WireRTT.Value < 20 || r.Connect.Known != routed {
				t.Errorf("%s: %+v", p.ID, r)
			}
		}
		if p.batches[0].Link != lab.Netem || drops == 0 || retransmissions == 0 {
			t.Errorf("%s: link %s, %d drops, %d retransmissions", p.ID, p.batches[0].Link, drops, retransmissions)
		}
	}
}
