// Package pki makes and imports certificate chains, whichever stack will serve them,
// and re-issues them to show what they would weigh with other algorithms.
package pki

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"math/big"
	"slices"

	"github.com/pqlab/pqlab/lab/algorithm"
)

// Key is a private key, wherever it is kept.
type Key interface {
	// Public returns its SubjectPublicKeyInfo.
	Public() []byte
	// Sign signs a whole message. RSA pads as PKCS #1 v1.5, and it and ECDSA hash with SHA-256.
	Sign(ctx context.Context, message []byte) ([]byte, error)
}

// Sign is Key.Sign for a key of Go's own.
func Sign(key crypto.Signer, message []byte) ([]byte, error) {
	hash := crypto.SHA256
	if _, pure := key.(ed25519.PrivateKey); pure {
		hash = 0
	}
	return crypto.SignMessage(key, rand.Reader, message, hash)
}

var (
	oidRSA         = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 1}
	oidRSASHA256   = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 11}
	oidEC          = asn1.ObjectIdentifier{1, 2, 840, 10045, 2, 1}
	oidECDSASHA256 = asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 2}
)

// pureAlgorithms use one identifier for both the key and its signatures.
var pureAlgorithms = func() map[string]string {
	names := map[string]string{"1.3.101.112": "ed25519", "1.3.101.113": "ed448"}
	// NIST numbers ML-DSA and then SLH-DSA in the order that they are listed in.
	first := slices.IndexFunc(algorithm.Keys, func(k algorithm.Key) bool { return k.Family == algorithm.MLDSA })
	for i, key := range algorithm.Keys[first:] {
		names[fmt.Sprint("2.16.840.1.101.3.4.3.", 17+i)] = key.Name
	}
	return names
}()

// algorithmOf reads the identifier that leads a SubjectPublicKeyInfo.
func algorithmOf(public []byte) (asn1.ObjectIdentifier, error) {
	var info struct{ Algorithm pkix.AlgorithmIdentifier }
	_, err := asn1.Unmarshal(public, &info)
	return info.Algorithm.Algorithm, err
}

// signatureIdentifier is the AlgorithmIdentifier of what a key signs.
func signatureIdentifier(key Key) ([]byte, error) {
	oid, err := algorithmOf(key.Public())
	switch {
	case err != nil:
		return nil, err
	case oid.Equal(oidRSA):
		return asn1.Marshal(pkix.AlgorithmIdentifier{Algorithm: oidRSASHA256, Parameters: asn1.NullRawValue})
	case oid.Equal(oidEC):
		oid = oidECDSASHA256
	}
	return asn1.Marshal(pkix.AlgorithmIdentifier{Algorithm: oid})
}

// KeyAlgorithm names a certificate's key, as in "rsa2048", "ecdsa-p256" or
// "mldsa44". It is "" for an algorithm that this package does not know.
func KeyAlgorithm(cert *x509.Certificate) string {
	switch key := cert.PublicKey.(type) {
	case *rsa.PublicKey:
		return fmt.Sprint("rsa", key.N.BitLen())
	case *ecdsa.PublicKey:
		return fmt.Sprint("ecdsa-p", key.Params().BitSize)
	}
	oid, _ := algorithmOf(cert.RawSubjectPublicKeyInfo) // the certificate has been parsed
	return pureAlgorithms[oid.String()]
}

// issuerAlgorithm is KeyAlgorithm for an issuer that only its signature shows.
func issuerAlgorithm(cert *x509.Certificate) string {
	var outer struct {
		Signed    asn1.RawValue
		Algorithm pkix.AlgorithmIdentifier
	}
	_, _ = asn1.Unmarshal(cert.Raw, &outer) // the certificate has been parsed
	oid := outer.Algorithm.Algorithm
	if len(oid) == len(oidRSA) && oid[:len(oid)-1].Equal(oidRSA[:len(oid)-1]) {
		return fmt.Sprint("rsa", 8*len(cert.Signature))
	}
	if name, known := pureAlgorithms[oid.String()]; known {
		return name
	}
	var pair struct{ R, S *big.Int }
	if _, err := asn1.Unmarshal(cert.Signature, &pair); err == nil {
		for _, bits := range []int{256, 384, 521} {
			if max(pair.R.BitLen(), pair.S.BitLen()) <= bits {
				return fmt.Sprint("ecdsa-p", bits)
			}
		}
	}
	return ""
}
