package capfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/pqlab/pqlab/internal/packed"
)

// maxWindow is the most history that a zstd stream may ask for, as in zstd itself.
const maxWindow = 128 << 20

// A compressed file may give this much for each of its own bytes, beyond an
// allowance, so that a small one cannot keep the reader busy. Real packets
// differ in time and number, and real secrets are random, so neither packs
// nearly so well. Payload can: a bulk transfer of zeros shrinks some 3,000 times.
const (
	bytesPerByte, bytesAllowance     = 10_000, 64 << 20
	packetsPerByte, packetsAllowance = 4, 100_000
	otherPerByte, otherAllowance     = 100, 16 << 20
)

var (
	errExpansion = errors.New("it expands over the limit")
	errWindow    = fmt.Errorf("it asks for a zstd window over the limit of %d MiB", maxWindow>>20)
)

// decompress puts a decompressor between the file and the parser, if one is called for.
func (r *Reader) decompress() {
	switch r.compression = packed.By(r.file.peek(packed.MagicBytes)); r.compression {
	case "gzip":
		stream, err := gzip.NewReader(r.file)
		r.data = &source{in: limited{stream, r}, err: err}
	case "zstd":
		stream, err := zstd.NewReader(r.file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		r.data, r.zstd = &source{in: limited{stream, r}, err: err}, stream
	}
}

// limited is a decompressor that stops at the limits.
type limited struct {
	stream io.Reader
	reader *Reader
}

func (l limited) Read(into []byte) (int, error) {
	if err := l.reader.checkExpansion(); err != nil {
		return 0, err
	}
	count, err := l.stream.Read(into)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = errWindow
	}
	return count, err
}

func (r *Reader) checkExpansion() error {
	var limit string
	switch packed := r.file.offset; {
	case r.data.offset > bytesAllowance+bytesPerByte*packed:
		limit = fmt.Sprint(bytesPerByte, " bytes")
	case int64(r.packets) > packetsAllowance+packetsPerByte*packed:
		limit = fmt.Sprint(packetsPerByte, " packets")
	case r.data.offset-r.packetBytes > otherAllowance+otherPerByte*packed:
		limit = fmt.Sprint(otherPerByte, " bytes of secrets and other blocks")
	default:
		return nil
	}
	return fmt.Errorf("%w of %s for each compressed byte; if you trust it, decompress it first with %s -d", errExpansion, limit, r.compression)
}
