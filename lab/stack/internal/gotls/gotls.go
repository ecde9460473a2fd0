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

func newConfig(group uint16) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, CurvePreferences: []tls.CurveID{tls.CurveID(group)}}
}
