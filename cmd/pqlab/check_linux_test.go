package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/lab/pki"
)

type checkedTransport struct {
	RoundTrips int `json:"round_trips"`
	Room       int `json:"room_bytes"`
	Problem    string
	Remedy     struct{ Name string }
}

type checkedStep struct {
	Name, Verdict string
	Safe          bool
	FlightBytes   int  `json:"flight_bytes"`
	StandIn       bool `json:"stand_in"`
	TCP, QUIC     checkedTransport
	Clients       []struct{ Name, Outcome, Group string }
}

// checkSite has an RSA leaf and intermediate, without their root or key, and the same chain as OpenSSL issues it in ML-DSA-44.
func checkSite(t *testing.T) (dir string, issued pki.Credentials) {
	need.Root(t)
	dir = t.TempDir()
	s := &site{T: t}
	made, err := stacktest.OpenSSL(t).MakeCredentials(t.Context(), t.TempDir(), []string{"rsa2048", "rsa2048", "rsa2048"})
	s.must(err)
	s.must(pki.Concatenate(filepath.Join(dir, "chain.pem"), 0o644, made.Intermediates, made.Cert))
	issued, err = stacktest.OpenSSL(t).MakeCredentials(t.Context(), t.TempDir(), []string{"mldsa44", "mldsa44", "mldsa44"})
	s.must(err)
	return dir, issued
}

func checkWith(t *testing.T, dir, grid string, wantCode int) (steps map[string]checkedStep, log string) {
	t.Helper()
	s, file := &site{T: t}, filepath.Join(dir, "grid.yaml")
	s.must(os.WriteFile(file, []byte(grid+"\nrequests: 1\nremeasure: 0"), 0o644))
	s.dir, s.env = dir, slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SUDO_UID=") })
	p := s.launch("check", "chain.pem", "--grid", file, "--format", "json", "--out", "out")
	<-p.exited
	stdout, err := os.ReadFile(p.stdout.Name())
	s.must(err)
	stderr, err := os.ReadFile(p.stderr.Name())
	s.must(err)
	var page struct{ Steps []checkedStep }
	if err := json.Unmarshal(stdout, &page); err != nil || p.cmd.ProcessState.ExitCode() != wantCode {
		t.Fatalf("%v, %v:\n%s%s", p.cmd.ProcessState, err, stdout, stderr)
	}
	steps = map[string]checkedStep{}
	for _, step := range page.Steps {
		steps[step.Name] = step
	}
	return steps, string(stderr)
}

const twoSteps = `x-: &step {files: {chain: chain.pem}, group: X25519MLKEM768, accept: [X25519MLKEM768, X25519, P-256, P-384]}
tls:
  today: {<<: *step, group: X25519, accept: [X25519, P-256, P-384], reissue: same}
`

func TestCheckMeasuresRoomAndRemedies(t *testing.T) {
	t.Parallel()
	dir, issued := checkSite(t)
	steps, log := checkWith(t, dir, twoSteps+`  mldsa44: {<<: *step, reissue: mldsa44}
cases: [{rtt: 30ms}, {rtt: 30ms, session: resumed, client: persistent}]
expect: {round_trips: 2, where: {transport: quic}}`, exitGate)
	chain, err := issued.Chain()
	(&site{T: t}).must(err)
	// The hybrid ServerHello and ML-DSA-44's signature are 3,600 bytes, and the framing a few hundred more.
	step, least := steps["mldsa44"], len(chain.Sent[0].Raw)+len(chain.Sent[1].Raw)+1120+2420
	if step.StandIn || step.FlightBytes < least || step.FlightBytes > least+400 || step.Safe {
		t.Errorf("got %+v, want a real flight just over %d bytes", step, least)
	}
	if edge := step.FlightBytes + step.TCP.Room; step.TCP.RoundTrips != 3 || edge < 12_500 || edge > 14_480 {
		t.Errorf("over TCP got %+v, want the edge of ten segments", step.TCP)
	}
	if edge := step.FlightBytes + step.QUIC.Room; step.QUIC.RoundTrips != 3 || edge < 6_800 || edge > 7_500 || step.QUIC.Remedy.Name != "a resumed session" {
		t.Errorf("over QUIC got %+v, want the edge of three times two datagrams", step.QUIC)
	}
	if !strings.Contains(step.Verdict, "One more round trip over QUIC") || !strings.Contains(log, "gate: 1 unmet, 3 met") {
		t.Errorf("the verdict is %q, and the log:\n%s", step.Verdict, log)
	}
	page, err := os.ReadFile(filepath.Join(dir, "out", reportName))
	if answer := bytes.Index(page, []byte("One more round trip over QUIC")); err != nil || answer < 0 || answer > bytes.Index(page, []byte(`id="findings"`)) {
		t.Errorf("the report does not open with the verdicts: %v", err)
	}
}

func TestCheckRunsRealClientsAgainstNginx(t *testing.T) {
	t.Parallel()
	dir, _ := checkSite(t)
	stacktest.Nginx(t)
	for _, program := range []string{"curl", "python3", "chromium"} {
		need.Tool(t, program)
	}
	steps, _ := checkWith(t, dir, twoSteps+`  hybrid: {<<: *step, reissue: same}
  apart: {<<: *step, group: SecP256r1MLKEM768, accept: same, reissue: mldsa44}
  merkle: {<<: *step, reissue: merkle}
stack: nginx
transport: tcp
cliff: false
cases: [{rtt: 30ms}, {client_command: [curl, python, chromium], timeout: 60s}, {tls_version: 1.2}]`, 0)
	hybrid := steps["hybrid"]
	if len(hybrid.Clients) != 4 || !hybrid.Safe || hybrid.Clients[2].Group != "X25519MLKEM768" {
		t.Errorf("got %+v, want it safe for four clients, and Chromium post-quantum", hybrid)
	}
	if apart := steps["apart"]; apart.Safe || apart.Clients[2].Outcome != "refused" || !strings.Contains(apart.Verdict, "Locks out") {
		t.Errorf("got %+v, want Chromium locked out", apart)
	}
	if merkle := steps["merkle"]; !merkle.StandIn || merkle.Safe || len(merkle.Clients) > 0 {
		t.Errorf("got %+v, want a stand-in that no client met", merkle)
	}
}

// A server with certificates of its own would make every step look free.
func TestCheckSeesAServerIgnoreTheChain(t *testing.T) {
	t.Parallel()
	dir, issued := checkSite(t)
	steps, _ := checkWith(t, dir, twoSteps+`  mldsa65: {<<: *step, reissue: mldsa65}
server_command: [openssl, s_server, -www, -accept, "{host}", -groups, "{group}", -cert, `+issued.Cert+`, -key, `+issued.Key+`]
verify: false
cliff: false
cases: [{rtt: 30ms}]`, 0)
	if step := steps["mldsa65"]; step.FlightBytes != 0 || step.TCP.Problem != "the packets show another chain" {
		t.Errorf("got %+v", step)
	}
}
