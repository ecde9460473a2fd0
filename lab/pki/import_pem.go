package pki

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	pemBoundary = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 #.]+-----`)
	// pemDebris is what remains of a block that cannot be decoded: a boundary, whole
	// or not, or the base64 of a long DER sequence. A NUL shows DER or UTF-16 among the text.
	pemDebris = regexp.MustCompile(`(?m)\p{Pd}(BEGIN|END) |^-+B[EGIN]*$|^MI[A-Za-z0-9+/]{60}|\x00`)
	// holdsNoCertificate matches the labels of what else a server's files often hold.
	holdsNoCertificate = regexp.MustCompile(`(KEY|PARAMETERS|CRL|REQUEST|OCSP RESPONSE)$`)
)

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
	if !bytes.Contains(tidy, []byte("-----BEGIN ")) {
		return nil, der, nil
	}
	var between []byte
	for block, rest := pem.Decode(tidy); block != nil; block, rest = pem.Decode(rest) {
		read := tidy[:len(tidy)-len(rest)]
		blocks, between, tidy = append(blocks, block), append(between, read[:bytes.LastIndex(read, []byte("-----BEGIN "))]...), rest
	}
	if pemDebris.Match(append(between, bytes.TrimRight(tidy, "\x00\n")...)) {
		return nil, nil, errors.New("a PEM block in it is damaged or cut short, or is joined to a file that is not PEM; copy the file again, with every part as PEM")
	}
	return blocks, nil, nil
}

// readCertificates returns every certificate of a file, in order, or fails.
func readCertificates(path string) (certs []*x509.Certificate, err error) {
	blocks, der, err := readBlocks(path)
	if err != nil {
		return nil, err
	}
	const remedy = "give X.509 certificates or PKCS #7 as PEM or DER (`openssl pkcs12` unpacks a .p12 or .pfx)"
	if certs, err = unpackCertificates(der, false); err != nil {
		return nil, fmt.Errorf("%w; %s", err, remedy)
	}
	for i, block := range blocks {
		held, err := unpackCertificates(block.Bytes, block.Type == "TRUSTED CERTIFICATE")
		if len(held) == 0 && !holdsNoCertificate.MatchString(block.Type) {
			return nil, fmt.Errorf("PEM block %d (%q): %w; %s", i+1, block.Type, cmp.Or(err, errors.New("it holds no certificate")), remedy)
		}
		certs = append(certs, held...)
	}
	if len(certs) == 0 && slices.ContainsFunc(blocks, isPrivateKey) {
		return nil, errors.New("it holds no certificate, only a private key; give the file with your certificates, which is often called fullchain.pem")
	} else if len(certs) == 0 {
		return nil, errors.New("it holds no certificate; " + remedy)
	}
	return certs, nil
}

// unpackCertificates reads certificates, bare or in PKCS #7. OpenSSL's trust settings may follow a lone one.
func unpackCertificates(der []byte, trustSettings bool) ([]*x509.Certificate, error) {
	var bundle struct {
		Type   asn1.ObjectIdentifier
		Signed struct {
			Version          int
			Digests, Content asn1.RawValue
			Certificates     asn1.RawValue `asn1:"optional,tag:0"`
		} `asn1:"explicit,tag:0"`
	}
	var first asn1.RawValue
	if rest, err := asn1.Unmarshal(der, &bundle); err == nil {
		der = slices.Concat(bundle.Signed.Certificates.Bytes, rest)
	} else if _, err := asn1.Unmarshal(der, &first); err == nil && trustSettings {
		der = first.FullBytes
	}
	return x509.ParseCertificates(der)
}

func encodeCertificates(certs []*x509.Certificate) (text []byte) {
	for _, cert := range certs {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return text
}

func isPrivateKey(b *pem.Block) bool { return strings.HasSuffix(b.Type, "PRIVATE KEY") }

// readKey returns a file's first private key, labelled by what it holds.
func readKey(path string) (*pem.Block, error) {
	blocks, der, err := readBlocks(path)
	if err != nil {
		return nil, err
	}
	encrypted := errors.New("it is encrypted; write a plain copy with `openssl pkey -in KEY -out plain.key`")
	if at := slices.IndexFunc(blocks, isPrivateKey); at >= 0 {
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
