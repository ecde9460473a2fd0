package gotls

import (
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

// HasKeyType reports whether Issue can make that kind of key.
func HasKeyType(name string) bool { return keyMakers[name] != nil }

// Certificate asks for a new key and its certificate.
type Certificate struct {
	KeyType, Subject  string
	IsCA              bool
	CertFile, KeyFile string
	// For a self-signed certificate these are CertFile and KeyFile.
	IssuerCertFile, IssuerKeyFile string
}

// Issue writes the key and the certificate. HasKeyType must hold.
func Issue(c Certificate) error {
	key, err := keyMakers[c.KeyType]()
	if err != nil {
		return err
	}
	now := time.Now()
	template := &x509.Certificate{Subject: pkix.Name{CommonName: c.Subject}, NotBefore: now, NotAfter: now.AddDate(1, 0, 0)}
	if c.IsCA {
		template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
	}
	issuer := tls.Certificate{Leaf: template, PrivateKey: key}
	if c.IssuerCertFile != c.CertFile {
		if issuer, err = tls.LoadX509KeyPair(c.IssuerCertFile, c.IssuerKeyFile); err != nil {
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
