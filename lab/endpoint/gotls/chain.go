package gotls

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
)

// Chain is the PEM files with which one end proves who it is.
type Chain struct {
	Cert, Key     string
	Intermediates string `json:",omitempty"`
}

func (c Chain) load() (tls.Certificate, error) {
	chain, err := c.read()
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := os.ReadFile(c.Key)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(chain, key)
}

func (c Chain) read() ([]byte, error) {
	leaf, err := os.ReadFile(c.Cert)
	if err != nil || c.Intermediates == "" {
		return leaf, err
	}
	rest, err := os.ReadFile(c.Intermediates)
	return append(leaf, rest...), err
}

// Foreign reports whether crypto/tls lacks the algorithm of the leaf's key, or of
// a signature in the chain. A file that cannot be read fails later, where it is used.
func (c Chain) Foreign() (key, signature bool) {
	data, _ := c.read()
	for leaf := true; ; leaf = false {
		var block *pem.Block
		if block, data = pem.Decode(data); block == nil {
			return key, signature
		}
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			key = key || leaf && certificate.PublicKeyAlgorithm == x509.UnknownPublicKeyAlgorithm
			signature = signature || certificate.SignatureAlgorithm == x509.UnknownSignatureAlgorithm
		}
	}
}

// loadRoots reads a file of certificates, or without one the system's.
func loadRoots(file string) (*x509.CertPool, error) {
	if file == "" {
		return x509.SystemCertPool()
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s holds no certificate that Go can read", file)
	}
	return roots, nil
}

// verify checks the chain of the server with that name, or without one of a client.
func verify(chain []*x509.Certificate, roots *x509.CertPool, name string) error {
	leaf := chain[0]
	// The leaf is made last, so the whole chain was valid then, whatever the clock did since.
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), CurrentTime: leaf.NotBefore}
	if name == "" {
		options.KeyUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	} else if len(leaf.DNSNames) > 0 || leaf.Subject.CommonName != name {
		options.DNSName = name
	}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := leaf.Verify(options); err != nil {
		return fmt.Errorf("certificate verify failed: %w", err)
	}
	return nil
}
