package capture

import (
	"net/netip"
	"time"
)

// Connection is everything that the analyser found out about one TCP connection.
type Connection struct {
	// Stream numbers connections from 0, in the order of their first packets.
	Stream         int
	Client, Server netip.AddrPort
	// ClientBasis says how the client was told from the server: "syn", "synack",
	// "hello", or "port", a guess that the higher port is the client's.
	ClientBasis string
	// Start is the time of its first packet, and Duration runs from there to its last.
	Start    time.Time
	Duration time.Duration
	// C2S is what the client sent, and S2C what the server sent.
	C2S, S2C Direction
	// RTT is the shortest round trip seen, or 0 where there was no sample.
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
	// Breakdown is empty where the capture missed the opening SYN.
	Breakdown Breakdown

	timeline *timeline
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
}
