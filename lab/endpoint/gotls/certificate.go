package gotls

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"time"

	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/pki"
)

var keyMakers = map[string]func() (crypto.Signer, error){
	"rsa2048":    func() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, 2048) },
	"rsa3072":    func() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, 3072) },
	"rsa4096":    func() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, 4096) },
	"ecdsa-p256": func() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) },
	"ecdsa-p384": func() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P384(), rand.Reader) },
	"ecdsa-p521": func() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P521(), rand.Reader) },
	"ed25519": func() (crypto.Signer, error) {
		_, key, err := ed25519.GenerateKey(rand.Reader)
		return key, err
	},
}

// Issuer is crypto/x509, whose keys every stack can read.
func (d Driver) Issuer() pki.Issuer { return d }

// CheckKey passes RSA, ECDSA and Ed25519, and from Go 1.27 ML-DSA.
func (Driver) CheckKey(k algorithm.Key) error {
	switch {
	case keyMakers[k.Name] != nil:
		return nil
	case k.Family == algorithm.MLDSA:
		return endpoint.Lacks(Name, k.Name+" certificates", useNativeOrNewer)
	}
	return endpoint.Lacks(Name, k.Name+" certificates", endpoint.UseNative)
}

// Issue runs no command.
func (d Driver) Issue(_ context.Context, c, parent pki.Certificate) ([][]string, error) {
	if err := d.CheckKey(c.Key); err != nil {
		return nil, err
	}
	return nil, issue(c, parent)
}

func issue(c, parent pki.Certificate) error {
	key, err := keyMakers[c.Key.Name]()
	if err != nil {
		return err
	}
	now := time.Now()
	template := &x509.Certificate{Subject: pkix.Name{CommonName: c.Subject}, NotBefore: now, NotAfter: now.AddDate(1, 0, 0)}
	if c.IsCA {
		template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
	}
	issuer := tls.Certificate{Leaf: template, PrivateKey: key}
	if parent.CertFile != c.CertFile {
		if issuer, err = tls.LoadX509KeyPair(parent.CertFile, parent.KeyFile); err != nil {
			return err
		}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600); err != nil {
		return err
	}
	return os.WriteFile(c.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o644)
}
