package libssl

import (
	"errors"
	"io"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/pqlab/pqlab/lab/endpoint/internal/h3"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
)

// quicLibrary gives each connection an SSL_CTX of its own. An SSL_CTX keeps a
// server's token, which would spare the next request its Retry and the amplification limit.
type quicLibrary struct {
	*library
	// confirmed has the SSL pointers that onFrame has seen get a HANDSHAKE_DONE.
	confirmed sync.Map
	onFrame   uintptr
}

func newQUICLibrary(l *library) *quicLibrary {
	q := &quicLibrary{library: l}
	q.onFrame = purego.NewCallback(func(sent, _, kind int32, frame *byte, size, ssl, _ uintptr) {
		if sent == 0 && kind == wholeFrame && size > 0 && *frame == handshakeDoneFrame {
			q.confirmed.Store(ssl, true)
		}
	})
	return q
}

// quicSession has one connection at a time, and is that connection's persistent.Streams.
type quicSession struct {
	session
	shared *quicLibrary
	// unused is the next connection's SSL_CTX, or 0.
	unused               uintptr
	ssl, control, stream uintptr
	socket               *persistent.Socket
}

// quicConn gives Close its other meaning.
type quicConn struct{ *quicSession }

func (q *quicLibrary) NewClient() persistent.Client {
	return &quicSession{session: session{library: q.library}, shared: q}
}

func (s *quicSession) Close() {
	s.call("SSL_CTX_free", s.unused)
	s.session.Close()
}

// Rest makes the next SSL_CTX outside a request's time, and acknowledges what a kept connection receives.
func (s *quicSession) Rest() {
	if s.unused == 0 {
		s.unused, _ = s.newContext() // Handshake tries again, and reports
	}
	for s.ssl != 0 && s.awaitEvent(s.ssl, s.socket) == nil {
		s.call("SSL_handle_events", s.ssl)
		if _, closed := s.closure(s.ssl); closed {
			break
		}
	}
	s.call("ERR_clear_error")
}

// Handshake without a request waits until the server has confirmed it, and so has had the client's Finished.
func (s *quicSession) Handshake(socket *persistent.Socket, request persistent.Request, keyLog io.Writer) (persistent.Conn, bool, error) {
	s.socket = socket
	err := s.open(request, keyLog)
	if err == nil {
		_, err = s.retry("SSL_connect", s.ssl, nil)
	}
	if err == nil && len(request.Payload) == 0 {
		err = s.until(func() (bool, error) {
			_, confirmed := s.shared.confirmed.Load(s.ssl)
			return confirmed, nil
		})
	}
	return &persistent.HTTP3{Streams: quicConn{s}}, false, err
}

func (s *quicSession) open(request persistent.Request, keyLog io.Writer) (err error) {
	if s.unused == 0 {
		if s.unused, err = s.newContext(); err != nil {
			return err
		}
	}
	s.ssl = s.call("SSL_new", s.unused)
	s.call("SSL_CTX_free", s.unused) // the connection holds it now
	if s.unused = 0; s.ssl == 0 {
		return s.lastError()
	}
	s.keyLogs.Store(s.ssl, keyLog)
	s.outlast(s.ssl)
	s.call("SSL_set_alpn_protos", s.ssl, uintptr(cString(protocols)), uintptr(len(protocols)))
	if len(request.Payload) == 0 {
		s.call("SSL_set_msg_callback", s.ssl, s.shared.onFrame)
	}
	if request.Resume && s.ticket != 0 {
		err = s.offerTicket(s.ssl)
	}
	return errors.Join(err, s.attach(s.ssl, s.socket), s.must("SSL_set_blocking_mode", s.ssl, 0), s.takeCharge(s.ssl))
}

// until runs the connection until a step is done or has failed.
func (s *quicSession) until(step func() (bool, error)) error {
	for sent := false; ; sent = true {
		done, err := step()
		if done || errors.Is(err, io.EOF) {
			return err
		}
		switch end, closed := s.closure(s.ssl); {
		case closed && end.code == closedWhenIdle:
			return s.socket.Expire()
		case closed && end.flags&closedLocally == 0:
			return persistent.ClosedByServer(end.code, end.flags&closedByTransport != 0)
		case err != nil:
			return err
		case closed:
			return s.lastError()
		}
		if sent {
			if err := s.awaitEvent(s.ssl, s.socket); err != nil {
				return err
			}
		}
		s.call("SSL_handle_events", s.ssl)
	}
}

func (s *quicSession) retry(function string, ssl uintptr, buffer []byte) (count int, err error) {
	err = s.until(func() (_ bool, err error) {
		count, err = s.transfer(function, ssl, buffer)
		return count > 0, err
	})
	return count, err
}

func (c quicConn) Send(data []byte, answered bool) error {
	stream, flags := &c.control, uintptr(streamNoBlock|streamUni)
	if answered {
		stream, flags = &c.stream, streamNoBlock
	}
	c.call("SSL_free", *stream)
	err := c.until(func() (bool, error) { // the server allows another stream
		*stream = c.call("SSL_new_stream", c.ssl, flags)
		c.call("ERR_clear_error")
		return *stream != 0, nil
	})
	for count := 0; err == nil && len(data) > 0; data = data[count:] {
		count, err = c.retry("SSL_write", *stream, data)
	}
	if err != nil || !answered {
		return err
	}
	return c.must("SSL_stream_conclude", *stream, 0)
}

func (c quicConn) Read(buffer []byte) (int, error) { return c.retry("SSL_read", c.stream, buffer) }

func (c quicConn) Close() error {
	if c.ssl == 0 {
		return nil
	}
	c.keepTicket(c.ssl)
	goodbye := struct{ code, reason uint64 }{code: h3.NoError}
	c.call("SSL_shutdown_ex", c.ssl, shutdownAtOnce, uintptr(unsafe.Pointer(&goodbye)), unsafe.Sizeof(goodbye))
	c.call("SSL_handle_events", c.ssl)
	c.keyLogs.Delete(c.ssl)
	c.shared.confirmed.Delete(c.ssl)
	for _, ssl := range []*uintptr{&c.stream, &c.control, &c.ssl} {
		c.call("SSL_free", *ssl)
		*ssl = 0
	}
	c.call("ERR_clear_error")
	return nil
}
