package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/pki"
)

// Server returns the command of a server that answers each HTTP request as
// e.Response says, and writes what that server reads to e.Dir. It is a single
// process, which ignores standard input and runs until it is killed.
func (s *Stack) Server(e endpoint.Config) (endpoint.Command, error) {
	g, err := s.check(e, e.Accept)
	refusal := s.Abilities().NoSession[e.Session]
	if e.QUIC {
		refusal = s.Abilities().NoQUICServer
	}
	switch err = cmp.Or(err, s.checkGroups(g), refusal); {
	case err != nil:
		return endpoint.Command{}, err
	case e.Credentials.Cert == "" || e.Credentials.Key == "":
		return endpoint.Command{}, errors.New("a server needs a certificate and its key")
	case e.IsMutual() && e.Mutual.Root == "":
		return endpoint.Command{}, errors.New("a server that demands a client certificate needs its root")
	}
	return s.ServerCommand(e, g)
}

// Client returns the command of a client that sends its standard input and
// writes only the response to standard output. With NoRequest its input must be
// empty, and it closes after the handshake. On failure it exits non-zero, with
// the reason on standard error. Over QUIC both are still HTTP/1's text, which
// it translates to and from HTTP/3.
func (s *Stack) Client(e endpoint.Config) (endpoint.Command, error) {
	g, err := s.checkClient(e)
	if err != nil {
		return endpoint.Command{}, err
	}
	if e.Session != "" && e.Session != endpoint.Fresh {
		return endpoint.Command{}, &endpoint.UnsupportedError{Reason: "a client that is started for each request has no " + e.Session + " session", Remedy: "use client: persistent"}
	}
	return s.ClientCommand(e, g)
}

// PersistentClient returns the command of a worker that stays alive, and makes
// each request on a socket that pqlab hands it, with the same bytes on the wire
// as Client. It does not use the endpoint's KeyLog, Dir or Bind, so endpoints
// that differ only there get the same command.
func (s *Stack) PersistentClient(ctx context.Context, e endpoint.Config) (endpoint.Command, error) {
	g, err := s.checkClient(e)
	if err != nil {
		return endpoint.Command{}, err
	}
	return s.PersistentClientCommand(ctx, e, g)
}

// HTTPRequest returns what a client must send to this stack's Server.
func (s *Stack) HTTPRequest(e endpoint.Config) string {
	if e.Response == endpoint.NoRequest {
		return ""
	}
	path, closing := "/", "Connection: close\r\n"
	if e.Response > 0 {
		path += s.Abilities().PayloadPath
	}
	if e.Session == endpoint.KeptAlive {
		closing = ""
	}
	return "GET " + path + " HTTP/1.1\r\nHost: " + e.Credentials.ServerName() + "\r\n" + closing + "\r\n"
}

// checkClient returns no groups for a client that is to offer its usual ones. So does
// a foreign client that lacks the one group, and one of TLS 1.2, whose groups also limit a certificate's curve.
func (s *Stack) checkClient(e endpoint.Config) ([]algorithm.Group, error) {
	usual := slices.Contains(e.Offer, endpoint.DefaultOffer)
	if usual {
		e.Offer = nil
	}
	g, err := s.check(e, e.Offer)
	lacking := s.checkGroups(g)
	if usual || err == nil && e.Offer == nil && (e.Foreign && lacking != nil || e.TLS12) {
		g, lacking = nil, nil
	}
	if err = cmp.Or(err, lacking); err == nil && e.Verify && e.Root() == "" {
		err = errors.New("a client that verifies needs a root certificate")
	}
	return g, err
}

func (s *Stack) checkGroups(groups []algorithm.Group) (err error) {
	for _, g := range groups {
		err = cmp.Or(err, s.CheckGroup(g))
	}
	return err
}

// check is for both ends, and looks up an end's list of groups.
func (s *Stack) check(e endpoint.Config, list []string) (g []algorithm.Group, err error) {
	if list == nil {
		list = []string{e.Group}
	}
	for _, name := range list {
		group, unknown := algorithm.FindGroup(name)
		g, err = append(g, group), cmp.Or(err, unknown)
	}
	if err == nil && e.QUIC {
		err = cmp.Or(s.Abilities().NoQUIC, s.Abilities().NoQUICSession[e.Session])
	}
	if err == nil && e.Compression {
		err = s.Abilities().NoCompression
	}
	switch {
	case err != nil:
	case !e.Addr.IsValid():
		err = errors.New("an endpoint needs an address")
	case e.Retry && !e.QUIC:
		err = endpoint.Unsupported("only QUIC has Retry", "use transport: quic")
	case e.Response < endpoint.NoRequest:
		err = fmt.Errorf("a response cannot have %d bytes", e.Response)
	case !slices.Contains([]string{"", endpoint.Fresh, endpoint.Resumed, endpoint.ZeroRTT, endpoint.KeptAlive}, e.Session):
		err = fmt.Errorf("unknown session %q; use %s, %s, %s or %s", e.Session, endpoint.Fresh, endpoint.Resumed, endpoint.ZeroRTT, endpoint.KeptAlive)
	}
	return g, err
}

// MakeCredentials is pki.Make with the stack's own issuer, for a chain that it can present.
func (s *Stack) MakeCredentials(ctx context.Context, dir string, chain []string) (pki.Credentials, error) {
	if len(chain) > 0 {
		leaf, err := algorithm.FindKey(chain[0])
		if err = cmp.Or(err, s.CheckLeaf(leaf)); err != nil {
			return pki.Credentials{}, err
		}
	}
	return pki.Make(ctx, s.Issuer(), dir, chain)
}

// Speed is endpoint.Timer's, or an *endpoint.UnsupportedError for a driver that is none.
func (s *Stack) Speed(ctx context.Context, name string) (timings []endpoint.Timing, command []string, err error) {
	if timer, ok := s.Driver.(endpoint.Timer); ok {
		return timer.Speed(ctx, name)
	}
	return nil, nil, endpoint.Lacks(s.Name, "`openssl speed` to time "+name+" with", endpoint.UseNative)
}
