package gotls

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"time"
)

// client sends standard input over one connection and prints the response.
type client struct {
	Addr netip.AddrPort
	QUIC bool `json:",omitempty"`
	// Groups are those offered, or none for crypto/tls's own.
	Groups []tls.CurveID
	// TLS12 is then the only version. AsShipped offers it beside TLS 1.3, as crypto/tls does unless told otherwise.
	TLS12, AsShipped bool `json:",omitempty"`
	ServerName       string
	// Root is the only certificate trusted. Without it the system's are loaded
	// and the verdict is ignored.
	Root   string `json:",omitempty"`
	KeyLog string `json:",omitempty"`
	// Chain, if set, is shown to a server that asks.
	Chain Chain `json:",omitzero"`
	// Decoy, if set, is the group of the first key share.
	Decoy uint16 `json:",omitempty"`
	// Bind, if valid, is the source address.
	Bind netip.AddrPort `json:",omitzero"`
	// NoRequest ends the connection after its handshake.
	NoRequest bool `json:",omitempty"`
	// Tickets makes the persistent client ask for them, which lengthens its hello.
	Tickets bool `json:",omitempty"`
}

func (c client) config() (*tls.Config, error) {
	roots, err := loadRoots(c.Root)
	if err != nil {
		return nil, err
	}
	config := newConfig(c.Groups, c.TLS12 || c.AsShipped)
	if config.ServerName = c.ServerName; c.TLS12 {
		config.MaxVersion = tls.VersionTLS12
	}
	// crypto/tls would refuse a bare certificate, whose only name is its common
	// name, so VerifyConnection does the checking.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		// A resumed session was checked when it was new.
		if state.DidResume {
			return nil
		}
		if err := verify(state.PeerCertificates, roots, c.ServerName); c.Root != "" {
			return err
		}
		return nil
	}
	if c.Decoy != 0 {
		config.CurvePreferences = append(config.CurvePreferences, tls.CurveID(c.Decoy))
	}
	if c.Chain.Cert != "" {
		certificate, err := c.Chain.load()
		if err != nil {
			return nil, err
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	}
	return config, nil
}

func (c client) run() error {
	config, err := c.config()
	if err != nil {
		return err
	}
	if c.KeyLog != "" {
		// Unbuffered, and closed when the process exits.
		if config.KeyLogWriter, err = os.OpenFile(c.KeyLog, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return err
		}
	}
	dialer := &net.Dialer{KeepAlive: -1}
	if c.Bind.IsValid() {
		dialer.LocalAddr, dialer.Control = net.TCPAddrFromAddrPort(c.Bind), reuseAddress
	}
	conn, err := tls.DialWithDialer(dialer, "tcp", c.Addr.String(), config)
	if err != nil {
		return err
	}
	// The server may have closed first, which is no failure of the request.
	defer func() { _ = conn.Close() }()
	if c.NoRequest {
		linger(conn)
		return nil
	}
	// A failed write shows as a failed read.
	go func() { _, _ = io.Copy(conn, os.Stdin) }()
	received, err := io.Copy(os.Stdout, conn)
	if err == nil && received == 0 {
		return errors.New("the server closed the connection without a response")
	}
	return err
}

// linger closes as s_client does: it says goodbye, sends its FIN and gives the
// server's half a second. Closing at once would answer late tickets with a reset.
func linger(conn *tls.Conn) {
	socket := conn.NetConn().(*net.TCPConn)
	if errors.Join(conn.CloseWrite(), socket.CloseWrite(), socket.SetReadDeadline(time.Now().Add(500*time.Millisecond))) == nil {
		_, _ = io.Copy(io.Discard, socket)
	}
}
