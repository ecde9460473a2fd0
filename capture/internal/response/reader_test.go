package response

import (
	"bytes"
	"slices"
	"testing"

	"golang.org/x/net/http2/hpack"

	"github.com/pqlab/pqlab/capture/fact"
)

func framed(kind, flags, stream byte, payload ...[]byte) []byte {
	body := slices.Concat(payload...)
	return append([]byte{0, byte(len(body) >> 8), byte(len(body)), kind, flags, 0, 0, 0, stream}, body...)
}

func TestTheFinalStatusIsFoundHoweverRecordsAreCut(t *testing.T) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	status := func(code string) []byte {
		block.Reset()
		if err := encoder.WriteField(hpack.HeaderField{Name: ":status", Value: code}); err != nil {
			t.Fatal(err)
		}
		return bytes.Clone(block.Bytes())
	}
	const settings, pingFrame = 4, 6
	request := slices.Concat([]byte(preface), framed(settings, 0, 0), framed(frameHeaders, flagEndHeaders, 1, []byte{0x82}))
	hints := status("103")
	preamble := slices.Concat(framed(settings, 0, 0, make([]byte, 12)), framed(settings, 1, 0), framed(pingFrame, 0, 0, make([]byte, 8)),
		framed(frameHeaders, 0, 1, hints[:2]), framed(frameContinuation, flagEndHeaders, 1, hints[2:]),
		framed(frameHeaders, flagEndHeaders, 3, status("502")), framed(frameData, 0, 3, []byte("HTTP/1.1 200")))
	for name, c := range map[string]struct {
		request, preamble, response []byte
		status                      int
	}{
		"HTTP/1.0": {[]byte("GET /"), nil, []byte("HTTP/1.0 404 no\r\n\r\n"), 404},
		"interim":  {[]byte("POST /"), []byte("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103\nLink: x\n\n"), []byte("HTTP/1.1 201\r\n\r\n"), 201},
		"upgrade":  {[]byte("GET /"), nil, []byte("HTTP/1.1 101 x\r\n\r\n"), 101},
		"not HTTP": {[]byte("EHLO"), nil, []byte("250 hello"), 0},
		// The status is an index into the table that another stream filled.
		"HTTP/2": {request, preamble, framed(frameHeaders, flagEndHeaders|flagPadded|flagPriority, 1, []byte{3}, make([]byte, 5), status("502"), make([]byte, 3)), 502},
	} {
		for size := 1; size < 100; size++ {
			var r Reader
			feed := func(data []byte, read func([]byte) fact.Role) (roles []fact.Role) {
				for piece := range slices.Chunk(data, size) {
					roles = append(roles, read(piece))
				}
				return roles
			}
			asked, early, late := feed(c.request, r.FromClient), feed(c.preamble, r.FromServer), feed(c.response, r.FromServer)
			if !slices.Contains(asked, fact.Request) || slices.Contains(early, fact.Start) || !slices.Contains(late, fact.Start) || r.Status != c.status {
				t.Fatalf("%s in records of %d: status %d, roles %v %v %v", name, size, r.Status, asked, early, late)
			}
		}
	}
}
