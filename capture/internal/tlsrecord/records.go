// Package tlsrecord follows the TLS records in the two byte streams of a
// connection. It hands package tlsmsg what is in the clear or can be decrypted,
// and names the rest from order and size.
package tlsrecord

import (
	"bytes"
	"encoding/binary"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/response"
	"github.com/pqlab/pqlab/capture/internal/tlskeys"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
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

// Parser follows both sides of one connection. The zero value is ready.
type Parser struct {
	tlsmsg.Handshake
	Keys *tlskeys.Keys

	sides  [2]side
	frames [2]frames
	// hiddenHello says that the keys are those of an encrypted hello.
	hiddenHello bool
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
	// embedded says that other bytes came before the hello in its segment, and derailed that other bytes followed a record.
	embedded, derailed bool

	header    [recordHeader]byte
	headerLen int
	record    fact.Record
	remaining int
	// body gathers an encrypted record that there is a key for.
	body    []byte
	damaged bool

	// encrypted is set by a ChangeCipherSpec before TLS 1.3.
	encrypted bool
	// cipher opens the record numbered sequence, and secret is that of application data.
	cipher   *tlskeys.Opener
	sequence uint64
	secret   []byte
	// searching says that the keys may be logged under a hidden hello's random.
	searching bool

	messages tlsmsg.Stream
	// framed says that messages has been told of the current record's header.
	framed bool
}

// Wants reports whether more of a side's stream would tell anything.
func (p *Parser) Wants(side int) bool { return !p.sides[side].stopped }

// Stop makes the parser want nothing more.
func (p *Parser) Stop() { p.sides[0].stopped, p.sides[1].stopped = true, true }

// Answered reports whether the server has begun its response to the first request.
func (p *Parser) Answered() bool { return p.answered }

// Size is roughly how many bytes the parser's buffers take.
func (p *Parser) Size() int {
	size := tlsmsg.ListSize(&p.Summary.TLS)
	for i := range p.sides {
		size += cap(p.sides[i].body) + p.sides[i].messages.Size()
	}
	const usualText = 2 << 10 // too little to count
	return size + p.http.Size() + max(p.Summary.TextSize()-usualText, 0)
}

// Reset readies the parser for another connection, keeping its lists' room.
func (p *Parser) Reset() {
	messages, records := p.Summary.Messages, p.Summary.Records
	*p = Parser{}
	p.Summary.Messages, p.Summary.Records = messages[:0], records[:0]
}

// Feed takes the next chunk of a side's stream.
func (p *Parser) Feed(chunk tlsmsg.Chunk) {
	if !p.sides[chunk.Side].stopped && !p.unframe(&chunk) {
		p.feed(chunk)
	}
}

// feed takes bytes that no other protocol frames.
func (p *Parser) feed(chunk tlsmsg.Chunk) {
	s := &p.sides[chunk.Side]
	resumed := s.started
	p.Carrier = p
	rest := chunk
	p.follow(s, &rest)
	if !s.stopped || p.Found {
		return
	}
	// What looked like the start of a hello was none, so the search goes on.
	*s, p.Summary.Records, p.Summary.Messages, p.Summary.Alerts = side{}, p.Summary.Records[:0], p.Summary.Messages[:0], nil
	if resumed {
		p.feed(chunk)
	}
}

func (p *Parser) follow(s *side, chunk *tlsmsg.Chunk) {
	if !s.started && !p.findStart(chunk) {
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
		p.Skip(&s.messages, tlsmsg.Chunk{Side: chunk.Side})
		s.stopped = true
		return
	}
	s.damaged = true
	if s.record.Type == typeHandshake && !s.encrypted {
		s.stopped = !p.Skip(&s.messages, *chunk)
	}
	if s.remaining -= chunk.Missing; s.remaining == 0 {
		p.endRecord(s, chunk)
	}
}

// findStart moves a chunk up to the first hello record, if it holds one.
func (p *Parser) findStart(chunk *tlsmsg.Chunk) bool {
	for at, data := 0, chunk.Data; at < len(data); at++ {
		if p.opensTLS(chunk.Side, data[at:], at == 0) {
			chunk.Offset, chunk.Data = chunk.Offset+int64(at), data[at:]
			p.sides[chunk.Side].started, p.sides[chunk.Side].embedded = true, at > 0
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
	answering := p.Found && side != p.Client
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
	if segmentStart && (p.Found || length < helloPrefix-recordHeader) {
		return true
	}
	return tlsmsg.IsHello(data[5]) && data[6] <= 1 && (data[9] == 3 || data[9] == 0x7f)
}

// take consumes bytes of the current record, and returns how many.
func (p *Parser) take(s *side, chunk *tlsmsg.Chunk) int {
	if s.headerLen < recordHeader {
		if s.headerLen == 0 {
			s.record = fact.Record{Start: chunk.Offset}
		}
		taken := copy(s.header[s.headerLen:], chunk.Data)
		if s.headerLen += taken; s.headerLen == recordHeader {
			p.beginRecord(s, chunk)
		}
		return taken
	}
	data := chunk.Data[:min(s.remaining, len(chunk.Data))]
	switch {
	case s.record.Type == typeHandshake && !s.encrypted:
		part := *chunk
		part.Data = data
		p.handshakeBytes(s, part)
	case (s.cipher != nil || s.searching) && (s.encrypted || s.record.Type == typeApplicationData), s.record.Type == typeAlert && !s.encrypted:
		s.body = append(s.body, data...)
	}
	if s.remaining -= len(data); s.remaining == 0 {
		s.record.End = chunk.Offset + int64(len(data)) // past any frame's header within it
		p.endRecord(s, chunk)
	}
	return len(data)
}

// handshakeBytes passes on content of the current record, placed as if the record were not encrypted.
func (p *Parser) handshakeBytes(s *side, chunk tlsmsg.Chunk) {
	framing := 0
	if !s.framed && (s.messages.InMessage() || chunk.Offset == s.record.Start+recordHeader) {
		framing = recordHeader
	}
	s.framed, s.stopped = true, s.stopped || !p.Handshake.Feed(&s.messages, chunk, framing)
}

func (p *Parser) beginRecord(s *side, chunk *tlsmsg.Chunk) {
	kind, length := s.header[0], int(binary.BigEndian.Uint16(s.header[3:]))
	if kind < typeChangeCipherSpec || kind > typeHeartbeat || s.header[1] != 3 || length > maxRecord || (!p.Found && kind != typeHandshake) {
		s.stopped, s.derailed = true, true
		return
	}
	s.record.Type, s.record.Length, s.record.End = kind, length, s.record.Start+int64(recordHeader+length)
	s.remaining, s.body, s.damaged, s.framed = length, s.body[:0], false, false
	if length == 0 {
		p.endRecord(s, chunk)
	}
}

func (p *Parser) endRecord(s *side, chunk *tlsmsg.Chunk) {
	s.headerLen = 0
	if s.records++; s.records >= maxRecords {
		s.stopped = true
	}
	record := &s.record
	record.FromClient, record.At, record.Acked = chunk.Side == p.Client, chunk.At, chunk.Acked
	plain, opened, updates := s.body, !s.encrypted, p.Updates[chunk.Side]
	if s.encrypted {
		plain, opened = p.open12(s)
	}
	switch {
	case record.Type == typeChangeCipherSpec:
		p.addRecordMessage(*record, tlsmsg.ChangeCipherSpec, false)
		s.encrypted = !p.Hello.TLS13 && (p.Hello.Version != 0 || p.Exchanged[chunk.Side])
	case record.Type == typeAlert:
		p.alert(*record, plain)
	case record.Type == typeHandshake && s.encrypted && !p.Finished[chunk.Side]:
		p.Finished[chunk.Side] = true
		p.addRecordMessage(*record, tlsmsg.Finished, !opened)
	case record.Type == typeHandshake && s.encrypted:
		s.stopped = true // renegotiation
	case record.Type == typeApplicationData && s.encrypted && opened:
		p.readData(*record, plain)
	case record.Type == typeApplicationData && s.encrypted:
		p.addSealed(*record, tlsmsg.ApplicationData, false, fact.Other)
	case record.Type == typeApplicationData:
		record.Sealed = p.Found && !p.open(s, *chunk)
	}
	if record.Type == typeApplicationData && p.Updates[chunk.Side] == updates {
		p.noteSealed(record, s.cipher != nil)
	}
	if p.Summary.Records == nil {
		p.Summary.Records = make([]fact.Record, 0, 16)
	}
	p.Summary.Records = append(p.Summary.Records, *record)
}

// readData notes a record of application data that was opened.
func (p *Parser) readData(record fact.Record, plain []byte) {
	message := messageOf(record, tlsmsg.ApplicationData, false)
	if record.FromClient {
		message.Role = p.http.FromClient(plain)
	} else {
		message.Role = p.http.FromServer(plain)
	}
	p.Summary.Status = p.http.Status
	p.answered = p.answered || message.Role == fact.Start && p.requestEnd > 0 && record.Acked >= p.requestEnd
	p.Add(message)
}

func (p *Parser) noteSealed(record *fact.Record, readable bool) {
	if !record.FromClient {
		if !readable && p.requestEnd > 0 && record.Acked >= p.requestEnd && record.Length-p.Summary.Overhead > response.LargestPreamble {
			// Tickets come in twins, or alone to a client that asked.
			p.replies++
			mayBeTicket := p.replies == 1 && p.Summary.TicketAsked || p.replies == 2 && record.Length == p.lastReply
			p.answered, p.lastReply = !p.Hello.TLS13 || !mayBeTicket, record.Length
		}
		return
	}
	// In TLS 1.3 the first is the client's Finished.
	if p.sealedByClient++; p.requestEnd == 0 && (p.sealedByClient > 1 || !p.Hello.TLS13) {
		p.requestEnd = record.End
	}
}

func (p *Parser) addRecordMessage(record fact.Record, name string, inferred bool) {
	p.Add(messageOf(record, name, inferred))
}

// addSealed lists a record of data that no key opened.
func (p *Parser) addSealed(record fact.Record, name string, inferred bool, role fact.Role) {
	message := messageOf(record, name, inferred)
	message.Sealed, message.Role = true, role
	p.Add(message)
}

func messageOf(r fact.Record, name string, inferred bool) fact.Message {
	return fact.Message{Name: name, FromClient: r.FromClient, Start: r.Start, End: r.End, At: r.At, Acked: r.Acked, Length: r.Length, Inferred: inferred}
}

func (p *Parser) alert(record fact.Record, body []byte) {
	p.addRecordMessage(record, tlsmsg.AlertMessage, false)
	if len(body) == 2 {
		p.AddAlert(record.FromClient, body[0], body[1])
	}
}
