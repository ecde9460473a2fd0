package stack

import (
	"net/netip"
	"strings"
	"testing"
)

func TestSpellings(t *testing.T) {
	for _, kind := range []struct {
		canonical func(string) (string, error)
		accepted  map[string]string
		refused   map[string]string // to what the error says
	}{
		{
			CanonicalGroup,
			map[string]string{"ML-KEM-768": "MLKEM768", "mlkem768": "MLKEM768", " x25519_mlkem768 ": "X25519MLKEM768", "X25519+ML-KEM-768": "X25519MLKEM768", "prime256v1": "P-256", "ML\u2011KEM\u20111024": "MLKEM1024"},
			map[string]string{"MLKEM786": "did you mean MLKEM768", "X25519Kyber768": "draft", "": "use one of X25519", "X25519:P-256": "two groups", "X25519:MLKEM768": "two groups", "x25519 / ML-KEM-768": "two groups"},
		},
		{
			CanonicalCert,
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

func TestEverySpellingMeansOneAlgorithm(t *testing.T) {
	for _, g := range groups {
		for _, spelling := range g.spellings() {
			if got := groupID(spelling); got != g.id {
				t.Errorf("%q gives group %d, want %d", spelling, got, g.id)
			}
		}
	}
	for _, k := range keyTypes {
		for _, spelling := range k.spellings() {
			if got, _ := CanonicalCert(spelling); got != k.name {
				t.Errorf("%q gives %q, want %q", spelling, got, k.name)
			}
		}
	}
}

func TestKnownGaps(t *testing.T) {
	plain := func(version string) *Stack { return &Stack{Name: "s", openssl: &openssl{version: version}} }
	old := plain("3.0.19")
	old.openssl.provider.path = providerFile
	for _, c := range []struct {
		stack       *Stack
		group, cert string
		want        string
	}{
		{&Stack{Name: goName}, "MLKEM768", "rsa2048", "no group MLKEM768"},
		{&Stack{Name: goName}, "X25519", "mldsa65", "no mldsa65 certificates"},
		{plain("3.4.1"), "X25519MLKEM768", "rsa2048", "+oqs"},
		{plain("3.4.1"), "X25519", "mldsa65", "+oqs"},
		{old, "mlkem768", "mldsa65", "OpenSSL 3.2"},
		{plain("3.10.0"), "MLKEM768", "slhdsa-sha2-128f", "chain: [mldsa65, slhdsa-sha2-128f]"},
	} {
		_, err := c.stack.planChain("", []string{c.cert})
		if err == nil {
			_, err = c.stack.Client(Endpoint{Group: c.group, Addr: netip.MustParseAddrPort("127.0.0.1:4433")})
		}
		if !isError[*UnsupportedError](err, c.want) {
			t.Errorf("%s with %s: got %v, want an UnsupportedError with %q", c.group, c.cert, err, c.want)
		}
	}
}
