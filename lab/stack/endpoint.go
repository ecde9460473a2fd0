package stack

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// Endpoint describes one end of a TLS 1.3 connection.
type Endpoint struct {
	// Addr is where the server listens and the client connects.
	Addr netip.AddrPort
	// Group is the only key-exchange group offered or accepted.
	Group       string
	Credentials Credentials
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
	Mutual Credentials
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

// NoRequest is the Endpoint.Response of a connection that only shakes hands.
const NoRequest = -1

// The values of Endpoint.Session.
const (
	Fresh     = "fresh"
	Resumed   = "resumed"
	ZeroRTT   = "0rtt"
	KeptAlive = "kept-alive"
)

func (e Endpoint) isMutual() bool { return e.Mutual.Cert != "" }

// Command is a program to start. Env is its whole environment.
type Command struct {
	Argv, Env []string
}

// Server returns the command of a server that answers each HTTP request as
// e.Response says, and writes what that server reads to e.Dir. It is a single
// process, which ignores standard input and runs until it is killed.
func (s *Stack) Server(e Endpoint) (Command, error) {
	g, err := s.checkEndpoint(e)
	if err != nil {
		return Command{}, err
	}
	if err := cmp.Or(s.checkGroup(g), s.checkServer(e)); err != nil {
		return Command{}, err
	}
	return s.server(e, g)
}

func (s *Stack) server(e Endpoint, g group) (Command, error) {
	switch {
	case s.openssl == nil:
		return goServer(e, g)
	case s.nginx != nil:
		return s.nginxServer(e, g)
	}
	return s.openssl.server(e, g)
}

// Client returns the command of a client that sends its standard input and
// writes only the response to standard output. With NoRequest its input must be
// empty, and it closes after the handshake. On failure it exits non-zero, with
// the reason on standard error.
func (s *Stack) Client(e Endpoint) (Command, error) {
	g, root, err := s.checkClient(e)
	if err != nil {
		return Command{}, err
	}
	if e.Session != "" && e.Session != Fresh {
		return Command{}, &UnsupportedError{Reason: "a client that is started for each request has no " + e.Session + " session", Remedy: "use client: persistent"}
	}
	return s.client(e, g, root)
}

func (s *Stack) client(e Endpoint, g group, root string) (Command, error) {
	if s.openssl == nil {
		return goClient(e, g, root)
	}
	return s.openssl.client(e, g, root), nil
}

// HTTPRequest returns what a client must send to this stack's Server.
func (s *Stack) HTTPRequest(e Endpoint) string {
	if e.Response == NoRequest {
		return ""
	}
	path, closing := "/", "Connection: close\r\n"
	if e.Response > 0 && s.openssl != nil && s.nginx == nil {
		path += payloadFile
	}
	if e.Session == KeptAlive {
		closing = ""
	}
	return "GET " + path + " HTTP/1.1\r\nHost: " + e.Credentials.ServerName() + "\r\n" + closing + "\r\n"
}

func (s *Stack) checkServer(e Endpoint) error {
	if err := s.checkSession(e.Session); err != nil {
		return err
	}
	if e.Credentials.Cert == "" || e.Credentials.Key == "" {
		return errors.New("a server needs a certificate and its key")
	}
	if e.isMutual() && e.Mutual.Root == "" {
		return errors.New("a server that demands a client certificate needs its root")
	}
	return nil
}

// checkClient also returns the root to trust, which is empty without Verify. The
// group is zero for a foreign client that lacks it, and so offers its usual ones.
func (s *Stack) checkClient(e Endpoint) (g group, root string, err error) {
	if g, err = s.checkEndpoint(e); err != nil {
		return g, "", err
	}
	if err = s.checkGroup(g); e.Foreign && err != nil {
		g, err = group{}, nil
	}
	if err != nil || !e.Verify {
		return g, "", err
	}
	if e.Credentials.Root == "" {
		return g, "", errors.New("a client that verifies needs a root certificate")
	}
	return g, e.Credentials.Root, nil
}

func (s *Stack) checkEndpoint(e Endpoint) (group, error) {
	g, err := findGroup(e.Group)
	if err != nil {
		return g, err
	}
	if e.Compression {
		if err := s.checkCompression(); err != nil {
			return g, err
		}
	}
	switch {
	case !e.Addr.IsValid():
		return g, errors.New("an endpoint needs an address")
	case e.Response < NoRequest:
		return g, fmt.Errorf("a response cannot have %d bytes", e.Response)
	case !slices.Contains([]string{"", Fresh, Resumed, ZeroRTT, KeptAlive}, e.Session):
		return g, fmt.Errorf("unknown session %q; use %s, %s, %s or %s", e.Session, Fresh, Resumed, ZeroRTT, KeptAlive)
	}
	return g, nil
}

func goCommand(argv []string, err error) (Command, error) {
	// Never nil: os/exec would take that to mean the caller's environment.
	return Command{Argv: argv, Env: []string{"LC_ALL=C"}}, err
}
