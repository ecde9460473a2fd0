package tlsmsg

import (
	"unsafe"

	"github.com/pqlab/pqlab/capture/fact"
)

// Summary is what a connection's TLS showed, with what only the analyser needs.
type Summary struct {
	fact.TLS
	// Status is the final HTTP status of the first response, where keys show it.
	Status int
	// Protocols holds the server's choice of ALPN, or the client's offer where that is hidden.
	Protocols []string
	// Overhead is what encryption adds to a record's length.
	Overhead     int
	HelloMissing int
	// SealsTickets says that a session ticket looks like application data, and
	// TicketAsked that the client offered to use one.
	SealsTickets, TicketAsked bool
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
	KeyUpdate             = "KeyUpdate"
	ChangeCipherSpec      = "ChangeCipherSpec"
	AlertMessage          = "Alert"
	EarlyData             = "EarlyData"
	ApplicationData       = "ApplicationData"
	EncryptedHandshake    = "EncryptedHandshake" // several messages in one unreadable record, Finished last
	CompressedCertificate = "CompressedCertificate"
)

// EndsHandshake reports whether a message holds its sender's Finished.
func EndsHandshake(message fact.Message) bool {
	return message.Name == Finished || message.Name == EncryptedHandshake
}

// HoldsUpPeer reports whether the other side cannot go on without a message.
func HoldsUpPeer(m *fact.Message) bool {
	switch m.Name {
	case ApplicationData, EarlyData, AlertMessage, ChangeCipherSpec, NewSessionTicket, KeyUpdate:
		return false
	}
	return true
}

// Find returns a side's first message that matches.
func (s *Summary) Find(fromClient bool, match func(fact.Message) bool) (fact.Message, bool) {
	for i := range s.Messages {
		if s.Messages[i].FromClient == fromClient && match(s.Messages[i]) {
			return s.Messages[i], true
		}
	}
	return fact.Message{}, false
}

// Named matches messages by name.
func Named(name string) func(fact.Message) bool {
	return func(m fact.Message) bool { return m.Name == name }
}

func (s *Summary) measureFlight(tls13 bool) {
	_, clientDone := s.Find(true, EndsHandshake)
	end, serverDone := s.Find(false, EndsHandshake)
	s.Complete = clientDone && serverDone
	hello, greeted := s.Find(false, Named(ServerHello))
	if !tls13 && greeted {
		// An abbreviated handshake goes from the hello straight to the change of keys.
		next, ok := s.Find(false, func(m fact.Message) bool { return m.Start >= hello.End && m.Name != NewSessionTicket })
		s.Resumed = ok && next.Name == ChangeCipherSpec
		if !s.Resumed {
			end, serverDone = s.Find(false, Named(ServerHelloDone))
		}
	}
	if greeted && serverDone && end.End > hello.End {
		s.ServerFlightBytes = int(end.End - hello.Start)
	}
}

// ListSize is how many bytes the lists of messages and records take.
func ListSize(t *fact.TLS) int {
	return cap(t.Messages)*int(unsafe.Sizeof(fact.Message{})) + cap(t.Records)*int(unsafe.Sizeof(fact.Record{}))
}

// Copy returns the findings with lists of their own, since a parser uses its lists again.
func (s *Summary) Copy(messages, records bool) *fact.TLS {
	t := s.TLS
	if t.Messages, t.Records = nil, nil; messages {
		t.Messages = append(t.Messages, s.Messages...)
	}
	if records {
		t.Records = append(t.Records, s.Records...)
	}
	return &t
}
