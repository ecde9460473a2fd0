package pki

import (
	"bytes"
	"context"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
)

// Import copies a user's own files into dir as PEM. Each may be PEM
// or DER. The chain is what the server sends, leaf first, and root may be "".
// A key that Go cannot read, such as ML-DSA, is checked by a reader that is a
// KeyTool; any other leaves such a key to the server that loads it.
func Import(ctx context.Context, reader Issuer, dir, chain, key, root string) (Credentials, error) {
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
	made, err := writeCredentials(dir, hostName(certs[0]), Chain{Sent: certs, Trusted: roots}, pem.EncodeToMemory(private))
	if err != nil {
		return Credentials{}, err
	}
	owns, err := keyMatcher(ctx, reader, private, made.Key)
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
func keyMatcher(ctx context.Context, reader Issuer, private *pem.Block, file string) (func(*x509.Certificate) bool, error) {
	if signer := signerOf(private); signer != nil {
		public, ok := signer.Public().(interface{ Equal(crypto.PublicKey) bool })
		return func(c *x509.Certificate) bool { return ok && public.Equal(c.PublicKey) }, nil
	}
	tool, ok := reader.(KeyTool)
	if !ok {
		return func(c *x509.Certificate) bool { return c.PublicKey == nil }, nil
	}
	public, err := tool.PublicKey(ctx, file)
	return func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubjectPublicKeyInfo, public) }, err
}
