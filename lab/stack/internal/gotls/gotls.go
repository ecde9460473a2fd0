// Package gotls is the embedded stack: a crypto/tls client and server that
// behave like openssl s_client and s_server -www, and their certificates.
package gotls

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"slices"

	"github.com/pqlab/pqlab/internal/worker"
)

const (
	clientJob = "tls-client"
	serverJob = "tls-server"
)

func init() {
	worker.Register(clientJob, runJob[Client])
	worker.Register(serverJob, runJob[Server])
}

// A job's settings travel as one JSON argument.
func jobArgv(name string, settings any) ([]string, error) {
	data, err := json.Marshal(settings)
	if err != nil {
		return nil, err
	}
	return worker.Argv(name, string(data))
}

func runJob[Job interface{ run() error }](args []string) error {
	if len(args) != 1 {
		return errors.New("expected the settings as one JSON argument")
	}
	var job Job
	if err := json.Unmarshal([]byte(args[0]), &job); err != nil {
		return err
	}
	return job.run()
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
