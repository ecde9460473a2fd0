// Package h3 is as much of HTTP/3 (RFC 9114) as a request and its answer take,
// without QPACK's dynamic table. It translates from and to HTTP/1, which is what
// the rest of pqlab writes and reads.
package h3

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/quic-go/qpack"
	"github.com/quic-go/quic-go/quicvarint"
)

const (
	// ALPN names the protocol in a TLS handshake.
	ALPN = "h3"
	// NoError is the code with which a connection ends well.
	NoError = 0x100
	// Control is all that either end sends on its control stream: its type, and no settings.
	Control = "\x00\x04\x00"
)

const (
	dataFrame    = 0
	headersFrame = 1
)

// hopByHop has the headers that HTTP/3 forbids.
var hopByHop = []string{"Connection", "Keep-Alive", "Proxy-Connection", "Transfer-Encoding", "Upgrade"}

// Request translates an HTTP/1 request into the bytes of its stream.
func Request(text []byte) ([]byte, error) {
	request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(text)))
	if err != nil {
		return nil, fmt.Errorf("the request cannot be sent as HTTP/3: %w", err)
	}
	fields := []string{":method", request.Method, ":scheme", "https", ":authority", request.Host, ":path", request.URL.RequestURI()}
	for _, name := range slices.Sorted(maps.Keys(request.Header)) {
		for _, value := range request.Header[name] {
			if !slices.Contains(hopByHop, name) {
				fields = append(fields, strings.ToLower(name), value)
			}
		}
	}
	body, err := io.ReadAll(request.Body)
	return append(head(len(body), fields...), body...), err
}

// Head is what precedes a body of that many bytes in a successful response.
func Head(mediaType string, size int) []byte {
	return head(size, ":status", "200", "content-type", mediaType, "content-length", strconv.Itoa(size))
}

// head takes each field's name and then its value.
func head(bodySize int, fields ...string) []byte {
	var section bytes.Buffer
	encoder := qpack.NewEncoder(&section)
	for field := range slices.Chunk(fields, 2) {
		_ = encoder.WriteField(qpack.HeaderField{Name: field[0], Value: field[1]}) // a Buffer takes every write
	}
	frames := append(quicvarint.Append([]byte{headersFrame}, uint64(section.Len())), section.Bytes()...)
	if bodySize > 0 {
		frames = quicvarint.Append(append(frames, dataFrame), uint64(bodySize))
	}
	return frames
}
