package tlskeys

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"encoding/binary"
	"strings"

	"github.com/pion/dtls/v3/pkg/crypto/ccm"
	"github.com/pion/dtls/v3/pkg/crypto/prf"
	"golang.org/x/crypto/chacha20poly1305"
)

// The suites that crypto/tls does not name.
const (
	SuiteAES128CCM  = 0x1304
	SuiteAES128CCM8 = 0x1305
)

const nonceSize = 12

// Opener decrypts one side's records (for TLS 1.3, RFC 8446, sections 5.2 and 7.3).
type Opener struct {
	cipher.AEAD
	IV []byte
}

// Nonce is that of the record, or packet, with a given number.
func (o *Opener) Nonce(sequence uint64) (nonce [nonceSize]byte) {
	copy(nonce[:], o.IV)
	binary.BigEndian.PutUint64(nonce[4:], binary.BigEndian.Uint64(nonce[4:])^sequence)
	return nonce
}

// NewOpener returns nil where the secret or the suite is of no use.
func NewOpener(suite uint16, secret []byte) *Opener { return NewPrefixedOpener(suite, secret, "") }

// NewPrefixedOpener is NewOpener for QUIC, whose labels have a prefix.
func NewPrefixedOpener(suite uint16, secret []byte, prefix string) *Opener {
	key, iv := Expand(suite, secret, prefix+"key", KeySize(suite)), Expand(suite, secret, prefix+"iv", nonceSize)
	aead, err := newAEAD(suite, key)
	if iv == nil || err != nil {
		return nil
	}
	return &Opener{aead, iv}
}

// KeySize is that of a TLS 1.3 suite's keys.
func KeySize(suite uint16) int {
	if suite == tls.TLS_AES_128_GCM_SHA256 || suite == SuiteAES128CCM || suite == SuiteAES128CCM8 {
		return 16
	}
	return 32
}

// Updated returns the secret that follows a KeyUpdate (RFC 8446, section 7.2), or nil.
func Updated(suite uint16, secret []byte) []byte {
	return Expand(suite, secret, "traffic upd", len(secret))
}

// Expand is HKDF-Expand-Label without a context (RFC 8446, section 7.1). It returns nil for a secret of no use.
func Expand(suite uint16, secret []byte, label string, size int) []byte {
	const prefix = "tls13 "
	if secret == nil || len(secret) > sha256.BlockSize {
		return nil
	}
	var room [32]byte
	info := append(append(append(append(room[:0], 0, byte(size), byte(len(prefix)+len(label))), prefix...), label...), 0)
	hash := sha512.New384
	if suite != tls.TLS_AES_256_GCM_SHA384 {
		if hash = sha256.New; size <= sha256.Size {
			return HMAC(secret, append(info, 1))[:size]
		}
	}
	expanded, err := hkdf.Expand(hash, secret, string(info), size)
	if err != nil {
		return nil
	}
	return expanded
}

// HMAC is HMAC-SHA-256, for a key of at most a block. Every QUIC connection needs ten,
// and crypto/hmac's allocations were a fifth of the time that a capture took.
func HMAC(key, message []byte) []byte {
	hash := func(pad byte, text []byte) [sha256.Size]byte {
		var room [2 * sha256.BlockSize]byte
		block := room[:sha256.BlockSize]
		copy(block, key)
		for i := 0; i < len(block); i += 8 {
			binary.NativeEndian.PutUint64(block[i:], binary.NativeEndian.Uint64(block[i:])^uint64(pad)*0x0101010101010101)
		}
		return sha256.Sum256(append(block, text...))
	}
	inner := hash(0x36, message)
	outer := hash(0x5c, inner[:])
	return outer[:]
}

func newAEAD(suite uint16, key []byte) (cipher.AEAD, error) {
	if suite == tls.TLS_CHACHA20_POLY1305_SHA256 {
		return chacha20poly1305.New(key)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	if suite == SuiteAES128CCM || suite == SuiteAES128CCM8 {
		return ccm.NewCCM(block, TagSize(suite), nonceSize)
	}
	return cipher.NewGCM(block)
}

// TagSize is what a suite adds to whatever it seals.
func TagSize(suite uint16) int {
	if suite == SuiteAES128CCM8 {
		return 8
	}
	return 16
}

// ExplicitNonce is the part of its nonce that a TLS 1.2 record carries under GCM (RFC 5288).
const ExplicitNonce = 8

// FromMaster derives TLS 1.2's keys for a named suite. They are nil but for GCM and ChaCha20.
func FromMaster(suite string, master, clientRandom, serverRandom []byte) (client, server *Opener) {
	hash, like, keySize, ivSize := sha256.New, tls.TLS_AES_128_GCM_SHA256, 32, nonceSize-ExplicitNonce
	switch {
	case strings.Contains(suite, "AES_128_GCM"):
		keySize = 16
	case strings.Contains(suite, "AES_256_GCM"):
		hash = sha512.New384
	case strings.Contains(suite, "CHACHA20"):
		like, ivSize = tls.TLS_CHACHA20_POLY1305_SHA256, nonceSize
	default:
		return nil, nil
	}
	keys, err := prf.GenerateEncryptionKeys(master, clientRandom, serverRandom, 0, keySize, ivSize, hash)
	if master == nil || err != nil {
		return nil, nil
	}
	clientAEAD, clientErr := newAEAD(like, keys.ClientWriteKey)
	serverAEAD, serverErr := newAEAD(like, keys.ServerWriteKey)
	if clientErr != nil || serverErr != nil {
		return nil, nil
	}
	return &Opener{clientAEAD, keys.ClientWriteIV}, &Opener{serverAEAD, keys.ServerWriteIV}
}
