package libssl

import (
	"cmp"
	"errors"
	"io"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/pqlab/pqlab/internal/worker"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/internal/h3"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
)

func init() { worker.RegisterWith(serverJob, Server.serve) }

// Values from OpenSSL's headers.
const (
	ctrlSessionCache = 44
	verifyOrFail     = verifyPeer | 2
	protocolAgreed   = 1
	extensionOK      = 0
	extensionFatal   = 2
)

// listener serves all its connections on one thread. It leaves their failures to
// the client to report: on a lossy link they are measurements.
type listener struct {
	api
	ssl     uintptr
	callers []*caller
	// Each response is head and then size bytes, which are taken from zeros.
	head, zeros, scratch []byte
	size                 int
	// wrote says that something waits to be sent.
	wrote bool
}

// caller is an accepted connection.
type caller struct {
	ssl, control uintptr
	// unread are the client's one-way streams, which say nothing that is needed but must stay open.
	unread  []uintptr
	answers []*answer
	ended   time.Time
}

// closingPeriod outlasts a client's first probe.
const closingPeriod = 3 * time.Second

// answer is a request's stream.
type answer struct {
	ssl   uintptr
	asked bool
	sent  int
}

func (s Server) serve() error {
	runtime.LockOSThread() // OpenSSL keeps errors by thread
	a, err := s.load()
	if err != nil {
		return err
	}
	context, err := s.newContext(a)
	if err != nil {
		return err
	}
	flags := uintptr(listenerNoValidate)
	if s.Retry {
		flags = 0
	}
	l := &listener{api: a, ssl: a.call("SSL_new_listener", context, flags), size: s.Size,
		head: h3.Head(endpoint.PayloadType, s.Size), zeros: make([]byte, 64<<10), scratch: make([]byte, 4<<10)}
	if l.ssl == 0 {
		return a.lastError()
	}
	l.outlast(l.ssl)
	socket, err := persistent.ListenUDP(s.Addr, s.Addr.Addr().Is4())
	if err != nil {
		return err
	}
	err = errors.Join(l.must("SSL_set_fd", l.ssl, uintptr(socket.FD)), l.must("SSL_set_blocking_mode", l.ssl, 0), l.must("SSL_listen", l.ssl))
	for err == nil {
		if err = l.turn(); err == nil && !l.wrote {
			err = l.awaitEvent(l.ssl, socket)
		}
	}
	return err
}

func (s Server) newContext(a api) (uintptr, error) {
	context, err := s.context(a, "OSSL_QUIC_server_method")
	if err != nil {
		return 0, err
	}
	a.call("SSL_CTX_ctrl", context, ctrlSessionCache, 0, 0) // a ticket holds all of its session
	a.call("SSL_CTX_set_alpn_select_cb", context, purego.NewCallback(func(_, chosen, chosenSize, offered uintptr, offeredSize uint32, _ uintptr) uintptr {
		ours := unsafe.Pointer(unsafe.StringData(protocols))
		if int32(a.call("SSL_select_next_proto", chosen, chosenSize, uintptr(ours), uintptr(len(protocols)), offered, uintptr(offeredSize))) == protocolAgreed {
			return extensionOK
		}
		return extensionFatal
	}), 0)
	if s.Compression {
		err = a.must(compressionMarker, context, 0)
	}
	if err != nil || s.Root == "" {
		return context, err
	}
	// Without a name for its sessions, a server that verifies clients resumes none.
	return context, errors.Join(a.trust(context, s.Root), a.demand(context, verifyOrFail),
		a.must("SSL_CTX_set_session_id_context", context, uintptr(cString(serverJob)), uintptr(len(serverJob))))
}

// turn lets libssl send and receive, and then does all that can be done without waiting.
func (l *listener) turn() error {
	if err := l.must("SSL_handle_events", l.ssl); err != nil {
		return err
	}
	for l.call("SSL_get_accept_connection_queue_len", l.ssl) > 0 {
		c := &caller{ssl: l.call("SSL_accept_connection", l.ssl, noBlock)}
		if c.ssl == 0 {
			return l.lastError()
		}
		_ = l.takeCharge(c.ssl) // fails only for a connection that has ended already
		l.callers = append(l.callers, c)
	}
	l.wrote = false
	l.callers = slices.DeleteFunc(l.callers, l.attend)
	l.call("ERR_clear_error")
	return nil
}

// attend reports whether the connection is over, and has then freed it.
func (l *listener) attend(c *caller) bool {
	if _, closed := l.closure(c.ssl); closed {
		// A connection that is freed as its handshake fails may never send its alert.
		if c.ended = cmp.Or(c.ended, time.Now()); c.control == 0 && time.Since(c.ended) < closingPeriod {
			return false
		}
		for _, a := range c.answers {
			l.call("SSL_free", a.ssl)
		}
		for _, ssl := range append(c.unread, c.control, c.ssl) {
			l.call("SSL_free", ssl)
		}
		return true
	}
	if c.control == 0 {
		if int32(l.call("SSL_is_init_finished", c.ssl)) != 1 {
			return false
		}
		if c.control = l.call("SSL_new_stream", c.ssl, streamNoBlock|streamUni); c.control != 0 {
			_, _ = l.transfer("SSL_write", c.control, []byte(h3.Control))
			l.wrote = true
		}
	}
	for {
		switch stream := l.call("SSL_accept_stream", c.ssl, noBlock); {
		case stream == 0:
			c.answers = slices.DeleteFunc(c.answers, l.answer)
			return false
		case int32(l.call("SSL_get_stream_type", stream)) == streamTypeBidi:
			c.answers = append(c.answers, &answer{ssl: stream})
		default:
			c.unread = append(c.unread, stream)
		}
	}
}

// answer reports whether the stream needs no more, and has then freed it. libssl still delivers what was written.
func (l *listener) answer(a *answer) bool {
	count, err := 1, error(nil)
	for !a.asked && count > 0 {
		if count, err = l.transfer("SSL_read", a.ssl, l.scratch); errors.Is(err, io.EOF) {
			a.asked, count, err = true, 1, nil
		}
	}
	for total := len(l.head) + l.size; count > 0 && a.sent < total; a.sent += count {
		data := l.zeros[:min(len(l.zeros), total-a.sent)]
		if a.sent < len(l.head) {
			data = l.head[a.sent:]
		}
		count, err = l.transfer("SSL_write", a.ssl, data)
		l.wrote = l.wrote || count > 0
	}
	if count == 0 && err == nil {
		return false
	}
	l.call("SSL_stream_conclude", a.ssl, 0)
	l.call("SSL_free", a.ssl)
	return true
}
