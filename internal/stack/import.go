package stack

import (
	"bytes"
	"context"
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
	made := Credentials{Name: hostName(certs[0])}
	errs := []error{os.MkdirAll(dir, 0o700)}
	write := func(name string, data []byte) string {
		if len(data) == 0 {
			return ""
		}
		path := filepath.Join(dir, name)
		errs = append(errs, os.WriteFile(path, data, 0o600))
		return path
	}
	made.Cert, made.Key = write("leaf.pem", encodeCertificates(certs[:1])), write("leaf.key", pem.EncodeToMemory(private))
	made.Intermediates, made.Root = write("intermediates.pem", encodeCertificates(certs[1:])), write("root.pem", encodeCertificates(roots))
	if err := errors.Join(errs...); err != nil {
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

var pemBoundary = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 ]+-----`)

// readBlocks returns a file's PEM blocks or, if it has none, its bytes.
func readBlocks(path string) (blocks []*pem.Block, der []byte, err error) {
	const largest = 8 << 20
	file, err := os.Open(path)
	if err == nil {
		der, err = io.ReadAll(io.LimitReader(file, largest+1))
		_ = file.Close() // only read from
	}
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return nil, nil, failed.Err // the caller names the file
	} else if err != nil {
		return nil, nil, err
	} else if len(der) > largest {
		return nil, nil, errors.New("it is over 8 MiB, too large for certificates or a key")
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), der) // what is not text has no blocks
	// pem.Decode passes in silence over a block that is indented, or joined to the last.
	var tidy []byte
	for line := range bytes.Lines(bytes.ReplaceAll(pemBoundary.ReplaceAll(text, []byte("\n$0\n")), []byte("\r"), []byte("\n"))) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			tidy = append(append(tidy, line...), '\n')
		}
	}
	for block, rest := pem.Decode(tidy); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if len(blocks) < bytes.Count(tidy, []byte("-----BEGIN ")) {
		return nil, nil, errors.New("a PEM block in it is damaged or cut short; copy the file again")
	}
	if len(blocks) > 0 {
		der = nil
	}
	return blocks, der, nil
}

func readCertificates(path string) ([]*x509.Certificate, error) {
	blocks, der, err := readBlocks(path)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		if block.Type == "CERTIFICATE" {
			der = append(der, block.Bytes...)
		}
	}
	const remedy = "give X.509 certificates as PEM or DER (`openssl pkcs12` and `openssl pkcs7` unpack a bundle)"
	certs, err := x509.ParseCertificates(der)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, remedy)
	} else if len(certs) == 0 {
		return nil, errors.New("it holds no certificate; " + remedy)
	}
	return certs, nil
}

func encodeCertificates(certs []*x509.Certificate) (text []byte) {
	for _, cert := range certs {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return text
}

// readKey returns a file's first private key, labelled by what it holds.
func readKey(path string) (*pem.Block, error) {
	blocks, der, err := readBlocks(path)
	if err != nil {
		return nil, err
	}
	encrypted := errors.New("it is encrypted; write a plain copy with `openssl pkey -in KEY -out plain.key`")
	if at := slices.IndexFunc(blocks, func(b *pem.Block) bool { return strings.HasSuffix(b.Type, "PRIVATE KEY") }); at >= 0 {
		if der = blocks[at].Bytes; strings.Contains(blocks[at].Headers["Proc-Type"], "ENCRYPTED") {
			return nil, encrypted
		}
	}
	// PKCS #8 has these two forms, whatever the algorithm.
	var sealed struct {
		Cipher pkix.AlgorithmIdentifier
		Data   []byte
	}
	var plain struct {
		Version   int
		Algorithm pkix.AlgorithmIdentifier
		Key       []byte
	}
	if _, err := asn1.Unmarshal(der, &sealed); err == nil {
		return nil, encrypted
	} else if _, err := asn1.Unmarshal(der, &plain); err == nil {
		return &pem.Block{Type: "PRIVATE KEY", Bytes: der}, nil
	}
	var key any
	if key, err = x509.ParsePKCS1PrivateKey(der); err != nil {
		key, err = x509.ParseECPrivateKey(der)
	}
	if err != nil {
		return nil, errors.New("it holds no private key that can be read; give one as PEM or DER (`openssl pkey` converts a key, and `openssl pkcs12` unpacks a bundle)")
	}
	der, err = x509.MarshalPKCS8PrivateKey(key)
	return &pem.Block{Type: "PRIVATE KEY", Bytes: der}, err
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
