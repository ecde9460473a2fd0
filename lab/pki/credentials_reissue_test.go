package pki_test

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/openssl"
	"github.com/pqlab/pqlab/lab/pki"
	"github.com/pqlab/pqlab/lab/stack"
)

// OpenSSL itself judges the signatures and the key identifiers.
func TestReissuedChainsVerify(t *testing.T) {
	s := stacktest.OpenSSL(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	made, err := s.MakeCredentials(t.Context(), t.TempDir(), []string{"rsa2048", "P-256", "P-384"})
	check(err)
	lone, err := s.MakeCredentials(t.Context(), t.TempDir(), []string{"ed25519"})
	check(err)
	whole, err := made.Chain()
	check(err)
	stranger, err := lone.Chain()
	check(err)
	rootSent, err := made.WithChain(dir, pki.Chain{Sent: slices.Concat(whole.Sent[:1], whole.Trusted, whole.Sent[1:]), Trusted: slices.Concat(stranger.Sent, whole.Trusted)})
	check(err)
	rootless := made
	rootless.Root = ""

	for name, c := range map[string]struct {
		old        pki.Credentials
		algorithms []string
		// want has the keys of what is sent, and then of what is trusted.
		want string
	}{
		"throughout":   {made, []string{"mldsa44"}, "mldsa44 mldsa44 mldsa44"},
		"leaf only":    {made, []string{"mldsa44", ""}, "mldsa44 ecdsa-p256 ecdsa-p384"},
		"each its own": {made, []string{"ed25519", "rsa2048", "slhdsa-sha2-128f"}, "ed25519 rsa2048 slhdsa-sha2-128f"},
		"root sent":    {rootSent, []string{"mldsa65"}, "mldsa65 mldsa65 mldsa65 mldsa65"},
		"self-signed":  {lone, []string{"mldsa87"}, "mldsa87 mldsa87"},
		"no root":      {rootless, nil, "rsa2048 ecdsa-p256"},
	} {
		got, reissued, err := c.old.Reissue(t.Context(), s.Issuer(), dir, c.algorithms, "")
		check(err)
		old, err := c.old.Chain()
		check(err)
		var keys []string
		for _, cert := range slices.Concat(reissued.Sent, reissued.Trusted) {
			keys = append(keys, pki.KeyAlgorithm(cert))
		}
		if strings.Join(keys, " ") != c.want {
			t.Errorf("%s: got the keys %q, want %q", name, keys, c.want)
		}
		for i, cert := range reissued.Sent {
			if !sameButForKeys(cert, old.Sent[i]) {
				t.Errorf("%s: more than the key changed in certificate %d", name, i+1)
			}
		}
		_, err = pki.Import(t.Context(), s.Issuer(), t.TempDir(), got.Cert, got.Key, "")
		check(err)
		if got.Root == "" {
			if length := len(reissued.Sent[1].Signature); length < 96 || length > 104 {
				t.Errorf("%s: the unseen P-384 root signs with %d bytes", name, length)
			}
			continue
		}
		longer, err := reissued.PadLeaf(t.Context(), 1000)
		check(err)
		padded, err := got.WithChain(dir, longer)
		check(err)
		for _, files := range []pki.Credentials{got, padded} {
			args := []string{"-check_ss_sig", "-CAfile", files.Root}
			if files.Intermediates != "" {
				args = append(args, "-untrusted", files.Intermediates)
			}
			if _, err := s.Driver.(*openssl.Driver).Command("verify", append(args, files.Cert)...).Output(t.Context()); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}

	builtin, err := stack.Find("go")
	check(err)
	_, _, err = made.Reissue(t.Context(), builtin.Issuer(), dir, []string{"P-256"}, "P-256")
	check(err)
	_, _, err = made.Reissue(t.Context(), builtin.Issuer(), dir, []string{"mldsa44"}, "")
	if lacking, ok := errors.AsType[*endpoint.UnsupportedError](err); !ok || lacking.Reason != "stack go has no mldsa44 certificates" {
		t.Errorf("ML-DSA on the go stack gives %v", err)
	}
}

func sameButForKeys(a, b *x509.Certificate) bool {
	return bytes.Equal(a.RawSubject, b.RawSubject) && bytes.Equal(a.RawIssuer, b.RawIssuer) && a.SerialNumber.Cmp(b.SerialNumber) == 0 &&
		a.NotBefore.Equal(b.NotBefore) && a.NotAfter.Equal(b.NotAfter) &&
		slices.EqualFunc(a.Extensions, b.Extensions, func(x, y pkix.Extension) bool {
			identifier := x.Id.String() == "2.5.29.14" || x.Id.String() == "2.5.29.35"
			return x.Id.Equal(y.Id) && x.Critical == y.Critical && len(x.Value) == len(y.Value) && bytes.Equal(x.Value, y.Value) != identifier
		})
}
