package gotls

import (
	"crypto/tls"
	"io"

	"github.com/pqlab/pqlab/internal/worker"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
)

func init() {
	worker.RegisterWith(persistentJob, func(c client) error {
		config, err := c.config()
		if err != nil {
			return err
		}
		return persistent.Serve(library{c, config}, c.Addr)
	})
	worker.RegisterWith(quicClientJob, func(c client) error {
		config, err := c.config()
		if err != nil {
			return err
		}
		return persistent.Once(library{c, config}, c.Addr, c.Bind, c.KeyLog)
	})
}

type library struct {
	client
	base *tls.Config
}

func (l library) NewClient() persistent.Client { return &session{library: l} }

// session is a cache of one ticket, which it gives out only when told to resume.
type session struct {
	library
	ticket *tls.ClientSessionState
	resume bool
}

func (s *session) Handshake(socket *persistent.Socket, request persistent.Request, keyLog io.Writer) (persistent.Conn, bool, error) {
	config := s.base.Clone()
	config.KeyLogWriter = keyLog
	if s.resume = request.Resume; s.Tickets {
		config.ClientSessionCache = s
	}
	if s.QUIC {
		return s.dialQUIC(socket, request, config)
	}
	conn := tls.Client(socket, config)
	return conn, false, conn.Handshake()
}

func (s *session) Get(string) (*tls.ClientSessionState, bool) {
	return s.ticket, s.resume && s.ticket != nil
}

// Put keeps the ticket that crypto/tls would drop after a failure, so that one
// timeout does not turn the next request into a fresh one.
func (s *session) Put(_ string, ticket *tls.ClientSessionState) {
	if ticket != nil {
		s.ticket = ticket
	}
}

func (s *session) Close() { s.ticket = nil }
