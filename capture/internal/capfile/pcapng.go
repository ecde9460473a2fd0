package capfile

import (
	"bytes"
	"math"
	"math/bits"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
)

// Block types.
const (
	blockInterface = 1
	blockObsolete  = 2
	blockSimple    = 3
	blockEnhanced  = 6
	blockSecrets   = 10
	blockSection   = 0x0a0d0d0a
)

const (
	// A block's type and length come before its body, and the length again after.
	blockHeader, blockTrailer = 8, 4
	maxDevices                = 1 << 16
	bigMagic, littleMagic     = "\x1a\x2b\x3c\x4d", "\x4d\x3c\x2b\x1a"
)

// device is one of a section's interfaces.
type device struct {
	link    uint16
	snaplen uint32
	// Timestamps count perSecond ticks a second, from epoch seconds after 1970.
	perSecond uint64
	epoch     int64
}

// opensSection reports whether head is a section header, or the start of one.
func opensSection(head []byte) bool {
	if !bytes.HasPrefix(head, []byte("\n\r\r\n")) {
		return false
	}
	return len(head) < 12 || string(head[8:12]) == bigMagic || string(head[8:12]) == littleMagic
}

func (r *Reader) nextPacketBlock(frame *fact.Packet, onKeys func([]byte)) error {
	for {
		kind, size, err := r.peekBlock()
		switch {
		case err != nil:
		case kind == blockEnhanced || kind == blockObsolete || kind == blockSimple:
			return r.readPacket(kind, size, frame)
		case kind == blockInterface:
			err = r.readInterface(size)
		case kind == blockSecrets && onKeys != nil:
			err = r.readSecrets(size, onKeys)
		default:
			err = r.leaveBlock(size)
		}
		if err != nil {
			return err
		}
	}
}

// peekBlock reads the next block's type and size, and begins any new section.
func (r *Reader) peekBlock() (kind, size uint32, err error) {
	r.start = r.data.offset
	head := r.data.peek(blockHeader + blockTrailer)
	if len(head) < blockHeader+blockTrailer {
		return 0, 0, r.ranOut("a block's header")
	}
	if kind = r.order.uint32(head); kind == blockSection {
		if !opensSection(head) {
			return 0, 0, r.damaged("a section header has no byte-order mark")
		}
		r.order.big, r.devices = string(head[8:]) == bigMagic, r.devices[:0]
	}
	if size = r.order.uint32(head[4:]); size < blockHeader+blockTrailer || size%4 != 0 {
		return 0, 0, r.damaged("a block claims a length of %d bytes", size)
	}
	return kind, size, nil
}

// leaveBlock passes over the rest of the current block.
func (r *Reader) leaveBlock(size uint32) error {
	if !r.data.skip(r.start+int64(size)-blockTrailer-r.data.offset) || len(r.data.peek(blockTrailer)) < blockTrailer {
		return r.ranOut("a block")
	}
	if r.order.uint32(r.data.unread) != size {
		return r.damaged("a block's two lengths differ")
	}
	r.data.consume(blockTrailer)
	return nil
}

// takeBlock consumes a whole block and returns its body, of at least the given size.
func (r *Reader) takeBlock(size uint32, least int, name string) ([]byte, error) {
	if size > maxFrame {
		return nil, r.damaged("%s claims a length of %d bytes, over the limit of %d MiB", name, size, maxFrame>>20)
	}
	if int(size) < blockHeader+least+blockTrailer {
		return nil, r.damaged("%s claims a length of %d bytes", name, size)
	}
	block := r.data.peek(int(size))
	if len(block) < int(size) {
		return nil, r.ranOut(name)
	}
	if r.order.uint32(block[size-blockTrailer:]) != size {
		return nil, r.damaged("a block's two lengths differ")
	}
	r.data.consume(len(block))
	return block[blockHeader : size-blockTrailer], nil
}

