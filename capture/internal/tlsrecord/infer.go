package tlsrecord

import (
	"crypto/tls"
	"slices"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/tlskeys"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
)

// Finish names what could not be read and returns the summary, or nil where
// the connection showed no TLS hello. It lasts until Reset.
func (p *Parser) Finish() *tlsmsg.Summary {
	for index := range p.sides {
		if s := &p.sides[index]; !s.stopped {
			p.Flush(&s.messages, index)
		}
	}
	if !p.Found {
		return nil
	}
	p.infer()
	summary := p.Conclude()
	summary.Framing = p.framing()
	return summary
}

// infer names the TLS 1.3 records that no key opened.
func (p *Parser) infer() {
	var clientRoom, serverRoom [16]fact.Record
	client, server := clientRoom[:0], serverRoom[:0]
	for _, record := range p.Summary.Records {
		switch {
		case record.Sealed && record.FromClient:
			client = append(client, record)
		case record.Sealed:
			server = append(server, record)
		}
	}
	hello, greeted := p.Summary.Find(false, tlsmsg.Named(tlsmsg.ServerHello))
	for p.Summary.EarlyData != "" && len(client) > 0 && (!greeted || client[0].Acked < hello.End) {
		role := fact.Other
		if p.Summary.EarlyData != "rejected" {
			role = fact.Request
		}
		p.addSealed(client[0], tlsmsg.EarlyData, true, role)
		client = client[1:]
	}
	if !p.Hello.TLS13 || !greeted {
		return
	}
	if !p.Finished[1-p.Client] {
		server = p.inferServerFlight(server, client)
	}
	if !p.Finished[p.Client] {
		client = p.inferClientFlight(client)
	}
	for _, record := range p.inferKeyUpdate(client) {
		p.nameData(record)
	}
	for _, record := range p.inferKeyUpdate(p.inferTickets(server)) {
		p.nameData(record)
	}
}

// sealed is the length of a record that holds a given number of bytes.
func (p *Parser) sealed(content int) int { return content + 1 + tlskeys.TagSize(p.Hello.Suite) }

// finishedAt finds a record of exactly a Finished's size near the start.
func (p *Parser) finishedAt(records []fact.Record) int {
	digest := 32
	if p.Hello.Suite == tls.TLS_AES_256_GCM_SHA384 {
		digest = 48
	}
	const furthest = 12
	for i, record := range records[:min(len(records), furthest)] {
		// A server's first record is EncryptedExtensions, whatever its size.
		if record.Length == p.sealed(tlsmsg.HeaderSize+digest) && (i > 0 || record.FromClient) {
			return i
		}
	}
	return -1
}

// inferServerFlight names the server's encrypted flight and returns the rest.
func (p *Parser) inferServerFlight(server, client []fact.Record) []fact.Record {
	flight := server
	if len(client) > 0 { // the client answers only once it has the whole flight
		if after := slices.IndexFunc(server, func(r fact.Record) bool { return r.Acked > client[0].Start }); after >= 0 {
			flight = server[:after]
		}
	}
	if len(flight) == 0 {
		return server
	}
	const smallestFlight = 400 // with a certificate in it
	if last := p.finishedAt(flight); last > 0 && (flight[0].Length < smallestFlight || last == 1) {
		p.addRecordMessage(flight[0], tlsmsg.EncryptedExtensions, true)
		p.nameAuthentication(flight[1:last])
		p.addRecordMessage(flight[last], tlsmsg.Finished, true)
		return server[last+1:]
	}
	if len(client) == 0 && flight[0].Length < smallestFlight && !p.Summary.Resumed {
		// The flight never ended.
		p.addRecordMessage(flight[0], tlsmsg.EncryptedExtensions, true)
		if len(flight) > 1 {
			p.addRecordMessage(flight[1], tlsmsg.CertificateMessage, true)
		}
		return nil
	}
	// Some stacks pack the flight into as few records as will hold it.
	last := len(flight) - 1
	if flight[0].Length >= smallestFlight || p.Summary.Resumed {
		if last = slices.IndexFunc(flight, func(r fact.Record) bool { return r.Length < 1<<14 }); last < 0 {
			return nil
		}
	}
	p.addRun(flight[:last+1], tlsmsg.EncryptedHandshake)
	return server[last+1:]
}

