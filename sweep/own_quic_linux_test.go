package sweep

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
)

// withHTTP3 puts Debian's nginx and curl first on PATH.
func withHTTP3(t *testing.T) {
	t.Helper()
	t.Setenv("PATH", need.HTTP3(t)+":"+os.Getenv("PATH"))
}

// requireOverQUIC checks that each profile's requests got a 200 as was asked, in so many round trips.
func requireOverQUIC(t *testing.T, out string, roundTrips ...int) {
	t.Helper()
	for i, p := range readOwn(t, out, len(roundTrips)) {
		for _, r := range p.requests {
			if !r.OK || r.Unconfirmed != "" || r.Status.Value != 200 || !r.Response.Known || r.RoundTrips.Value != roundTrips[i] {
				t.Errorf("%s, want %d round trips: %+v", p.ID, roundTrips[i], r)
			}
		}
	}
}

func TestOwnNginxHTTP3Example(t *testing.T) {
	withHTTP3(t)
	stacktest.OpenSSL(t)
	out, _, err := sweepOwn(t, example(t, "nginx/nginx-http3.yaml")+"retry: [false, true]\n",
		map[string][]byte{"nginx-http3.conf": []byte(example(t, "nginx/nginx-http3.conf"))})
	check(t, err)
	requireOverQUIC(t, out, 2, 3, 2, 4) // after a Retry, this client sends only half of a hybrid hello again
	_, profiles := readBack(t, out)
	for _, p := range profiles {
		if r := p.requests[0]; slices.ContainsFunc(r.Waits, func(w archive.Wait) bool { return w.Cause == "congestion-window" }) {
			t.Errorf("%s fills no window, but has %+v", p.ID, r.Waits)
		}
		if got := p.batches[0].BrowserGroup; got != p.Axes["group"] {
			t.Errorf("%s gives a browser %q", p.ID, got)
		}
	}
}

func TestOwnCurlHTTP3Example(t *testing.T) {
	withHTTP3(t)
	out, log, err := sweepOwn(t, example(t, "curl/curl-http3.yaml"), nil)
	check(t, err)
	if requireOverQUIC(t, out, 2, 2); strings.Contains(log, "inferred") {
		t.Errorf("curl's keys went unused: %s", log)
	}
}

func TestOwnChromiumHTTP3Example(t *testing.T) {
	t.Parallel()
	need.Tool(t, "chromium")
	out, _, err := sweepOwn(t, strings.Replace(example(t, "chromium/chromium-http3.yaml"), "  - --headless\n", "  - --headless\n  - --no-sandbox\n", 1), nil)
	check(t, err)
	requireOverQUIC(t, out, 2)
}

func TestOwnQUICRequestsThatGoWrong(t *testing.T) {
	withHTTP3(t)
	first := func(option, old, replacement string) archive.Request {
		out, _, err := sweepOwn(t, `{transport: quic, tls: {a: {group: X25519, cert: P-256}},
  server_command: [nginx, -e, stderr, -p, "{dir}", -c, "{render:n.conf}"], client_command: [curl, -qsk, `+option+`, "https://{host}/"]}`,
			map[string][]byte{"n.conf": []byte(strings.Replace(example(t, "nginx/nginx-http3.conf"), old, replacement, 1))})
		check(t, err)
		_, profiles := readBack(t, out)
		return profiles[0].requests[0]
	}
	if r := first("--http3-only", "return 200", "return 503"); r.OK || r.Status.Value != 503 {
		t.Errorf("an HTTP error gave %+v", r)
	}
	if r := first("--http1.1", "quic;", "quic; listen {host} ssl;"); r.WireTransport != "tcp" || r.Unconfirmed != "transport" {
		t.Errorf("a client that used TCP gave %+v", r)
	}
}

func TestTheNginxStackRefusesQUIC(t *testing.T) {
	t.Parallel()
	stacktest.Nginx(t)
	if _, _, err := sweepOwn(t, "{stack: nginx, transport: quic, tls: hybrid}", nil); err == nil || !strings.Contains(err.Error(), "built without HTTP/3") {
		t.Errorf("got %v", err)
	}
}
