package capfile

import (
	"encoding/binary"
	"math/bits"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
)

const pcapHeader = 24

// byteOrder stands in for binary.ByteOrder, whose calls cannot be inlined.
type byteOrder struct{ big bool }

func (o byteOrder) uint16(b []byte) uint16 {
	if o.big {
		return binary.BigEndian.Uint16(b)
	}
	return binary.LittleEndian.Uint16(b)
}

func (o byteOrder) uint32(b []byte) uint32 {
	if o.big {
		return binary.BigEndian.Uint32(b)
	}
	return binary.LittleEndian.Uint32(b)
}

func (o byteOrder) uint64(b []byte) uint64 {
	if o.big {
		return binary.BigEndian.Uint64(b)
	}
	return binary.LittleEndian.Uint64(b)
}

// pcapFormat is what a classic file's header settles.
type pcapFormat struct {
	tick         time.Duration
	recordHeader int
	link         uint16
}

var pcapFormats = map[uint32]pcapFormat{
	0xa1b2c3d4: {tick: time.Microsecond, recordHeader: 16},
	0xa1b23c4d: {tick: time.Nanosecond, recordHeader: 16},
	0xa1b2cd34: {tick: time.Microsecond, recordHeader: 24}, // Kuznetzov's, which some routers write
}

// openPcap takes the header of a classic file, and reports whether it is one.
func (r *Reader) openPcap(head []byte) bool {
	if len(head) < 4 {
		return false
	}
	magic := binary.LittleEndian.Uint32(head)
	format, known := pcapFormats[magic]
	if !known {
		if format, known = pcapFormats[bits.ReverseBytes32(magic)]; !known {
			return false
		}
		r.order.big = true
	}
	if len(head) < pcapHeader {
		r.err = r.ranOut("the file header")
		return true
	}
	// The upper half of the field describes frame checksums.
	format.link = uint16(r.order.uint32(head[20:]))
	r.classic = &format
	r.data.consume(pcapHeader)
	return true
}

func (r *Reader) nextRecord(frame *fact.Packet) error {
	r.start = r.data.offset
	size := r.classic.recordHeader
	header := r.data.peek(size)
	if len(header) < size {
		return r.ranOut("a packet's header")
	}
	seconds, ticks := r.order.uint32(header), r.order.uint32(header[4:])
	captured, length := r.order.uint32(header[8:]), r.order.uint32(header[12:])
	if captured > maxFrame {
		return r.damaged("a packet claims to hold %d bytes, over the limit of %d MiB", captured, maxFrame>>20)
	}
	if seconds|ticks|captured|length == 0 {
		return r.damaged("there are zeros where a packet should be")
	}
	record := r.data.peek(size + int(captured))
	if len(record) < size+int(captured) {
		return r.ranOut("a packet")
	}
	r.data.consume(len(record))
	frame.Time = time.Unix(int64(seconds), int64(ticks)*int64(r.classic.tick))
	fill(frame, r.classic.link, record[size:], length)
	return nil
}

func fill(f *fact.Packet, link uint16, data []byte, length uint32) {
	f.Link, f.Data, f.Length = link, data, max(int(min(length, maxFrame)), len(data))
}
