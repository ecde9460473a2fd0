package stack

import (
	"bytes"
	"context"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/pqlab/pqlab/lab/pki"
)

// ImportCredentials copies a user's own files into dir as PEM. Each may be PEM
// or DER. The chain is what the server sends, leaf first, and root may be "".
// A key that Go cannot read, such as ML-DSA, is checked by the stack's OpenSSL;
// the go stack leaves such a key to the server that loads it.
func (s *Stack) ImportCredentials(ctx context.Context, dir, chain, key, root string) (Credentials, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Credentials{}, err
	}
	certs, err := readCertificates(chain)
	if err != nil {
		return Credentials{}, fmt.Errorf("chain %s: %w", chain, err)
	}
	private, err := readKey(key)
	if err != nil {
		return Credentials{}, fmt.Errorf("key %s: %w", key, err)
	}
	var roots []*x509.Certificate
	if root != "" {
		if roots, err = readCertificates(root); err != nil {
			return Credentials{}, fmt.Errorf("root %s: %w", root, err)
		}
	}
	made, err := writeCredentials(dir, hostName(certs[0]), pki.Chain{Sent: certs, Trusted: roots}, pem.EncodeToMemory(private))
	if err != nil {
		return Credentials{}, err
	}
	owns, err := s.keyMatcher(ctx, private, made.Key)
	if err != nil {
		return Credentials{}, fmt.Errorf("key %s: %w", key, err)
	}
	switch at := slices.IndexFunc(certs, owns); {
	case at < 0:
		return Credentials{}, fmt.Errorf("key %s does not match the first certificate of %s (%s); give the key that it was issued for", key, chain, certs[0].Subject)
	case at > 0:
		return Credentials{}, fmt.Errorf("key %s matches certificate %d of %s; put the leaf first", key, at+1, chain)
	case made.Name == "" && root != "":
		return Credentials{}, fmt.Errorf("chain %s: the leaf has no DNS name to verify; leave the root out", chain)
	}
	return made, nil
}

func writeCredentials(dir, name string, chain pki.Chain, key []byte) (Credentials, error) {
	errs := []error{os.MkdirAll(dir, 0o700)}
	write := func(file string, data []byte) string {
		if len(data) == 0 {
			return ""
		}
		path := filepath.Join(dir, file)
		errs = append(errs, os.WriteFile(path, data, 0o600))
		return path
	}
	made := Credentials{
		Name: name, Cert: write("leaf.pem", encodeCertificates(chain.Sent[:1])), Key: write("leaf.key", key),
		Intermediates: write("intermediates.pem", encodeCertificates(chain.Sent[1:])), Root: write("root.pem", encodeCertificates(chain.Trusted)),
	}
	return made, errors.Join(errs...)
}

// ServerName is the name that a client asks for and verifies.
func (c Credentials) ServerName() string {
	if c.Name == "" {
		return serverName
	}
	return c.Name
}

// ProgramDirs lists the folders of the stack's nginx and openssl, where it has them.
func (s *Stack) ProgramDirs() (dirs []string) {
	if s.nginx != nil {
		dirs = append(dirs, filepath.Dir(s.nginx.path))
	}
	if s.openssl != nil {
		dirs = append(dirs, filepath.Dir(s.openssl.path))
	}
	return dirs
}

var dnsName = regexp.MustCompile(`^(\*\.)?[\w.-]+$`)

// hostName picks a name that the leaf is valid for, or "".
func hostName(leaf *x509.Certificate) (name string) {
	names := leaf.DNSNames
	if len(names) == 0 {
		names = []string{leaf.Subject.CommonName}
	}
	for _, candidate := range names {
		switch {
		case !dnsName.MatchString(candidate):
		case candidate[0] != '*':
			return candidate
		case name == "":
			name = "www" + candidate[1:]
		}
	}
	return name
}

// keyMatcher returns a test of whether a certificate is for the key.
func (s *Stack) keyMatcher(ctx context.Context, private *pem.Block, file string) (func(*x509.Certificate) bool, error) {
	key, _ := x509.ParsePKCS8PrivateKey(private.Bytes) // nil for an algorithm that Go lacks
	if signer, ok := key.(crypto.Signer); ok {
		public, ok := signer.Public().(interface{ Equal(crypto.PublicKey) bool })
		return func(c *x509.Certificate) bool { return ok && public.Equal(c.PublicKey) }, nil
	}
	if s.openssl == nil {
		return func(c *x509.Certificate) bool { return c.PublicKey == nil }, nil
	}
	text, err := s.openssl.command("pkey", "-in", file, "-pubout").output(ctx)
	public, _ := pem.Decode([]byte(text))
	if err != nil || public == nil {
		return nil, errors.Join(fmt.Errorf("stack %s cannot read it; use a stack that has its algorithm, such as openssl-3.5.0", s.Name), ctx.Err())
	}
	return func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubjectPublicKeyInfo, public.Bytes) }, nil
}
