//go:build linux

package persistent

import (
	"crypto/tls"
	"fmt"
	"io"

	"github.com/pqlab/pqlab/lab/endpoint/internal/h3"
)

// Streams is a QUIC connection. Read reads the answer on the latest stream that
// can have one. Close sends one CONNECTION_CLOSE and waits for nothing.
type Streams interface {
	io.ReadCloser
	// Send opens a stream. One that is to be answered ends after the data, and
	// any other stays open. Nothing need leave before the next Read.
	Send(data []byte, answered bool) error
}

// HTTP3 is a Conn that takes each write as a whole HTTP/1 request, and gives the
// response as HTTP/1 too.
type HTTP3 struct {
	Streams
	response io.Reader
}

func (c *HTTP3) Write(text []byte) (int, error) {
	request, err := h3.Request(text)
	if err == nil && c.response == nil {
		err = c.Send([]byte(h3.Control), false)
	}
	if err != nil {
		return 0, err
	}
	c.response = h3.Response(c.Streams)
	return len(text), c.Send(request, true)
}

func (c *HTTP3) Read(buffer []byte) (int, error) { return c.response.Read(buffer) }

// ClosedByServer is the failure for a server's CONNECTION_CLOSE, whose code is QUIC's own or else HTTP/3's.
func ClosedByServer(code uint64, byTransport bool) error {
	switch {
	case !byTransport:
		return fmt.Errorf("the server closed the connection with HTTP/3 error %#x", code)
	case code>>8 == 1: // RFC 9001, section 4.8
		return fmt.Errorf("the server closed the connection with an alert: %w", tls.AlertError(code))
	}
	return fmt.Errorf("the server closed the connection with QUIC error %#x", code)
}
