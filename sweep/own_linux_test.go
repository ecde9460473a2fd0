package sweep

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/lab/pki"
	"github.com/pqlab/pqlab/lab/stack"
	"github.com/pqlab/pqlab/sweep/grid"
)

// sweepOwn runs a grid beside some files, two requests a profile, and returns its log too.
func sweepOwn(t *testing.T, text string, files map[string][]byte) (out, log string, err error) {
	t.Helper()
	need.Root(t)
	dir := t.TempDir()
	for name, data := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	check(t, os.WriteFile(filepath.Join(dir, "grid.yaml"), []byte(text), 0o600))
	plan := load(t, filepath.Join(dir, "grid.yaml"), nil, grid.Override{Key: "requests", Value: "2"}, grid.Override{Key: "warmup", Value: "0"}, grid.Override{Key: "remeasure", Value: "0"})
	var said bytes.Buffer
	out = filepath.Join(dir, "out")
	err = plan.Run(t.Context(), Options{Out: out, Strict: true, Log: &said})
	return out, said.String(), err
}

func example(t *testing.T, path string) string {
	t.Helper()
	return string(readFile(t, filepath.Join("..", "examples", path)))
}

// readOwn reads back so many profiles, of two requests each.
func readOwn(t *testing.T, out string, count int) []measured {
	t.Helper()
	_, profiles := readBack(t, out)
	if len(profiles) != count {
		t.Fatalf("%d profiles, want %d", len(profiles), count)
	}
	for _, p := range profiles {
		if len(p.requests) != 2 {
			t.Fatalf("%s has %d requests", p.ID, len(p.requests))
		}
	}
	return profiles
}

// requireAnswered checks that each request has its profile's group, and phases that add up.
func requireAnswered(t *testing.T, out string, groups ...string) {
	t.Helper()
	for i, p := range readOwn(t, out, len(groups)) {
		for _, r := range p.requests {
			sum := r.Startup.Value + r.Connect.Value + r.Handshake.Value + r.Response.Value
			if !r.OK || r.Group != groups[i] || r.Startup.Value <= 0 || !r.Response.Known || sum < r.TTFB.Value-0.01 || sum > r.TTFB.Value+0.01 {
				t.Errorf("%s: %+v", p.ID, r)
			}
			if onWire := r.TTFB.Value - r.Startup.Value; onWire < 3*50 {
				t.Errorf("%s: the first byte came %v ms after the SYN, sooner than three round trips", p.ID, onWire)
			}
		}
	}
}

func TestOwnCurlExample(t *testing.T) {
	t.Setenv("SUDO_UID", sudoUID)
	need.Tool(t, "curl")
	out, log, err := sweepOwn(t, example(t, "curl/curl.yaml"), nil)
	check(t, err)
	if requireAnswered(t, out, "X25519"); strings.Contains(log, "inferred") {
		t.Errorf("curl's keys went unused: %s", log)
	}
}

func TestOwnClientWithoutKeysIsInferred(t *testing.T) {
	t.Parallel()
	need.Tool(t, "curl")
	out, log, err := sweepOwn(t, strings.Replace(example(t, "curl/curl.yaml"), "  - curl\n", "  - env\n  - -u\n  - SSLKEYLOGFILE\n  - curl\n", 1), nil)
	check(t, err)
	if requireAnswered(t, out, "X25519"); !strings.Contains(log, "inferred from order and size") {
		t.Errorf("no warning in %q", log)
	}
}

func TestOwnChromiumExample(t *testing.T) {
	t.Parallel()
	need.Tool(t, "chromium")
	out, log, err := sweepOwn(t, strings.Replace(example(t, "chromium/chromium.yaml"), "  - --headless\n", "  - --headless\n  - --no-sandbox\n", 1), nil)
	check(t, err)
	if requireAnswered(t, out, "X25519MLKEM768"); strings.Contains(log, "inferred") {
		t.Errorf("Chromium's keys went unused: %s", log)
	}
}

func TestOwnNginxExampleWithOwnChain(t *testing.T) {
	t.Parallel()
	made, err := stacktest.Nginx(t).MakeCredentials(t.Context(), t.TempDir(), []string{"P-256", "P-256", "P-256"})
	check(t, err)
	key := readFile(t, made.Key)
	out, _, err := sweepOwn(t, strings.Replace(example(t, "nginx/nginx.yaml"), "# mine:", "mine:", 1), map[string][]byte{
		"nginx.conf": []byte(example(t, "nginx/nginx.conf")), "privkey.pem": key, "root.pem": readFile(t, made.Root),
		"fullchain.pem": bytes.Join([][]byte{readFile(t, made.Cert), readFile(t, made.Intermediates), key}, nil),
	})
	check(t, err)
	requireAnswered(t, out, "X25519", "X25519MLKEM768", "X25519MLKEM768")
	results, profiles := readBack(t, out)
	for _, p := range profiles {
		if got := p.batches[0].BrowserGroup; got != p.Axes["group"] {
			t.Errorf("%s gives a browser %q", p.ID, got)
		}
	}
	if runs := fmt.Sprint(results.Runs); strings.Contains(runs, "PRIVATE KEY") {
		t.Errorf("the provenance holds a key: %s", runs)
	}
	check(t, filepath.WalkDir(out, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && bytes.Contains(readFile(t, path), bytes.Split(key, []byte("\n"))[2]) {
			t.Errorf("%s holds the key", path)
		}
		return err
	}))
}

