package gotls

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"net/textproto"
	"slices"
	"strings"
)

// server answers every HTTP request with the same page. It gives a ticket to a
// client that asks, and a HelloRetryRequest to one that sent no share for its choice of Groups.
type server struct {
	Addr   netip.AddrPort
	Groups []tls.CurveID
	TLS12  bool `json:",omitempty"`
	// Fallback, if set, is for a client that cannot take Chain.
	Chain, Fallback Chain `json:",omitzero"`
	// ClientRoot, if set, must have signed a certificate that the client shows.
	ClientRoot string `json:",omitempty"`
	// Size is the page's, in bytes.
	Size int
	// KeepAlive leaves it to the client to close.
	KeepAlive bool `json:",omitempty"`
	// Over QUIC, Retry proves each client's address first, and Early accepts 0-RTT data.
	QUIC, Retry, Early bool `json:",omitempty"`
}

func (s server) run() error {
	config, err := s.config()
	if err != nil {
		return err
	}
	page := append(bytes.Repeat([]byte("."), s.Size-1), '\n')
	if s.QUIC {
		return s.serveQUIC(config, page)
	}
	// Go would otherwise add keep-alive probes and listen with Multipath TCP.
	options := net.ListenConfig{KeepAlive: -1}
	options.SetMultipathTCP(false)
	listener, err := options.Listen(context.Background(), "tcp", s.Addr.String())
	if err != nil {
		return err
	}
	version := "1.0"
	if s.KeepAlive {
		version = "1.1"
	}
	response := fmt.Appendf(nil, "HTTP/%s 200 ok\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%s", version, s.Size, page)
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go s.answer(tls.Server(conn, config), response)
	}
}

func (s server) config() (*tls.Config, error) {
	config := newConfig(s.Groups, s.TLS12)
	for _, chain := range slices.DeleteFunc([]Chain{s.Chain, s.Fallback}, func(c Chain) bool { return c.Cert == "" }) {
		certificate, err := chain.load()
		if err != nil {
			return nil, err
		}
		config.Certificates = append(config.Certificates, certificate)
	}
	// Its own choice would also want a name that a bare certificate lacks, and so always be the first.
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		nameless := *hello
		nameless.ServerName = ""
		takes := func(c tls.Certificate) bool { return nameless.SupportsCertificate(&c) == nil }
		return &config.Certificates[max(slices.IndexFunc(config.Certificates, takes), 0)], nil
	}
	if s.ClientRoot == "" {
		return config, nil
	}
	roots, err := loadRoots(s.ClientRoot)
	config.ClientAuth = tls.RequireAnyClientCert
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if state.DidResume {
			return nil
		}
		return verify(state.PeerCertificates, roots, "")
	}
	return config, err
}

// answer leaves failures to the client to report: on a lossy link they are
// measurements, not faults of the server.
func (s server) answer(conn net.Conn, response []byte) {
	defer func() { _ = conn.Close() }()
	request := textproto.NewReader(bufio.NewReader(conn))
	for last := !s.KeepAlive; ; {
		line, err := request.ReadLine()
		if err != nil {
			return
		}
		if last = last || strings.EqualFold(line, "Connection: close"); line != "" {
			continue
		}
		if _, err := conn.Write(response); err != nil || last {
			return
		}
	}
}
