//go:build linux

package persistent

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
)

// Response is what a client read of an HTTP/1 response.
type Response struct {
	// Status is the final one, or 0 where no whole head came.
	Status int
	// Whole says that it reached the end that it had announced, by a length or a
	// last chunk. How its connection ends is then of no account.
	Whole bool
	// Fault says why it cannot be used. A response that is neither whole nor at
	// fault ran to the end of its connection, and is as good as that end.
	Fault string
}

// maxHead bounds the memory that an endless head can take.
const maxHead = 1 << 20

// ReadResponse reads one response, past any interim ones. A connection that is
// to be kept must have its end announced, and carry nothing after it.
func ReadResponse(from io.Reader, kept bool) Response {
	limited := &io.LimitedReader{R: from, N: maxHead}
	buffered := bufio.NewReader(limited)
	const prefix = "HTTP/"
	switch start, _ := buffered.Peek(len(prefix)); { // the caller knows how the connection ended
	case len(start) == 0:
		return Response{Fault: "the connection closed with no response"}
	case string(start) != prefix[:len(start)]:
		return Response{Fault: "the response is not HTTP"}
	}
	head, err := http.ReadResponse(buffered, nil) //nolint:bodyclose // the body holds nothing to free
	for err == nil && head.StatusCode < http.StatusOK && head.StatusCode != http.StatusSwitchingProtocols {
		head, err = http.ReadResponse(buffered, nil) //nolint:bodyclose // as above
	}
	if err != nil { // which would quote the server's headers
		return Response{Fault: "the response's head is cut short or malformed"}
	}
	response := Response{Status: head.StatusCode}
	announced := head.ContentLength >= 0 || len(head.TransferEncoding) > 0
	if kept && !announced {
		response.Fault = "the response has no Content-Length, so its connection cannot be kept"
		return response
	}
	limited.N = math.MaxInt64
	size, err := io.Copy(io.Discard, head.Body)
	switch {
	case !announced:
	case size < head.ContentLength:
		response.Fault = fmt.Sprintf("the response was cut short: it has %d bytes, and its Content-Length is %d", size, head.ContentLength)
	case errors.Is(err, io.ErrUnexpectedEOF):
		response.Fault = fmt.Sprintf("the response was cut short: it has %d bytes, and no last chunk", size)
	case err != nil:
		response.Fault = fmt.Sprintf("the response's chunks break off after %d bytes", size)
	case kept && buffered.Buffered() > 0:
		response.Fault = "the response runs past its announced end, so its connection cannot be kept"
	default:
		response.Whole = true
	}
	return response
}
