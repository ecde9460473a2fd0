package pki

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
	"slices"
	"time"
)

// RFC 5612 sets this enterprise number aside for examples.
var oidPadding = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 32473, 1}

// noise stays as long under certificate compression, as a signature does.
func noise(length int) []byte {
	filling := make([]byte, length)
	_, _ = rand.Read(filling) // it never fails
	return filling
}

// Padding makes a certificate that no client needs. It has the size asked for,
// from 250 bytes up, or a byte or two more where DER's length fields skip that size.
func Padding(size int) (*x509.Certificate, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	const mostOverhead = 256
	for length := max(size-mostOverhead, 0); ; {
		template := &x509.Certificate{
			SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "padding"},
			NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
			ExtraExtensions: []pkix.Extension{{Id: oidPadding, Value: noise(length)}},
		}
		raw, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		if err != nil {
			return nil, err
		} else if len(raw) >= size {
			return x509.ParseCertificate(raw)
		}
		length += max((size-len(raw))/2, 1)
	}
}

// PadLeaf returns the chain with one more extension in its leaf, which holds so many bytes.
func (r *Reissued) PadLeaf(ctx context.Context, bytes int) (Chain, error) {
	leaf := r.Sent[0]
	padded, err := rewrite(ctx, leaf, leaf.RawSubjectPublicKeyInfo, append(slices.Clip(leaf.Extensions), pkix.Extension{Id: oidPadding, Value: noise(bytes)}), r.leafIssuer)
	chain := Chain{Sent: slices.Clone(r.Sent), Trusted: slices.Clone(r.Trusted)}
	// A leaf that is itself trusted must match its copy.
	if at := slices.IndexFunc(chain.Trusted, leaf.Equal); at >= 0 {
		chain.Trusted[at] = padded
	}
	chain.Sent[0] = padded
	return chain, err
}
