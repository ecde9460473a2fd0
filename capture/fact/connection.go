// Package fact holds what the analysis of a capture finds, as plain values that
// every transport fills in. Package capture gives these types the same names.
package fact

import (
	"net/netip"
	"time"
)

// Connection is everything that the analyser found out about one TCP or QUIC connection.
type Connection struct {
	// Stream numbers connections from 0, in the order of their first packets.
	Stream         int
	Client, Server netip.AddrPort
	// Transport is "tcp" or "quic", and QUIC is nil over TCP.
	Transport string
	QUIC      *QUIC
	// File and LastFile number the files that hold its first and last packets, where Analyzer.ReadPart joins several.
	File, LastFile int
	// ClientBasis says how the client was told from the server: "syn", "synack",
	// "initial", "hello", or "port", a guess that the higher port is the client's.
	ClientBasis string
	// Start is the time of its first packet, and Duration runs from there to its last.
	Start    time.Time
	Duration time.Duration
	// C2S is what the client sent, and S2C what the server sent.
	C2S, S2C Direction
	// RTT is the usual round trip, or 0 where there was no sample.
	RTT time.Duration
	// TLS is nil where no hello was seen.
	TLS *TLS

	// Established, Secured and FirstByte count from the first SYN to the SYN-ACK,
	// to the end of the TLS handshake, and to the first whole record of the
	// response. Each is 0 where it was not seen. Session tickets, interim statuses
	// and HTTP/2's control frames are no response.
	Established, Secured, FirstByte time.Duration
	// FirstByteUnclear says that FirstByte is 0 although a response may have come:
	// without keys, its start could not be told from what precedes a response.
	FirstByteUnclear bool
	// Status is the final HTTP status of the first response, or 0 where no key shows one.
	Status int
	// LastData is when the last new payload from the server passed, or 0.
	LastData time.Duration
	// Flight is how the server's handshake flight went onto the wire.
	Flight Flight
	// Breakdown is empty where the capture missed the opening SYN.
	Breakdown Breakdown
	// Ending says how its handshake and first request ended.
	Ending Ending
	// Hidden says what keeps part of the connection from view.
	Hidden Hidden

	kept Kept
}

// Flight holds what decides how many round trips a longer flight would take.
type Flight struct {
	// SegmentBytes is the payload of the server's full TCP segment.
	SegmentBytes int
	// Over QUIC, DatagramBytes is the UDP payload that the server sent for the handshake, and SealedBytes about how
	// much of it was encrypted messages. Allowed is its amplification limit, or 0 where the client's address was proven.
	DatagramBytes, SealedBytes, Allowed int
}

// Hidden is a set of reasons why a capture does not show all of a connection.
// What they hide is unknown.
type Hidden uint8

// The reasons.
const (
	// SnapLength says that payload was cut from packets when they were captured.
	SnapLength Hidden = 1 << iota
	// NoClientPackets and NoServerPackets say that a side sent packets, and the capture has none of them.
	NoClientPackets
	NoServerPackets
	// ClockStep says that the capture's clock jumped during the connection.
	ClockStep
	// NoTimestamps says that its packets carry no time.
	NoTimestamps
	// FramedTLS says that its TLS lies inside another protocol's framing, and was not followed.
	FramedTLS

	// OneDirection is either direction's absence, and NoClock either fault of the clock.
	OneDirection = NoClientPackets | NoServerPackets
	NoClock      = ClockStep | NoTimestamps
)

// Has reports whether any of the reasons applies.
func (h Hidden) Has(reasons Hidden) bool { return h&reasons != 0 }

// Names lists the reasons, as CSV and JSON give them.
func (h Hidden) Names() (names []string) {
	for bit, name := range []string{"snap-length", "no-client-packets", "no-server-packets", "clock-step", "no-timestamps", "framed-tls"} {
		if h.Has(1 << bit) {
			names = append(names, name)
		}
	}
	return names
}

// Kept is a transport's log of one connection's packets.
type Kept interface {
	Ladder() []Segment
	KnowFirstByte(c *Connection, firstByte time.Duration)
}

// Keep gives a connection its packets.
func Keep(c *Connection, packets Kept) { c.kept = packets }

// Ladder lists the connection's packets in order of time, up to about a
// thousand. It is empty unless the packets were kept: Pair keeps them, and an
// Analyzer does where KeepPackets says so.
func (c *Connection) Ladder() []Segment {
	if c.kept == nil {
		return nil
	}
	return c.kept.Ladder()
}

// KnowFirstByte explains a connection again, given the FirstByte that an analysis
// with more keys found. It does nothing where the packets were not kept, or no
// sealed record of the server's became whole at that time.
func (c *Connection) KnowFirstByte(firstByte time.Duration) {
	if c.kept != nil {
		c.kept.KnowFirstByte(c, firstByte)
	}
}

// Side names the sender of something that is, or is not, from the client.
func Side(fromClient bool) string {
	if fromClient {
		return "client"
	}
	return "server"
}

// Direction counts what one side sent, repeats included.
type Direction struct {
	Segments        int   `json:"segments"`
	PayloadSegments int   `json:"payload_segments"`
	PayloadBytes    int64 `json:"payload_bytes"`
	// SYNs includes SYN-ACKs.
	SYNs int `json:"syns"`
	// RepeatedPayloadSegments repeat a byte that was already captured.
	RepeatedPayloadSegments int `json:"repeated_payload_segments"`

	// The rest are judgements, and a segment gets at most one. Retransmissions
	// include SYNs and FINs, and segments whose first try never reached the tap.
	Retransmissions int `json:"retransmissions"`
	Reordered       int `json:"reordered"`
	Duplicates      int `json:"duplicates"`
	KeepAlives      int `json:"keep_alives"`

	// InferredRetransmissions are those among Retransmissions whose first try the tap never saw.
	InferredRetransmissions int `json:"inferred_retransmissions"`
}

// Segment is one packet of a connection, as a rung of its ladder.
type Segment struct {
	// At is when it was first seen, from the connection's first packet. With two
	// taps that is when it was sent, and Arrived is when it got there, or 0.
	At, Arrived        time.Duration
	FromClient         bool
	SYN, ACK, FIN, RST bool
	// Offset and Length place its payload in the sender's stream, from 0. Acked
	// is how much of the other stream it acknowledges, and SACK says that it
	// also acknowledges bytes beyond a hole.
	Offset, Acked int64
	Length        int
	SACK          bool
	// Number counts payload segments from 1, as --drop does, and is 0 without payload.
	Number int
	// Mark is empty, "retransmission", "reordered", "duplicate" or "keep-alive".
	Mark string
	// Lost says that it never arrived. One tap knows that only of packets that it saw.
	Lost bool
	// Forged marks a reset that something on the path sent in this side's name.
	Forged bool
	// Messages names the TLS messages that it carries any part of.
	Messages []string
	// Packets is set over QUIC, where a rung is a datagram and Length its size.
	// Number then counts those with more than ACKs and padding.
	Packets []QUICPacket
}
