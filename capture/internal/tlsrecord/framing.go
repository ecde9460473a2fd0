package tlsrecord

import (
	"encoding/binary"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
)

// SQL Server sends its handshake inside packets of its own protocol, TDS, and the
// records after it bare ([MS-TDS], section 2.2.6.5). Old servers use the type of a reply.
const (
	tdsHeader   = 8
	tdsReply    = 0x04
	tdsPrelogin = 0x12
)

// frames follows one side's TDS packets.
type frames struct {
	// active says that they go on, and carried that they held records.
	active, carried bool
	header          [tdsHeader]byte
	headerLen       int
	remaining       int
}

func (p *Parser) opensTDS(side int, data []byte) bool {
	const lastPacket = 1
	return len(data) >= tdsHeader && (data[0] == tdsPrelogin || data[0] == tdsReply && p.frames[1-side].active) &&
		data[1] <= lastPacket && binary.BigEndian.Uint16(data[2:]) > tdsHeader && data[7] == 0
}

// unframe feeds the contents of a chunk's TDS packets, and reports whether that was all of it.
func (p *Parser) unframe(chunk *tlsmsg.Chunk) bool {
	f, s := &p.frames[chunk.Side], &p.sides[chunk.Side]
	if f.active = f.active || !s.started && p.opensTDS(chunk.Side, chunk.Data); !f.active {
		return false
	}
	for len(chunk.Data) > 0 && !s.stopped {
		var taken int
		switch kind := chunk.Data[0]; {
		case f.remaining > 0:
			taken = min(f.remaining, len(chunk.Data))
			part := *chunk
			part.Data, part.Missing = chunk.Data[:taken], 0
			p.feed(part)
			f.remaining, f.carried = f.remaining-taken, s.started
		case f.headerLen == 0 && kind == tdsReply && p.Finished[chunk.Side] && p.requestEnd > 0:
			p.clearReply(chunk)
		case f.headerLen == 0 && kind != tdsPrelogin && kind != tdsReply:
			f.active = false
			return false
		default:
			taken = copy(f.header[f.headerLen:], chunk.Data)
			s.messages.Interrupt(taken)
			if f.headerLen += taken; f.headerLen == tdsHeader {
				f.headerLen, f.remaining = 0, max(int(binary.BigEndian.Uint16(f.header[2:]))-tdsHeader, 0)
			}
		}
		chunk.Offset, chunk.Data = chunk.Offset+int64(taken), chunk.Data[taken:]
	}
	// A gap inside one packet leaves the framing intact.
	if f.remaining -= chunk.Missing; f.remaining < 0 {
		p.Skip(&s.messages, tlsmsg.Chunk{Side: chunk.Side})
		f.remaining, f.active, s.stopped = 0, false, s.started
	}
	return chunk.Missing == 0 || s.stopped
}

// clearReply takes the answer to a login. By default only the login is encrypted, and TLS ends there.
func (p *Parser) clearReply(chunk *tlsmsg.Chunk) {
	for i := range p.Summary.Messages {
		if m := &p.Summary.Messages[i]; m.FromClient && m.Name == tlsmsg.ApplicationData {
			m.Role = fact.Request
		}
	}
	p.Add(fact.Message{
		Name: tlsmsg.ApplicationData, Start: chunk.Offset, End: chunk.Offset + int64(len(chunk.Data)),
		At: chunk.At, Acked: chunk.Acked, Length: len(chunk.Data), Role: fact.Start,
	})
	p.answered = true
	p.Stop()
}

// framing names what carried a concluded handshake. One that never ended, with other
// bytes both before a hello and between its records, was inside some other protocol.
func (p *Parser) framing() fact.Framing {
	for side := range p.sides {
		s, peer := &p.sides[side], &p.sides[1-side]
		if p.frames[side].carried {
			return fact.FramingTDS
		}
		if !p.Summary.Complete && s.embedded && (s.derailed || peer.embedded) {
			return fact.FramingUnknown
		}
	}
	return ""
}
