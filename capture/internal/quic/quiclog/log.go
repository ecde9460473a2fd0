// Package quiclog is what one tap saw of one QUIC connection: its datagrams, the
// packets in them, and their frames where keys opened them.
package quiclog

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
)

// The sides. A connection's first Initial shows which is which.
const (
	Client = 0
	Server = 1
)

// MaxDatagrams bounds a log.
const MaxDatagrams = 1024

// Log is the start of a connection.
type Log struct {
	// Start is the time of the first datagram.
	Start time.Time
	// Datagrams are in the order of capture. Those that an offload merged are apart again, with one time.
	Datagrams []Datagram
	// Full says that more went by than the log holds.
	Full bool
	// TLS is nil where no hello was read. Its messages are placed as if each side's
	// CRYPTO streams were one, in which each space starts at its Base.
	TLS  *tlsmsg.Summary
	Base [2][Spaces]int64
	// Parameters are each side's. The server's need keys.
	Parameters [2]Parameters
	Hidden     fact.Hidden
}

// Parameters are the transport parameters that bear on waits (RFC 9000, section 18.2).
// They have their defaults until Known.
type Parameters struct {
	Known                    bool
	IdleTimeout, MaxACKDelay time.Duration
	ACKDelayExponent         uint8
	// MaxData and MaxStreamData are the first limits on what its peer may send: in all, and on a stream that the client opens.
	MaxData, MaxStreamData int64
}

// Datagram is one UDP datagram.
type Datagram struct {
	// At counts from Log.Start, and never runs backwards.
	At time.Duration
	// Mark is the same wherever the datagram is seen, and differs between datagrams.
	Mark uint64
	// Packets may fall short of Size: the rest is padding, or was cut off.
	Packets []Packet
	// Size is that of the UDP payload, as the amplification limit counts it.
	Size      int
	Side, TTL uint8
	// Number counts a side's datagrams with Data from 1, as --drop does, and the others apart. A Duplicate has none.
	Number uint16
	Data   bool
	// Cut says that the capture lacks its end, and Duplicate that this tap had seen it before.
	Cut, Duplicate bool
}

// Type is a packet's type.
type Type uint8

// The types. The first four have keys and numbers.
const (
	Initial Type = iota
	Handshake
	OneRTT
	ZeroRTT
	Retry
	VersionNegotiation
)

// String is one of fact's names for packets.
func (t Type) String() string {
	return [...]string{fact.PacketInitial, fact.PacketHandshake, fact.PacketOneRTT, fact.PacketZeroRTT, fact.PacketRetry, fact.PacketVersionNegotiation}[t]
}

// Space is a packet number space, which has its own ACKs and its own CRYPTO stream.
type Space uint8

// The spaces.
const (
	InitialSpace Space = iota
	HandshakeSpace
	ApplicationSpace
	Spaces
)

// Space is that of a type that has numbers.
func (t Type) Space() Space { return min(Space(t), ApplicationSpace) }

// Packet is one QUIC packet.
type Packet struct {
	// Number and Frames are known only where it was Opened. An Initial needs no key log for that.
	Number int64
	// Frames leaves out PADDING, whose bytes Padding counts.
	Frames []Frame
	// Size includes the Header, which ends where the packet number starts.
	Size, Header, Padding int32
	Type                  Type
	Opened                bool
	// Token says that an Initial carried one.
	Token bool
}

// Elicits reports whether an opened packet has to be acknowledged.
func (p *Packet) Elicits() bool {
	for i := range p.Frames {
		if kind := p.Frames[i].Type; kind != ACK && kind != ConnectionClose && kind != ApplicationClose {
			return true
		}
	}
	return false
}

// FrameType is a frame's type, less the bits that only say how it is laid out.
type FrameType uint8

// The types of RFC 9000, RFC 9221 and the ACK frequency extension.
const (
	Ping               FrameType = 0x01
	ACK                FrameType = 0x02
	ResetStream        FrameType = 0x04
	StopSending        FrameType = 0x05
	Crypto             FrameType = 0x06
	NewToken           FrameType = 0x07
	Stream             FrameType = 0x08
	MaxData            FrameType = 0x10
	MaxStreamData      FrameType = 0x11
	MaxStreams         FrameType = 0x12
	DataBlocked        FrameType = 0x14
	StreamDataBlocked  FrameType = 0x15
	StreamsBlocked     FrameType = 0x16
	NewConnectionID    FrameType = 0x18
	RetireConnectionID FrameType = 0x19
	PathChallenge      FrameType = 0x1a
	PathResponse       FrameType = 0x1b
	ConnectionClose    FrameType = 0x1c
	ApplicationClose   FrameType = 0x1d
	HandshakeDone      FrameType = 0x1e
	ImmediateACK       FrameType = 0x1f
	Unreliable         FrameType = 0x30
	ACKFrequency       FrameType = 0xaf
	// Unknown stands for a frame that could not be read, and for all that follows it in its packet.
	Unknown FrameType = 0xff
)

