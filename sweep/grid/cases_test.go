package grid

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/lab/endpoint/gotls"
	"github.com/pqlab/pqlab/lab/pki"
)

func TestCasesAddUp(t *testing.T) {
	g := mustParse(t, `tls: [classical, hybrid]
rtt: 50ms
cases:
  - {}
  - {rtt: [50ms, 80ms], tls: hybrid, requests: 7, timeout: 9s}
  - {client_command: [./secret, --token, hunter2], tls: classical}`)
	if got := column(g, "tls") + "; " + column(g, "rtt_ms"); got != "classical | hybrid | hybrid | classical; 50 | 50 | 80 | 50" {
		t.Errorf("got %s", got)
	}
	if p := g.Profiles; g.RequestsOf(p[1]) != 100 || g.RequestsOf(p[2]) != 7 || g.BatchesOf(p[2]) != 1 || g.TimeoutOf(p[2]) != 9*time.Second || g.TimeoutOf(p[3]) != 5*time.Second {
		t.Errorf("the cases' settings went astray: %+v", g.Manifest().Profiles)
	}
	if stored := fmt.Sprint(g.Manifest()); strings.Contains(stored, "hunter2") || !strings.Contains(stored, "./secret") {
		t.Errorf("the manifest is %s", stored)
	}
}

func TestRolloutKeys(t *testing.T) {
	g := mustParse(t, `tls:
  a: {group: X25519, cert: mldsa65, offer: [x25519mlkem768, curve25519], accept: "X25519:prime256v1", fallback: {cert: P-256}}
  b: {group: X25519, chain: [rsa2048, rsa2048], reissue: [FN-DSA, same], offer: Default}
tls_version: TLSv1.2`)
	for name, want := range map[string]string{
		"offer": "X25519MLKEM768+X25519 | default", "accept": "X25519+P-256 | same", "fallback": "ecdsa-p256 | none", "reissue": "none | falcon512+same", "tls_version": "1.2 | 1.2",
	} {
		if got := column(g, name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	if got := column(mustParse(t, "tls: hybrid\nclient_command: [none, curl, Java]"), "client_command"); got != "none | curl | java" {
		t.Errorf("the clients are %s", got)
	}
	for text, words := range map[string]string{
		"client_command: firefix":                                      "did you mean firefox",
		"client_command: [curl, node, firefix]":                        "only some of these",
		"client_command: node\ntransport: quic":                        "has no HTTP/3",
		"tls_version: 1.2\ntransport: quic":                            "1.2 has no QUIC",
		"tls_version: 1.1":                                             "write 1.3 or 1.2",
		"tls: {a: {group: X25519, cert: P-256, accept: default}}":      "only a client",
		"tls: {a: {group: X25519, cert: P-256, offer: [P-256, p256]}}": "repeated",
		"tls: {a: {group: X25519, cert: falcon512}}":                   "unknown certificate algorithm",
		"cases: [{warmup: 1}]":                                         "unknown key",
	} {
		if _, err := parse("g.yaml", []byte(text), nil); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want %q", text, err, words)
		}
	}
}

func TestCheckTakesAUsersKeys(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := pki.Make(t.Context(), gotls.Driver{}, ".", []string{"ed25519"})
	check(t, err)
	check(t, os.WriteFile("own.yaml", []byte(`server_command: [nginx, -c, x]
tls: {mine: {group: X25519, files: {chain: leaf.pem, key: leaf.key}}}
network: dsl
client_command: [node, curl]
initcwnd: 12
expect: {failures: 0, round_trips: 3}`), 0o600))
	g, err := Check{Grid: "own.yaml", Also: []string{"composite"}, Stack: func() string { return "nginx" }}.Load()
	check(t, err)
	for name, want := range map[string]string{
		"tls": "today hybrid mldsa44-leaf mldsa44 mldsa65 cnsa2 merkle mldsa65-p256", "transport": "tcp", "stack": "nginx", "server_command": "nginx",
		"network": "none dsl", "client_command": "none node curl", "initcwnd": "12 15 20 30 40",
	} {
		var got []string
		for value := range strings.SplitSeq(column(g, name), " | ") {
			if !strings.Contains(" "+strings.Join(got, " ")+" ", " "+value+" ") {
				got = append(got, value)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s takes %v, want %s", name, got, want)
		}
	}
	for _, p := range g.Profiles {
		broken := p.Middlebox != "" || p.PathMTU != 0
		if g.Expect[0].Covers(p.Columns()) == broken || g.Expect[1].Covers(p.Columns()) == (broken || p.TLS12 || p.Ready != nil) {
			t.Errorf("the wrong limits cover %s", p)
		}
	}
	// The printed grid is the one that runs.
	printed, err := LoadBuiltin("check")
	check(t, err)
	check(t, os.WriteFile("printed.yaml", []byte(strings.ReplaceAll(printed.Text, "fullchain.pem", "leaf.pem")), 0o600))
	edited, err := Check{Grid: "printed.yaml"}.Load()
	check(t, err)
	plain, err := Check{Chain: "leaf.pem", Stack: func() string { return "openssl-3.5.0" }}.Load()
	if check(t, err); fmt.Sprint(edited.Manifest().Profiles) != fmt.Sprint(plain.Manifest().Profiles) {
		t.Errorf("the printed grid has %d profiles, and the built-in one %d, or they differ", len(edited.Profiles), len(plain.Profiles))
	}
}
