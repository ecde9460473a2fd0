package tlsflow

import (
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"encoding/binary"
	"strings"

	"github.com/pion/dtls/v3/pkg/crypto/prf"
)

// explicitNonce is the part of its nonce that a TLS 1.2 record carries under GCM (RFC 5288).
const explicitNonce = 8

// overhead is what encryption adds to a record. Under CBC it varies, and this is about the least.
func (p *Parser) overhead() int {
	switch {
	case p.hello.tls13:
		return p.sealed(0)
	case strings.Contains(p.summary.Cipher, "CHACHA20"):
		return tagSize(p.hello.suite)
	}
	return explicitNonce + tagSize(p.hello.suite)
}

// installMaster derives TLS 1.2's keys, for the GCM and ChaCha20 suites.
func (p *Parser) installMaster(master []byte) {
	hash, like, keySize, ivSize := sha256.New, tls.TLS_AES_128_GCM_SHA256, 32, nonceSize-explicitNonce
	switch name := p.summary.Cipher; {
	case master == nil:
		return
	case strings.Contains(name, "AES_128_GCM"):
		keySize = 16
	case strings.Contains(name, "AES_256_GCM"):
		hash = sha512.New384
	case strings.Contains(name, "CHACHA20"):
		like, ivSize = tls.TLS_CHACHA20_POLY1305_SHA256, nonceSize
	default:
		return
	}
	keys, err := prf.GenerateEncryptionKeys(master, p.hello.clientRandom[:], p.hello.serverRandom[:], 0, keySize, ivSize, hash)
	if err != nil {
		return
	}
	install := func(side int, key, iv []byte) {
		if aead, err := newAEAD(like, key); err == nil {
			p.sides[side].cipher = &opener{aead: aead, iv: iv}
		}
	}
	install(p.client, keys.ClientWriteKey, keys.ClientWriteIV)
	install(1-p.client, keys.ServerWriteKey, keys.ServerWriteIV)
}

// open12 decrypts the TLS 1.2 record that has just ended. After a failure that side stays sealed.
func (p *Parser) open12(s *side) (plain []byte, opened bool) {
	key, body := s.cipher, s.body
	if s.cipher = nil; key == nil || s.damaged || len(body) < p.summary.Overhead {
		return nil, false
	}
	nonce := key.nonce()
	if len(key.iv) < nonceSize {
		body = body[copy(nonce[len(key.iv):], body):]
	}
	additional := append(binary.BigEndian.AppendUint64(nil, key.sequence), s.header[:3]...)
	additional = binary.BigEndian.AppendUint16(additional, uint16(len(body)-key.aead.Overhead()))
	plain, err := key.aead.Open(body[:0], nonce[:], body, additional)
	if err != nil {
		return nil, false
	}
	key.sequence++
	s.cipher, p.summary.Decrypted = key, true
	return plain, true
}
