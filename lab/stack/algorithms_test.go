package stack

import (
	"strings"
	"testing"

	"github.com/pqlab/pqlab/lab/algorithm"
)

func TestSpellings(t *testing.T) {
	for _, kind := range []struct {
		canonical func(string) (string, error)
		accepted  map[string]string
		refused   map[string]string // to what the error says
	}{
		{
			algorithm.CanonicalGroup,
			map[string]string{"ML-KEM-768": "MLKEM768", "mlkem768": "MLKEM768", " x25519_mlkem768 ": "X25519MLKEM768", "X25519+ML-KEM-768": "X25519MLKEM768", "prime256v1": "P-256", "ML\u2011KEM\u20111024": "MLKEM1024"},
			map[string]string{"MLKEM786": "did you mean MLKEM768", "X25519Kyber768": "draft", "": "use one of X25519", "X25519:P-256": "two groups", "X25519:MLKEM768": "two groups", "x25519 / ML-KEM-768": "two groups"},
		},
		{
			algorithm.CanonicalCert,
			map[string]string{"rsa:2048": "rsa2048", "P-256": "ecdsa-p256", "ECDSA P-384": "ecdsa-p384", "ML-DSA-65": "mldsa65", "SLH-DSA-SHA2-128f": "slhdsa-sha2-128f"},
			map[string]string{"rsa": "rsa2048, rsa3072", "mldsa66": "did you mean mldsa65", "dilithium3": "draft"},
		},
		{
			CanonicalName,
			map[string]string{"OpenSSL 3.5.0": "openssl-3.5.0", "openssl=3.4.1+OQS": "openssl-3.4.1+oqs", "Go": "go", "NGINX": "nginx", "nginx=1.28.0": "nginx-1.28.0", "My_Build": "my_build"},
			map[string]string{"../x": "not a stack name", "": "not a stack name", "-rf": "not a stack name", "nginx.": "full stop", "go+oqs": "only into OpenSSL", "nginx+oqs": "use nginx"},
		},
	} {
		for spelling, want := range kind.accepted {
			if got, err := kind.canonical(spelling); got != want || err != nil {
				t.Errorf("%q gives %q, %v; want %q", spelling, got, err, want)
			}
		}
		for spelling, want := range kind.refused {
			if _, err := kind.canonical(spelling); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q gives error %v; want one with %q", spelling, err, want)
			}
		}
	}
}
