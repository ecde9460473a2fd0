package sweep

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis/inspect"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/cause"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/lab"
)

const quicGrid = "transport: quic\nclient: persistent\nwarmup: 0\nremeasure: 0\ncapture: all\n"

// requireReplayed checks that a profile's stored packets give its records again.
func requireReplayed(t *testing.T, results *archive.Archive, p measured) {
	t.Helper()
	for _, batch := range p.batches {
		for _, r := range batch.Requests {
			c, err := inspect.Replay(results, batch, r)
			check(t, err)
			if c.QUIC == nil || !c.TLS.Decrypted || c.S2C.Segments != r.ServerSegments.Value || c.Breakdown.RoundTrips != r.RoundTrips.Value {
				t.Errorf("%s: %+v replays as %+v", p.ID, r, c)
			}
		}
	}
}

func TestRetryAndSessionsShowOnTheWireOverQUIC(t *testing.T) {
	t.Parallel()
	results, profiles := sweepText(t, quicGrid+"tls: hybrid\nrtt: 50ms\nrequests: 2\nsession: [fresh, resumed, 0rtt]\nretry: [false, true]")
	for i, p := range profiles {
		for _, r := range p.requests {
			asAsked := r.WireTransport == "quic" && r.WireSession == p.Axes["session"] && (r.WireFeatures == "retry") == (p.Axes["retry"] == "true") && r.Unconfirmed == ""
			phases := !r.Connect.Known && math.Abs(r.Startup.Value+r.Handshake.Value+r.Response.Value-r.TTFB.Value) < 0.01
			if !r.OK || !asAsked || !phases || r.RoundTrips.Value != []int{2, 3, 2, 3, 1, 2}[i] {
				t.Errorf("%s: %+v", p.ID, r)
			}
		}
		requireReplayed(t, results, p)
	}
}

func TestAQUICServerThatMissedTheCloseDisturbsNoLaterRequest(t *testing.T) {
	t.Parallel()
	// The client's last ACKs and its close are lost, so the server sends its response again and again.
	results, profiles := sweepOpenSSL(t, quicGrid+"tls: classical\nrtt: 20ms\nrequests: 6\nbandwidth: [none, 1Gbit]\n"+
		"drop: client-ack:1+client-ack:2+client-ack:3+client-ack:4+client-ack:5+client-ack:6")
	for _, p := range profiles {
		for _, r := range p.requests {
			// What is left over is the client's host refusing this request's own late datagrams.
			others := r.LinkPackets.Value - r.ClientSegments.Value - r.ServerSegments.Value
			if !r.OK || len(r.Drops) == 0 || r.LinkDrops.Value != len(r.Drops) || others > r.ServerSegments.Value || r.ServerRestarted != (p.Axes["bandwidth_mbit"] != "none") {
				t.Errorf("%s: %+v", p.ID, r)
			}
		}
		requireReplayed(t, results, p)
	}
}

func TestALoadOverQUICTellsItsRequestsApart(t *testing.T) {
	t.Parallel()
	_, profiles := sweepText(t, quicGrid+"tls: hybrid\nrtt: 20ms\nrequests: 12\nworkers: 3")
	for i, r := range profiles[0].requests {
		if !r.OK || r.WireTransport != "quic" || r.Group != "X25519MLKEM768" || r.ClientPort.Value != 10000+i || r.ClientCPU.Value == 0 {
			t.Errorf("%+v", r)
		}
	}
}

func TestNetemCarriesQUIC(t *testing.T) {
	needNetem(t)
	_, profiles := sweepOpenSSL(t, quicGrid+"tls: fullpqc\nrtt: 20ms\nloss: 5%\nrequests: 8\nbatch: 4\ntimeout: 30s")
	var drops int
	for _, r := range profiles[0].requests {
		if drops += r.LinkDrops.Value; !r.OK || r.WireTransport != "quic" || r.Group != "MLKEM768" || r.WireRTT.Value < 20 {
			t.Errorf("%+v", r)
		}
		// An emulated CPU may take longer to sign than that wait lasts.
		amplified := slices.ContainsFunc(r.Waits, func(w archive.Wait) bool { return w.Cause == cause.AmplificationLimit })
		if r.LinkDrops.Value == 0 && (!amplified || r.ServerRestarted) {
			t.Errorf("with no loss: %+v", r)
		}
	}
	if link := profiles[0].batches[0].Link; link != lab.Netem || drops == 0 {
		t.Errorf("link %s, %d drops", link, drops)
	}
}

func TestAProgramsQUICIsStoredExplainableAndSealed(t *testing.T) {
	t.Parallel()
	curl := filepath.Join(need.HTTP3(t), "curl")
	out, log, err := sweepOwn(t, `{transport: quic, tls: hybrid, rtt: 50ms, client_command: [`+curl+`, -qsk, --http3-only, -H, "X-Key: ARGUMENT-TOKEN", "https://{host}/"]}`, nil)
	if err != nil {
		t.Fatal(err, log)
	}
	stored := everyByte(t, out)
	for _, secret := range []string{"ARGUMENT-TOKEN", "CLIENT_TRAFFIC_SECRET", "SERVER_TRAFFIC_SECRET", "EXPORTER_SECRET"} {
		if strings.Contains(stored, secret) {
			t.Errorf("the archive holds %s", secret)
		}
	}
	results, profiles := readBack(t, out)
	requireReplayed(t, results, profiles[0])
}
