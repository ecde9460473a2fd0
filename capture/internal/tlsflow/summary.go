// Package tlsflow follows the TLS records of one TCP connection and names the
// handshake's messages: from cleartext, by decrypting TLS 1.3 where there are
// keys, and otherwise from order and size.
package tlsflow

import "time"

// Summary is what a connection's TLS showed.
type Summary struct {
	SNI     string `json:"sni"`
	Version string `json:"version"`
	Cipher  string `json:"cipher"`
	// Group is the key exchange that the server chose; GroupID is 0 where none was seen.
	GroupID uint16 `json:"group_id"`
	Group   string `json:"group"`
	// OfferedGroups are the client's supported groups, and KeyShares those for
	// which its first hello carried a key.
	OfferedGroups []string `json:"offered_groups"`
	KeyShares     []string `json:"key_shares"`
	ALPN          []string `json:"offered_alpn,omitempty"`
	HRR           bool     `json:"hrr"`
	Resumed       bool     `json:"resumed"`
	// EarlyData is empty, "offered", "accepted" or "rejected".
	EarlyData string `json:"early_data,omitempty"`
	// Decrypted says that keys opened the encrypted part of the handshake.
	Decrypted bool `json:"decrypted"`
	// Complete says that both sides sent their Finished.
	Complete  bool          `json:"handshake_complete"`
	Signature string        `json:"signature_algorithm,omitempty"`
	Chain     []Certificate `json:"chain,omitempty"`
	Alerts    []Alert       `json:"alerts,omitempty"`
	// ServerFlightBytes runs from ServerHello to the end of the server's
	// handshake flight, record headers included. It is 0 if that never ended.
	ServerFlightBytes int `json:"server_flight_bytes"`
	// Messages and Records cover the start of the connection, in the order in
	// which they became whole at the tap.
	Messages []Message `json:"messages"`
	Records  []Record  `json:"records"`
}

// Span places a record or message in its sender's byte stream.
type Span struct {
	FromClient bool  `json:"from_client"`
	Start      int64 `json:"start"`
	End        int64 `json:"end"`
	// At is when its last byte had passed the tap in order, from the connection's start.
	At time.Duration `json:"at_ns"`
	// acked is how much of the peer's stream the sender had by then.
	acked int64
}

// Record is one TLS record.
type Record struct {
	Span
	// Type is the outer content type, and Length leaves out the 5-byte header.
	Type   uint8 `json:"type"`
	Length int   `json:"length"`
	// opaque marks an encrypted record that could not be opened.
	opaque bool
}

// Message is a handshake message, or a record of another kind.
type Message struct {
	Name string `json:"name"`
	Span
	// Length is the message's bytes on the wire, less record headers: for a
	// message alone in its record, that record's length.
	Length int `json:"length"`
	// Segments counts the TCP segments that first carried it, where known.
	Segments int `json:"segments"`
	// Inferred marks a name that comes from order and size, not from content.
	Inferred bool `json:"inferred"`
}

// Certificate is one link of the server's chain.
type Certificate struct {
	Subject   string `json:"subject"`
	Key       string `json:"key"`
	Signature string `json:"signature"`
	Bytes     int    `json:"bytes"`
}

// Alert is a readable TLS alert.
type Alert struct {
	FromClient bool   `json:"from_client"`
	Fatal      bool   `json:"fatal"`
	Name       string `json:"name"`
}

// The names of messages that the analyser reasons about.
const (
	ClientHello           = "ClientHello"
	ServerHello           = "ServerHello"
	HelloRetryRequest     = "HelloRetryRequest"
	EncryptedExtensions   = "EncryptedExtensions"
	CertificateRequest    = "CertificateRequest"
	CertificateMessage    = "Certificate"
	CertificateVerify     = "CertificateVerify"
	ServerHelloDone       = "ServerHelloDone"
	Finished              = "Finished"
	NewSessionTicket      = "NewSessionTicket"
	EndOfEarlyData        = "EndOfEarlyData"
	ChangeCipherSpec      = "ChangeCipherSpec"
	AlertMessage          = "Alert"
	EarlyData             = "EarlyData"
	ApplicationData       = "ApplicationData"
	EncryptedHandshake    = "EncryptedHandshake" // several messages in one unreadable record, Finished last
	CompressedCertificate = "CompressedCertificate"
)

// Acked is how much of the peer's stream had reached the sender of a span.
func Acked(span Span) int64 { return span.acked }

// EndsHandshake reports whether a message holds its sender's Finished.
func EndsHandshake(message Message) bool {
	return message.Name == Finished || message.Name == EncryptedHandshake
}
