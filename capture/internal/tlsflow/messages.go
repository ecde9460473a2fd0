package tlsflow

import "golang.org/x/crypto/cryptobyte"

// Handshake message types that have content worth reading.
const (
	msgClientHello         = 1
	msgServerHello         = 2
	msgDraftRetry          = 6 // HelloRetryRequest, until TLS 1.3 draft 22
	msgEncryptedExtensions = 8
	msgCertificate         = 11
	msgServerKeyExchange   = 12
	msgCertificateVerify   = 15
	msgClientKeyExchange   = 16
	msgFinished            = 20
)

const (
	messageHeader = 4
	// maxKept bounds the bytes of one message that are held for reading.
	maxKept = 128 << 10
)

// messageState gathers one handshake message across segments and records.
type messageState struct {
	header    [messageHeader]byte
	headerLen int
	remaining int
	start     int64
	// headers counts the record headers that lie within the message's span.
	headers    int
	lastRecord int64
	body       []byte
	cut        bool
}

// handshakeBytes takes handshake content of the current record, placed as if
// the record were not encrypted.
func (p *Parser) handshakeBytes(s *side, chunk Chunk) {
	m := &s.message
	for len(chunk.Data) > 0 && !s.stopped {
		p.noteRecord(s, chunk.Offset)
		var taken int
		var whole []byte
		if m.headerLen < messageHeader {
			taken = copy(m.header[m.headerLen:], chunk.Data)
			m.headerLen += taken
			m.remaining = int(m.header[1])<<16 | int(m.header[2])<<8 | int(m.header[3])
			s.stopped = !p.found && m.header[0] != msgClientHello && m.header[0] != msgServerHello
		} else {
			taken = min(m.remaining, len(chunk.Data))
			if m.remaining -= taken; m.remaining == 0 && len(m.body) == 0 && !m.cut {
				whole = chunk.Data[:taken] // read in place
			} else {
				p.keep(m, chunk.Data[:taken])
				whole = m.body
			}
		}
		chunk.Offset, chunk.Data = chunk.Offset+int64(taken), chunk.Data[taken:]
		if m.headerLen == messageHeader && m.remaining == 0 {
			p.endMessage(s, chunk, whole)
		}
	}
}

// noteRecord starts a message, or counts a further record that it runs into.
func (p *Parser) noteRecord(s *side, offset int64) {
	m := &s.message
	switch {
	case m.headerLen == 0:
		m.start, m.headers = offset, 0
		if offset == s.record.Start+recordHeader {
			m.start, m.headers = s.record.Start, 1
		}
	case m.lastRecord != s.record.Start:
		m.headers++
	}
	m.lastRecord = s.record.Start
}

func (p *Parser) keep(m *messageState, data []byte) {
	limit := 0
	switch m.header[0] {
	case msgClientHello, msgServerHello, msgEncryptedExtensions, msgServerKeyExchange:
		limit = maxKept
	case msgCertificate:
		if !p.Brief {
			limit = maxKept
		}
	case msgCertificateVerify:
		limit = 2
	}
	if room := limit - len(m.body); !m.cut && room > 0 {
		if m.body == nil {
			m.body = make([]byte, 0, min(room, len(data)+m.remaining, 4096))
		}
		m.body = append(m.body, data[:min(room, len(data))]...)
	}
}

// skipMessageBytes passes over bytes that the capture lacks. With no count the
// framing is lost, and what was kept of the current message is read as it is.
func (p *Parser) skipMessageBytes(index int, s *side, chunk Chunk, count int) {
	m := &s.message
	if m.headerLen < messageHeader {
		s.stopped = true
		return
	}
	m.cut = true
	if count == 0 || count > m.remaining {
		p.readMessage(index, m.header[0], m.body)
		s.stopped = true
		return
	}
	if m.remaining -= count; m.remaining == 0 {
		chunk.Offset += int64(count)
		p.endMessage(s, chunk, m.body)
	}
}

func (p *Parser) endMessage(s *side, chunk Chunk, body []byte) {
	m := s.message
	s.message = messageState{}
	name := p.readMessage(chunk.Side, m.header[0], body)
	if !p.found {
		s.stopped = true
		return
	}
	p.addMessage(Message{
		Name: name, Length: int(chunk.Offset-m.start) - m.headers*recordHeader,
		Span: Span{FromClient: chunk.Side == p.client, Start: m.start, End: chunk.Offset, At: chunk.At, Acked: chunk.Acked},
	})
}

// readMessage learns what it can from a message, and returns its name.
func (p *Parser) readMessage(index int, kind byte, body cryptobyte.String) string {
	fromServer := p.found && index != p.client
	switch {
	case kind == msgClientHello && !fromServer:
		p.readClientHello(index, body)
	case kind == msgServerHello:
		return p.readServerHello(index, body)
	case kind == msgEncryptedExtensions && fromServer:
		p.readEncryptedExtensions(body)
	case kind == msgCertificate && fromServer && !p.Brief:
		p.summary.Chain = readChain(body, p.hello.tls13)
	case kind == msgServerKeyExchange && fromServer:
		p.readServerKeyExchange(body)
	case kind == msgCertificateVerify && fromServer:
		p.readSignature(body)
	case kind == msgDraftRetry && fromServer:
		p.summary.HRR = true
	case kind == msgClientKeyExchange:
		p.sides[index].exchanged = true
	case kind == msgFinished:
		p.sides[index].finished = true
	}
	return messageName(kind)
}

func (p *Parser) readServerKeyExchange(body cryptobyte.String) {
	const namedCurve, tls12 = 3, 0x0303
	var form uint8
	var group uint16
	var point cryptobyte.String
	if body.ReadUint8(&form) && form == namedCurve && body.ReadUint16(&group) {
		p.setGroup(group)
		if p.hello.version == tls12 && body.ReadUint8LengthPrefixed(&point) {
			p.readSignature(body)
		}
	}
}

func (p *Parser) readSignature(body cryptobyte.String) {
	var scheme uint16
	if body.ReadUint16(&scheme) {
		p.summary.Signature = signatureName(scheme)
	}
}
