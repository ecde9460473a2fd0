package pki

import (
	"cmp"
	"context"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"

	"github.com/pqlab/pqlab/lab/algorithm"
)

// Chain reads the certificates back from their files.
func (c Credentials) Chain() (chain Chain, err error) {
	read := func(file string) []*x509.Certificate {
		if file == "" {
			return nil
		}
		certs, failure := readCertificates(file)
		err = errors.Join(err, failure)
		return certs
	}
	chain = Chain{Sent: append(read(c.Cert), read(c.Intermediates)...), Trusted: read(c.Root)}
	return chain, err
}

// WithChain writes other certificates for the same key and name to a new folder in dir.
func (c Credentials) WithChain(dir string, chain Chain) (Credentials, error) {
	key, err := os.ReadFile(c.Key)
	if err == nil {
		dir, err = os.MkdirTemp(dir, "chain-")
	}
	if err != nil {
		return Credentials{}, err
	}
	return writeCredentials(dir, c.Name, chain, key)
}

// Reissue gives the chain an issuer's new keys, which it keeps in a new folder in dir.
// SCTs get signatures as long as sctAlgorithm's, unless that is "".
func (c Credentials) Reissue(ctx context.Context, issuer Issuer, dir string, algorithms []string, sctAlgorithm string) (Credentials, *Reissued, error) {
	chain, err := c.Chain()
	if err != nil {
		return Credentials{}, nil, err
	}
	change := Change{Keys: algorithms, SCTSignature: algorithm.SizeOf(sctAlgorithm).Signature}
	made, err := Reissue(ctx, chain, change, func(name string) (Key, error) { return newKey(ctx, issuer, dir, name) })
	if err != nil {
		return Credentials{}, nil, err
	}
	renewed, err := made.write(dir, c.Name)
	return renewed, made, err
}

func (r *Reissued) write(dir, name string) (Credentials, error) {
	key := r.LeafKey
	if standing, ok := key.(standIn); ok {
		key = standing.Key
	}
	return Credentials{Name: name, Key: key.(*keyFile).path}.WithChain(dir, r.Chain)
}

// keyFile is a Key. Go signs with it where it can, and otherwise its issuer.
type keyFile struct {
	path   string
	public []byte
	signer crypto.Signer
	issuer Issuer
}

// newKey takes the key of a self-signed certificate, which every issuer can make.
func newKey(ctx context.Context, issuer Issuer, dir, name string) (*keyFile, error) {
	dir, err := os.MkdirTemp(dir, "key-")
	if err != nil {
		return nil, err
	}
	holder, err := Make(ctx, issuer, dir, []string{name})
	if err != nil {
		return nil, err
	}
	certs, certErr := readCertificates(holder.Cert)
	private, err := readKey(holder.Key)
	if err = cmp.Or(certErr, err); err != nil {
		return nil, err
	}
	return &keyFile{holder.Key, certs[0].RawSubjectPublicKeyInfo, signerOf(private), issuer}, nil
}

// signerOf returns nil for an algorithm that Go lacks.
func signerOf(private *pem.Block) crypto.Signer {
	parsed, _ := x509.ParsePKCS8PrivateKey(private.Bytes)
	signer, _ := parsed.(crypto.Signer)
	return signer
}

func (k *keyFile) Public() []byte { return k.public }

func (k *keyFile) Sign(ctx context.Context, message []byte) ([]byte, error) {
	if tool, ok := k.issuer.(KeyTool); ok && k.signer == nil {
		return tool.Sign(ctx, k.path, message)
	}
	return Sign(k.signer, message)
}
