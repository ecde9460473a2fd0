package endpoint

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/pqlab/pqlab/lab/pki"
)

// Config describes one end of a TLS connection.
type Config struct {
	// OneAtATime says that the server will never have two requests at once.
	OneAtATime bool
	// Addr is where the server listens and the client connects.
	Addr netip.AddrPort
	// QUIC makes it HTTP/3 on that UDP port, in place of HTTP/1 over TCP.
	QUIC bool
	// Retry has a QUIC server prove each client's address before it answers the hello.
	Retry bool
	// Group is the key exchange that is expected, and the only one at an end that has no list.
	Group string
	// Offer and Accept are the client's and the server's lists, in order. The Offer DefaultOffer is the library's own.
	Offer, Accept []string
	// TLS12 makes TLS 1.2 the client's highest version, and the server's lowest.
	TLS12 bool
	// Fallback, unless zero, is served to a client that cannot take Credentials, whose Root must then cover both.
	Credentials, Fallback pki.Credentials
	// KeyLog, if set, is a file that the client appends its secrets to.
	KeyLog string
	// Verify makes the client trust Credentials.Root alone, and fail otherwise.
	// Without it the client loads the default CA bundle and ignores the verdict.
	Verify bool
	// Response is the size of the response's body in bytes. Zero is the
	// server's own page, and NoRequest ends the connection after the handshake.
	Response int
	// Dir is a private folder where Server may write its payload and
	// configuration. It must last as long as the server.
	Dir string
	// OtherUser says that the server will not run as root, even if this process does.
	OtherUser bool
	// Mutual, unless zero, is the client's chain. The server demands it, and
	// trusts its Root.
	Mutual pki.Credentials
	// HRR makes the client's first key share one that the server refuses.
	HRR bool
	// Compression has the server's certificates sent compressed (RFC 8879).
	// Without it they are not, even where the stack's default is to.
	Compression bool
	// Session is Fresh, Resumed, ZeroRTT or KeptAlive. Empty means Fresh.
	Session string
	// Foreign says that the client is of another stack than the server. It then
	// tries even a server whose algorithms it lacks, since the refusal is the result.
	Foreign bool
	// Bind, if valid, is the source address of the client that Client starts.
	Bind netip.AddrPort
}

// DefaultOffer stands alone in a Config.Offer.
const DefaultOffer = "default"

// Negotiates reports whether the two ends may differ in what they support, so that a refusal is a result.
func (e Config) Negotiates() bool { return e.Foreign || e.TLS12 || e.Offer != nil || e.Accept != nil }

// NoRequest is the Config.Response of a connection that only shakes hands.
const NoRequest = -1

// The values of Config.Session.
const (
	Fresh     = "fresh"
	Resumed   = "resumed"
	ZeroRTT   = "0rtt"
	KeptAlive = "kept-alive"
)

// QUICIdleTimeout is the silence after which a stack's QUIC connection ends.
const QUICIdleTimeout = time.Hour

// pageSize is near that of s_server -www, so that every server's page takes as many packets.
const pageSize = 5000

// BodySize is the size of the response from a server that has no page of its own.
func (e Config) BodySize() int { return cmp.Or(max(e.Response, 0), pageSize) }

// IsMutual reports whether the client shows a chain too.
func (e Config) IsMutual() bool { return e.Mutual.Cert != "" }

// Root is the only certificate that the client trusts, or "" if it does not verify.
func (e Config) Root() string {
	if !e.Verify {
		return ""
	}
	return e.Credentials.Root
}
