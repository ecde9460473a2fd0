package tap

import (
	"encoding/binary"
	"errors"
	"iter"
	"os"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

// A spooled frame follows its time in Unix nanoseconds, its size on the wire, and its size here.
const frameHeader = 8 + 4 + 4

// spoolMemory is the most that a spool holds before it writes to its file. A
// handshake with a page fits many times over, and so never touches the disk.
const spoolMemory = 512 << 10

// Spool keeps any number of Ethernet frames in bounded memory, sorted into streams.
type Spool struct {
	dir string
	// serverPort, unless it is 0, gives each client port that talks to it a stream.
	serverPort uint16
	decoder    wire.Decoder
	segment    wire.Segment

	// pending holds each stream's latest frames, and written says where its others are.
	pending      map[uint16][]byte
	pendingBytes int
	written      map[uint16][]extent
	file         *os.File
	fileBytes    int64
	err          error
}

type extent struct{ offset, length int64 }

// NewSpool returns a spool whose file, if it comes to need one, is in dir. With
// a serverPort of 0, all frames are stream 0. Otherwise it keeps only that
// port's TCP and UDP, and a stream's number is the port at the other end.
func NewSpool(dir string, serverPort uint16) *Spool {
	return &Spool{dir: dir, serverPort: serverPort, pending: map[uint16][]byte{}, written: map[uint16][]extent{}}
}

// inherit takes over the memory of a spool that is done with, if that held one small request.
func (s *Spool) inherit(spent *Spool) {
	const small = 64 << 10
	if memory := spent.pending[0]; s.serverPort == 0 && cap(memory) <= small {
		s.pending[0] = memory[:0]
	}
}

// Add copies a frame.
func (s *Spool) Add(packet capture.Packet) {
	stream, wanted := s.streamOf(packet)
	if !wanted || s.err != nil {
		return
	}
	data := binary.LittleEndian.AppendUint64(s.pending[stream], uint64(packet.Time.UnixNano()))
	data = binary.LittleEndian.AppendUint32(data, uint32(packet.Length))
	data = binary.LittleEndian.AppendUint32(data, uint32(len(packet.Data)))
	s.pending[stream] = append(data, packet.Data...)
	// Many streams get more room, so that their extents stay long and few.
	const perStream, most = 16 << 10, 32 << 20
	if s.pendingBytes += frameHeader + len(packet.Data); s.pendingBytes > min(spoolMemory+len(s.pending)*perStream, most) {
		s.err = s.flush()
	}
}

func (s *Spool) streamOf(packet capture.Packet) (stream uint16, wanted bool) {
	switch {
	case s.serverPort == 0:
		return 0, true
	case !hasPorts(s.decoder.Decode(packet.Link, packet.Data, packet.Length, &s.segment)):
		return 0, false
	case s.segment.Dst.Port() == s.serverPort:
		return s.segment.Src.Port(), true
	}
	return s.segment.Dst.Port(), s.segment.Src.Port() == s.serverPort
}

func (s *Spool) flush() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "frames-"); err != nil {
			return err
		}
	}
	for stream, data := range s.pending {
		if _, err := s.file.Write(data); err != nil {
			return err
		}
		s.written[stream] = append(s.written[stream], extent{s.fileBytes, int64(len(data))})
		s.fileBytes += int64(len(data))
		if s.serverPort == 0 {
			s.pending[stream] = data[:0]
		} else {
			delete(s.pending, stream)
		}
	}
	s.pendingBytes = 0
	return nil
}

// Packets yields a stream's frames in order, each valid until the next. It may
// be used again, until Close. If the file cannot be read it ends early, and Err says so.
func (s *Spool) Packets(stream uint16) iter.Seq[capture.Packet] {
	return func(yield func(capture.Packet) bool) {
		var data []byte
		for _, e := range s.written[stream] {
			data = append(data[:0], make([]byte, e.length)...)
			if _, err := s.file.ReadAt(data, e.offset); err != nil {
				s.err = err
				return
			}
			if !yieldFrames(data, yield) {
				return
			}
		}
		yieldFrames(s.pending[stream], yield)
	}
}

func yieldFrames(data []byte, yield func(capture.Packet) bool) (more bool) {
	for len(data) > 0 {
		end := frameHeader + int(binary.LittleEndian.Uint32(data[12:]))
		if !yield(capture.Packet{
			Time: time.Unix(0, int64(binary.LittleEndian.Uint64(data))), Link: wire.LinkEthernet,
			Length: int(binary.LittleEndian.Uint32(data[8:])), Data: data[frameHeader:end:end],
		}) {
			return false
		}
		data = data[end:]
	}
	return true
}

// Err is the first failure to write or read the file.
func (s *Spool) Err() error { return s.err }

// Close removes the spool's file. It also returns Err.
func (s *Spool) Close() error {
	if s.file == nil {
		return s.err
	}
	return errors.Join(s.err, s.file.Close(), os.Remove(s.file.Name()))
}
