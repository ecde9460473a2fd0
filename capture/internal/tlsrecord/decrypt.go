package tlsrecord

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/tlskeys"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
)

// InstallKeys readies both sides' keys, once a ServerHello has chosen the suite.
func (p *Parser) InstallKeys() {
	if p.Summary.Overhead = p.overhead(); p.Keys == nil {
		return
	}
	found := p.Keys.Take(p.Hello.ClientRandom)
	p.sides[1-p.Client].searching = found == nil && p.Summary.ECH == fact.ECHOffered
	p.install(found)
}

func (p *Parser) install(found *tlskeys.Secrets) {
	client, server := &p.sides[p.Client], &p.sides[1-p.Client]
	switch {
	case found == nil:
	case p.Hello.Version == tls.VersionTLS12:
		if clientKey, serverKey := tlskeys.FromMaster(p.Summary.Cipher, found.Master, p.Hello.ClientRandom[:], p.Hello.ServerRandom[:]); clientKey != nil {
			client.rekey(clientKey, nil)
			server.rekey(serverKey, nil)
		}
	case p.Hello.Version == tls.VersionTLS13:
		p.hiddenHello = found.Hidden
		client.rekey(tlskeys.NewOpener(p.Hello.Suite, found.Handshake[0]), found.Application[0])
		server.rekey(tlskeys.NewOpener(p.Hello.Suite, found.Handshake[1]), found.Application[1])
	}
}

func (s *side) rekey(key *tlskeys.Opener, secret []byte) {
	s.cipher, s.sequence, s.secret = key, 0, secret
}

// search tries unclaimed secrets on the server's first encrypted record.
func (p *Parser) search(s *side) {
	var room []byte
	p.install(p.Keys.Search(p.Hello.ClientRandom, len(s.body), func(secret []byte) bool {
		key := tlskeys.NewOpener(p.Hello.Suite, secret)
		if key == nil {
			return false
		}
		room = slices.Grow(room, len(s.body))
		_, err := key.Open(room, key.IV, s.body, s.header[:])
		return err == nil
	}))
}

// open decrypts and reads the record that has just ended, if it can.
func (p *Parser) open(s *side, chunk tlsmsg.Chunk) bool {
	if s.searching && !s.damaged {
		p.search(s)
	}
	key := s.cipher
	if s.searching = false; key == nil || !p.Hello.TLS13 {
		return false
	}
	if s.damaged {
		s.cipher = nil
		return false
	}
	nonce := key.Nonce(s.sequence)
	// A failure keeps the sequence number: early data comes under another key.
	plain, err := key.Open(s.body[:0], nonce[:], s.body, s.header[:])
	if plain = bytes.TrimRight(plain, "\x00"); err != nil || len(plain) == 0 {
		return false
	}
	s.sequence++
	p.Summary.Decrypted = true
	p.SettleECH(p.hiddenHello)

	switch content, kind := plain[:len(plain)-1], plain[len(plain)-1]; kind {
	case typeAlert:
		p.alert(s.record, content)
	case typeApplicationData:
		p.readData(s.record, content)
	case typeHandshake:
		wasFinished, updates, before := p.Finished[chunk.Side], p.Updates[chunk.Side], len(p.Summary.Messages)
		chunk.Offset, chunk.Data = s.record.Start+recordHeader, content
		p.handshakeBytes(s, chunk)
		// The record's tag and padding are charged to the message that ends it.
		if messages := p.Summary.Messages; len(messages) > before && !s.messages.InMessage() {
			last := &messages[len(messages)-1]
			last.Length += int(s.record.End - last.End)
			last.End = s.record.End
		}
		updated := wasFinished && p.Updates[chunk.Side] > updates
		if updated {
			s.secret = tlskeys.Updated(p.Hello.Suite, s.secret)
		}
		if updated || p.Finished[chunk.Side] && !wasFinished {
			s.rekey(tlskeys.NewOpener(p.Hello.Suite, s.secret), s.secret)
		}
	}
	return true
}

// overhead is what encryption adds to a record. Under CBC it varies, and this is about the least.
func (p *Parser) overhead() int {
	switch {
	case p.Hello.TLS13:
		return p.sealed(0)
	case strings.Contains(p.Summary.Cipher, "CHACHA20"):
		return tlskeys.TagSize(p.Hello.Suite)
	}
	return tlskeys.ExplicitNonce + tlskeys.TagSize(p.Hello.Suite)
}

// open12 decrypts the TLS 1.2 record that has just ended. After a failure that side stays sealed.
func (p *Parser) open12(s *side) (plain []byte, opened bool) {
	key, body := s.cipher, s.body
	if s.cipher = nil; key == nil || s.damaged || len(body) < p.Summary.Overhead {
		return nil, false
	}
	nonce := key.Nonce(s.sequence)
	if len(key.IV) < len(nonce) {
		body = body[copy(nonce[len(key.IV):], body):]
	}
	additional := append(binary.BigEndian.AppendUint64(nil, s.sequence), s.header[:3]...)
	additional = binary.BigEndian.AppendUint16(additional, uint16(len(body)-key.Overhead()))
	plain, err := key.Open(body[:0], nonce[:], body, additional)
	if err != nil {
		return nil, false
	}
	s.sequence++
	s.cipher, p.Summary.Decrypted = key, true
	return plain, true
}
