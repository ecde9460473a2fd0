// Package gotls is the embedded stack: a crypto/tls client and server that
// behave like openssl s_client and s_server -www, the same for HTTP/3 through
// quic-go, and their certificates.
package gotls

import (
	"cmp"
	"context"
	"crypto/tls"
	"os"
	"runtime"
	"slices"

	"github.com/pqlab/pqlab/internal/worker"
	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/pki"
)

const (
	clientJob     = "tls-client"
	persistentJob = "tls-persistent-client"
	quicClientJob = "quic-client"
	serverJob     = "tls-server"
)

func init() {
	worker.RegisterWith(clientJob, client.run)
	worker.RegisterWith(serverJob, server.run)
}

// groups are those of crypto/tls.
var groups = []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521, tls.X25519MLKEM768, tls.SecP256r1MLKEM768, tls.SecP384r1MLKEM1024}

// mlkem1024 and ML-DSA came with Go 1.27, which is their second remedy.
const (
	mlkem1024        tls.CurveID = 514
	useNativeOrNewer             = endpoint.UseNative + ", or a pqlab built with Go 1.27"
)

// decoy returns a group that a client can add to its own, so that it sends a key
// share for the decoy alone. crypto/tls ranks groups in a fixed order and sends a
// share for the first, so its favourite has no decoy, and the result is 0.
func decoy(group uint16) uint16 {
	switch tls.CurveID(group) {
	case tls.X25519MLKEM768:
		return 0
	case tls.SecP256r1MLKEM768, tls.SecP384r1MLKEM1024, mlkem1024:
		return uint16(tls.X25519MLKEM768)
	case tls.X25519:
		// X25519MLKEM768 would bring a share for X25519 with it.
		return uint16(tls.SecP256r1MLKEM768)
	default:
		return uint16(tls.X25519)
	}
}

func idsOf(groups []algorithm.Group) (ids []tls.CurveID) {
	for _, g := range groups {
		ids = append(ids, tls.CurveID(g.ID))
	}
	return ids
}

// newConfig leaves crypto/tls its own groups where none are given. It keeps to its own order of them too.
func newConfig(groups []tls.CurveID, tls12 bool) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS13, CurvePreferences: groups}
	if tls12 {
		config.MinVersion = tls.VersionTLS12
	}
	return config
}

// Name is the stack's.
const Name = "go"

// Driver is the crypto/tls inside pqlab.
type Driver struct{}

// Open returns the driver, which is always there.
func Open() (endpoint.Driver, error) { return Driver{}, nil }

// Abilities leaves 0-RTT over TCP to checkGo, since both ends lack it.
func (Driver) Abilities() endpoint.Abilities {
	return endpoint.Abilities{NoCompression: endpoint.Lacks(Name, "certificate compression", endpoint.UseCompressing), Parallel: true, Standby: true}
}

// Versions gives Go's.
func (Driver) Versions() endpoint.Versions {
	return endpoint.Versions{Version: runtime.Version(), Summary: "crypto/tls of " + runtime.Version() + ", built in"}
}

// Files has pqlab itself as the part "binary".
func (Driver) Files(context.Context) (parts map[string]string, loaded []string, err error) {
	executable, err := os.Executable()
	return map[string]string{"binary": executable}, nil, err
}

// CheckGroup goes by what crypto/tls has.
func (Driver) CheckGroup(g algorithm.Group) error {
	switch id := tls.CurveID(g.ID); {
	case slices.Contains(groups, id):
		return nil
	case id == mlkem1024:
		return endpoint.Lacks(Name, "group "+g.Name, useNativeOrNewer)
	}
	return endpoint.Lacks(Name, "group "+g.Name, endpoint.UseNative)
}

// CheckLeaf passes every key that it can make.
func (d Driver) CheckLeaf(k algorithm.Key) error {
	if k.Family == algorithm.SLHDSA {
		return endpoint.Lacks(Name, k.Name+" certificates, and no TLS signature scheme for them", endpoint.UseAsIssuer(k))
	}
	return d.CheckKey(k)
}

