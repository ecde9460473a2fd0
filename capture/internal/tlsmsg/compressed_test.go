package tlsmsg

import (
	"bytes"
	"compress/zlib"
	"io"
	"slices"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

func uint24(n int) []byte { return []byte{byte(n >> 16), byte(n >> 8), byte(n)} }

// compressedChain is the body of a CompressedCertificate with one certificate of the given size.
func compressedChain(t testing.TB, algorithm uint16, size int) []byte {
	t.Helper()
	message := slices.Concat([]byte{0}, uint24(size+5), uint24(size), make([]byte, size+2))
	var packed bytes.Buffer
	var w io.WriteCloser
	switch algorithm {
	case compressionZlib:
		w = zlib.NewWriter(&packed)
	case compressionBrotli:
		w = brotli.NewWriter(&packed)
	default:
		w, _ = zstd.NewWriter(&packed)
	}
	if _, err := w.Write(message); err != nil || w.Close() != nil {
		t.Fatal("cannot compress", err)
	}
	return slices.Concat([]byte{0, byte(algorithm)}, uint24(len(message)), uint24(packed.Len()), packed.Bytes())
}

func readCompressed(body []byte, brief bool) *Summary {
	h := Handshake{Found: true, Brief: brief}
	var s Stream
	for piece := range slices.Chunk(slices.Concat([]byte{msgCompressedCertificate}, uint24(len(body)), body), 16) {
		h.Feed(&s, Chunk{Side: 1, Data: piece}, 0)
	}
	return &h.Summary
}

func TestCompressedChains(t *testing.T) {
	for algorithm, name := range compressionNames {
		body := compressedChain(t, algorithm, 5000)
		if got := readCompressed(body, false); got.ChainCompression != name || len(got.Chain) != 1 || got.Chain[0].Bytes != 5000 {
			t.Errorf("%s: %q, %+v", name, got.ChainCompression, got.Chain)
		}
		if got := readCompressed(body, true); got.ChainCompression != name {
			t.Errorf("%s, in brief: %q", name, got.ChainCompression)
		}
		long := compressedChain(t, algorithm, 2*maxExpanded)
		for _, body := range [][]byte{long, slices.Concat(long[:2], uint24(100), long[5:])} {
			if got := readCompressed(body, false); got.Chain != nil {
				t.Errorf("%s: a chain past the limit was read", name)
			}
		}
	}
}

func FuzzCompressedChain(f *testing.F) {
	for algorithm := range compressionNames {
		f.Add(compressedChain(f, algorithm, 300))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		total := 0
		for _, certificate := range readCompressed(body, false).Chain {
			total += certificate.Bytes
		}
		if total > maxExpanded {
			t.Errorf("a chain of %d bytes", total)
		}
	})
}
