package tlsflow

import (
	"bytes"
	"encoding/binary"
	"time"
)

// Record content types.
const (
	typeChangeCipherSpec = 20
	typeAlert            = 21
	typeHandshake        = 22
	typeApplicationData  = 23
	typeHeartbeat        = 24
)

const (
	recordHeader = 5
	maxRecord    = 1<<14 + 2048
	// maxRecords bounds how many records of one side are followed.
	maxRecords = 96
	// searchWindow is how far into a stream a hello is sought inside segments;
	// beyond it, only where a segment starts.
	searchWindow = 4096
)

// Chunk is the next piece of one side's stream.
type Chunk struct {
	// Side is 0 or 1; the parser learns which is the client from the hellos.
	Side   int
	Offset int64
	Data   []byte
	// Missing counts bytes after Data that the capture does not hold.
	Missing int
	At      time.Duration
	Acked   int64
}

// Parser follows both sides of one connection. The zero value is ready.
type Parser struct {
	Keys *Keys
	// Brief skips the certificate chain, which is costly to read.
	Brief bool

	sides   [2]side
	found   bool
	client  int
	hello   helloState
	summary Summary
}

// side is the state of one direction.
type side struct {
	started, stopped bool
	records          int

	header    [recordHeader]byte
	headerLen int
	record    Record
	remaining int
	// body gathers an encrypted record that there is a key for.
	body    []byte
	damaged bool

	// encrypted is set by a ChangeCipherSpec before TLS 1.3.
	encrypted bool
	cipher    *opener
	finished  bool
	message   messageState
}

// Wants reports whether more of a side's stream would tell anything.
func (p *Parser) Wants(side int) bool { return !p.sides[side].stopped }

// Stop makes the parser want nothing more.
func (p *Parser) Stop() { p.sides[0].stopped, p.sides[1].stopped = true, true }

// Client reports which side sent the ClientHello, once a hello has been seen.
func (p *Parser) Client() (side int, known bool) { return p.client, p.found }

// Feed takes the next chunk of a side's stream.
func (p *Parser) Feed(chunk Chunk) {
	s := &p.sides[chunk.Side]
	if !s.started && !p.findStart(&chunk) {
		return
	}
	for len(chunk.Data) > 0 && !s.stopped {
		taken := p.take(s, chunk)
		chunk.Offset, chunk.Data = chunk.Offset+int64(taken), chunk.Data[taken:]
	}
	if chunk.Missing == 0 || s.stopped {
		return
	}
	// A gap inside one record leaves the framing intact.
	if s.headerLen < recordHeader || chunk.Missing > s.remaining {
		p.skipMessageBytes(chunk.Side, s, chunk, 0)
		s.stopped = true
		return
	}
	s.damaged = true
	if s.record.Type == typeHandshake && !s.encrypted {
		p.skipMessageBytes(chunk.Side, s, chunk, chunk.Missing)
	}
	if s.remaining -= chunk.Missing; s.remaining == 0 {
		p.endRecord(s, chunk)
	}
}

// findStart moves a chunk up to the first hello record, if it holds one.
func (p *Parser) findStart(chunk *Chunk) bool {
	for at, data := 0, chunk.Data; at < len(data); at++ {
		if p.opensTLS(chunk.Side, data[at:], at == 0 && chunk.Offset == 0) {
			chunk.Offset, chunk.Data = chunk.Offset+int64(at), data[at:]
			p.sides[chunk.Side].started = true
			return true
		}
		next := bytes.IndexByte(data[at+1:], typeHandshake)
		if at += next; next < 0 || chunk.Offset+int64(at) > searchWindow {
			break
		}
	}
	return false
}

