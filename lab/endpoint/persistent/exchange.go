//go:build linux

package persistent

import (
	"bytes"
	"errors"
	"io"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// caller is the worker's side of a session.
type caller struct {
	client  Client
	server  netip.AddrPort
	session int
	buffer  []byte
	keyLog  bytes.Buffer
	// Between requests, these are nil unless a connection is kept.
	socket *Socket
	conn   Conn
}

// exchange makes one request as openssl s_client would.
func (c *caller) exchange(fd int, request Request) (reply Reply) {
	if request.Start > Now() {
		_ = (&Socket{session: c.session, deadline: request.Start}).Expire() // a lane that has gone fails the request below
	}
	reply.Began = Now()
	c.keyLog.Reset()
	delivered, err := c.open(fd, request)
	if err == nil && len(request.Payload) > 0 {
		if !delivered {
			_, err = c.conn.Write(request.Payload)
		}
		if err == nil {
			err = c.readResponse(&reply, request.KeepOpen)
		}
	}
	if err != nil || reply.Response.Fault != "" || !request.KeepOpen {
		c.hangUp(err == nil)
	}
	if reply.Ended = Now(); err != nil {
		reply.Failure = err.Error()[:min(len(err.Error()), maxFailure)]
	}
	if reply.TimedOut = reply.Ended >= request.Deadline; reply.TimedOut {
		c.hangUp(false)
	}
	// The handshake's secrets come first, and always fit.
	keyLog := c.keyLog.Bytes()[:min(c.keyLog.Len(), maxKeyLog)]
	reply.KeyLog = keyLog[:bytes.LastIndexByte(keyLog, '\n')+1]
	return reply
}

// open readies a connection, and reports whether the payload went with its handshake.
func (c *caller) open(fd int, request Request) (delivered bool, err error) {
	if fd == noSocket {
		if c.conn == nil {
			return false, errors.New("no connection was kept open")
		}
		c.socket.deadline = request.Deadline
		return false, nil
	}
	c.hangUp(false)
	c.socket = newSocket(fd, c.session, request.Deadline)
	if err = c.socket.connect(c.server); err == nil {
		c.conn, delivered, err = c.client.Handshake(c.socket, request, &c.keyLog)
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("the connection closed during the handshake")
	}
	return delivered, err
}

// hangUp ends the connection, if there is one.
func (c *caller) hangUp(linger bool) {
	if c.conn != nil {
		_ = c.conn.Close() // the server may have closed first, which fails nothing
	}
	if c.socket != nil {
		if linger && !c.socket.udp {
			c.socket.linger(c.buffer)
		}
		_ = unix.Close(c.socket.FD)
	}
	c.conn, c.socket = nil, nil
}

// readResponse reads to the end of the connection, or of one response on a
// connection that is kept. The error is the connection's, not the response's.
func (c *caller) readResponse(reply *Reply, kept bool) error {
	from := &timedReader{conn: c.conn, firstByte: &reply.FirstByte}
	if reply.Response = ReadResponse(from, kept); reply.Response.Whole {
		reply.Answered = Now()
	}
	for !kept && from.err == nil {
		_, _ = from.Read(c.buffer) // it keeps the error
	}
	if errors.Is(from.err, io.EOF) {
		return nil
	}
	return from.err
}

// timedReader notes when a connection gave its first byte, and how it ended.
type timedReader struct {
	conn      Conn
	firstByte *time.Duration
	err       error
}

func (r *timedReader) Read(buffer []byte) (count int, _ error) {
	if r.err == nil {
		count, r.err = r.conn.Read(buffer)
	}
	if count > 0 && *r.firstByte == 0 {
		*r.firstByte = Now()
	}
	return count, r.err
}
