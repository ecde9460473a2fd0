//go:build linux

package persistent

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/textproto"
	"strconv"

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
	reply.Began = Now()
	c.keyLog.Reset()
	delivered, err := c.open(fd, request)
	if err == nil && len(request.Payload) > 0 {
		if !delivered {
			_, err = c.conn.Write(request.Payload)
		}
		if err == nil {
			err = c.readResponse(&response{c.conn, &reply}, request.KeepOpen)
		}
	}
	if err != nil || !request.KeepOpen {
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
	c.socket = &Socket{FD: fd, session: c.session, deadline: request.Deadline}
	if err = c.socket.connect(c.server); err == nil {
		c.conn, delivered, err = c.client.Handshake(c.socket, request, &c.keyLog)
	}
	return delivered, err
}

// hangUp ends the connection, if there is one.
func (c *caller) hangUp(linger bool) {
	if c.conn != nil {
		_ = c.conn.Close() // the server may have closed first, which fails nothing
	}
	if c.socket != nil {
		if linger {
			c.socket.linger(c.buffer)
		}
		_ = unix.Close(c.socket.FD)
	}
	c.conn, c.socket = nil, nil
}

// readResponse reads to the end of the connection, or of one response on a connection that is kept.
func (c *caller) readResponse(from io.Reader, kept bool) error {
	if kept {
		return c.readByLength(from)
	}
	for {
		if _, err := from.Read(c.buffer); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (c *caller) readByLength(from io.Reader) error {
	buffered := bufio.NewReader(from)
	head := textproto.NewReader(buffered)
	var header textproto.MIMEHeader
	_, err := head.ReadLine()
	if err == nil {
		header, err = head.ReadMIMEHeader()
	}
	if errors.Is(err, io.EOF) {
		return errors.New("the server closed the connection without a response")
	} else if err != nil {
		return err
	}
	length, err := strconv.Atoi(header.Get("Content-Length"))
	if err != nil || length < 0 {
		return errors.New("the response has no Content-Length, so its connection cannot be kept")
	}
	left := length - buffered.Buffered()
	for left > 0 && err == nil {
		var count int
		count, err = from.Read(c.buffer)
		left -= count
	}
	switch {
	case left == 0:
		return nil
	case left < 0 || errors.Is(err, io.EOF):
		return fmt.Errorf("the response has %d bytes, and its Content-Length is %d", length-left, length)
	}
	return err
}

// response notes in a reply when and how the server began to answer.
type response struct {
	conn  Conn
	reply *Reply
}

func (r *response) Read(buffer []byte) (int, error) {
	count, err := r.conn.Read(buffer)
	if count > 0 && r.reply.FirstByte == 0 {
		r.reply.FirstByte, r.reply.Start = Now(), bytes.Clone(buffer[:min(count, 16)])
	}
	return count, err
}
