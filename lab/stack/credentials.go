package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pqlab/pqlab/lab/stack/internal/gotls"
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
	// Commands made the files. The go stack runs none.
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

const (
	serverName = "localhost"
	validDays  = "365"
	// requestConfig replaces the host's openssl.cnf, whose extensions would
	// change the certificate's size and so the number of segments.
	requestConfig = `[req]
distinguished_name = subject
[subject]
[ca]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
`
)

// A certificate is one link of a chain. Its files are stem.pem and stem.key.
type certificate struct {
	keyType
	subject, stem string
	isCA          bool
}

func (c certificate) certFile() string { return c.stem + ".pem" }
func (c certificate) keyFile() string  { return c.stem + ".key" }

// MakeCredentials makes keys and certificates in dir, which should hold no
// other chain. The chain names their algorithms, leaf first and root last; a
// single one gives a self-signed leaf. The leaf is for localhost.
func (s *Stack) MakeCredentials(ctx context.Context, dir string, chain []string) (Credentials, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Credentials{}, err
	}
	certs, err := s.planChain(dir, chain)
	if err != nil {
		return Credentials{}, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Credentials{}, err
	}
	last := len(certs) - 1
	made := Credentials{Cert: certs[0].certFile(), Key: certs[0].keyFile(), Root: certs[last].certFile()}
	for i := last; i >= 0; i-- {
		commands, err := s.issue(ctx, certs[i], certs[min(i+1, last)])
		if err != nil {
			return Credentials{}, fmt.Errorf("stack %s: make a %s certificate: %w", s.Name, certs[i].name, err)
		}
		made.Commands = append(made.Commands, commands...)
	}
	if last > 1 {
		made.Intermediates = filepath.Join(dir, "intermediates.pem")
		var files []string
		for _, cert := range certs[1:last] {
			files = append(files, cert.certFile())
		}
		if err := Concatenate(made.Intermediates, 0o644, files...); err != nil {
			return Credentials{}, err
		}
	}
	return made, nil
}

func (s *Stack) planChain(dir string, chain []string) ([]certificate, error) {
	if len(chain) == 0 {
		return nil, errors.New("a chain needs at least one certificate algorithm")
	}
	certs := make([]certificate, len(chain))
	for i, spelling := range chain {
		k, err := findKeyType(spelling)
		if err != nil {
			return nil, err
		}
		if err := s.checkKeyType(k, i == 0); err != nil {
			return nil, err
		}
		role := fmt.Sprintf("intermediate%d", i)
		if i == len(chain)-1 {
			role = "root"
		}
		subject := "pqlab " + role
		if i == 0 {
			role, subject = "leaf", serverName
		}
		certs[i] = certificate{keyType: k, subject: subject, stem: filepath.Join(dir, role), isCA: i > 0}
	}
	return certs, nil
}

// issue makes a key and its certificate, and returns the commands that did it.
func (s *Stack) issue(ctx context.Context, cert, issuer certificate) ([][]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if s.openssl == nil {
		if !gotls.HasKeyType(cert.name) {
			return nil, s.lacks(cert.name+" keys", useNative)
		}
		return nil, gotls.Issue(gotls.Certificate{
			KeyType: cert.name, Subject: cert.subject, IsCA: cert.isCA,
			CertFile: cert.certFile(), KeyFile: cert.keyFile(),
			IssuerCertFile: issuer.certFile(), IssuerKeyFile: issuer.keyFile(),
		})
	}
	config := filepath.Join(filepath.Dir(cert.stem), "request.cnf")
	if err := os.WriteFile(config, []byte(requestConfig), 0o644); err != nil {
		return nil, err
	}
	var ran [][]string
	for _, command := range s.openssl.issueCommands(cert, issuer, config) {
		if _, err := command.output(ctx); err != nil {
			return nil, err
		}
		ran = append(ran, command.Argv)
	}
	return ran, nil
}

func (o *openssl) issueCommands(cert, issuer certificate, config string) []Command {
	request := append(o.newKeyArgs(cert.keyType), "-nodes", "-config", config, "-subj", "/CN="+cert.subject, "-keyout", cert.keyFile())
	sign := []string{"-days", validDays, "-out", cert.certFile()}
	if cert.isCA {
		sign = append(sign, "-extensions", "ca")
	}
	if cert.stem == issuer.stem {
		return []Command{o.command("req", append(append(request, "-x509"), sign...)...)}
	}
	if cert.isCA {
		sign = append(sign, "-extfile", config)
	}
	csr := cert.stem + ".csr"
	return []Command{
		o.command("req", append(request, "-new", "-out", csr)...),
		o.command("x509", append(sign, "-req", "-in", csr, "-CA", issuer.certFile(), "-CAkey", issuer.keyFile(), "-CAcreateserial")...),
	}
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
