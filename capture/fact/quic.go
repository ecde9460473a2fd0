package fact

// The values of Connection.Transport.
const (
	OverTCP  = "tcp"
	OverQUIC = "quic"
)

// QUIC is what only a QUIC connection has. Its Directions count datagrams as
// Segments, and their UDP payload as PayloadBytes.
type QUIC struct {
	// Version is 1 or 2, and FirstVersion the number that the client began with, where that was another.
	Version      int    `json:"version"`
	FirstVersion string `json:"first_version,omitempty"`
	// VersionNegotiation says that the server turned the first version down, which cost a round trip.
	VersionNegotiation bool `json:"version_negotiation"`
	// Retry says that the server had the client prove its address first, and
	// Token that the client brought such proof from an earlier connection.
	Retry bool `json:"retry"`
	Token bool `json:"token"`
	// ZeroRTT says that the client sent 0-RTT packets.
	ZeroRTT bool `json:"zero_rtt"`
	// Migrations counts the further addresses or ports that the connection moved to.
	Migrations int `json:"migrations"`
	// KeyUpdates needs keys.
	KeyUpdates int `json:"key_updates"`
}

// The values of QUICPacket.Type.
const (
	PacketInitial            = "Initial"
	PacketZeroRTT            = "0-RTT"
	PacketHandshake          = "Handshake"
	PacketOneRTT             = "1-RTT"
	PacketRetry              = "Retry"
	PacketVersionNegotiation = "Version Negotiation"
)

// QUICPacket is one of the packets in a datagram, on a rung of a ladder.
type QUICPacket struct {
	Type   string
	Length int
	// Opened says that it was decrypted. Only then are Number and Frames known.
	Opened bool
	Number int64
	// Frames names each kind of frame in it once, as RFC 9000 does: "ACK", "CRYPTO", "STREAM".
	Frames []string
}
