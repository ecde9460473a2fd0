package quic

import (
	"bytes"

	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
)

// frame is a logged frame, with what it holds: a stream's bytes, a connection ID, or the reason for a close.
type frame struct {
	quiclog.Frame
	data []byte
}

// readFrames appends a packet's frames (RFC 9000, section 19), and counts its padding.
func readFrames(frames []frame, o opened) (_ []frame, padding int) {
	c := cursor{rest: o.frames}
	for len(c.rest) > 0 {
		if c.rest[0] == 0 {
			zeros := leadingZeros(c.rest)
			c.rest, padding = c.rest[zeros:], padding+zeros
			continue
		}
		before := len(frames)
		if frames = readFrame(frames, &c, &o); c.short {
			return append(frames[:before], frame{Frame: quiclog.Frame{Type: quiclog.Unknown}}), padding
		}
	}
	if o.missing > 0 {
		frames = append(frames, frame{Frame: quiclog.Frame{Type: quiclog.Unknown}})
	}
	return frames, padding
}

func leadingZeros(data []byte) (count int) {
	var zeros [32]byte
	for bytes.HasPrefix(data[count:], zeros[:]) {
		count += len(zeros)
	}
	for count < len(data) && data[count] == 0 {
		count++
	}
	return count
}

// readFrame leaves the cursor short after a frame that it cannot read.
func readFrame(frames []frame, c *cursor, o *opened) []frame {
	const hasFin, hasLength, hasOffset = 1, 2, 4
	const ackWithECN, resetStreamAt, timestamp = 0x03, 0x24, 0x2f5
	kind := c.number()
	if kind == timestamp { // draft-huitema-quic-ts, which picoquic puts ahead of other frames
		c.number()
		return frames
	}
	f := frame{Frame: quiclog.Frame{Type: quiclog.FrameType(min(kind, int64(quiclog.Unknown)))}}
	// content reads bytes of which the capture may have cut the end off.
	content := func(sized bool) {
		size := int64(len(c.rest) + o.missing)
		if sized {
			size = c.number()
		}
		cut := min(max(size-int64(len(c.rest)), 0), int64(o.missing))
		f.data, f.End, o.missing = c.bytes(size-cut), f.Start+size, o.missing-int(cut)
	}
	switch f.Type {
	case quiclog.Ping, quiclog.HandshakeDone, quiclog.ImmediateACK:
	case quiclog.ACK, ackWithECN:
		return readACK(frames, c, f.Type == ackWithECN)
	case quiclog.Crypto:
		f.Start = c.number()
		content(true)
	case quiclog.Stream, 0x09, 0x0a, 0x0b, 0x0c, 0x0d, 0x0e, 0x0f:
		if f.Type, f.Value, f.Fin = quiclog.Stream, c.number(), kind&hasFin != 0; kind&hasOffset != 0 {
			f.Start = c.number()
		}
		content(kind&hasLength != 0)
	case quiclog.Unreliable, quiclog.Unreliable + 1:
		f.Type = quiclog.Unreliable
		content(kind&1 != 0)
	case quiclog.NewToken:
		content(true)
	case quiclog.ResetStream, resetStreamAt:
		if f.Type, f.Value, _, f.End = quiclog.ResetStream, c.number(), c.number(), c.number(); kind == resetStreamAt {
			c.number()
		}
	case quiclog.StopSending:
		f.Value, _ = c.number(), c.number()
	case quiclog.MaxStreamData, quiclog.StreamDataBlocked:
		f.Value, f.End = c.number(), c.number()
	case quiclog.MaxStreams + 1, quiclog.StreamsBlocked + 1:
		f.Type, f.End = f.Type-1, c.number()
	case quiclog.MaxData, quiclog.MaxStreams, quiclog.DataBlocked, quiclog.StreamsBlocked, quiclog.RetireConnectionID:
		f.End = c.number()
	case quiclog.NewConnectionID:
		const resetToken = 16
		_, _, f.data, _ = c.number(), c.number(), c.id(), c.bytes(resetToken)
	case quiclog.PathChallenge, quiclog.PathResponse:
		c.bytes(8)
	case quiclog.ConnectionClose, quiclog.ApplicationClose:
		if f.Value = c.number(); f.Type == quiclog.ConnectionClose {
			c.number() // the type of the frame at fault
		}
		f.data = c.bytes(c.number())
	case quiclog.ACKFrequency:
		_, _, _, _ = c.number(), c.number(), c.number(), c.number()
	default:
		c.short = true
	}
	return append(frames, f)
}

func readACK(frames []frame, c *cursor, hasECN bool) []frame {
	largest, delay, gaps := c.number(), c.number(), c.number()
	for ; !c.short; gaps-- {
		smallest := largest - c.number()
		frames = append(frames, frame{Frame: quiclog.Frame{Type: quiclog.ACK, Start: smallest, End: largest + 1, Value: delay}})
		if c.short = c.short || smallest < 0; gaps == 0 || c.short {
			break
		}
		largest = max(smallest-c.number()-2, -1)
	}
	if hasECN {
		_, _, _ = c.number(), c.number(), c.number()
	}
	return frames
}

// readsAsInitial stands in for the tag of an Initial that the capture cut short. Wrong keys
// give noise, which all but never makes the few frames that an Initial may hold.
func readsAsInitial(o opened) bool {
	const latest, convincingPadding = 1 << 14, 8
	var room [8]frame
	frames, padding := readFrames(room[:0], o)
	convincing := padding >= convincingPadding
	for i := range frames {
		switch f := &frames[i]; f.Type {
		case quiclog.Crypto, quiclog.ACK:
			if convincing = true; f.End > latest {
				return false
			}
		case quiclog.Ping, quiclog.ConnectionClose, quiclog.Unknown:
		default:
			return false
		}
	}
	return convincing
}
