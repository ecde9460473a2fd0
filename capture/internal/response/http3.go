package response

import (
	"strconv"

	"golang.org/x/net/http2/hpack"
)

// HTTP3 reads the start of what a server sent on a request's stream (RFC 9114, section 7). Once that holds
// the final response's status, end is how many bytes that took. The status is 0 where only QPACK's dynamic table has it.
func HTTP3(stream []byte) (status, end int) {
	for rest := stream; ; {
		kind, afterKind, _ := varint(rest)
		length, payload, whole := varint(afterKind)
		if !whole {
			return 0, 0
		}
		held := int(min(length, uint64(len(payload))))
		if kind == frameHeaders {
			var r Reader
			digits, used := firstField(payload[:held])
			if used == 0 && uint64(held) < length {
				return 0, 0
			}
			if !r.takeStatus(digits) {
				return r.Status, len(stream) - len(payload) + used
			}
		}
		rest = payload[held:]
	}
}

// varint reads one of QUIC's integers (RFC 9000, section 16).
func varint(data []byte) (value uint64, rest []byte, whole bool) {
	if len(data) == 0 || len(data) < 1<<(data[0]>>6) {
		return 0, nil, false
	}
	size := 1 << (data[0] >> 6)
	value = uint64(data[0] & 0x3f)
	for _, b := range data[1:size] {
		value = value<<8 | uint64(b)
	}
	return value, data[size:], true
}

// staticStatuses are the entries for :status in QPACK's static table (RFC 9204, appendix A).
var staticStatuses = map[int]int{24: 103, 25: 200, 26: 304, 27: 404, 28: 503, 63: 100, 64: 204, 65: 206, 66: 302, 67: 400, 68: 403, 69: 421, 70: 425, 71: 500}

// firstField returns the value of a field section's first line, which in a response is the
// status, and the bytes up to its end. Those are 0 where the section stops short (RFC 9204, section 4.5).
func firstField(section []byte) (value string, used int) {
	f := fields{rest: section}
	f.integer(8) // the required insert count
	f.integer(7) // the base
	if len(f.rest) == 0 {
		return "", 0
	}
	switch form := f.rest[0]; {
	case form >= 0xc0: // a line of the static table
		value = strconv.Itoa(staticStatuses[f.integer(6)])
	case form >= 0x80: // of the dynamic table
		f.integer(6)
	case form >= 0x40: // a name from either
		f.integer(4)
		value = f.text(7)
	case form >= 0x20: // a name spelt out
		f.text(3)
		value = f.text(7)
	case form >= 0x10: // a line past the base
		f.integer(4)
	default: // a name past the base
		f.integer(3)
		value = f.text(7)
	}
	if f.short {
		return "", 0
	}
	return value, len(section) - len(f.rest)
}

// fields reads QPACK's primitives, which start in the low bits of a byte.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) take(count int) []byte {
	if f.short = f.short || count > len(f.rest); f.short {
		return []byte{0}
	}
	taken := f.rest[:count]
	f.rest = f.rest[count:]
	return taken
}

func (f *fields) integer(bits int) int {
	const widest = 21
	full := 1<<bits - 1
	value := int(f.take(1)[0]) & full
	for shift, more := 0, value == full; more && shift <= widest; shift += 7 {
		b := f.take(1)[0]
		value, more = value+int(b&0x7f)<<shift, b >= 0x80
	}
	return value
}

func (f *fields) text(bits int) string {
	huffman := len(f.rest) > 0 && f.rest[0]&(1<<bits) != 0
	text := f.take(f.integer(bits))
	if !huffman {
		return string(text)
	}
	decoded, _ := hpack.HuffmanDecodeToString(text) // what is malformed is no status
	return decoded
}
