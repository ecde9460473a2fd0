package tlsflow

import (
	"bytes"
	"encoding/binary"
	"time"
	"unsafe"

	"github.com/pqlab/pqlab/capture/internal/response"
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
	// Brief leaves out the certificate chain and the list of records.
	Brief bool

	sides   [2]side
	found   bool
	client  int
	hello   helloState
	summary Summary
	// sealedByClient counts the client's encrypted records, and requestEnd is
	// where the first that can be a request ends.
	sealedByClient int
	requestEnd     int64
	// replies counts the server's records since, that are too long for HTTP/2's housekeeping,
	// and lastReply is the length of the latest.
	replies, lastReply int
	answered           bool
	http               response.Reader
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
	// exchanged is set by a ClientKeyExchange, which TLS 1.3 does not have.
	exchanged bool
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

// Answered reports whether the server has begun its response to the first request.
func (p *Parser) Answered() bool { return p.answered }

// Size is roughly how many bytes the parser's buffers take.
func (p *Parser) Size() int {
	size := cap(p.summary.Messages)*int(unsafe.Sizeof(Message{})) + cap(p.summary.Records)*int(unsafe.Sizeof(Record{}))
	for i := range p.sides {
		size += cap(p.sides[i].body) + cap(p.sides[i].message.body)
	}
	const usualText = 2 << 10 // too little to count
	return size + p.http.Size() + max(p.summary.TextSize()-usualText, 0)
}

// Reset readies the parser for another connection, keeping its lists' room.
func (p *Parser) Reset() {
	*p = Parser{summary: Summary{Messages: p.summary.Messages[:0], Records: p.summary.Records[:0]}}
}

// Feed takes the next chunk of a side's stream.
func (p *Parser) Feed(chunk Chunk) {
	s := &p.sides[chunk.Side]
	if s.stopped {
		return
	}
	resumed := s.started
	p.follow(s, chunk)
	if !s.stopped || p.found {
		return
	}
	// What looked like the start of a hello was none, so the search goes on.
	*s, p.summary.Records, p.summary.Messages, p.summary.Alerts = side{}, p.summary.Records[:0], p.summary.Messages[:0], nil
	if resumed {
		p.Feed(chunk)
	}
}

func (p *Parser) follow(s *side, chunk Chunk) {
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
		if p.opensTLS(chunk.Side, data[at:], at == 0) {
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

func (p *Parser) opensTLS(side int, data []byte, segmentStart bool) bool {
	const helloPrefix = 11 // the record's header, the message's, and a version
	answering := p.found && side != p.client
	if answering && len(data) == recordHeader+2 && data[0] == typeAlert && data[1] == 3 {
		return true
	}
	if data[0] != typeHandshake || (len(data) > 1 && data[1] != 3) {
		return false
	}
	// A hello may be cut anywhere, by segments or by records; the framing checks
	// what follows. After the other side's hello, this side's may have been missed.
	if len(data) < helloPrefix {
		return segmentStart || answering
	}
	length := binary.BigEndian.Uint16(data[3:])
	if data[2] > 4 || length > maxRecord {
		return false
	}
	if segmentStart && (p.found || length < helloPrefix-recordHeader) {
		return true
	}
	return (data[5] == msgClientHello || data[5] == msgServerHello) && data[6] <= 1 && (data[9] == 3 || data[9] == 0x7f)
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
	case s.cipher != nil && (s.encrypted || s.record.Type == typeApplicationData), s.record.Type == typeAlert && !s.encrypted:
		s.body = append(s.body, chunk.Data...)
	}
	if s.remaining -= len(chunk.Data); s.remaining == 0 {
		p.endRecord(s, chunk)
	}
	return len(chunk.Data)
}

func (p *Parser) beginRecord(s *side, chunk Chunk) {
	kind, length := s.header[0], int(binary.BigEndian.Uint16(s.header[3:]))
	if kind < typeChangeCipherSpec || kind > typeHeartbeat || s.header[1] != 3 || length > maxRecord || (!p.found && kind != typeHandshake) {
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
	record.FromClient, record.At, record.Acked = chunk.Side == p.client, chunk.At, chunk.Acked
	plain, opened := s.body, !s.encrypted
	if s.encrypted {
		plain, opened = p.open12(s)
	}
	switch {
	case record.Type == typeChangeCipherSpec:
		p.addRecordMessage(*record, ChangeCipherSpec, false)
		s.encrypted = !p.hello.tls13 && (p.hello.version != 0 || s.exchanged)
	case record.Type == typeAlert:
		p.alert(*record, plain)
	case record.Type == typeHandshake && s.encrypted && !s.finished:
		s.finished = true
		p.addRecordMessage(*record, Finished, !opened)
	case record.Type == typeHandshake && s.encrypted:
		s.stopped = true // renegotiation
	case record.Type == typeApplicationData && s.encrypted && opened:
		p.readData(*record, plain)
	case record.Type == typeApplicationData && s.encrypted:
		p.addMessage(Message{Name: ApplicationData, Span: record.Span, Length: record.Length, Sealed: true})
	case record.Type == typeApplicationData:
		record.opaque = p.found && !p.open(s, chunk)
	}
	if record.Type == typeApplicationData {
		p.noteSealed(record, s.cipher != nil)
	}
	if p.summary.Records == nil {
		p.summary.Records = make([]Record, 0, 16)
	}
	p.summary.Records = append(p.summary.Records, *record)
}

// readData notes a record of application data that was opened.
func (p *Parser) readData(record Record, plain []byte) {
	message := Message{Name: ApplicationData, Span: record.Span, Length: record.Length}
	if record.FromClient {
		message.Role = p.http.FromClient(plain)
	} else {
		message.Role = p.http.FromServer(plain)
	}
	p.summary.Status = p.http.Status
	p.answered = p.answered || message.Role == response.Start && p.requestEnd > 0 && record.Acked >= p.requestEnd
	p.addMessage(message)
}

func (p *Parser) noteSealed(record *Record, readable bool) {
	if !record.FromClient {
		if !readable && p.requestEnd > 0 && record.Acked >= p.requestEnd && record.Length-p.summary.Overhead > response.LargestPreamble {
			// Tickets come in twins, or alone to a client that asked.
			p.replies++
			mayBeTicket := p.replies == 1 && p.summary.TicketAsked || p.replies == 2 && record.Length == p.lastReply
			p.answered, p.lastReply = !p.hello.tls13 || !mayBeTicket, record.Length
		}
		return
	}
	// In TLS 1.3 the first is the client's Finished.
	if p.sealedByClient++; p.requestEnd == 0 && (p.sealedByClient > 1 || !p.hello.tls13) {
		p.requestEnd = record.End
	}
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
