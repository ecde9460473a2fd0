package pki

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
)

// mostDelivered is far more certificates than a server sends, and far fewer than a bundle of roots has.
const mostDelivered = 16

// ReadDelivered reads a chain as a CA hands it over: in any order, and with its
// root or without. A root is trusted and not sent. rootFile may be "".
func ReadDelivered(file, rootFile string) (chain Chain, err error) {
	certs, err := readCertificates(file)
	if err == nil {
		chain, err = arrange(certs)
	}
	if err != nil {
		return chain, fmt.Errorf("chain %s: %w", file, err)
	} else if rootFile == "" {
		return chain, nil
	}
	roots, err := readCertificates(rootFile)
	if chain.Trusted = append(chain.Trusted, roots...); err != nil {
		return chain, fmt.Errorf("root %s: %w", rootFile, err)
	}
	return chain, nil
}

// SelfSigned reports whether a certificate is its own issuer.
func SelfSigned(cert *x509.Certificate) bool { return issued(cert, cert) }

func arrange(all []*x509.Certificate) (chain Chain, err error) {
	if len(all) > mostDelivered {
		return chain, fmt.Errorf("it holds %d certificates, too many for one server's chain; give the file that your server sends", len(all))
	}
	var certs, leaves []*x509.Certificate
	for _, cert := range all {
		if !slices.ContainsFunc(certs, cert.Equal) {
			certs = append(certs, cert)
		}
	}
	for _, cert := range certs {
		// `openssl req -x509` marks a server's own certificate as a CA's, but gives it no key usage.
		serves := !cert.IsCA || len(cert.DNSNames) > 0 || SelfSigned(cert) && cert.KeyUsage&x509.KeyUsageCertSign == 0
		if serves && !slices.ContainsFunc(certs, func(other *x509.Certificate) bool { return other != cert && !SelfSigned(other) && issued(cert, other) }) {
			leaves = append(leaves, cert)
		}
	}
	switch len(leaves) {
	case 0:
		return chain, errors.New("it holds only certificates of CAs; give the file that also has your server's own, which is often called fullchain.pem")
	case 1:
	default:
		return chain, fmt.Errorf("it holds the certificates of %d servers, among them %q and %q; give a file with one chain", len(leaves), leaves[0].Subject, leaves[1].Subject)
	}
	rest := slices.DeleteFunc(certs, leaves[0].Equal)
	for chain.Sent = leaves; len(rest) > 0; {
		// One that signs nothing here may be a second path, which a server sends too.
		at := max(slices.IndexFunc(rest, func(c *x509.Certificate) bool { return issued(c, chain.Sent[len(chain.Sent)-1]) }), 0)
		if SelfSigned(rest[at]) {
			chain.Trusted = append(chain.Trusted, rest[at])
		} else {
			chain.Sent = append(chain.Sent, rest[at])
		}
		rest = slices.Delete(rest, at, at+1)
	}
	return chain, nil
}