func (r *Reader) readPacket(kind, size uint32, frame *fact.Packet) error {
	fixed := 20
	if kind == blockSimple {
		fixed = 4
	}
	body, err := r.takeBlock(size, fixed, "a packet")
	if err != nil {
		return err
	}
	var index uint32
	switch kind {
	case blockEnhanced:
		index = r.order.uint32(body)
	case blockObsolete:
		index = uint32(r.order.uint16(body))
	}
	if index >= uint32(len(r.devices)) {
		return r.damaged("a packet names interface %d, which the file does not describe", index)
	}
	from, data, length := &r.devices[index], body[fixed:], r.order.uint32(body[fixed-4:])
	captured := min(length, from.snaplen, uint32(len(data)))
	if kind != blockSimple {
		if captured = r.order.uint32(body[12:]); captured > uint32(len(data)) {
			return r.damaged("a packet claims to hold %d bytes in a block of %d", captured, size)
		}
		r.last = from.time(uint64(r.order.uint32(body[4:]))<<32 | uint64(r.order.uint32(body[8:])))
	}
	frame.Time, frame.Interface, frame.Untimed = r.last, int(index), kind == blockSimple
	fill(frame, from.link, data[:captured], length)
	return nil
}

func (d *device) time(ticks uint64) time.Time {
	// Later times do not fit the 64-bit nanoseconds that durations are made of.
	const latest = math.MaxInt64/int64(time.Second) - 1
	high, low := bits.Mul64(ticks%d.perSecond, uint64(time.Second))
	nanoseconds, _ := bits.Div64(high, low, d.perSecond)
	return time.Unix(min(max(int64(ticks/d.perSecond)+d.epoch, 0), latest), int64(nanoseconds))
}

func (r *Reader) readInterface(size uint32) error {
	const fixed, optionEnd, optionResolution, optionOffset = 8, 0, 9, 14
	body, err := r.takeBlock(size, fixed, "an interface description")
	if err != nil {
		return err
	}
	d := device{link: r.order.uint16(body), snaplen: r.order.uint32(body[4:]), perSecond: 1e6}
	if d.snaplen == 0 {
		d.snaplen = maxFrame
	}
	for options := body[fixed:]; len(options) >= 4; {
		code, length := r.order.uint16(options), int(r.order.uint16(options[2:]))
		if options = options[4:]; code == optionEnd || length > len(options) {
			break
		}
		if code == optionResolution && length == 1 {
			d.perSecond = ticksPerSecond(options[0])
		} else if code == optionOffset && length == 8 {
			d.epoch = int64(r.order.uint64(options))
		}
		options = options[(length+3)&^3:]
	}
	if d.perSecond == 0 {
		return r.damaged("an interface has an impossible time resolution")
	}
	if len(r.devices) == maxDevices {
		return r.damaged("a section describes interfaces over the limit of %d", maxDevices)
	}
	r.devices = append(r.devices, d)
	return nil
}

// ticksPerSecond decodes a power of ten or of two, and is 0 where that overflows.
func ticksPerSecond(resolution byte) uint64 {
	const powerOfTwo, mostDigits = 0x80, 19
	if resolution&powerOfTwo != 0 {
		return 1 << (resolution &^ powerOfTwo)
	}
	if resolution > mostDigits {
		return 0
	}
	return uint64(math.Pow10(int(resolution)))
}

// readSecrets hands over a TLS key log of any size, some whole lines at a time.
func (r *Reader) readSecrets(size uint32, onKeys func([]byte)) error {
	const fixed, tlsKeyLog = blockHeader + 8, 0x544c534b
	head := r.data.peek(fixed)
	if size < fixed+blockTrailer || len(head) < fixed || r.order.uint32(head[blockHeader:]) != tlsKeyLog {
		return r.leaveBlock(size)
	}
	left := min(r.order.uint32(head[blockHeader+4:]), size-fixed-blockTrailer)
	r.data.consume(fixed)
	for left > 0 {
		want := int(min(left, bufferSize))
		lines := r.data.peek(want)
		if len(lines) < want {
			return r.ranOut("a block of secrets")
		}
		if end := bytes.LastIndexAny(lines, "\r\n"); left > bufferSize && end >= 0 {
			lines = lines[:end+1]
		}
		onKeys(lines)
		r.data.consume(len(lines))
		left -= uint32(len(lines))
	}
	return r.leaveBlock(size)
}
