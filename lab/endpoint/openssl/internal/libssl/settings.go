// Package libssl is the persistent client of an OpenSSL stack, and its QUIC client
// and server. It loads the stack's own libssl and providers at run time, so it
// needs no C compiler, and sets them up as s_client and s_server do.
package libssl

import (
	"net/netip"

	"github.com/pqlab/pqlab/internal/worker"
)

const (
	clientJob = "libssl-client"
	serverJob = "libssl-server"
)

// Settings are what either end needs.
type Settings struct {
	Libssl, Libcrypto string
	Provider          string `json:",omitempty"`
	Addr              netip.AddrPort
	QUIC              bool `json:",omitempty"`
	// Groups is a list as s_client's -groups takes it, or empty for libssl's own.
	Groups string
	// Root is the only certificate trusted. Without it a client loads the default
	// ones and ignores the verdict, and a server asks for no certificate.
	Root string `json:",omitempty"`
	// Own, if set, is this end's chain, and Fallback a server's second.
	Own, Fallback Chain `json:",omitzero"`
	// TLS12 replaces TLS 1.3.
	TLS12 bool `json:",omitempty"`
	// Compression lets certificates travel compressed.
	Compression bool `json:",omitempty"`
}

// Chain is the PEM files with which one end proves who it is.
type Chain struct {
	Cert, Key, Intermediates string `json:",omitempty"`
}

// Client is a client's settings.
type Client struct {
	Settings
	ServerName string
	// Once makes it a QUIC client for one request, which alone has a KeyLog and a source address.
	Once   bool           `json:",omitempty"`
	KeyLog string         `json:",omitempty"`
	Bind   netip.AddrPort `json:",omitzero"`
}

// Argv is the command line that runs the client.
func (c Client) Argv() ([]string, error) { return worker.ArgvWith(clientJob, c) }

// Server is a QUIC server's settings. It answers every request with Size bytes.
type Server struct {
	Settings
	Size  int
	Retry bool `json:",omitempty"`
}

// Argv is the command line that runs the server.
func (s Server) Argv() ([]string, error) { return worker.ArgvWith(serverJob, s) }
