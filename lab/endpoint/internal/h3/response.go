package h3

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/quic-go/qpack"
	"github.com/quic-go/quic-go/quicvarint"
)

// maxHead bounds the memory that a head can take.
const maxHead = 1 << 20

var errMalformed = errors.New("the response is not well-formed HTTP/3")

// response gives its body in chunks, so that it is whole when its stream has ended.
type response struct {
	stream *bufio.Reader
	// text is translated and not yet read, and err follows it.
	text  bytes.Buffer
	err   error
	begun bool
	// status is 0 until the final head, and length -1 unless that announced one.
	status           int
	length, received int64
	// left is what remains of a DATA frame.
	left int64
}

// Response translates a response's stream into HTTP/1, of whose head it keeps the
// status. Its first byte is there as soon as the stream's is.
func Response(stream io.Reader) io.Reader {
	return &response{stream: bufio.NewReaderSize(stream, 16<<10), length: -1}
}

func (r *response) Read(buffer []byte) (int, error) {
	for r.text.Len() == 0 && r.err == nil {
		r.err = r.advance()
	}
	if r.text.Len() == 0 {
		return 0, r.err
	}
	return r.text.Read(buffer)
}

func (r *response) advance() error {
	switch _, err := r.stream.Peek(1); {
	case errors.Is(err, io.EOF) && r.begun:
		return r.finish()
	case err != nil:
		return err
	case !r.begun:
		r.begun = true
		r.text.WriteString("HTTP/1.1 ")
	case r.left > 0:
		data, _ := r.stream.Peek(int(min(r.left, int64(r.stream.Buffered())))) // which is there
		fmt.Fprintf(&r.text, "%x\r\n%s\r\n", len(data), data)
		r.left, r.received = r.left-int64(len(data)), r.received+int64(len(data))
		_, _ = r.stream.Discard(len(data))
	default:
		if err = r.frame(); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return errMalformed
		}
		return err
	}
	return nil
}

func (r *response) frame() error {
	kind, err := quicvarint.Read(r.stream)
	if err != nil {
		return err
	}
	size, err := quicvarint.Read(r.stream)
	switch {
	case err != nil:
	case kind == dataFrame && r.status == 0, kind == headersFrame && size > maxHead:
		err = errMalformed
	case kind == dataFrame:
		r.left = int64(size)
	case kind == headersFrame && r.status == 0:
		section := make([]byte, size)
		if _, err = io.ReadFull(r.stream, section); err == nil {
			err = r.head(section)
		}
	default: // trailers, and frames that a client must pass over
		_, err = io.CopyN(io.Discard, r.stream, int64(size))
	}
	return err
}

func (r *response) head(section []byte) error {
	status, length := 0, int64(-1)
	for next := qpack.NewDecoder().Decode(section); ; {
		field, err := next()
		if errors.Is(err, io.EOF) {
			break
		}
		switch field.Name {
		case ":status":
			status, err = strconv.Atoi(field.Value)
		case "content-length":
			length, err = strconv.ParseInt(field.Value, 10, 64)
		}
		if err != nil { // which would quote the server's headers
			return errMalformed
		}
	}
	switch {
	case status < http.StatusContinue || status > 999:
		return errMalformed
	case status >= http.StatusOK:
		r.status, r.length = status, length
		fmt.Fprintf(&r.text, "%d \r\nTransfer-Encoding: chunked\r\n\r\n", status)
	}
	return nil
}

func (r *response) finish() (err error) {
	switch {
	case r.status == http.StatusNoContent || r.status == http.StatusNotModified: // HTTP/1 ends these with their heads
	case r.length >= 0 && r.received != r.length:
		err = fmt.Errorf("the response has %d bytes, and its Content-Length is %d", r.received, r.length)
	case r.status == 0 || r.left > 0:
		err = errMalformed
	default:
		r.text.WriteString("0\r\n\r\n")
	}
	return cmp.Or(err, io.EOF)
}
