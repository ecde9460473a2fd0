// Package response finds where the response to a connection's first request
// starts: by reading HTTP where there is plaintext, and otherwise from the sizes
// and times of records.
package response

import (
	"bytes"
	"strconv"

	"github.com/pqlab/pqlab/capture/fact"
)

type protocol uint8

const (
	undecided protocol = iota
	http1
	http2
	notHTTP
)

// statusLine is as much of an HTTP/1 response as holds its status.
const statusLine = len("HTTP/1.1 200")

// Reader reads both sides' plaintext, in order. The zero value is ready.
type Reader struct {
	// Status is the final HTTP status of the first response, or 0.
	Status int

	client, server direction
	// stream is the HTTP/2 stream of the first request, or 0 while any will do.
	stream  uint32
	headers *headerBlocks
}

type direction struct {
	protocol protocol
	// held is the start of something that the next record will complete.
	held []byte
	// inInterim says that the headers of an HTTP/1 interim response are passing.
	inInterim bool
	frame     frame
}

// Size is roughly how many bytes the reader holds beyond its own.
func (r *Reader) Size() int {
	if r.headers == nil {
		return 0
	}
	return r.headers.size
}

// FromClient takes the client's next record.
func (r *Reader) FromClient(data []byte) fact.Role {
	if r.Status != 0 {
		return fact.Other
	}
	d := &r.client
	if d.protocol == undecided {
		rest := preface[len(d.held):]
		count := min(len(rest), len(data))
		switch {
		case string(data[:count]) != rest[:count]:
			d.protocol = notHTTP // or HTTP/1, whose requests need no reading
		case count < len(rest):
			d.held = append(d.held, data...)
			return fact.Other
		default:
			d.protocol, d.held, data = http2, nil, data[count:]
		}
	}
	if d.protocol == http2 {
		return r.clientFrames(data)
	}
	return fact.Request
}

// FromServer takes the server's next record.
func (r *Reader) FromServer(data []byte) fact.Role {
	d := &r.server
	if r.Status != 0 || len(data) == 0 {
		return fact.Other
	}
	if len(d.held) > 0 {
		data, d.held = append(d.held, data...), nil
	}
	if d.protocol == undecided {
		const opening = "HTTP/1."
		switch {
		case r.client.protocol == http2 && data[0] != 'H', opensWithSettings(data):
			d.protocol = http2
		case bytes.HasPrefix(data, []byte(opening)):
			d.protocol = http1
		case bytes.HasPrefix([]byte(opening), data):
			d.held = bytes.Clone(data)
			return fact.Preamble
		default:
			d.protocol = notHTTP
		}
	}
	switch d.protocol {
	case http1:
		return r.statusLines(data)
	case http2:
		return r.serverFrames(data)
	default:
		return fact.Start
	}
}

// statusLines passes over interim responses, to the final one's status.
func (r *Reader) statusLines(data []byte) fact.Role {
	d := &r.server
	for {
		if d.inInterim {
			end := endOfHeaders(data)
			if end < 0 {
				d.held = bytes.Clone(data[max(len(data)-2, 0):])
				return fact.Preamble
			}
			data, d.inInterim = data[end:], false
		}
		if len(data) < statusLine {
			d.held = bytes.Clone(data)
			return fact.Preamble
		}
		if d.inInterim = r.takeStatus(string(data[statusLine-3 : statusLine])); !d.inInterim {
			d.protocol = notHTTP // should the status be malformed
			return fact.Start
		}
	}
}

// endOfHeaders returns the offset after the first empty line, or -1.
func endOfHeaders(data []byte) int {
	for i := range data {
		for _, empty := range []string{"\n\r\n", "\n\n"} {
			if bytes.HasPrefix(data[i:], []byte(empty)) {
				return i + len(empty)
			}
		}
	}
	return -1
}

// takeStatus notes a final status, and reports an interim one. 101 is final,
// since HTTP ends there.
func (r *Reader) takeStatus(digits string) (interim bool) {
	status, err := strconv.Atoi(digits)
	if err != nil || status < 100 || status > 999 {
		return false
	}
	if status < 200 && status != 101 {
		return true
	}
	r.Status = status
	return false
}
