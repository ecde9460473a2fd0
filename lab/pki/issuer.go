package pki

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/pqlab/pqlab/lab/algorithm"
)

const serverName = "localhost"

// Issuer makes keys and certificates. Its chains may meet any stack that can read
// their keys: oqs-provider, for one, cannot read the ML-DSA keys of OpenSSL 3.5.
type Issuer interface {
	// CheckKey says why it cannot make a kind of key, or returns nil.
	CheckKey(algorithm.Key) error
	// Issue writes a new key and then its certificate, and returns the commands that
	// did it, if any. A self-signed certificate is its own parent.
	Issue(ctx context.Context, cert, parent Certificate) (commands [][]string, err error)
}

// KeyTool is an Issuer that can use keys which Go cannot read.
type KeyTool interface {
	// PublicKey returns a key file's SubjectPublicKeyInfo.
	PublicKey(ctx context.Context, keyFile string) ([]byte, error)
	// Sign is Key.Sign for a key file.
	Sign(ctx context.Context, keyFile string, message []byte) ([]byte, error)
}

// Certificate is one link of a chain that is to be made.
type Certificate struct {
	Key               algorithm.Key
	Subject           string
	IsCA              bool
	CertFile, KeyFile string
}

// Leaf plans a certificate for localhost in dir.
func Leaf(dir string, key algorithm.Key) Certificate { return plan(dir, "leaf", serverName, key) }

func plan(dir, role, subject string, key algorithm.Key) Certificate {
	stem := filepath.Join(dir, role)
	return Certificate{Key: key, Subject: subject, IsCA: role != "leaf", CertFile: stem + ".pem", KeyFile: stem + ".key"}
}

// Make makes keys and certificates in dir, which should hold no other chain. The
// chain names their algorithms, leaf first and root last; a single one gives a
// self-signed leaf. The leaf is for localhost.
func Make(ctx context.Context, issuer Issuer, dir string, chain []string) (made Credentials, err error) {
	if len(chain) == 0 {
		return made, errors.New("a chain needs at least one certificate algorithm")
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return made, err
	}
	certs, last := make([]Certificate, len(chain)), len(chain)-1
	var intermediates []string
	for i, spelling := range chain {
		key, err := algorithm.FindKey(spelling)
		if err = cmp.Or(err, issuer.CheckKey(key)); err != nil {
			return made, err
		}
		switch role := fmt.Sprint("intermediate", i); i {
		case 0:
			certs[i] = Leaf(dir, key)
		case last:
			certs[i] = plan(dir, "root", "pqlab root", key)
		default:
			certs[i] = plan(dir, role, "pqlab "+role, key)
			intermediates = append(intermediates, certs[i].CertFile)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return made, err
	}
	made = Credentials{Cert: certs[0].CertFile, Key: certs[0].KeyFile, Root: certs[last].CertFile}
	for i, cert := range slices.Backward(certs) {
		commands, err := issuer.Issue(ctx, cert, certs[min(i+1, last)])
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return Credentials{}, fmt.Errorf("make a %s certificate: %w", cert.Key.Name, err)
		}
		made.Commands = append(made.Commands, commands...)
	}
	if intermediates != nil {
		made.Intermediates = filepath.Join(dir, "intermediates.pem")
		err = Concatenate(made.Intermediates, 0o644, intermediates...)
	}
	return made, err
}
