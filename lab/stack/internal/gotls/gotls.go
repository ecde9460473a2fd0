// Package gotls is the embedded stack: a crypto/tls client and server that
// behave like openssl s_client and s_server -www, and their certificates.
package gotls

import (
	"crypto/tls"
	"slices"

	"github.com/pqlab/pqlab/internal/worker"
)

const (
	clientJob     = "tls-client"
	persistentJob = "tls-persistent-client"
	serverJob     = "tls-server"
)

func init() {
	worker.RegisterWith(clientJob, Client.run)
	worker.RegisterWith(serverJob, Server.run)
}

// HasGroup reports whether crypto/tls has the group with that code point.
func HasGroup(id uint16) bool {
	return slices.Contains([]tls.CurveID{
		tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521,
		tls.X25519MLKEM768, tls.SecP256r1MLKEM768, tls.SecP384r1MLKEM1024,
	}, tls.CurveID(id))
}

// Decoy returns a group that a client can add to its own, so that it sends a key
// share for the decoy alone. crypto/tls ranks groups in a fixed order and sends a
// share for the first, so its favourite has no decoy, and the result is 0.
func Decoy(group uint16) uint16 {
	switch tls.CurveID(group) {
	case tls.X25519MLKEM768:
		return 0
	case tls.SecP256r1MLKEM768, tls.SecP384r1MLKEM1024:
		return uint16(tls.X25519MLKEM768)
	case tls.X25519:
		// X25519MLKEM768 would bring a share for X25519 with it.
		return uint16(tls.SecP256r1MLKEM768)
	default:
		return uint16(tls.X25519)
	}
}

func newConfig(group uint16) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, CurvePreferences: []tls.CurveID{tls.CurveID(group)}}
}
