package sweep

import (
	"strings"
	"testing"
)

const oneRequest = "rtt: 20ms\nlink: builtin\nwarmup: 0\nrequests: 1\nremeasure: 0\ntimeout: 3s\n"

func requireDiagnosis(t *testing.T, p measured, cause string, words ...string) {
	t.Helper()
	r := p.requests[0]
	for _, word := range words {
		if r.OK || r.Cause != cause || !strings.Contains(r.Diagnosis, word) {
			t.Errorf("%s: ok %v, cause %s, diagnosis %q; want %s and %q", p.ID, r.OK, r.Cause, r.Diagnosis, cause, word)
		}
	}
}

func TestASilentSmallMTUSwallowsTheHelloOrTheFlight(t *testing.T) {
	t.Parallel()
	_, profiles := sweepOpenSSL(t, oneRequest+"tls: [classical, hybrid]\npath_mtu: 1280\nicmp: [on, off]\nclamp: [false, true]\nip: [4, 6]")
	for _, p := range profiles {
		switch r := p.requests[0]; {
		case p.Axes["icmp"] == "on" || p.Axes["clamp"] == "true":
			if !r.OK || p.Axes["clamp"] == "true" && len(r.Drops) > 0 {
				t.Errorf("%s: %q, with drops %+v", p.ID, r.Error, r.Drops)
			}
		case p.Axes["tls"] == "hybrid":
			requireDiagnosis(t, p, "mtu-black-hole", "client segment 1 (ClientHello)", "on its way to the server")
		default:
			requireDiagnosis(t, p, "mtu-black-hole", "server segment 1", "on its way to the client")
		}
	}
}

func TestAMiddleboxBreaksOnlyAHelloThatSpansSegments(t *testing.T) {
	t.Parallel()
	_, profiles := sweepOpenSSL(t, oneRequest+"tls: [classical, hybrid]\nmtu: 1400\nmiddlebox: [none, drop, reset]")
	for _, p := range profiles {
		switch r := p.requests[0]; {
		case p.Axes["tls"] == "classical" || p.Axes["middlebox"] == "none":
			// The hello, Finished, the request and the closing alert, and one more for a hello in two.
			want := map[string]int{"classical": 4, "hybrid": 5}[p.Axes["tls"]]
			if !r.OK || r.ClientPayloadSegments.Value-r.ClientRetransmissions.Value != want || r.RoundTrips.Value != 3 {
				t.Errorf("%s: %+v", p.ID, r)
			}
		case p.Axes["middlebox"] == "drop":
			requireDiagnosis(t, p, "client-data-lost", "spans 2 segments", "middlebox")
		default:
			requireDiagnosis(t, p, "connection-reset", "spans 2 segments", "the server never sent")
		}
	}
}

func TestThePathsGridShowsARescue(t *testing.T) {
	t.Parallel()
	_, profiles := builtin(t, "paths", "tls=hybrid path_mtu=1280 clamp=true", 1)
	if len(profiles) == 0 || profiles[0].requests[0].Group != "X25519MLKEM768" {
		t.Errorf("%+v", profiles)
	}
}
