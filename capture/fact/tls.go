package fact

import (
	"strings"
	"time"
)

// TLS is what a connection's hellos and records showed. A field is zero where
// the capture does not tell. In text from a packet, any byte that is not
// printable ASCII is written as \xNN.
type TLS struct {
	// SNI is the server name that the client asked for in the clear.
	SNI string `json:"sni"`
	// ECH is what became of an Encrypted Client Hello, and is empty where the hello had none.
	ECH ECH `json:"ech,omitempty"`
	// Framing names the protocol whose own packets carried the handshake, if one did.
	Framing Framing `json:"framing,omitempty"`
	// Version, such as "TLS 1.3", and Cipher are the server's choice.
	Version string `json:"version"`
	Cipher  string `json:"cipher"`
	// GroupID is the code point of the key exchange that the server chose, and Group its name.
	GroupID uint16 `json:"group_id"`
	Group   string `json:"group"`
	// OfferedGroups are the client's supported groups, and KeyShares those for
	// which its first hello carried a key.
	OfferedGroups []string `json:"offered_groups"`
	KeyShares     []string `json:"key_shares"`
	// Offer is what else its first hello shows.
	Offer Offer `json:"-"`
	// ALPN lists the protocols that the client offered.
	ALPN []string `json:"offered_alpn,omitempty"`
	// HRR says that the server sent a HelloRetryRequest.
	HRR bool `json:"hrr"`
	// Resumed says that the server accepted an earlier session or a pre-shared key.
	Resumed bool `json:"resumed"`
	// EarlyData is empty, "offered", "accepted" or "rejected".
	EarlyData string `json:"early_data,omitempty"`
	// Decrypted says that keys opened the encrypted part of the handshake.
	Decrypted bool `json:"decrypted"`
	// Complete says that both sides sent their Finished.
	Complete bool `json:"handshake_complete"`
	// Signature is the scheme that the server signed with, and Chain the
	// certificates that it sent, leaf first. In TLS 1.3 both need keys.
	Signature string        `json:"signature_algorithm,omitempty"`
	Chain     []Certificate `json:"chain,omitempty"`
	// ChainCompression is "zlib", "brotli" or "zstd" where the chain came compressed. It needs keys too.
	ChainCompression string `json:"chain_compression,omitempty"`
	// Alerts lists those that were in the clear or could be decrypted.
	Alerts []Alert `json:"alerts,omitempty"`
	// ServerFlightBytes runs from ServerHello to the end of the server's
	// handshake flight, record headers included. It is 0 if that never ended.
	ServerFlightBytes int `json:"server_flight_bytes"`
	// Messages and Records cover the start of the connection, in the order in
	// which they became whole at the tap.
	Messages []Message `json:"messages"`
	Records  []Record  `json:"records"`
}

// ECH is the fate of an Encrypted Client Hello (RFC 9849).
type ECH string

// The fates.
const (
	// ECHOffered is all that shows without keys. Browsers send a decoy when they have no real offer.
	ECHOffered ECH = "offered"
	// ECHAccepted means that the SNI, and the rest of the visible hello, was a cover for a hidden one.
	ECHAccepted ECH = "accepted"
	// ECHUnused means that the server answered the visible hello: the offer was a decoy, or was rejected.
	ECHUnused ECH = "unused"
)

// Framing is a protocol that wraps a handshake's records in packets of its own.
type Framing string

// The framings.
const (
	// FramingTDS is SQL Server's, which is followed.
	FramingTDS Framing = "tds"
	// FramingUnknown was not followed, so how far the handshake got is unknown.
	FramingUnknown Framing = "unknown"
)

// Message is a handshake message, or a record of another kind.
type Message struct {
	// Name is as in "ClientHello" or "ApplicationData". "EncryptedHandshake"
	// stands for several messages that could not be told apart.
	Name       string `json:"name"`
	FromClient bool   `json:"from_client"`
	// Start and End place it in its sender's byte stream, from 0. End is exclusive.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// At is when its last byte had passed the tap in order, from the connection's start.
	At time.Duration `json:"at_ns"`
	// Length is the message's bytes on the wire, less record headers: for a
	// message alone in its record, that record's length.
	Length int `json:"length"`
	// Segments counts the TCP segments that first carried it, where known.
	Segments int `json:"segments"`
	// Inferred marks a name that comes from order and size, not from content.
	Inferred bool `json:"inferred"`
	// Acked is how much of the peer's stream had reached the sender by then.
	Acked int64 `json:"-"`
	// Sealed marks application data that no key opened.
	Sealed bool `json:"-"`
	Role   Role `json:"-"`
}

// Record is one TLS record. It is placed and timed as a Message is.
type Record struct {
	// Type is the outer content type, such as 22 for a handshake in the clear.
	Type       uint8         `json:"type"`
	FromClient bool          `json:"from_client"`
	Start      int64         `json:"start"`
	End        int64         `json:"end"`
	At         time.Duration `json:"at_ns"`
	// Length leaves out the 5-byte header.
	Length int   `json:"length"`
	Acked  int64 `json:"-"`
	// Sealed marks a TLS 1.3 record that no key opened.
	Sealed bool `json:"-"`
}

// Offer describes a ClientHello. It is zero where none was seen.
type Offer struct {
	// Whole says that all of it was read, so that what it lacks was not offered.
	Whole bool
	// TLS13 says that it offered that version, or a draft of it.
	TLS13 bool
	// Signatures are the post-quantum schemes among those that it offered.
	Signatures Signatures
	// Kind is the same for hellos with the same suites, extensions, groups and signature
	// schemes, in any order. It leaves out what varies between one program's connections.
	Kind uint32
}

// Signatures is a set of post-quantum signature schemes.
type Signatures uint8

// The schemes. SLHDSA is any of its sets.
const (
	MLDSA44 Signatures = 1 << iota
	MLDSA65
	MLDSA87
	SLHDSA
)

// IsMLKEM reports whether a group's name is that of ML-KEM, alone or in a hybrid.
func IsMLKEM(group string) bool { return strings.Contains(group, "MLKEM") }

// IsPostQuantum is IsMLKEM, and also passes the obsolete drafts and experiments before it.
func IsPostQuantum(group string) bool {
	return IsMLKEM(group) || strings.Contains(group, "Kyber") || strings.Contains(group, "CECPQ")
}

// Certificate is one link of the server's chain. Only Bytes is set for one that cannot be parsed.
type Certificate struct {
	Subject string `json:"subject"`
	// Key and Signature name algorithms, such as "ML-DSA-65", or give their OIDs.
	Key       string `json:"key"`
	Signature string `json:"signature"`
	// Bytes is the size of its DER encoding.
	Bytes int `json:"bytes"`
	// KeyBytes and SignatureBytes are its parts that another algorithm would change, with the signatures of its SCTs.
	KeyBytes, SignatureBytes, SCTs int `json:"-"`
}

// Alert is a readable TLS alert.
type Alert struct {
	FromClient bool `json:"from_client"`
	Fatal      bool `json:"fatal"`
	// Name is as in "handshake_failure".
	Name string `json:"name"`
}

// Role is what a record of application data does for the first exchange.
type Role uint8

// The roles.
const (
	// Other is the role of what neither side waits for, and of all that follows the response.
	Other Role = iota
	// Request carries part of the first request.
	Request
	// Preamble is the server's, and no response: an interim status, or HTTP/2's housekeeping.
	Preamble
	// Start is where the response starts. Outside HTTP every record of the
	// server's has this role, and the first that follows a request counts.
	Start
)
