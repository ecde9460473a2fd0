// Package libssl is the persistent client of an OpenSSL stack. It loads the
// stack's own libssl and providers at run time, so it needs no C compiler, and
// sets them up as s_client does.
package libssl

import (
	"net/netip"

	"github.com/pqlab/pqlab/internal/worker"
)

const job = "libssl-client"

// Client is the worker's settings.
type Client struct {
	Libssl, Libcrypto string
	Provider          string `json:",omitempty"`
	Addr              netip.AddrPort
	// Groups is a list as s_client's -groups takes it, or empty for libssl's own.
	Groups, ServerName string
	// Root is the only certificate trusted. Without it the default ones are
	// loaded and the verdict is ignored.
	Root string `json:",omitempty"`
	// Cert, if set, is shown to a server that asks.
	Cert, Key, Intermediates string `json:",omitempty"`
	// Compression lets certificates travel compressed.
	Compression bool `json:",omitempty"`
}

// Argv is the command line that runs the worker.
func (c Client) Argv() ([]string, error) { return worker.ArgvWith(job, c) }
