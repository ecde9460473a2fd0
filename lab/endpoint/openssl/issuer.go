package openssl

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/pki"
)

// requestConfig replaces the host's openssl.cnf, whose extensions would
// change the certificate's size and so the number of segments.
const requestConfig = `[req]
distinguished_name = subject
[subject]
[ca]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
`

// Issuer is the program itself.
func (o *Driver) Issuer() pki.Issuer { return o }

// Issue runs `openssl req` and, below a root, `openssl x509`.
func (o *Driver) Issue(ctx context.Context, cert, parent pki.Certificate) (ran [][]string, err error) {
	config := filepath.Join(filepath.Dir(cert.CertFile), "request.cnf")
	if err := os.WriteFile(config, []byte(requestConfig), 0o644); err != nil {
		return nil, err
	}
	for _, command := range o.issueCommands(cert, parent, config) {
		if _, err := command.Output(ctx); err != nil {
			return nil, err
		}
		ran = append(ran, command.Argv)
	}
	return ran, nil
}

func (o *Driver) issueCommands(cert, issuer pki.Certificate, config string) []endpoint.Command {
	request := append(o.newKeyArgs(cert.Key), "-nodes", "-config", config, "-subj", "/CN="+cert.Subject, "-keyout", cert.KeyFile)
	sign := []string{"-days", "365", "-out", cert.CertFile}
	if cert.IsCA {
		sign = append(sign, "-extensions", "ca")
	}
	if cert.CertFile == issuer.CertFile {
		return []endpoint.Command{o.Command("req", append(append(request, "-x509"), sign...)...)}
	}
	if cert.IsCA {
		sign = append(sign, "-extfile", config)
	}
	csr := strings.TrimSuffix(cert.CertFile, ".pem") + ".csr"
	return []endpoint.Command{
		o.Command("req", append(request, "-new", "-out", csr)...),
		o.Command("x509", append(sign, "-req", "-in", csr, "-CA", issuer.CertFile, "-CAkey", issuer.KeyFile, "-CAcreateserial")...),
	}
}

// newKeyArgs are the options with which `openssl req` makes a key.
func (o *Driver) newKeyArgs(k algorithm.Key) []string {
	switch k.Family {
	case algorithm.RSA:
		return []string{"-newkey", "rsa:" + k.Parameter}
	case algorithm.ECDSA:
		return []string{"-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:" + k.Parameter}
	default:
		return []string{"-newkey", o.signatureAlgorithm(k)}
	}
}

// PublicKey runs `openssl pkey`.
func (o *Driver) PublicKey(ctx context.Context, keyFile string) ([]byte, error) {
	text, err := o.Command("pkey", "-in", keyFile, "-pubout").Output(ctx)
	public, _ := pem.Decode([]byte(text))
	if err != nil || public == nil {
		return nil, errors.Join(fmt.Errorf("stack %s cannot read it; use a stack that has its algorithm, such as openssl-3.5.0", o.Name), ctx.Err())
	}
	return public.Bytes, nil
}

// Sign runs `openssl pkeyutl`, which must know the message's length beforehand, so a pipe will not do.
func (o *Driver) Sign(ctx context.Context, keyFile string, message []byte) ([]byte, error) {
	file, err := os.CreateTemp(filepath.Dir(keyFile), "message-")
	if err != nil {
		return nil, err
	}
	_, err = file.Write(message)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	signature, err := o.Command("pkeyutl", "-sign", "-rawin", "-inkey", keyFile, "-in", file.Name()).Output(ctx)
	return []byte(signature), err
}
