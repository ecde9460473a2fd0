// Package tlsflow follows the TLS records of one TCP connection and names the
// handshake's messages: from cleartext, by decrypting where there are
// keys, and otherwise from order and size.
package tlsflow

import (
	"time"

	"github.com/pqlab/pqlab/capture/internal/response"
)

// Summary is what a connection's TLS showed. capture.TLS is its public form,
// and describes the fields of the types here.
type Summary struct {
	SNI, Version, Cipher, Group       string
	GroupID                           uint16
	OfferedGroups, KeyShares, ALPN    []string
	HRR, Resumed, Decrypted, Complete bool
	EarlyData, Signature              string
	ServerFlightBytes                 int

	// Status is the final HTTP status of the first response, where keys show it.
	Status int
	// Protocols holds the server's choice of ALPN, or the client's offer where that is hidden.
	Protocols []string
	// Overhead is what encryption adds to a record's length.
	Overhead int
	// SealsTickets says that a session ticket looks like application data, and
	// TicketAsked that the client offered to use one.
	SealsTickets, TicketAsked bool

	Chain    []Certificate
	Alerts   []Alert
	Messages []Message
	Records  []Record
}

// TextSize is roughly how many bytes the text read from packets takes.
func (s *Summary) TextSize() int {
	const shortName = 32
	size := len(s.SNI) + shortName*(len(s.OfferedGroups)+len(s.KeyShares)+len(s.Alerts))
	for _, name := range s.ALPN {
		size += shortName + len(name)
	}
	for i := range s.Chain {
		c := &s.Chain[i]
		size += len(c.Subject) + len(c.Key) + len(c.Signature)
	}
	return size
}

// Span places a record or message in its sender's byte stream.
type Span struct {
	FromClient bool
	Start, End int64
	At         time.Duration
	// Acked is how much of the peer's stream had reached the sender by then.
	Acked int64
}

// Record is one TLS record.
type Record struct {
	Span
	Type   uint8
	Length int
	// opaque marks an encrypted record that could not be opened.
	opaque bool
}

// Message is a handshake message, or a record of another kind.
type Message struct {
	Name string
	Span
	Length, Segments int
	Inferred         bool
	// Sealed marks application data that no key opened.
	Sealed bool
	Role   response.Role
}

// Certificate is one link of the server's chain.
type Certificate struct {
	Subject, Key, Signature string
	Bytes                   int
}

// Alert is a readable TLS alert.
type Alert struct {
	FromClient, Fatal bool
	Name              string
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

// EndsHandshake reports whether a message holds its sender's Finished.
func EndsHandshake(message Message) bool {
	return message.Name == Finished || message.Name == EncryptedHandshake
}
