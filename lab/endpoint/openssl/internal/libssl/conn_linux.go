package libssl

import (
	"io"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/lab/endpoint/persistent"
)

// session owns one SSL_SESSION, its latest ticket. No connection ever holds that
// one, only a copy: libssl spoils the session of a connection that ends badly, and
// one timeout would turn the next request into a fresh one.
type session struct {
	*library
	ticket uintptr
}

func (l *library) NewClient() persistent.Client { return &session{library: l} }

func (s *session) Close() { s.keep(0) }

func (s *session) keep(ticket uintptr) {
	s.call("SSL_SESSION_free", s.ticket)
	s.ticket = ticket
}

func (s *session) offerTicket(ssl uintptr) error {
	offer := s.call("SSL_SESSION_dup", s.ticket)
	defer s.call("SSL_SESSION_free", offer)
	return s.must("SSL_set_session", ssl, offer)
}

// keepTicket takes a connection's latest, since each that arrives replaces its session.
func (s *session) keepTicket(ssl uintptr) {
	latest := s.call("SSL_get_session", ssl)
	if latest != 0 && int32(s.call("SSL_SESSION_has_ticket", latest)) == 1 && int32(s.call("SSL_SESSION_is_resumable", latest)) == 1 {
		s.keep(s.call("SSL_SESSION_dup", latest))
	}
}

// conn is one SSL object on its socket.
type conn struct {
	*session
	ssl     uintptr
	socket  *persistent.Socket
	failed  bool
	written uintptr
}

func (s *session) Handshake(socket *persistent.Socket, request persistent.Request, keyLog io.Writer) (persistent.Conn, bool, error) {
	c := &conn{session: s, ssl: s.call("SSL_new", s.context), socket: socket, failed: true}
	if c.ssl == 0 {
		return c, false, s.lastError()
	}
	s.keyLogs.Store(c.ssl, keyLog)
	err := s.attach(c.ssl, socket)
	if err == nil && (request.Resume || request.Early) && s.ticket != 0 {
		err = c.resume(request)
	}
	if err == nil {
		_, err = c.retry("SSL_connect", nil)
	}
	return c, err == nil && request.Early && int32(s.call("SSL_get_early_data_status", c.ssl)) == earlyDataAccepted, err
}

// resume offers the ticket, and sends the payload early where the ticket allows that much.
func (c *conn) resume(request persistent.Request) error {
	err := c.offerTicket(c.ssl)
	if err != nil || !request.Early || len(request.Payload) == 0 {
		return err
	}
	if uint32(c.call("SSL_SESSION_get_max_early_data", c.ticket)) >= uint32(len(request.Payload)) {
		// Until it connects, an SSL object made by TLS_client_method has no role.
		c.call("SSL_set_connect_state", c.ssl)
		_, err = c.retry("SSL_write_early_data", request.Payload)
	}
	return err
}

// retry repeats a call until the socket lets it finish.
func (c *conn) retry(function string, buffer []byte) (count int, err error) {
	for err == nil {
		// Only SSL_write_early_data looks at the last argument.
		result := int32(c.call(function, c.ssl, uintptr(unsafe.Pointer(unsafe.SliceData(buffer))), uintptr(len(buffer)), uintptr(unsafe.Pointer(&c.written))))
		if c.failed = false; result > 0 {
			return int(result), nil
		}
		switch kind := int32(c.call("SSL_get_error", c.ssl, uintptr(result))); {
		case kind == errorWantRead:
			err = c.socket.Await(unix.POLLIN)
		case kind == errorWantWrite:
			err = c.socket.Await(unix.POLLOUT)
		case kind == errorZeroReturn, kind == errorSyscall && result == 0: // as 1.1.1 reports a bare FIN
			return 0, io.EOF
		default:
			err = c.lastError()
		}
	}
	c.failed = true
	return 0, err
}

func (c *conn) Read(buffer []byte) (int, error) { return c.retry("SSL_read", buffer) }
func (c *conn) Write(data []byte) (int, error)  { return c.retry("SSL_write", data) }

func (c *conn) Close() error {
	if c.ssl == 0 {
		return nil
	}
	if !c.failed {
		c.call("SSL_shutdown", c.ssl)
	}
	c.keepTicket(c.ssl)
	c.keyLogs.Delete(c.ssl)
	c.call("SSL_free", c.ssl)
	c.call("ERR_clear_error")
	return nil
}
