package gotls

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"

	"github.com/pqlab/pqlab/internal/worker"
)

// Client sends standard input over one connection and prints the response.
type Client struct {
	Addr       netip.AddrPort
	Group      uint16
	ServerName string
	// Root is the only certificate trusted. Without it the system's are loaded
	// and the verdict is ignored.
	Root   string `json:",omitempty"`
	KeyLog string `json:",omitempty"`
}

// Argv is the command line that runs the client.
func (c Client) Argv() ([]string, error) { return worker.ArgvWith(clientJob, c) }

// PersistentArgv is the command line that runs it as a persistent client.
func (c Client) PersistentArgv() ([]string, error) { return worker.ArgvWith(persistentJob, c) }

func (c Client) config() (*tls.Config, error) {
	roots, err := c.loadRoots()
	if err != nil {
		return nil, err
	}
	config := newConfig(c.Group)
	config.ServerName = c.ServerName
	// crypto/tls would refuse a bare certificate, whose only name is its common
	// name, so VerifyConnection does the checking.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := c.verify(state.PeerCertificates, roots); err != nil && c.Root != "" {
			return fmt.Errorf("certificate verify failed: %w", err)
		}
		return nil
	}
	return config, nil
}

func (c Client) run() error {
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
	conn, err := tls.DialWithDialer(&net.Dialer{KeepAlive: -1}, "tcp", c.Addr.String(), config)
	if err != nil {
		return err
	}
	// The server may have closed first, which is no failure of the request.
	defer func() { _ = conn.Close() }()
	// A failed write shows as a failed read.
	go func() { _, _ = io.Copy(conn, os.Stdin) }()
	received, err := io.Copy(os.Stdout, conn)
	if err == nil && received == 0 {
		return errors.New("the server closed the connection without a response")
	}
	return err
}

func (c Client) loadRoots() (*x509.CertPool, error) {
	if c.Root == "" {
		return x509.SystemCertPool()
	}
	data, err := os.ReadFile(c.Root)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s holds no certificate that Go can read", c.Root)
	}
	return roots, nil
}

func (c Client) verify(chain []*x509.Certificate, roots *x509.CertPool) error {
	leaf := chain[0]
	// The leaf is made last, so the whole chain was valid then, whatever the clock did since.
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), CurrentTime: leaf.NotBefore}
	if len(leaf.DNSNames) > 0 || leaf.Subject.CommonName != c.ServerName {
		options.DNSName = c.ServerName
	}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	_, err := leaf.Verify(options)
	return err
}
