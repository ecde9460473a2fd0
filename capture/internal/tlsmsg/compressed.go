package tlsmsg

import (
	"bytes"
	"compress/zlib"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/crypto/cryptobyte"
)

// The algorithms of RFC 8879.
const (
	compressionZlib = iota + 1
	compressionBrotli
	compressionZstd
)

// maxExpanded is the longest Certificate message that is decompressed.
const maxExpanded = 256 << 10

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
})

// readCompressedChain lists the certificates of a CompressedCertificate message.
func (h *Handshake) readCompressedChain(body cryptobyte.String) {
	var algorithm uint16
	var size uint32
	var packed cryptobyte.String
	if !body.ReadUint16(&algorithm) {
		return
	}
	h.Summary.ChainCompression = nameOf(compressionNames, algorithm, "algorithm-%d")
	if h.Brief || !body.ReadUint24(&size) || size > maxExpanded || !body.ReadUint24LengthPrefixed(&packed) {
		return
	}
	if message, err := expand(algorithm, packed, make([]byte, size)); err == nil {
		h.Summary.Chain = readChain(message, true)
	}
}

// expand decompresses no more than fits the room.
func expand(algorithm uint16, packed, room []byte) (message []byte, err error) {
	var reader io.Reader
	switch algorithm {
	case compressionZlib:
		if reader, err = zlib.NewReader(bytes.NewReader(packed)); err != nil {
			return nil, err
		}
	case compressionBrotli:
		reader = brotli.NewReader(bytes.NewReader(packed))
	case compressionZstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return nil, err
		}
		return decoder.DecodeAll(packed, room[:0])
	default:
		return nil, nil
	}
	_, err = io.ReadFull(reader, room)
	return room, err
}
