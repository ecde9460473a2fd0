package tlsflow

import (
	"cmp"
	"crypto/tls"
	"slices"

	"github.com/pqlab/pqlab/capture/internal/response"
)

// Finish names what could not be read and returns the summary, or nil where
// the connection showed no TLS hello. Its Messages and Records last until Reset.
func (p *Parser) Finish() *Summary {
	for index := range p.sides {
		// A hello whose end never came still says who called whom.
		if m := p.sides[index].message; m.headerLen == messageHeader && !p.sides[index].stopped && m.header[0] <= msgServerHello {
			p.readMessage(index, m.header[0], m.body)
		}
	}
	if !p.found {
		return nil
	}
	p.infer()
	summary := p.summary
	if p.Brief {
		summary.Records = nil
	}
	slices.SortStableFunc(summary.Messages, func(a, b Message) int {
		if a.At != b.At || a.FromClient != b.FromClient {
			return cmp.Compare(a.At, b.At)
		}
		return cmp.Compare(a.Start, b.Start)
	})
	summary.measureFlight(p.hello.tls13)
	return &summary
}

func (s *Summary) find(fromClient bool, match func(Message) bool) (Message, bool) {
	for i := range s.Messages {
		if s.Messages[i].FromClient == fromClient && match(s.Messages[i]) {
			return s.Messages[i], true
		}
	}
	return Message{}, false
}

func named(name string) func(Message) bool {
	return func(m Message) bool { return m.Name == name }
}

func (s *Summary) measureFlight(tls13 bool) {
	_, clientDone := s.find(true, EndsHandshake)
	end, serverDone := s.find(false, EndsHandshake)
	s.Complete = clientDone && serverDone
	hello, greeted := s.find(false, named(ServerHello))
	if !tls13 && greeted {
		// An abbreviated handshake goes from the hello straight to the change of keys.
		next, ok := s.find(false, func(m Message) bool { return m.Start >= hello.End && m.Name != NewSessionTicket })
		s.Resumed = ok && next.Name == ChangeCipherSpec
		if !s.Resumed {
			end, serverDone = s.find(false, named(ServerHelloDone))
		}
	}
	if greeted && serverDone && end.End > hello.End {
		s.ServerFlightBytes = int(end.End - hello.Start)
	}
}

// infer names the TLS 1.3 records that no key opened.
func (p *Parser) infer() {
	var clientRoom, serverRoom [16]Record
	client, server := clientRoom[:0], serverRoom[:0]
	for _, record := range p.summary.Records {
		switch {
		case record.opaque && record.FromClient:
			client = append(client, record)
		case record.opaque:
			server = append(server, record)
		}
	}
	hello, greeted := p.summary.find(false, named(ServerHello))
	for p.summary.EarlyData != "" && len(client) > 0 && (!greeted || client[0].Acked < hello.End) {
		early := Message{Name: EarlyData, Span: client[0].Span, Length: client[0].Length, Inferred: true, Sealed: true}
		if p.summary.EarlyData != "rejected" {
			early.Role = response.Request
		}
		p.addMessage(early)
		client = client[1:]
	}
	if !p.hello.tls13 || !greeted {
		return
	}
	if !p.sides[1-p.client].finished {
		server = p.inferServerFlight(server, client)
	}
	if !p.sides[p.client].finished {
		client = p.inferClientFlight(client)
	}
	for _, record := range client {
		p.nameData(record)
	}
	for _, record := range p.inferTickets(server) {
		p.nameData(record)
	}
}

// sealed is the length of a record that holds a given number of bytes.
func (p *Parser) sealed(content int) int { return content + 1 + tagSize(p.hello.suite) }

// finishedAt finds a record of exactly a Finished's size near the start.
func (p *Parser) finishedAt(records []Record) int {
	digest := 32
	if p.hello.suite == tls.TLS_AES_256_GCM_SHA384 {
		digest = 48
	}
	const furthest = 12
	for i, record := range records[:min(len(records), furthest)] {
		// A server's first record is EncryptedExtensions, whatever its size.
		if record.Length == p.sealed(messageHeader+digest) && (i > 0 || record.FromClient) {
			return i
		}
	}
	return -1
}

