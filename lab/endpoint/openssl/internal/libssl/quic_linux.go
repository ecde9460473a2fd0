package libssl

import (
	"io"
	"math"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/internal/h3"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
)

// Values from the headers of OpenSSL 3.5.
const (
	modePartialWrites  = 1 | 2 // and from a buffer that moves
	listenerNoValidate = 2
	noBlock            = 1 // when accepting a connection or a stream
	streamUni          = 1
	streamNoBlock      = 2
	streamTypeBidi     = 3
	acceptStreams      = 1
	shutdownAtOnce     = 1 | 2 | 4 // rapid, with no flush and no blocking
	classGeneric       = 0
	classRequest       = 1
	valueIdleTimeout   = 5
	valueEventHandling = 6
	explicitEvents     = 2
	closedLocally      = 1
	closedByTransport  = 2
	closedWhenIdle     = math.MaxUint64
	wholeFrame         = 0x202 // a message callback's content type
)

// handshakeDoneFrame is that frame's type in RFC 9000.
const handshakeDoneFrame = 0x1e

var quicFunctions = strings.Fields(`
	OSSL_QUIC_client_method OSSL_QUIC_server_method SSL_set_blocking_mode SSL_set_value_uint SSL_handle_events
	SSL_get_event_timeout SSL_net_write_desired SSL_set_default_stream_mode SSL_set_incoming_stream_policy SSL_new_stream
	SSL_stream_conclude SSL_shutdown_ex SSL_get_conn_close_info SSL_set_alpn_protos SSL_set_msg_callback SSL_is_init_finished
	SSL_new_listener SSL_listen SSL_accept_connection SSL_get_accept_connection_queue_len SSL_accept_stream SSL_get_stream_type
	SSL_CTX_set_alpn_select_cb SSL_select_next_proto SSL_CTX_set_session_id_context SSL_CTX_free SSL_CTX_get_cert_store
	SSL_CTX_set1_cert_store`)

// protocols is the ALPN list. It is a constant because libssl keeps pointers into it.
const protocols = string(rune(len(h3.ALPN))) + h3.ALPN

// takeCharge has a connection leave its streams to the caller, and send and receive
// only in SSL_handle_events, so that what is written together leaves together.
func (a api) takeCharge(ssl uintptr) error {
	if err := a.must("SSL_set_default_stream_mode", ssl, 0); err != nil {
		return err
	}
	if err := a.must("SSL_set_incoming_stream_policy", ssl, acceptStreams, 0); err != nil {
		return err
	}
	return a.must("SSL_set_value_uint", ssl, classGeneric, valueEventHandling, explicitEvents)
}

// outlast asks for a long idle timeout. A listener of OpenSSL 3 refuses, and keeps its 30 seconds.
func (a api) outlast(ssl uintptr) {
	a.call("SSL_set_value_uint", ssl, classRequest, valueIdleTimeout, uintptr(endpoint.QUICIdleTimeout.Milliseconds()))
	a.call("ERR_clear_error")
}

// awaitEvent sleeps until a datagram comes or one of libssl's timers is due.
func (a api) awaitEvent(ssl uintptr, socket *persistent.Socket) error {
	var timeout unix.Timeval
	var infinite int32
	if err := a.must("SSL_get_event_timeout", ssl, uintptr(unsafe.Pointer(&timeout)), uintptr(unsafe.Pointer(&infinite))); err != nil {
		return err
	}
	limit, events := time.Duration(timeout.Nano()), int16(unix.POLLIN)
	if infinite != 0 {
		limit = math.MaxInt64
	}
	if int32(a.call("SSL_net_write_desired", ssl)) == 1 {
		events |= unix.POLLOUT
	}
	return socket.AwaitFor(events, limit)
}

// transfer makes one call that may read or write. It gives 0 and no error if that must wait.
func (a api) transfer(function string, ssl uintptr, buffer []byte) (int, error) {
	result := int32(a.call(function, ssl, uintptr(unsafe.Pointer(unsafe.SliceData(buffer))), uintptr(len(buffer))))
	if result > 0 {
		return int(result), nil
	}
	switch int32(a.call("SSL_get_error", ssl, uintptr(result))) {
	case errorWantRead, errorWantWrite:
		return 0, nil
	case errorZeroReturn:
		return 0, io.EOF
	}
	return 0, a.lastError()
}

// closure is an SSL_CONN_CLOSE_INFO.
type closure struct {
	code, _      uint64
	reason, size uintptr
	flags        uint32
}

func (a api) closure(ssl uintptr) (c closure, closed bool) {
	closed = int32(a.call("SSL_get_conn_close_info", ssl, uintptr(unsafe.Pointer(&c)), unsafe.Sizeof(c))) == 1
	return c, closed
}
