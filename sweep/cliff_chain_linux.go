package sweep

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"math/big"
	"os"
	"slices"
	"time"

	"github.com/pqlab/pqlab/internal/stack"
)

const (
	// leastPadding is about the smallest certificate that paddingCertificate makes.
	leastPadding = 256
	// entryOverhead is the length and the empty extensions that TLS 1.3 puts around a certificate.
	entryOverhead = 5
)

// padChain adds a certificate that no client needs, and that lengthens the
// Certificate message by so many bytes.
func padChain(dir string, chain stack.Credentials, bytes int) (stack.Credentials, error) {
	sent, err := certificatesIn(chain.Intermediates)
	if err != nil {
		return chain, err
	}
	padding, err := paddingCertificate(bytes - entryOverhead)
	if err != nil {
		return chain, err
	}
	chain.Intermediates, err = writeCertificates(dir, append(sent, padding))
	return chain, err
}

// paddingCertificate has the size asked for, or a byte or two more where DER's
// length fields skip that size.
func paddingCertificate(size int) ([]byte, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	// RFC 5612 sets this enterprise number aside for examples.
	example := asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 32473, 1}
	// Random filling stays as long under certificate compression.
	filling := make([]byte, size)
	if _, err := rand.Read(filling); err != nil {
		return nil, err
	}
	for length := max(size-leastPadding, 0); ; {
		template := &x509.Certificate{
			SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "padding"},
			NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
			ExtraExtensions: []pkix.Extension{{Id: example, Value: filling[:length]}},
		}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		if err != nil || len(der) >= size {
			return der, err
		}
		length += max((size-len(der))/2, 1)
	}
}

// shortenChain sends only the first few intermediates. The client is given the
// others, so that it still verifies the chain.
func shortenChain(dir string, chain stack.Credentials, keep int) (stack.Credentials, error) {
	sent, err := certificatesIn(chain.Intermediates)
	if err != nil {
		return chain, err
	}
	if chain.Intermediates, err = writeCertificates(dir, sent[:keep]); err != nil || chain.Root == "" {
		return chain, err
	}
	trusted, err := certificatesIn(chain.Root)
	if err != nil {
		return chain, err
	}
	chain.Root, err = writeCertificates(dir, slices.Concat(trusted, sent[keep:]))
	return chain, err
}

// certificatesIn reads a PEM file. An empty name holds none.
func certificatesIn(file string) (certificates [][]byte, err error) {
	if file == "" {
		return nil, nil
	}
	text, err := os.ReadFile(file)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		certificates = append(certificates, block.Bytes)
	}
	return certificates, err
}

// writeCertificates returns the name of a new PEM file, or "" for no certificates.
func writeCertificates(dir string, certificates [][]byte) (string, error) {
	if len(certificates) == 0 {
		return "", nil
	}
	file, err := os.CreateTemp(dir, "cliff-*.pem")
	if err != nil {
		return "", err
	}
	for _, der := range certificates {
		err = errors.Join(err, pem.Encode(file, &pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	return file.Name(), errors.Join(err, file.Close())
}
