package lossmap

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/quic-go/quic-go/http3"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/analysis/gate"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/worker"
	"github.com/pqlab/pqlab/sweep"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/internal/sweeptest"
	"github.com/pqlab/pqlab/sweep/preflight"
)

// forgetful sends each client one full datagram that opens with an Initial, and so never resends its ServerHello.
type forgetful struct {
	net.PacketConn
	greeted sync.Map
}

func (f *forgetful) WriteTo(datagram []byte, to net.Addr) (int, error) {
	if len(datagram) >= 1200 && datagram[0]&0xb0 == 0x80 {
		if _, again := f.greeted.LoadOrStore(to.String(), true); again {
			return len(datagram), nil
		}
	}
	return f.PacketConn.WriteTo(datagram, to)
}

func init() {
	leastPatience = 2500 * time.Millisecond
	worker.Register("forgetful", func(args []string) error {
		certificate, err := tls.LoadX509KeyPair(args[1], args[2])
		if err != nil {
			return err
		}
		socket, err := net.ListenPacket("udp", args[0])
		if err != nil {
			return err
		}
		server := http3.Server{
			TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, CurvePreferences: []tls.CurveID{tls.X25519}},
			Handler:   http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }),
		}
		return server.Serve(&forgetful{PacketConn: socket})
	})
}

// search sweeps a grid with a limit on hangs, and returns the gate's check and what lossmap prints.
func search(t *testing.T, text string) (archive.LossMap, gate.Check, string) {
	t.Helper()
	t.Parallel()
	need.Root(t)
	plan, err := sweep.NewPlan(sweeptest.Grid(t, text+"\ntls: {small: {group: X25519, cert: ecdsa-p256}}\ntimeout: 600ms\nrequests: 1\nwarmup: 0\nremeasure: 0\nexpect: {hangs: 0}"), []string{"rtt=10ms"})
	check(t, err)
	searches, err := Searches(plan)
	check(t, err)
	out := filepath.Join(t.TempDir(), "out")
	check(t, plan.Run(t.Context(), sweep.Options{Out: out}, searches))
	outcome, err := gate.Gate{Limits: plan.Grid.Expect, Plan: plan.Grid.Manifest(), Selected: map[string]string{plan.Profiles[0].ID: "it"}}.Judge(out, "")
	check(t, err)
	study, err := analysis.Load(out)
	check(t, err)
	var shown, page strings.Builder
	check(t, study.WriteMaps(&shown, "text", analysis.MapQuery{}))
	if check(t, study.WriteReport(&page)); strings.Contains(page.String(), "hangs a request") != (outcome[0].Verdict == gate.Unmet) {
		t.Errorf("the report disagrees with the gate's %s", outcome[0])
	}
	a, err := archive.Open(out)
	check(t, err)
	maps, err := a.Maps()
	check(t, err)
	return maps[0], outcome[0], shown.String()
}

func TestADatagramThatIsNeverResentIsAHang(t *testing.T) {
	self, err := os.Executable()
	check(t, err)
	m, verdict, shown := search(t, fmt.Sprintf("transport: quic\nrtt: [10ms, 30ms]\nserver_command: [%q, 'worker:forgetful', '{address}:{port}', '{cert}', '{key}']", self))
	hangs := slices.DeleteFunc(m.Suspects, func(s archive.Suspect) bool { return s.Fate() == archive.Recovers })
	if len(hangs) != 1 || hangs[0].Packet != "server-data:1" || verdict.Verdict != gate.Unmet || !strings.HasPrefix(shown, "HANG") || !strings.Contains(shown, "LOST") {
		t.Fatalf("the gate says %s, and the map:\n%s", verdict, shown)
	}

	command := hangs[0].Command
	if want := []string{"pqlab", "run", "--grid", command[3], "--only", "rtt=10ms", "--drop", "server-data:1"}; !slices.Equal(command, want) {
		t.Fatalf("the command is %q", command)
	}
	again, err := sweep.Pick(func(flags ...grid.Override) (*grid.Grid, error) { return grid.Load(command[3], flags...) }, command[5:6], grid.Override{Key: "drop", Value: command[7]})
	check(t, err)
	var errors []string
	check(t, again.Run(t.Context(), sweep.Options{Out: filepath.Join(t.TempDir(), "again"), Trace: func(r preflight.Trace) { errors = append(errors, r.Record.Error) }}))
	if !slices.Equal(errors, []string{"timeout"}) {
		t.Errorf("the command's requests ended in %q", errors)
	}
}

func TestARecoveryAfterTheTimeoutIsNoHang(t *testing.T) {
	m, verdict, shown := search(t, "rtt: 10ms\nclient: persistent")
	syn := slices.IndexFunc(m.Suspects, func(s archive.Suspect) bool { return s.Packet == "syn" })
	if syn < 0 || m.Suspects[syn].Slowest < 1000 || verdict.Verdict != gate.Met || !strings.HasPrefix(shown, "No hang") {
		t.Errorf("the gate says %s, and the map:\n%s", verdict, shown)
	}
}

func TestOnlyALossThatAloneFailsEveryTryHangs(t *testing.T) {
	for want, suspects := range map[archive.Fate][]archive.Suspect{
		archive.Hangs:     {{Tries: 6, Failures: 6}},
		archive.Recovers:  {{Tries: 6}, {Tries: 6, Unrelated: 1}},
		archive.Unsteady:  {{Tries: 6, Failures: 5}, {Tries: 6, Failures: 6, Unrelated: 1}, {Tries: 2, Failures: 2}, {}},
		archive.Impatient: {{Tries: 6, Failures: 6, GaveUp: 6}},
	} {
		for _, s := range suspects {
			if s.Fate() != want {
				t.Errorf("%+v: %s, want %s", s, s.Fate(), want)
			}
		}
	}
}

func TestAPacketThatEveryTrialMissedIsTriedByName(t *testing.T) {
	missed := skipped([]archive.Trial{{Packet: "server-data:1"}, {Packet: "server-data:3"}, {Packet: "client-ack:900"}, {Packet: "other"}, {}})
	if len(missed) != 1 || missed[0].Packet != "server-data:2" {
		t.Errorf("got %+v", missed)
	}
}
