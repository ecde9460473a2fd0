package response

import (
	"encoding/binary"

	"golang.org/x/net/http2/hpack"

	"github.com/pqlab/pqlab/capture/fact"
)

// HTTP/2's framing (RFC 9113, sections 3.4, 4.1 and 6).
const (
	preface     = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
	frameHeader = 9

	frameData         = 0
	frameHeaders      = 1
	frameReset        = 3
	framePushPromise  = 5
	frameContinuation = 9

	flagEndHeaders = 0x04
	flagPadded     = 0x08
	flagPriority   = 0x20
)

// frame follows one side's frames across records. http2.Framer would need each
// frame whole, and a reader that blocks.
type frame struct {
	header    [frameHeader]byte
	headerLen int
	// passed counts the payload so far, and padding is the length of its end.
	passed, padding int
}

func (f *frame) length() int         { return int(binary.BigEndian.Uint32(f.header[:]) >> 8) }
func (f *frame) kind() byte          { return f.header[3] }
func (f *frame) has(flag byte) bool  { return f.header[4]&flag != 0 }
func (f *frame) stream() uint32      { return binary.BigEndian.Uint32(f.header[5:]) &^ (1 << 31) }
func (f *frame) ends(piece int) bool { return f.passed+piece == f.length() }

// each visits the pieces of payload that a record holds.
func (f *frame) each(data []byte, visit func(piece []byte)) {
	for len(data) > 0 {
		taken := copy(f.header[f.headerLen:], data)
		if f.headerLen, data = f.headerLen+taken, data[taken:]; f.headerLen < frameHeader {
			return
		}
		count := min(f.length()-f.passed, len(data))
		visit(data[:count])
		if f.passed, data = f.passed+count, data[count:]; f.passed == f.length() {
			*f = frame{}
		}
	}
}

// fragment cuts a piece of payload down to its part of a header block.
func (f *frame) fragment(piece []byte) []byte {
	start := 0
	if f.kind() != frameContinuation && f.has(flagPadded) {
		if start++; f.passed == 0 && len(piece) > 0 {
			f.padding = int(piece[0])
		}
	}
	if f.kind() == framePushPromise {
		start += 4
	} else if f.kind() == frameHeaders && f.has(flagPriority) {
		start += 5
	}
	within := func(offset int) int { return min(max(offset-f.passed, 0), len(piece)) }
	return piece[within(start):within(max(start, f.length()-f.padding))]
}

// opensWithSettings recognises a server's first frame, for when the client's
// preface went as early data.
func opensWithSettings(data []byte) bool {
	return len(data) >= frameHeader && data[0] == 0 && data[2]%6 == 0 && string(data[3:frameHeader]) == "\x04\x00\x00\x00\x00\x00"
}

func (r *Reader) clientFrames(data []byte) (role fact.Role) {
	f := &r.client.frame
	f.each(data, func([]byte) {
		if r.stream == 0 && f.kind() == frameHeaders {
			r.stream = f.stream()
		}
		if f.stream() == r.stream && (f.kind() == frameHeaders || f.kind() == frameContinuation || f.kind() == frameData) {
			role = fact.Request
		}
	})
	return role
}

// headerBlocks decodes all of a server's header blocks, since each can refer to those before.
type headerBlocks struct {
	decoder *hpack.Decoder
	status  string
	size    int
}

func newHeaderBlocks() *headerBlocks {
	const initialTable, largestTable, longestField = 4096, 1 << 20, 64 << 10
	h := new(headerBlocks)
	h.decoder = hpack.NewDecoder(initialTable, func(field hpack.HeaderField) {
		if field.Name == ":status" {
			h.status = field.Value
		}
	})
	h.decoder.SetAllowedMaxDynamicTableSize(largestTable)
	h.decoder.SetMaxStringLength(longestField)
	return h
}

func (r *Reader) serverFrames(data []byte) fact.Role {
	f, role := &r.server.frame, fact.Preamble
	f.each(data, func(piece []byte) {
		switch {
		case role == fact.Start:
		case f.kind() == frameReset && f.stream() == r.stream:
			r.stream = 0 // refused, so the client may ask again on another
		case f.kind() == frameHeaders || f.kind() == framePushPromise || f.kind() == frameContinuation:
			if r.startsResponse(f, piece) {
				role, r.headers, r.server.protocol = fact.Start, nil, notHTTP
			}
		}
	})
	return role
}

// startsResponse reads a piece of a header block.
func (r *Reader) startsResponse(f *frame, piece []byte) bool {
	if r.headers == nil {
		r.headers = newHeaderBlocks()
	}
	h := r.headers
	h.status, h.size = "", h.size+len(piece)
	_, err := h.decoder.Write(f.fragment(piece))
	if err == nil && f.has(flagEndHeaders) && f.ends(len(piece)) {
		err = h.decoder.Close()
	}
	// Pushed streams have even numbers.
	wanted := f.stream() == r.stream || r.stream == 0 && f.stream()%2 == 1
	if h.status == "" {
		return wanted && err != nil
	}
	return wanted && !r.takeStatus(h.status)
}