// nameAuthentication names the records that come just before a Finished.
func (p *Parser) nameAuthentication(records []fact.Record) {
	const largestRequest = 400
	if len(records) > 2 && !records[0].FromClient && records[0].Length < largestRequest {
		p.addRecordMessage(records[0], tlsmsg.CertificateRequest, true)
		records = records[1:]
	}
	if last := len(records) - 1; last > 0 {
		p.addRun(records[:last], tlsmsg.CertificateMessage)
		p.addRecordMessage(records[last], tlsmsg.CertificateVerify, true)
	} else if last == 0 {
		p.addRecordMessage(records[0], tlsmsg.CertificateMessage, true)
	}
}

// addRun names several records as one message.
func (p *Parser) addRun(records []fact.Record, name string) {
	run := records[len(records)-1]
	run.Start = records[0].Start
	run.Length = int(run.End-run.Start) - len(records)*recordHeader
	p.addRecordMessage(run, name, true)
}

func (p *Parser) inferClientFlight(client []fact.Record) []fact.Record {
	if p.Summary.EarlyData != "" && len(client) > 0 && client[0].Length == p.sealed(tlsmsg.HeaderSize) {
		p.addRecordMessage(client[0], tlsmsg.EndOfEarlyData, true)
		p.Summary.EarlyData, client = "accepted", client[1:]
	}
	if len(client) == 0 || client[0].Length == p.sealed(2) {
		return client
	}
	last := p.finishedAt(client)
	if _, asked := p.Summary.Find(false, tlsmsg.Named(tlsmsg.CertificateRequest)); last < 0 || (last > 0 && !asked) {
		p.addRecordMessage(client[0], tlsmsg.EncryptedHandshake, true)
		return client[1:]
	}
	p.nameAuthentication(client[:last])
	p.addRecordMessage(client[last], tlsmsg.Finished, true)
	return client[last+1:]
}

// inferTickets names session tickets: the server's first records, where they
// are twins in size, or one that went out before any request could have prompted it.
func (p *Parser) inferTickets(server []fact.Record) []fact.Record {
	const smallest, largest = 50, 2500
	finished, _ := p.Summary.Find(true, tlsmsg.EndsHandshake)
	count := 0
	for count < len(server) && count < 4 && server[count].Length >= smallest && server[count].Length <= largest &&
		server[count].Length == server[0].Length {
		count++
	}
	if count == 1 {
		// OpenSSL sends one after a resumption: 25 bytes of framing, and whole cipher blocks.
		likeOpenSSL := p.Summary.Resumed && (server[0].Length-p.sealed(25))%16 == 0
		prompted := server[0].Acked > finished.End
		if prompted && (!likeOpenSSL || len(server) == 1) {
			count = 0
		}
	}
	for _, record := range server[:count] {
		p.addRecordMessage(record, tlsmsg.NewSessionTicket, true)
	}
	return server[count:]
}

// inferKeyUpdate names a KeyUpdate that comes before a side's data. HTTP never opens with so few bytes.
func (p *Parser) inferKeyUpdate(records []fact.Record) []fact.Record {
	http := slices.Contains(p.Summary.Protocols, "h2") || slices.Contains(p.Summary.Protocols, "http/1.1")
	if !http || len(records) == 0 || records[0].Length != p.sealed(tlsmsg.HeaderSize+1) {
		return records
	}
	p.addRecordMessage(records[0], tlsmsg.KeyUpdate, true)
	return records[1:]
}

func (p *Parser) nameData(record fact.Record) {
	if record.Length == p.sealed(2) {
		p.addRecordMessage(record, tlsmsg.AlertMessage, true)
	} else {
		p.addSealed(record, tlsmsg.ApplicationData, true, fact.Other)
	}
}
