package stack

import (
	"errors"
	"net/netip"

	"github.com/pqlab/pqlab/lab/stack/internal/gotls"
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

// Server returns the command of a server that answers each HTTP request with a
// page of about 5 kB. It ignores standard input and runs until it is killed.
func (s *Stack) Server(e Endpoint) (Command, error) {
	g, err := s.checkEndpoint(e)
	if err != nil {
		return Command{}, err
	}
	c := e.Credentials
	if c.Cert == "" || c.Key == "" {
		return Command{}, errors.New("a server needs a certificate and its key")
	}
	if s.openssl == nil {
		return goCommand(gotls.Server{Addr: e.Addr, Group: g.id, Cert: c.Cert, Key: c.Key, Intermediates: c.Intermediates}.Argv())
	}
	args := []string{"-accept", e.Addr.String(), "-www", "-tls1_3", "-groups", s.openssl.groupSpelling(g), "-cert", c.Cert, "-key", c.Key}
	if c.Intermediates != "" {
		args = append(args, "-cert_chain", c.Intermediates)
	}
	args = append(append(args, "-no-CAfile"), s.openssl.noCAFolders()...)
	return s.openssl.command("s_server", args...), nil
}

// Client returns the command of a client that sends its standard input and
// writes only the response to standard output. On failure it exits non-zero,
// with the reason on standard error.
func (s *Stack) Client(e Endpoint) (Command, error) {
	g, root, err := s.checkClient(e)
	if err != nil {
		return Command{}, err
	}
	if s.openssl == nil {
		return goCommand(gotls.Client{Addr: e.Addr, Group: g.id, ServerName: serverName, Root: root, KeyLog: e.KeyLog}.Argv())
	}
	args := []string{"-connect", e.Addr.String(), "-servername", serverName, "-quiet", "-verify_quiet", "-tls1_3", "-groups", s.openssl.groupSpelling(g)}
	if e.Verify {
		// The certificates are seconds old, so a step of the clock could fail a run.
		args = append(args, "-verify_return_error", "-verify_hostname", serverName, "-no_check_time", "-CAfile", root)
		args = append(args, s.openssl.noCAFolders()...)
	}
	if e.KeyLog != "" {
		args = append(args, "-keylogfile", e.KeyLog)
	}
	return s.openssl.command("s_client", args...), nil
}

// checkClient also returns the root to trust, which is empty without Verify.
func (s *Stack) checkClient(e Endpoint) (g group, root string, err error) {
	if g, err = s.checkEndpoint(e); err != nil || !e.Verify {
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
	if err := s.checkGroup(g); err != nil {
		return g, err
	}
	if !e.Addr.IsValid() {
		return g, errors.New("an endpoint needs an address")
	}
	return g, nil
}

func (o *openssl) noCAFolders() []string {
	if o.atLeast(3) {
		return []string{"-no-CApath", "-no-CAstore"}
	}
	return []string{"-no-CApath"}
}

func goCommand(argv []string, err error) (Command, error) {
	// Never nil: os/exec would take that to mean the caller's environment.
	return Command{Argv: argv, Env: []string{"LC_ALL=C"}}, err
}