// inferServerFlight names the server's encrypted flight and returns the rest.
func (p *Parser) inferServerFlight(server, client []Record) []Record {
	flight := server
	if len(client) > 0 { // the client answers only once it has the whole flight
		if after := slices.IndexFunc(server, func(r Record) bool { return r.Acked > client[0].Start }); after >= 0 {
			flight = server[:after]
		}
	}
	if len(flight) == 0 {
		return server
	}
	const smallestFlight = 400 // with a certificate in it
	if last := p.finishedAt(flight); last > 0 && (flight[0].Length < smallestFlight || last == 1) {
		p.addRecordMessage(flight[0], EncryptedExtensions, true)
		p.nameAuthentication(flight[1:last])
		p.addRecordMessage(flight[last], Finished, true)
		return server[last+1:]
	}
	if len(client) == 0 && flight[0].Length < smallestFlight && !p.summary.Resumed {
		// The flight never ended.
		p.addRecordMessage(flight[0], EncryptedExtensions, true)
		if len(flight) > 1 {
			p.addRecordMessage(flight[1], CertificateMessage, true)
		}
		return nil
	}
	// Some stacks pack the flight into as few records as will hold it.
	last := len(flight) - 1
	if flight[0].Length >= smallestFlight || p.summary.Resumed {
		if last = slices.IndexFunc(flight, func(r Record) bool { return r.Length < 1<<14 }); last < 0 {
			return nil
		}
	}
	p.addRun(flight[:last+1], EncryptedHandshake)
	return server[last+1:]
}

// nameAuthentication names the records that come just before a Finished.
func (p *Parser) nameAuthentication(records []Record) {
	const largestRequest = 400
	if len(records) > 2 && !records[0].FromClient && records[0].Length < largestRequest {
		p.addRecordMessage(records[0], CertificateRequest, true)
		records = records[1:]
	}
	if last := len(records) - 1; last > 0 {
		p.addRun(records[:last], CertificateMessage)
		p.addRecordMessage(records[last], CertificateVerify, true)
	} else if last == 0 {
		p.addRecordMessage(records[0], CertificateMessage, true)
	}
}

// addRun names several records as one message.
func (p *Parser) addRun(records []Record, name string) {
	run := records[len(records)-1]
	run.Start = records[0].Start
	run.Length = int(run.End-run.Start) - len(records)*recordHeader
	p.addRecordMessage(run, name, true)
}

func (p *Parser) inferClientFlight(client []Record) []Record {
	if p.summary.EarlyData != "" && len(client) > 0 && client[0].Length == p.sealed(messageHeader) {
		p.addRecordMessage(client[0], EndOfEarlyData, true)
		p.summary.EarlyData, client = "accepted", client[1:]
	}
	if len(client) == 0 || client[0].Length == p.sealed(2) {
		return client
	}
	last := p.finishedAt(client)
	if _, asked := p.summary.find(false, named(CertificateRequest)); last < 0 || (last > 0 && !asked) {
		p.addRecordMessage(client[0], EncryptedHandshake, true)
		return client[1:]
	}
	p.nameAuthentication(client[:last])
	p.addRecordMessage(client[last], Finished, true)
	return client[last+1:]
}

// inferTickets names session tickets: the server's first records, where they
// are twins in size, or one that went out before any request could have prompted it.
func (p *Parser) inferTickets(server []Record) []Record {
	const smallest, largest = 50, 2500
	finished, _ := p.summary.find(true, EndsHandshake)
	count := 0
	for count < len(server) && count < 4 && server[count].Length >= smallest && server[count].Length <= largest &&
		server[count].Length == server[0].Length {
		count++
	}
	if count == 1 {
		// OpenSSL sends one after a resumption: 25 bytes of framing, and whole cipher blocks.
		likeOpenSSL := p.summary.Resumed && (server[0].Length-p.sealed(25))%16 == 0
		prompted := server[0].Acked > finished.End
		if prompted && (!likeOpenSSL || len(server) == 1) {
			count = 0
		}
	}
	for _, record := range server[:count] {
		p.addRecordMessage(record, NewSessionTicket, true)
	}
	return server[count:]
}

func (p *Parser) nameData(record Record) {
	if record.Length == p.sealed(2) {
		p.addRecordMessage(record, AlertMessage, true)
	} else {
		p.addMessage(Message{Name: ApplicationData, Span: record.Span, Length: record.Length, Inferred: true, Sealed: true})
	}
}
