package sweep

import (
	"fmt"
	"testing"

	"github.com/pqlab/pqlab/internal/stacktest"
)

func TestRolloutsShowOnTheWire(t *testing.T) {
	t.Parallel()
	stacktest.Nginx(t)
	_, profiles := sweepText(t, `stack: [openssl-3.5.0, nginx]
tls:
  down: {group: X25519, cert: P-256, offer: [X25519MLKEM768, X25519], accept: [X25519, P-256]}
  second: {group: X25519MLKEM768, cert: P-256, offer: [X25519, X25519MLKEM768], accept: [X25519MLKEM768, X25519]}
  apart: {group: X25519, cert: P-256, offer: X25519, accept: X25519MLKEM768}
  dual: {group: X25519, cert: mldsa44, fallback: {cert: P-256}}
  alone: {group: X25519, cert: mldsa44}
  shipped: {group: X25519MLKEM768, cert: P-256, offer: default}
cases:
  - {tls: [down, second, apart, dual]}
  - {tls: [dual, alone], tls_version: 1.2, client: [s_client, persistent]}
  - {tls: [down, second, shipped], stack: go}
  - {tls: [down, dual], stack: openssl-3.5.0, transport: quic}
requests: 1
warmup: 0
rtt: 6ms`)
	for _, p := range profiles {
		r := p.requests[0]
		want := map[string]string{
			"down 1.3": "X25519 TLS 1.3   ", "second 1.3": "X25519MLKEM768 TLS 1.3 hrr  ", "apart 1.3": "    handshake_failure", "dual 1.3": "X25519 TLS 1.3   ",
			"dual 1.2": "X25519 TLS 1.2 fallback  ", "alone 1.2": "    handshake_failure", "shipped 1.3": "X25519MLKEM768 TLS 1.3   ",
		}[p.Axes["tls"]+" "+p.Axes["tls_version"]]
		if p.Axes["stack"] == "go" && p.Axes["tls"] == "second" {
			want = "X25519MLKEM768 TLS 1.3  offer " // crypto/tls keeps to its own order
		}
		if got := fmt.Sprint(r.Group, " ", r.Version, " ", r.WireFeatures, " ", r.Unconfirmed, " ", r.Alert); got != want {
			t.Errorf("%s: got %q, want %q", p.ID, got, want)
		}
	}
}
