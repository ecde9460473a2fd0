// Package capfile reads pcap and pcapng files, plain or compressed, without
// copying a packet. gopacket's readers keep link types in a byte, which cannot
// hold SLL2, pass over embedded secrets, and allocate what a length field asks.
package capfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/packed"
)

// maxFrame is well above the largest offloaded packet, which is 512 KiB.
const maxFrame = 4 << 20

// ErrNotCapture marks input that is no capture at all.
var ErrNotCapture = errors.New("not a pcap or pcapng capture")

// Reader reads the frames of one file.
type Reader struct {
	// data is file itself, or what it decompresses to.
	file, data  *source
	compression string
	zstd        *zstd.Decoder

	order   byteOrder
	classic *pcapFormat
	devices []device
	// last is the latest frame's time, for the blocks that carry none.
	last time.Time
	// packets counts those read, and packetBytes what their records or blocks took.
	packets     int
	packetBytes int64
	// start is where the record or block being read begins.
	start int64
	err   error
}

// Open finds out a stream's format from its first bytes.
func Open(in io.Reader) (*Reader, error) {
	r := &Reader{file: &source{in: in}, last: time.Unix(0, 0)}
	r.data = r.file
	r.decompress()
	head := r.data.peek(pcapHeader)
	if r.openPcap(head) || opensSection(head) {
		return r, nil
	}
	defer r.Close()
	if err := r.file.failure(); err != nil {
		return nil, err
	}
	if errors.Is(r.data.failure(), errWindow) && len(head) < pcapHeader {
		return nil, fmt.Errorf("%w; if you trust it, decompress it first with zstd -d --long=31", errWindow)
	}
	return nil, fmt.Errorf("%w: %s", ErrNotCapture, r.describe(head))
}

// describe says what a file that is no capture seems to be, and what to do.
func (r *Reader) describe(head []byte) string {
	const record = "give a file written by tcpdump -w, dumpcap or Wireshark"
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch err := r.data.failure(); {
	case err != nil && len(head) < pcapHeader:
		return fmt.Sprintf("its %s stream cannot be read (%v); try decompressing it first", r.compression, err)
	case len(head) == 0:
		return "it is empty; " + record
	case starts("\xfd7zXZ"), starts("BZh"), starts("\x04\x22\x4d\x18"), starts("PK\x03\x04"), starts("7z\xbc\xaf"),
		packed.By(head) != "":
		return "it is packed in a way other than one layer of gzip or zstd; unpack it first"
	case starts("snoop\x00"), starts("GMBU"), starts("XCP\x00"), starts("TRSNIFF"):
		return "it is in another sniffer's format; convert it with editcap -F pcapng"
	case starts("version https://git-lfs"):
		return "it is a Git LFS pointer; fetch the file with git lfs pull"
	case starts("CLIENT_"), starts("SERVER_"), starts("# SSL/TLS secrets"):
		return "it looks like a TLS key log; give it as the key log, beside a capture"
	}
	return record
}

// Next returns the next frame, whose data is valid until the next call. Key
// logs met on the way go to onKeys, which may be nil. An error is final.
func (r *Reader) Next(frame *fact.Packet, onKeys func([]byte)) error {
	switch {
	case r.err != nil:
	case r.classic != nil:
		r.err = r.nextRecord(frame)
	default:
		r.err = r.nextPacketBlock(frame, onKeys)
	}
	if r.err == nil {
		r.packets++
		r.packetBytes += r.data.offset - r.start
	}
	return r.err
}

// Close frees the decompressor.
func (r *Reader) Close() {
	if r.zstd != nil {
		r.zstd.Close()
	}
	r.err = errors.New("the capture reader is closed")
}

func (r *Reader) damaged(format string, args ...any) error {
	return &fact.CutError{Packets: r.packets, Offset: r.start, Reason: fmt.Sprintf(format, args...)}
}

// ranOut says why the data stopped short of the named part.
func (r *Reader) ranOut(part string) error {
	switch err := r.data.failure(); {
	case r.file.failure() != nil:
		return r.file.failure()
	case errors.Is(err, errExpansion):
		return fmt.Errorf("reading stopped after packet %d: %w", r.packets, err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return r.damaged("its %s stream ends early", r.compression)
	case err != nil:
		return r.damaged("its %s stream is corrupt (%v)", r.compression, err)
	case r.data.offset == r.start && len(r.data.unread) == 0:
		return io.EOF
	}
	return r.damaged("it ends inside %s", part)
}