func TestOwnEndsMayChooseAnotherGroup(t *testing.T) {
	t.Parallel()
	need.Tool(t, "curl")
	stacktest.OpenSSL(t)
	out, log, err := sweepOwn(t, `{stack: openssl-3.5.0, tls: hybrid, rtt: 50ms,
  server_command: [openssl, s_server, -www, -accept, "{host}", -cert, "{cert}", -key, "{key}", -groups, P-256],
  client_command: [curl, -qsSk, "https://{host}/"]}`, nil)
	check(t, err)
	if requireAnswered(t, out, "P-256"); !strings.Contains(log, "do not show the group") {
		t.Errorf("no warning in %q", log)
	}
}

func TestOwnFilesWithoutRootOrWithWrongKey(t *testing.T) {
	t.Parallel()
	goStack, err := stack.Find("go")
	check(t, err)
	var made [2]pki.Credentials
	for i := range made {
		made[i], err = goStack.MakeCredentials(t.Context(), t.TempDir(), []string{"P-256", "P-256"})
		check(t, err)
	}
	const text = "rtt: 50ms\ntls: {mine: {group: X25519, files: {chain: %s, key: %s}}}"
	out, log, err := sweepOwn(t, fmt.Sprintf(text, made[0].Cert, made[0].Key), nil)
	check(t, err)
	if requireAnswered(t, out, "X25519"); !strings.Contains(log, "not verified") {
		t.Errorf("no warning in %q", log)
	}
	_, _, err = sweepOwn(t, fmt.Sprintf(text, made[0].Cert, made[1].Key), nil)
	if _, ok := errors.AsType[*grid.Error](err); !ok || !strings.Contains(err.Error(), "does not match") {
		t.Errorf("a wrong key gave %v", err)
	}
}

func TestOwnCommandsThatFailAreReported(t *testing.T) {
	t.Parallel()
	for command, wants := range map[string][]string{
		`client_command: [no-such-program]`:                                      {`no program "no-such-program"`},
		`server_command: [./no-such-program]`:                                    {"no-such-program", "no such file"},
		`client_command: [sh, -c, "echo one >&2; echo two >&2; exit 7"]`:         {"exit status 7", "client wrote: one | two"},
		`server_command: [sh, -c, "echo one >&2; echo two >&2; exit 7"]`:         {"exit status 7", "server wrote: one | two"},
		"timeout: 2s\n" + `client_command: [sh, -c, "echo stuck >&2; sleep 99"]`: {"timeout", "client wrote: stuck"},
		`server_command: [sh, -c, "cat {key} >&2; exit 1"]`:                      {"(a private key)"},
	} {
		_, log, err := sweepOwn(t, "tls: {a: {group: X25519, cert: P-256}}\n"+command, nil)
		if err != nil && strings.Contains(err.Error(), "two") {
			t.Errorf("a gap, which an archive keeps, quotes the command: %v", err)
		}
		for _, want := range wants {
			if err == nil || !strings.Contains(log+err.Error(), want) || strings.Contains(log+err.Error(), "PRIVATE KEY") {
				t.Errorf("%s gave %v and %q, want %q", command, err, log, want)
			}
		}
	}
}

func TestAClientThatCannotConnectIsAResult(t *testing.T) {
	t.Parallel()
	need.Tool(t, "curl")
	stacktest.Nginx(t)
	stacktest.OpenSSL(t)
	const server = `server_command: [openssl, s_server, -www, -accept, "{host}", -cert, "{cert}", -key, "{key}", -groups, X25519]`
	for _, c := range []struct{ grid, alert, from string }{
		{"stack: openssl-3.5.0\ntls: hybrid\nclient: [s_client, persistent]\n" + server, "handshake_failure", "server"},
		{"stack: openssl-3.5.0\ntls: fullpqc\nclient: [s_client, persistent]\nclient_stack: go", "handshake_failure", "server"},
		{"stack: openssl-3.5.0\ntls: {a: {group: MLKEM512, cert: P-256}}\nclient: [s_client, persistent]\nclient_stack: go", "handshake_failure", "server"},
		{"stack: nginx\ntls: fullpqc\nclient: persistent\nsession: kept-alive\nclient_stack: go", "handshake_failure", "server"},
		{"tls: classical\n" + `client_command: [curl, -qs, --tls-max, "1.2", "https://{host}/"]`, "protocol_version", "server"},
		{"tls: classical\n" + `client_command: [curl, -qs, "https://{host}/"]`, "unknown_ca", "client"},
	} {
		out, _, err := sweepOwn(t, c.grid, nil)
		check(t, err)
		_, profiles := readBack(t, out)
		for _, p := range profiles {
			for _, r := range p.requests {
				if r.OK || r.Alert != c.alert || r.AlertFrom != c.from || !strings.Contains(r.Diagnosis, c.alert) {
					t.Errorf("%s: error %q, alert %q from %q, diagnosis %q", p.ID, r.Error, r.Alert, r.AlertFrom, r.Diagnosis)
				}
			}
			if len(p.requests) != 2 {
				t.Errorf("%s has %d requests", p.ID, len(p.requests))
			}
		}
	}
}

func TestOwnEndsOverIPv6AndTLS12(t *testing.T) {
	t.Parallel()
	need.Tool(t, "curl")
	stacktest.OpenSSL(t)
	// curl refuses an IPv4 address in brackets, so the trial request must use IPv6 too.
	out, _, err := sweepOwn(t, `{stack: openssl-3.5.0, tls: hybrid, ip: 6,
  server_command: [openssl, s_server, -www, -accept, "[{address}]:{port}", -cert, "{cert}", -key, "{key}"],
  client_command: [curl, -qsSk, --tls-max, "1.2", "https://[{address}]:{port}/"]}`, nil)
	check(t, err)
	_, profiles := readBack(t, out)
	if r := profiles[0].requests[0]; !r.OK || r.Version != "TLS 1.2" || r.Unconfirmed != "group+version" || r.Status.Value != 200 {
		t.Errorf("got %+v", r)
	}
}