var frameNames = map[FrameType]string{
	Ping: "PING", ACK: "ACK", ResetStream: "RESET_STREAM", StopSending: "STOP_SENDING", Crypto: "CRYPTO", NewToken: "NEW_TOKEN",
	Stream: "STREAM", MaxData: "MAX_DATA", MaxStreamData: "MAX_STREAM_DATA", MaxStreams: "MAX_STREAMS", DataBlocked: "DATA_BLOCKED",
	StreamDataBlocked: "STREAM_DATA_BLOCKED", StreamsBlocked: "STREAMS_BLOCKED", NewConnectionID: "NEW_CONNECTION_ID",
	RetireConnectionID: "RETIRE_CONNECTION_ID", PathChallenge: "PATH_CHALLENGE", PathResponse: "PATH_RESPONSE",
	ConnectionClose: "CONNECTION_CLOSE", ApplicationClose: "CONNECTION_CLOSE", HandshakeDone: "HANDSHAKE_DONE",
	ImmediateACK: "IMMEDIATE_ACK", Unreliable: "DATAGRAM", ACKFrequency: "ACK_FREQUENCY", Unknown: "unknown",
}

// String is the name that its RFC gives it.
func (t FrameType) String() string { return frameNames[t] }

// Frame is one frame, or one range of an ACK: an ACK with gaps is several Frames, the highest range first.
type Frame struct {
	// Start and End, which is exclusive, are the bytes of a Crypto or Stream frame, or the packet
	// numbers of an ACK. End is also the limit of a frame that raises one, or is blocked by one.
	Start, End int64
	// Value is a stream's ID, a close's error code, or an ACK's delay as sent: see Log.ACKDelay.
	Value int64
	Type  FrameType
	// Fin ends a stream. Fresh says that a Crypto frame has bytes that this tap had not seen.
	Fin, Fresh bool
}

// ACKDelay is how long a side says that it held an ACK.
func (l *Log) ACKDelay(side uint8, ack *Frame) time.Duration {
	const longest = 1 << 30 // keeps the product in range
	return time.Duration(min(ack.Value, longest)<<l.Parameters[side].ACKDelayExponent) * time.Microsecond
}

// Carries reports whether a packet that a side sent holds any part of a message.
func (l *Log) Carries(side uint8, p *Packet, m *fact.Message) bool {
	return l.carries(side, p, m, false)
}

// FirstCarriers counts a side's datagrams that brought a part of a message for the first time.
func (l *Log) FirstCarriers(side uint8, m *fact.Message) (count int) {
	for i := 0; i < len(l.Datagrams) && l.Datagrams[i].At <= m.At; i++ {
		if d := &l.Datagrams[i]; d.Side == side && slices.ContainsFunc(d.Packets, func(p Packet) bool { return l.carries(side, &p, m, true) }) {
			count++
		}
	}
	return count
}

func (l *Log) carries(side uint8, p *Packet, m *fact.Message, onlyFresh bool) bool {
	base := l.Base[side][p.Type.Space()]
	for i := range p.Frames {
		if f := &p.Frames[i]; f.Type == Crypto && (f.Fresh || !onlyFresh) && m.FromClient == (side == Client) && base+f.Start < m.End && m.Start < base+f.End {
			return true
		}
	}
	return false
}

// Describe gives a datagram's packets as a ladder shows them.
func (d *Datagram) Describe() []fact.QUICPacket {
	packets := make([]fact.QUICPacket, len(d.Packets))
	for i, p := range d.Packets {
		var names []string
		for _, f := range p.Frames {
			if name := f.Type.String(); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		if p.Padding > 0 {
			names = append(names, "PADDING")
		}
		packets[i] = fact.QUICPacket{Type: p.Type.String(), Length: int(p.Size), Opened: p.Opened, Number: p.Number, Frames: names}
	}
	return packets
}
