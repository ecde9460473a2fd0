// Package tlsmsg reads the messages of a TLS handshake from bytes in the clear.
// It knows nothing of what carries them, records or CRYPTO frames, nor of keys.
package tlsmsg

import (
	"cmp"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"github.com/pqlab/pqlab/capture/fact"
)

// Handshake message types that have content worth reading.
const (
	msgClientHello           = 1
	msgServerHello           = 2
	msgDraftRetry            = 6 // HelloRetryRequest, until TLS 1.3 draft 22
	msgEncryptedExtensions   = 8
	msgCertificate           = 11
	msgServerKeyExchange     = 12
	msgCertificateVerify     = 15
	msgClientKeyExchange     = 16
	msgFinished              = 20
	msgKeyUpdate             = 24
	msgCompressedCertificate = 25
)

// IsHello reports whether a message type is one that opens a side's stream.
func IsHello(kind byte) bool { return kind == msgClientHello || kind == msgServerHello }

// Handshake reads both sides' messages. The zero value is ready.
type Handshake struct {
	// Brief leaves out the certificate chain.
	Brief bool
	// Carrier, if set, is told when a ServerHello has settled the keys.
	Carrier interface{ InstallKeys() }
	// OnParameters, if set, is given each side's QUIC transport parameters.
	OnParameters func(fromClient bool, parameters []byte)

	Summary Summary
	Hello   Hello
	// Found says that a hello was read, and Client is then the client's side.
	Found  bool
	Client int
	// Finished and Exchanged say which sides sent a Finished, and a ClientKeyExchange.
	Finished, Exchanged [2]bool
	// Updates counts each side's KeyUpdates.
	Updates [2]int
}

// Add lists a message.
func (h *Handshake) Add(message fact.Message) {
	if h.Summary.Messages == nil {
		h.Summary.Messages = make([]fact.Message, 0, 16)
	}
	const most = 384 // one record can hold thousands of empty messages
	if len(h.Summary.Messages) < most {
		h.Summary.Messages = append(h.Summary.Messages, message)
	}
}

// AddAlert lists an alert, given its two bytes.
func (h *Handshake) AddAlert(fromClient bool, level, code byte) {
	h.Summary.Alerts = append(h.Summary.Alerts, fact.Alert{FromClient: fromClient, Fatal: level == 2, Name: alertName(code)})
}

// Conclude puts the messages in order of time, and measures the server's flight.
func (h *Handshake) Conclude() *Summary {
	summary := &h.Summary
	slices.SortStableFunc(summary.Messages, func(a, b fact.Message) int {
		if a.At != b.At || a.FromClient != b.FromClient {
			return cmp.Compare(a.At, b.At)
		}
		return cmp.Compare(a.Start, b.Start)
	})
	summary.measureFlight(h.Hello.TLS13)
	return summary
}

// readMessage learns what it can from a message, and returns its name.
func (h *Handshake) readMessage(index int, kind byte, body cryptobyte.String) string {
	fromServer := h.Found && index != h.Client
	switch {
	case kind == msgClientHello && !fromServer:
		h.readClientHello(index, body)
	case kind == msgServerHello:
		return h.readServerHello(index, body)
	case kind == msgEncryptedExtensions && fromServer:
		h.readEncryptedExtensions(body)
	case kind == msgCertificate && fromServer && !h.Brief:
		h.Summary.Chain = readChain(body, h.Hello.TLS13)
	case kind == msgCompressedCertificate && fromServer && h.Summary.ChainCompression == "":
		h.readCompressedChain(body)
	case kind == msgKeyUpdate:
		h.Updates[index]++
	case kind == msgServerKeyExchange && fromServer:
		h.readServerKeyExchange(body)
	case kind == msgCertificateVerify && fromServer:
		h.readSignature(body)
	case kind == msgDraftRetry && fromServer:
		h.Summary.HRR = true
	case kind == msgClientKeyExchange:
		h.Exchanged[index] = true
	case kind == msgFinished:
		h.Finished[index] = true
	}
	return messageName(kind)
}

func (h *Handshake) readServerKeyExchange(body cryptobyte.String) {
	const namedCurve, tls12 = 3, 0x0303
	var form uint8
	var group uint16
	var point cryptobyte.String
	if body.ReadUint8(&form) && form == namedCurve && body.ReadUint16(&group) {
		h.setGroup(group)
		if h.Hello.Version == tls12 && body.ReadUint8LengthPrefixed(&point) {
			h.readSignature(body)
		}
	}
}

func (h *Handshake) readSignature(body cryptobyte.String) {
	var scheme uint16
	if body.ReadUint16(&scheme) {
		h.Summary.Signature = signatureName(scheme)
	}
}