func (p *Parser) opensTLS(side int, data []byte, streamStart bool) bool {
	const helloPrefix = 11 // the record's header, the message's, and a version
	answering := p.found && side != p.client
	if answering && len(data) == recordHeader+2 && data[0] == typeAlert && data[1] == 3 {
		return true
	}
	if data[0] != typeHandshake || (len(data) > 1 && data[1] != 3) {
		return false
	}
	if streamStart || answering && len(data) < helloPrefix {
		return true // a hello may be cut anywhere; the framing checks what follows
	}
	return len(data) >= helloPrefix && data[2] <= 4 && (data[5] == 1 || data[5] == 2) && data[6] <= 1 &&
		(data[9] == 3 || data[9] == 0x7f) && binary.BigEndian.Uint16(data[3:]) <= maxRecord
}

// take consumes bytes of the current record, and returns how many.
func (p *Parser) take(s *side, chunk Chunk) int {
	if s.headerLen < recordHeader {
		if s.headerLen == 0 {
			s.record = Record{Span: Span{Start: chunk.Offset}}
		}
		taken := copy(s.header[s.headerLen:], chunk.Data)
		if s.headerLen += taken; s.headerLen == recordHeader {
			p.beginRecord(s, chunk)
		}
		return taken
	}
	chunk.Data = chunk.Data[:min(s.remaining, len(chunk.Data))]
	switch {
	case s.record.Type == typeHandshake && !s.encrypted:
		p.handshakeBytes(s, chunk)
	case s.record.Type == typeApplicationData && s.cipher != nil, s.record.Type == typeAlert && !s.encrypted:
		s.body = append(s.body, chunk.Data...)
	}
	if s.remaining -= len(chunk.Data); s.remaining == 0 {
		p.endRecord(s, chunk)
	}
	return len(chunk.Data)
}

func (p *Parser) beginRecord(s *side, chunk Chunk) {
	kind, length := s.header[0], int(binary.BigEndian.Uint16(s.header[3:]))
	if kind < typeChangeCipherSpec || kind > typeHeartbeat || s.header[1] != 3 || length > maxRecord {
		s.stopped = true
		return
	}
	s.record.Type, s.record.Length, s.record.End = kind, length, s.record.Start+int64(recordHeader+length)
	s.remaining, s.body, s.damaged = length, s.body[:0], false
	if length == 0 {
		p.endRecord(s, chunk)
	}
}

func (p *Parser) endRecord(s *side, chunk Chunk) {
	s.headerLen = 0
	if s.records++; s.records >= maxRecords {
		s.stopped = true
	}
	record := &s.record
	record.FromClient, record.At, record.acked = chunk.Side == p.client, chunk.At, chunk.Acked
	switch {
	case record.Type == typeChangeCipherSpec:
		p.addRecordMessage(*record, ChangeCipherSpec, false)
		s.encrypted = !p.hello.tls13 && p.hello.version != 0
	case record.Type == typeAlert:
		p.alert(*record, s.body)
	case record.Type == typeHandshake && s.encrypted && !s.finished:
		s.finished = true
		p.addRecordMessage(*record, Finished, true)
	case record.Type == typeHandshake && s.encrypted:
		s.stopped = true // renegotiation
	case record.Type == typeApplicationData && s.encrypted:
		p.addRecordMessage(*record, ApplicationData, false)
	case record.Type == typeApplicationData:
		record.opaque = !p.open(s, chunk)
	}
	if p.summary.Records == nil {
		p.summary.Records = make([]Record, 0, 16)
	}
	p.summary.Records = append(p.summary.Records, *record)
}

func (p *Parser) addRecordMessage(record Record, name string, inferred bool) {
	p.addMessage(Message{Name: name, Span: record.Span, Length: record.Length, Inferred: inferred})
}

func (p *Parser) addMessage(message Message) {
	if p.summary.Messages == nil {
		p.summary.Messages = make([]Message, 0, 16)
	}
	// One record can hold thousands of empty messages.
	if len(p.summary.Messages) < 4*maxRecords {
		p.summary.Messages = append(p.summary.Messages, message)
	}
}

func (p *Parser) alert(record Record, body []byte) {
	p.addRecordMessage(record, AlertMessage, false)
	if len(body) == 2 {
		p.summary.Alerts = append(p.summary.Alerts, Alert{FromClient: record.FromClient, Fatal: body[0] == 2, Name: alertName(body[1])})
	}
}
