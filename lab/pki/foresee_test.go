package pki_test

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint/gotls"
	"github.com/pqlab/pqlab/lab/pki"
)

func sure[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// classicalServer has no ML-DSA, whichever Go built it.
type classicalServer struct{ gotls.Driver }

func (s classicalServer) Issuer() pki.Issuer              { return s }
func (s classicalServer) CheckLeaf(k algorithm.Key) error { return s.CheckKey(k) }
func (s classicalServer) CheckKey(k algorithm.Key) error {
	if k.Family == algorithm.MLDSA {
		return os.ErrInvalid
	}
	return s.Driver.CheckKey(k)
}

func threeCertificates(t *testing.T) pki.Chain {
	made := sure[pki.Credentials](t)(pki.Make(t.Context(), gotls.Driver{}, t.TempDir(), []string{"ed25519", "ed25519", "rsa2048"}))
	return sure[pki.Chain](t)(made.Chain())
}

// onWire is what a chain adds to a handshake: its certificates, and the leaf's signature.
func onWire(t *testing.T, server pki.Server, old pki.Chain, algorithms ...string) (bytes int, standsIn bool) {
	made, standsIn, err := pki.Foresee(t.Context(), server, t.TempDir(), old, algorithms, 0)
	chain := sure[pki.Chain](t)(sure[pki.Credentials](t)(made, err).Chain())
	for _, cert := range chain.Sent {
		bytes += len(cert.Raw)
	}
	return bytes + algorithm.SizeOf(pki.KeyAlgorithm(chain.Sent[0])).Signature, standsIn
}

func TestStandInsHaveTheSizeOfRealChains(t *testing.T) {
	old := pki.Chain{Sent: threeCertificates(t).Sent}
	for _, algorithms := range [][]string{{"mldsa44"}, {"mldsa44", "same"}, {"mldsa87"}, {"same", "mldsa65"}} {
		issued, unreal := onWire(t, stacktest.OpenSSL(t), old, algorithms...)
		imitated, standsIn := onWire(t, classicalServer{}, old, algorithms...)
		if unreal || !standsIn || imitated != issued {
			t.Errorf("%v: %d bytes (stand-in %v), and OpenSSL's has %d (stand-in %v)", algorithms, imitated, standsIn, issued, unreal)
		}
	}
	// A Merkle Tree Certificate is the leaf, with a proof in place of Ed25519's 64 bytes and an identifier 6 bytes longer.
	leaf, _ := onWire(t, stacktest.OpenSSL(t), pki.Chain{Sent: old.Sent[:1]}, "mldsa44", "same")
	if got, standsIn := onWire(t, stacktest.OpenSSL(t), old, "merkle"); !standsIn || got < leaf+736-64 || got > leaf+736-64+16 {
		t.Errorf("merkle has %d bytes (stand-in %v), and the bare leaf %d", got, standsIn, leaf)
	}
}

func TestForeseenChainVerifiesTodayWithoutItsRoot(t *testing.T) {
	old := pki.Chain{Sent: threeCertificates(t).Sent}
	old.Sent[0].NotBefore, old.Sent[0].NotAfter = time.Now().AddDate(-2, 0, 0), time.Now().AddDate(-1, 0, 0)
	made, _, err := pki.Foresee(t.Context(), gotls.Driver{}, t.TempDir(), old, []string{"same"}, 0)
	chain := sure[pki.Chain](t)(sure[pki.Credentials](t)(made, err).Chain())
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AddCert(chain.Trusted[0])
	options.Intermediates.AddCert(chain.Sent[1])
	if _, err := chain.Sent[0].Verify(options); err != nil || pki.KeyAlgorithm(chain.Trusted[0]) != "rsa2048" || len(chain.Sent[1].Raw) != len(old.Sent[1].Raw) {
		t.Errorf("%v; the root is %s, and the intermediate went from %d to %d bytes", err, pki.KeyAlgorithm(chain.Trusted[0]), len(old.Sent[1].Raw), len(chain.Sent[1].Raw))
	}
}

func TestChainsAsDelivered(t *testing.T) {
	whole, other := threeCertificates(t), threeCertificates(t)
	leaf, middle, root := whole.Sent[0], whole.Sent[1], whole.Trusted[0]
	read := func(certs ...*x509.Certificate) (pki.Chain, error) {
		var text []byte
		for _, cert := range certs {
			text = append(append(text, "subject=words between\n"...), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
		}
		file := filepath.Join(t.TempDir(), "chain.pem")
		sure[bool](t)(true, os.WriteFile(file, text, 0o600))
		return pki.ReadDelivered(file, "")
	}
	for _, order := range [][]*x509.Certificate{{leaf, middle}, {middle, leaf}, {root, middle, leaf}, {leaf, root, middle}, {leaf, leaf, middle, root}} {
		chain := sure[pki.Chain](t)(read(order...))
		if !slices.EqualFunc(chain.Sent, whole.Sent, (*x509.Certificate).Equal) || slices.Contains(order, root) != (len(chain.Trusted) == 1) {
			t.Errorf("of %d certificates, %d are sent and %d trusted, or the order is wrong", len(order), len(chain.Sent), len(chain.Trusted))
		}
	}
	for words, certs := range map[string][]*x509.Certificate{"only certificates of CAs": {middle, root}, "certificates of 2 servers": {leaf, middle, other.Sent[0]}} {
		if _, err := read(certs...); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
