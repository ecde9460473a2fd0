package stack

import (
	"context"
	"crypto"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"

	"github.com/pqlab/pqlab/lab/pki"
)

// Chain reads the certificates back from their files.
func (c Credentials) Chain() (chain pki.Chain, err error) {
	read := func(file string) []*x509.Certificate {
		if file == "" {
			return nil
		}
		certs, failure := readCertificates(file)
		err = errors.Join(err, failure)
		return certs
	}
	chain = pki.Chain{Sent: append(read(c.Cert), read(c.Intermediates)...), Trusted: read(c.Root)}
	return chain, err
}

// WithChain writes other certificates for the same key and name to a new folder in dir.
func (c Credentials) WithChain(dir string, chain pki.Chain) (Credentials, error) {
	key, err := os.ReadFile(c.Key)
	if err == nil {
		dir, err = os.MkdirTemp(dir, "chain-")
	}
	if err != nil {
		return Credentials{}, err
	}
	return writeCredentials(dir, c.Name, chain, key)
}

// Reissue is pki.Reissue with this stack's keys, which it keeps in a new folder in dir.
// SCTs get signatures as long as sctAlgorithm's, unless that is "".
func (s *Stack) Reissue(ctx context.Context, dir string, old Credentials, algorithms []string, sctAlgorithm string) (Credentials, *pki.Reissued, error) {
	chain, err := old.Chain()
	if err != nil {
		return Credentials{}, nil, err
	}
	change := pki.Change{Keys: algorithms}
	if sctAlgorithm != "" {
		var signature []byte
		log, err := s.newKey(ctx, dir, sctAlgorithm)
		if err == nil {
			signature, err = log.Sign(ctx, []byte("an SCT"))
		}
		if err != nil {
			return Credentials{}, nil, err
		}
		change.SCTSignature = len(signature)
	}
	made, err := pki.Reissue(ctx, chain, change, func(algorithm string) (pki.Key, error) { return s.newKey(ctx, dir, algorithm) })
	if err != nil {
		return Credentials{}, nil, err
	}
	renewed, err := Credentials{Name: old.Name, Key: made.LeafKey.(*keyFile).path}.WithChain(dir, made.Chain)
	return renewed, made, err
}

// keyFile is a pki.Key. Go signs with it where it can, and otherwise OpenSSL.
type keyFile struct {
	path    string
	public  []byte
	signer  crypto.Signer
	openssl *openssl
}

// newKey takes the key of a self-signed certificate, which every stack can make.
func (s *Stack) newKey(ctx context.Context, dir, algorithm string) (*keyFile, error) {
	k, err := findKeyType(algorithm)
	if err != nil {
		return nil, err
	}
	if err := s.checkKeyType(k, false); err != nil {
		return nil, err
	}
	if dir, err = os.MkdirTemp(dir, "key-"); err != nil {
		return nil, err
	}
	holder := certificate{keyType: k, subject: serverName, stem: filepath.Join(dir, "key")}
	if _, err := s.issue(ctx, holder, holder); err != nil {
		return nil, err
	}
	certs, err := readCertificates(holder.certFile())
	if err != nil {
		return nil, err
	}
	private, err := readKey(holder.keyFile())
	if err != nil {
		return nil, err
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(private.Bytes) // nil for an algorithm that Go lacks
	signer, _ := parsed.(crypto.Signer)
	return &keyFile{holder.keyFile(), certs[0].RawSubjectPublicKeyInfo, signer, s.openssl}, nil
}

func (k *keyFile) Public() []byte { return k.public }

func (k *keyFile) Sign(ctx context.Context, message []byte) ([]byte, error) {
	if k.signer != nil {
		return pki.Sign(k.signer, message)
	}
	// pkeyutl must know the message's length beforehand, so a pipe will not do.
	file, err := os.CreateTemp(filepath.Dir(k.path), "message-")
	if err != nil {
		return nil, err
	}
	_, err = file.Write(message)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	signature, err := k.openssl.command("pkeyutl", "-sign", "-rawin", "-inkey", k.path, "-in", file.Name()).output(ctx)
	return []byte(signature), err
}
