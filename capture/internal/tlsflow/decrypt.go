package tlsflow

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"encoding/binary"
	"errors"

	"github.com/pion/dtls/v3/pkg/crypto/ccm"
	"golang.org/x/crypto/chacha20poly1305"
)

const (
	suiteAES128CCM  = 0x1304
	suiteAES128CCM8 = 0x1305
	nonceSize       = 12
)

// opener decrypts one side's records (for TLS 1.3, RFC 8446, sections 5.2 and 7.3).
type opener struct {
	aead     cipher.AEAD
	iv       []byte
	sequence uint64
	// next is the application secret, which takes over after Finished.
	next []byte
}

func (o *opener) nonce() (nonce [nonceSize]byte) {
	copy(nonce[:], o.iv)
	binary.BigEndian.PutUint64(nonce[4:], binary.BigEndian.Uint64(nonce[4:])^o.sequence)
	return nonce
}

// newOpener returns nil where the secret or the suite is of no use.
func newOpener(suite uint16, secret, next []byte) *opener {
	hash, keySize := sha256.New, 32
	switch suite {
	case tls.TLS_AES_256_GCM_SHA384:
		hash = sha512.New384
	case tls.TLS_AES_128_GCM_SHA256, suiteAES128CCM, suiteAES128CCM8:
		keySize = 16
	}
	expand := func(label string, size int) ([]byte, error) {
		label = "tls13 " + label
		return hkdf.Expand(hash, secret, string([]byte{0, byte(size), byte(len(label))})+label+"\x00", size)
	}
	key, keyErr := expand("key", keySize)
	iv, ivErr := expand("iv", nonceSize)
	aead, aeadErr := newAEAD(suite, key)
	if secret == nil || errors.Join(keyErr, ivErr, aeadErr) != nil {
		return nil
	}
	return &opener{aead: aead, iv: iv, next: next}
}

func newAEAD(suite uint16, key []byte) (cipher.AEAD, error) {
	if suite == tls.TLS_CHACHA20_POLY1305_SHA256 {
		return chacha20poly1305.New(key)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	if suite == suiteAES128CCM || suite == suiteAES128CCM8 {
		return ccm.NewCCM(block, tagSize(suite), nonceSize)
	}
	return cipher.NewGCM(block)
}

func tagSize(suite uint16) int {
	if suite == suiteAES128CCM8 {
		return 8
	}
	return 16
}

func (p *Parser) installKeys() {
	if p.Keys == nil {
		return
	}
	switch found := p.Keys.take(p.hello.clientRandom); {
	case found == nil:
	case p.hello.version == tls.VersionTLS12:
		p.installMaster(found.master)
	case p.hello.version == tls.VersionTLS13:
		p.sides[p.client].cipher = newOpener(p.hello.suite, found.handshake[0], found.application[0])
		p.sides[1-p.client].cipher = newOpener(p.hello.suite, found.handshake[1], found.application[1])
	}
}

// open decrypts and reads the record that has just ended, if it can.
func (p *Parser) open(s *side, chunk Chunk) bool {
	key := s.cipher
	if key == nil || !p.hello.tls13 {
		return false
	}
	if s.damaged {
		s.cipher = nil
		return false
	}
	nonce := key.nonce()
	// A failure keeps the sequence number: early data comes under another key.
	plain, err := key.aead.Open(s.body[:0], nonce[:], s.body, s.header[:])
	if plain = bytes.TrimRight(plain, "\x00"); err != nil || len(plain) == 0 {
		return false
	}
	key.sequence++
	p.summary.Decrypted = true

	switch content, kind := plain[:len(plain)-1], plain[len(plain)-1]; kind {
	case typeAlert:
		p.alert(s.record, content)
	case typeApplicationData:
		p.readData(s.record, content)
	case typeHandshake:
		wasFinished, before := s.finished, len(p.summary.Messages)
		chunk.Offset, chunk.Data = s.record.Start+recordHeader, content
		p.handshakeBytes(s, chunk)
		// The record's tag and padding are charged to the message that ends it.
		if messages := p.summary.Messages; len(messages) > before && s.message.headerLen == 0 {
			last := &messages[len(messages)-1]
			last.Length += int(s.record.End - last.End)
			last.End = s.record.End
		}
		if s.finished && !wasFinished {
			s.cipher = newOpener(p.hello.suite, key.next, nil)
		}
	}
	return true
}