// ServerCommand runs pqlab as the server.
func (Driver) ServerCommand(e endpoint.Config, g []algorithm.Group) (endpoint.Command, error) {
	s := server{Addr: e.Addr, Groups: idsOf(g), TLS12: e.TLS12, Chain: goChain(e.Credentials), Fallback: goChain(e.Fallback), ClientRoot: e.Mutual.Root, Size: e.BodySize(),
		KeepAlive: e.Session == endpoint.KeptAlive, QUIC: e.QUIC, Retry: e.Retry, Early: e.Session == endpoint.ZeroRTT}
	return job(e, serverJob, s, checkGo(e, false, true))
}

// ClientCommand runs pqlab as the client.
func (Driver) ClientCommand(e endpoint.Config, g []algorithm.Group) (endpoint.Command, error) {
	c, err := newClient(e, g)
	c.KeyLog, c.Bind, c.NoRequest = e.KeyLog, e.Bind, e.Response == endpoint.NoRequest
	if e.QUIC {
		return job(e, quicClientJob, c, err)
	}
	return job(e, clientJob, c, err)
}

// PersistentClientCommand runs pqlab as the persistent client.
func (Driver) PersistentClientCommand(_ context.Context, e endpoint.Config, g []algorithm.Group) (endpoint.Command, error) {
	c, err := newClient(e, g)
	c.Tickets = e.Session == endpoint.Resumed || e.Session == endpoint.ZeroRTT
	return job(e, persistentJob, c, err)
}

func job(e endpoint.Config, name string, settings any, refusal error) (endpoint.Command, error) {
	argv, err := worker.ArgvWith(name, settings)
	command := endpoint.Command{Argv: argv, Env: []string{"LC_ALL=C"}}
	if e.QUIC {
		command.Env = append(command.Env, quicEnvironment...)
	}
	if e.OneAtATime && name == serverJob {
		// At real-time priority, the collector's threads can spin for a tenth of a second while they wait for one another.
		command.Env = append(command.Env, "GOMAXPROCS=1")
	}
	if e.QUIC && name != serverJob {
		// On two processors, quic-go would race the request's writes and send them in one datagram or in three.
		command.Env, command.Unshared = append(command.Env, "GOMAXPROCS=1"), true
	}
	return command, cmp.Or(refusal, err)
}

func newClient(e endpoint.Config, g []algorithm.Group) (client, error) {
	c := client{Addr: e.Addr, QUIC: e.QUIC, Groups: idsOf(g), ServerName: e.Credentials.ServerName(), Root: e.Root(), Chain: goChain(e.Mutual)}
	c.TLS12, c.AsShipped = e.TLS12, slices.Contains(e.Offer, endpoint.DefaultOffer)
	if e.HRR && g != nil {
		if c.Decoy = decoy(g[0].ID); c.Decoy == 0 {
			return c, &endpoint.UnsupportedError{
				Reason: "the go stack's client always sends a key share for " + e.Group + " when it offers that group, so it gets no HelloRetryRequest",
				Remedy: "use another group, or an OpenSSL client_stack",
			}
		}
	}
	if e.Foreign {
		e.Credentials = pki.Credentials{}
	}
	return c, checkGo(e, e.Verify, false)
}

// checkGo names what crypto/tls cannot do, given whose chain this end verifies.
func checkGo(e endpoint.Config, verifiesServer, verifiesClient bool) error {
	serverKey, serverSignature := goChain(e.Credentials).Foreign()
	clientKey, clientSignature := goChain(e.Mutual).Foreign()
	switch {
	case e.Session == endpoint.ZeroRTT && !e.QUIC:
		return &endpoint.UnsupportedError{Reason: "the go stack has no 0-RTT over TCP", Remedy: "use transport: quic, or nginx with an OpenSSL client"}
	case serverKey || clientKey || serverSignature && verifiesServer || clientSignature && verifiesClient:
		return &endpoint.UnsupportedError{Reason: "the go stack lacks an algorithm of these certificates", Remedy: "use RSA, ECDSA or Ed25519, or OpenSSL at both ends"}
	}
	return nil
}

func goChain(c pki.Credentials) Chain {
	return Chain{Cert: c.Cert, Key: c.Key, Intermediates: c.Intermediates}
}
