package pki

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/asn1"
	"math/big"
	"slices"
	"time"

	"github.com/pqlab/pqlab/lab/algorithm"
)

// Server is what will present a chain.
type Server interface {
	Issuer() Issuer
	CheckLeaf(algorithm.Key) error
}

// Foresee makes the chain that a site would have with other algorithms, given from
// the leaf up as algorithm.CanonicalReissue spells them, and a root to verify it by.
// SCTs follow the last algorithm. Whatever the server lacks gets a stand-in of the
// same size on the wire, less spare bytes that the handshake has too many elsewhere.
func Foresee(ctx context.Context, server Server, dir string, old Chain, algorithms []string, spare int) (_ Credentials, standsIn bool, err error) {
	change := Change{SCTSignature: algorithm.SizeOf(algorithms[len(algorithms)-1]).Signature, spare: spare}
	if last := len(algorithms) - 1; algorithms[last] == algorithm.Merkle {
		old, change.merkle = Chain{Sent: old.Sent[:1]}, true
		if algorithms = []string{algorithms[0], standInAlgorithm}; last == 0 {
			algorithms[0] = "mldsa44"
		}
	}
	for i := range len(old.Sent) + 1 {
		name := algorithms[min(i, len(algorithms)-1)]
		if name == algorithm.Same {
			name = ""
		}
		change.Keys = append(change.Keys, name)
	}
	if len(old.bearing()) == 0 {
		top := old.top()
		root, err := rootAbove(top)
		if err != nil {
			return Credentials{}, false, err
		}
		if old.Trusted = []*x509.Certificate{root}; change.Keys[len(old.Sent)] == "" {
			change.Keys[len(old.Sent)] = issuerAlgorithm(top)
		}
	}
	check := server.CheckLeaf // the leaf's key is the first to be made
	made, err := Reissue(ctx, old, change, func(name string) (Key, error) {
		kind, unknown := algorithm.FindKey(name)
		// A self-signed leaf's real signature could be longer than a proof.
		lacking := unknown != nil || check(kind) != nil || change.merkle && SelfSigned(old.Sent[0])
		if check = server.Issuer().CheckKey; !lacking {
			return newKey(ctx, server.Issuer(), dir, name)
		}
		key, err := newKey(ctx, server.Issuer(), dir, standInAlgorithm)
		standsIn = true
		return standIn{key, algorithm.SizeOf(name)}, err
	})
	if err != nil {
		return Credentials{}, false, err
	}
	renewed, err := made.write(dir, hostName(old.Sent[0]))
	return renewed, standsIn || change.merkle, err
}

// top is the last certificate on the path from the leaf.
func (c Chain) top() *x509.Certificate {
	top := c.Sent[0]
	for _, cert := range c.Sent[1:] {
		if issued(cert, top) {
			top = cert
		}
	}
	return top
}

// rootAbove makes up the root that a certificate names as its issuer. Its key is to be replaced.
func rootAbove(cert *x509.Certificate) (*x509.Certificate, error) {
	if SelfSigned(cert) {
		return cert, nil
	}
	// Private CAs often name the issuer's serial number too, and OpenSSL holds a root to it.
	var named struct {
		KeyID  []byte        `asn1:"optional,tag:0"`
		Issuer asn1.RawValue `asn1:"optional,tag:1"`
		Serial *big.Int      `asn1:"optional,tag:2"`
	}
	for _, extension := range slices.Backward(cert.Extensions) {
		if extension.Id.Equal(oidAuthorityKeyID) {
			_, _ = asn1.Unmarshal(extension.Value, &named) // without it any serial number will do
		}
	}
	root := &x509.Certificate{
		SerialNumber: named.Serial, RawSubject: cert.RawIssuer, SubjectKeyId: cert.AuthorityKeyId, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	raw, err := x509.CreateCertificate(rand.Reader, root, root, public, private)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(raw)
}
