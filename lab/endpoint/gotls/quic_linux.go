package gotls

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/qlog"
	"github.com/quic-go/quic-go/qlogwriter"
	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/lab/endpoint/internal/h3"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
)

// quicConn is a quic-go connection with a transport of its own, as persistent.Streams.
type quicConn struct {
	socket    *persistent.Socket
	transport *quic.Transport
	conn      *quic.Conn
	stream    *quic.Stream
}

// dialQUIC is Handshake over QUIC. Without a request it waits until the server has
// confirmed the handshake, and so has had the client's Finished.
func (l library) dialQUIC(socket *persistent.Socket, request persistent.Request, config *tls.Config) (_ persistent.Conn, delivered bool, err error) {
	c := &quicConn{socket: socket}
	web := &persistent.HTTP3{Streams: c}
	if c.transport, err = newTransport(socket); err != nil {
		return web, false, err
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), socket.Left(), os.ErrDeadlineExceeded)
	defer cancel()
	options, dial, confirmed := newQUICConfig(), c.transport.Dial, make(chan struct{})
	if len(request.Payload) == 0 {
		options.Tracer = func(context.Context, bool, quic.ConnectionID) qlogwriter.Trace {
			return confirmation(sync.OnceFunc(func() { close(confirmed) }))
		}
	} else if request.Early {
		dial = c.transport.DialEarly
	}
	config.NextProtos = []string{h3.ALPN}
	if c.conn, err = dial(ctx, net.UDPAddrFromAddrPort(l.Addr), config, options); err != nil {
		return web, false, c.failure(err)
	}
	if len(request.Payload) == 0 {
		return web, false, c.await(ctx, confirmed)
	}
	select {
	case <-c.conn.HandshakeComplete():
		return web, false, nil
	default:
	}
	_, early := web.Write(request.Payload)
	if err := c.await(ctx, c.conn.HandshakeComplete()); err != nil || c.conn.ConnectionState().Used0RTT {
		return web, true, errors.Join(err, early)
	}
	// The server refused the early data, and with it every stream.
	_, err = c.conn.NextConnection(ctx)
	return &persistent.HTTP3{Streams: c}, false, c.failure(err)
}

// newTransport hands a copy of the socket to Go's poller.
func newTransport(socket *persistent.Socket) (*quic.Transport, error) {
	fd, err := unix.FcntlInt(uintptr(socket.FD), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	file := os.NewFile(uintptr(fd), "socket")
	conn, err := net.FilePacketConn(file)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return &quic.Transport{Conn: conn}, nil
}

// confirmation is called on HANDSHAKE_DONE, of which quic-go tells only its trace.
type confirmation func()

func (c confirmation) AddProducer() qlogwriter.Recorder { return c }
func (confirmation) Close() error                       { return nil }

func (c confirmation) RecordEvent(event qlogwriter.Event) {
	if update, ok := event.(qlog.ConnectionStateUpdated); ok && update.State == qlog.ConnectionStateHandshakeConfirmed {
		c()
	}
}

func (c *quicConn) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-c.conn.Context().Done():
		return c.failure(context.Cause(c.conn.Context()))
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// failure leaves out the reason that a server gave for closing, which could be any text.
func (c *quicConn) failure(err error) error {
	if _, idle := errors.AsType[*quic.IdleTimeoutError](err); idle {
		return c.socket.Expire()
	}
	if closed, ok := errors.AsType[*quic.TransportError](err); ok && closed.Remote {
		return persistent.ClosedByServer(uint64(closed.ErrorCode), true)
	}
	if closed, ok := errors.AsType[*quic.ApplicationError](err); ok && closed.Remote {
		return persistent.ClosedByServer(uint64(closed.ErrorCode), false)
	}
	return err
}

func (c *quicConn) Send(data []byte, answered bool) (err error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), c.socket.Left(), os.ErrDeadlineExceeded)
	defer cancel()
	if !answered {
		control, err := c.conn.OpenUniStreamSync(ctx)
		if err == nil {
			_, err = control.Write(data)
		}
		return c.failure(err)
	}
	if c.stream, err = c.conn.OpenStreamSync(ctx); err != nil {
		return c.failure(err)
	}
	if deadline, _ := ctx.Deadline(); c.stream.SetDeadline(deadline) == nil {
		_, err = c.stream.Write(data)
	}
	_ = c.stream.Close() // fails if the server has read enough already, and said so
	return c.failure(err)
}

func (c *quicConn) Read(buffer []byte) (int, error) {
	count, err := c.stream.Read(buffer)
	return count, c.failure(err)
}

func (c *quicConn) Close() error {
	if c.conn != nil {
		_ = c.conn.CloseWithError(h3.NoError, "") // always nil
	}
	if c.transport == nil {
		return nil
	}
	return errors.Join(c.transport.Close(), c.transport.Conn.Close())
}
