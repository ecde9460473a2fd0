package capfile

import (
	"errors"
	"io"
)

const bufferSize = 128 << 10

// source hands out a stream's bytes in place, from one buffer.
type source struct {
	in io.Reader
	// unread is the part of buffer that has been filled but not consumed.
	buffer, unread []byte
	offset         int64
	// err is why the stream gives no more.
	err error
}

// peek returns the next size bytes, or all that are left. The buffer grows only
// as bytes arrive, so a false length costs no memory.
func (s *source) peek(size int) []byte {
	if len(s.unread) < size {
		s.fill(size)
		size = min(size, len(s.unread))
	}
	return s.unread[:size]
}

func (s *source) fill(size int) {
	filled := copy(s.buffer, s.unread)
	for filled < size && s.err == nil {
		if filled == len(s.buffer) {
			s.buffer = append(s.buffer, make([]byte, max(filled, bufferSize))...)
		}
		var count int
		count, s.err = s.in.Read(s.buffer[filled:])
		filled += count
	}
	s.unread = s.buffer[:filled]
}

// consume moves past bytes that peek has returned.
func (s *source) consume(size int) {
	s.unread, s.offset = s.unread[size:], s.offset+int64(size)
}

// skip passes over any number of bytes, and reports whether they were all there.
func (s *source) skip(size int64) bool {
	for size > 0 {
		step := len(s.peek(int(min(size, bufferSize))))
		if step == 0 {
			return false
		}
		s.consume(step)
		size -= int64(step)
	}
	return true
}

// Read makes a source the input of a decompressor.
func (s *source) Read(into []byte) (int, error) {
	if len(s.peek(1)) == 0 {
		return 0, s.err
	}
	count := copy(into, s.unread)
	s.consume(count)
	return count, nil
}

// failure is the error of a stream that broke rather than ended.
func (s *source) failure() error {
	if errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}
