package pki

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
)

// Credentials are the PEM files of one certificate chain.
type Credentials struct {
	Cert, Key string
	// Intermediates is what the server sends after Cert, or "" if nothing.
	Intermediates string
	// Root is what the client trusts. For a self-signed leaf it equals Cert.
	Root string
	// Name is a host name that the leaf is for. Empty means localhost.
	Name string
	// Commands made the files.
	Commands [][]string
}

// Presented lists the files that endpoints read, after the folder that holds them.
// The issuers' keys are not among them.
func (c Credentials) Presented() []string {
	if c.Cert == "" {
		return nil
	}
	return []string{filepath.Dir(c.Cert), c.Cert, c.Key, c.Intermediates, c.Root}
}

// Concatenate joins files into one. It skips an empty name.
func Concatenate(path string, mode os.FileMode, sources ...string) error {
	var all []byte
	for _, source := range sources {
		if source == "" {
			continue
		}
		data, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		all = append(all, data...)
	}
	return os.WriteFile(path, all, mode)
}

func writeCredentials(dir, name string, chain Chain, key []byte) (Credentials, error) {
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
func (c Credentials) ServerName() string { return cmp.Or(c.Name, serverName) }
