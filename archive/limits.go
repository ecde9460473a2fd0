package archive

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/pqlab/pqlab/internal/packed"
)

// The limits on what is read. The writer keeps to them too, so that it never
// commits a file that would count as damaged.
const (
	// maxIndexBytes bounds SHA256SUMS and each JSON file.
	maxIndexBytes = 256 << 20
	// maxFileBytes bounds the rest: a record, or a capture.
	maxFileBytes = 16 << 30
	// maxValues is twice what the manifest of the largest grid holds.
	maxValues = 10_000_000
	// maxRequests is a hundred times the largest batch that a grid can ask for.
	maxRequests = 10_000_000
	maxRowBytes = 64 << 20
	maxColumns  = 1000
)

// limitError says which limit a file passes.
type limitError string

func (e limitError) Error() string { return string(e) }

func overLimit(format string, limit int64) error { return limitError(fmt.Sprintf(format, limit)) }

func checkSize(name string, size int64) error {
	switch {
	case size > maxIndexBytes && (name == sumsFile || isJSONFile(name)):
		return overLimit("it is larger than the limit of %d MiB", maxIndexBytes>>20)
	case size > maxFileBytes:
		return overLimit("it is larger than the limit of %d GiB", maxFileBytes>>30)
	}
	return nil
}

// newGauge returns a writer that takes a file's bytes, keeps none, and fails
// as soon as they would unpack into more than the limits allow.
func newGauge(name string) io.Writer {
	switch _, suffix, inBatch := parseBatchFile(name); {
	case strings.HasSuffix(suffix, recordSuffix):
		return new(recordGauge)
	case inBatch:
		return new(captureGauge)
	case isJSONFile(name):
		return new(jsonGauge)
	}
	return io.Discard
}

// jsonGauge counts values by the commas between them.
type jsonGauge struct{ commas int }

func (g *jsonGauge) Write(data []byte) (int, error) {
	if g.commas += bytes.Count(data, []byte(",")); g.commas >= maxValues {
		return 0, overLimit("it holds more than the limit of %d values", maxValues)
	}
	return len(data), nil
}

// recordGauge follows a record: a line of JSON, a header, and a row for each request.
type recordGauge struct {
	rows, rowBytes, commas int
	quoted                 bool
}

func (g *recordGauge) Write(data []byte) (int, error) {
	const rowsBeforeRequests = 2
	for _, c := range data {
		if g.rowBytes++; g.rowBytes > maxRowBytes {
			return 0, overLimit("it has a row longer than the limit of %d MiB", maxRowBytes>>20)
		}
		switch {
		case c == '"' && g.rows > 0:
			g.quoted = !g.quoted
		case g.quoted:
		case c == ',' && g.rows > 0:
			if g.commas++; g.commas >= maxColumns {
				return 0, overLimit("it has more than the limit of %d columns", maxColumns)
			}
		case c == '\n':
			g.rows, g.rowBytes, g.commas = g.rows+1, 0, 0
			if g.rows > maxRequests+rowsBeforeRequests {
				return 0, overLimit("it holds more than the limit of %d requests", maxRequests)
			}
		}
	}
	return len(data), nil
}

// captureGauge refuses gzip and zstd. A reader of captures would unpack them,
// so that their size would bound nothing.
type captureGauge struct{ magic []byte }

func (g *captureGauge) Write(data []byte) (int, error) {
	g.magic = append(g.magic, data[:min(len(data), packed.MagicBytes-len(g.magic))]...)
	if packed.By(g.magic) != "" {
		return 0, limitError("it is compressed, and an archive holds its captures as plain pcapng")
	}
	return len(data), nil
}
