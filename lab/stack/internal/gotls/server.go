package gotls

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"net/textproto"
	"os"
	"strings"

	"github.com/pqlab/pqlab/internal/worker"
)

// pageSize is near that of s_server -www, so both take as many segments.
const pageSize = 5000

// Server answers every HTTP request with the same page.
type Server struct {
	Addr          netip.AddrPort
	Group         uint16
	Cert, Key     string
	Intermediates string `json:",omitempty"`
}

// Argv is the command line that runs the server.
func (s Server) Argv() ([]string, error) { return worker.ArgvWith(serverJob, s) }

func (s Server) run() error {
	certificate, err := s.loadCertificate()
	if err != nil {
		return err
	}
	config := newConfig(s.Group)
	config.Certificates = []tls.Certificate{certificate}
	// Go would otherwise add keep-alive probes and listen with Multipath TCP.
	options := net.ListenConfig{KeepAlive: -1}
	options.SetMultipathTCP(false)
	listener, err := options.Listen(context.Background(), "tcp", s.Addr.String())
	if err != nil {
		return err
	}
	response := fmt.Appendf(nil, "HTTP/1.0 200 ok\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%s\n", pageSize, strings.Repeat(".", pageSize-1))
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go answer(tls.Server(conn, config), response)
	}
}

func (s Server) loadCertificate() (tls.Certificate, error) {
	chain, err := os.ReadFile(s.Cert)
	if err != nil {
		return tls.Certificate{}, err
	}
	if s.Intermediates != "" {
		rest, err := os.ReadFile(s.Intermediates)
		if err != nil {
			return tls.Certificate{}, err
		}
		chain = append(chain, rest...)
	}
	key, err := os.ReadFile(s.Key)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(chain, key)
}

// answer leaves failures to the client to report: on a lossy link they are
// measurements, not faults of the server.
func answer(conn net.Conn, response []byte) {
	defer func() { _ = conn.Close() }()
	request := textproto.NewReader(bufio.NewReader(conn))
	for {
		line, err := request.ReadLine()
		if err != nil {
			return
		}
		if line == "" {
			_, _ = conn.Write(response)
			return
		}
	}
}
