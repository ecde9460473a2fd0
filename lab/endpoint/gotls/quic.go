package gotls

import (
	"crypto/tls"
	"net"
	"net/http"
	"strconv"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/pqlab/pqlab/lab/endpoint"
)

// quicEnvironment has each datagram sent by itself, as a link must see it, and
// keeps quic-go from warning that a process without privileges gets small buffers.
var quicEnvironment = []string{"QUIC_GO_DISABLE_GSO=true", "QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING=true"}

// newQUICConfig has no TokenStore, so no connection inherits a proven address or a round-trip time.
func newQUICConfig() *quic.Config {
	return &quic.Config{HandshakeIdleTimeout: endpoint.QUICIdleTimeout, MaxIdleTimeout: endpoint.QUICIdleTimeout, DisablePathMTUDiscovery: true}
}

func (s server) serveQUIC(config *tls.Config, page []byte) error {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(s.Addr))
	if err != nil {
		return err
	}
	options := newQUICConfig()
	options.Allow0RTT, config.NextProtos = s.Early, []string{http3.NextProtoH3}
	transport := &quic.Transport{Conn: socket, VerifySourceAddress: func(net.Addr) bool { return s.Retry }}
	listener, err := transport.ListenEarly(config, options)
	if err != nil {
		return err
	}
	return (&http3.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Content-Length", strconv.Itoa(len(page)))
		_, _ = w.Write(page) // as in answer
	})}).ServeListener(listener)
}
