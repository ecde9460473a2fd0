// Package algorithm names the key-exchange groups and the certificates' key algorithms.
package algorithm

import (
	"fmt"
	"strings"

	"github.com/xrash/smetrics"
)

// A Group is a TLS key-exchange group.
type Group struct {
	Name        string
	ID          uint16
	PostQuantum bool
	aliases     []string
}

var groups = []Group{
	{"X25519", 29, false, []string{"curve25519"}},
	{"X448", 30, false, []string{"curve448"}},
	{"P-256", 23, false, []string{"secp256r1", "prime256v1", "nistp256", "curvep256"}},
	{"P-384", 24, false, []string{"secp384r1", "nistp384", "curvep384"}},
	{"P-521", 25, false, []string{"secp521r1", "nistp521", "curvep521"}},
	{"MLKEM512", 512, true, nil},
	{"MLKEM768", 513, true, nil},
	{"MLKEM1024", 514, true, nil},
	{"X25519MLKEM768", 4588, true, []string{"mlkem768x25519"}},
	// Not oqs-provider's p256_mlkem768: that name once meant another code point.
	{"SecP256r1MLKEM768", 4587, true, nil},
	{"SecP384r1MLKEM1024", 4589, true, nil},
	{"ffdhe2048", 256, false, nil},
	{"ffdhe3072", 257, false, nil},
	{"ffdhe4096", 258, false, nil},
	{"ffdhe6144", 259, false, nil},
	{"ffdhe8192", 260, false, nil},
}

// Family is the kind of a signature algorithm.
type Family int

// The families.
const (
	RSA Family = iota
	ECDSA
	EdDSA
	MLDSA
	SLHDSA
)

// A Key is the algorithm of a certificate's key.
type Key struct {
	Name   string
	Family Family
	// Parameter is OpenSSL 3.5's word for the size, the curve or the parameter set.
	Parameter string
	aliases   []string
}

// Keys lists the algorithms of certificates' keys.
var Keys = append([]Key{
	{"rsa2048", RSA, "2048", nil},
	{"rsa3072", RSA, "3072", nil},
	{"rsa4096", RSA, "4096", nil},
	ecdsaKeyType("256", "prime256v1"),
	ecdsaKeyType("384"),
	ecdsaKeyType("521"),
	{"ed25519", EdDSA, "ED25519", nil},
	{"ed448", EdDSA, "ED448", nil},
	{"mldsa44", MLDSA, "ML-DSA-44", nil},
	{"mldsa65", MLDSA, "ML-DSA-65", nil},
	{"mldsa87", MLDSA, "ML-DSA-87", nil},
}, slhdsaKeyTypes()...)

func ecdsaKeyType(bits string, curves ...string) Key {
	aliases := []string{"ecdsa" + bits}
	for _, curve := range append(curves, "p"+bits, "secp"+bits+"r1", "nistp"+bits) {
		aliases = append(aliases, curve, "ec"+curve, "ecdsa"+curve)
	}
	return Key{"ecdsa-p" + bits, ECDSA, "P-" + bits, aliases}
}

func slhdsaKeyTypes() (types []Key) {
	for _, hash := range []string{"sha2", "shake"} {
		for _, size := range []string{"128s", "128f", "192s", "192f", "256s", "256f"} {
			types = append(types, Key{
				Name:      "slhdsa-" + hash + "-" + size,
				Family:    SLHDSA,
				Parameter: "SLH-DSA-" + strings.ToUpper(hash) + "-" + size,
			})
		}
	}
	return types
}

func (g Group) spellings() []string { return append([]string{g.Name}, g.aliases...) }
func (k Key) spellings() []string   { return append([]string{k.Name}, k.aliases...) }

// CanonicalGroup returns pqlab's name for a key-exchange group written in any
// usual way: "ML-KEM-768" and "mlkem768" both give "MLKEM768".
func CanonicalGroup(spelling string) (string, error) {
	// To OpenSSL, X25519:MLKEM768 is a choice of two groups, and not their hybrid.
	if i := strings.IndexAny(spelling, ":/"); i >= 0 && isGroup(spelling[:i]) && isGroup(spelling[i+1:]) {
		return "", fmt.Errorf("%q lists two groups, and a configuration has one; give each its own, or write a hybrid as one word, such as X25519MLKEM768", spelling)
	}
	g, err := FindGroup(spelling)
	return g.Name, err
}

// CanonicalCert returns pqlab's name for a certificate's key algorithm written
// in any usual way: "rsa:2048" gives "rsa2048" and "P-256" gives "ecdsa-p256".
func CanonicalCert(spelling string) (string, error) {
	k, err := FindKey(spelling)
	return k.Name, err
}

// FindGroup looks a group up by any of its spellings.
func FindGroup(spelling string) (Group, error) { return lookUp("group", spelling, groups) }

// FindKey looks a key algorithm up by any of its spellings.
func FindKey(spelling string) (Key, error) {
	return lookUp("certificate algorithm", spelling, Keys)
}

func lookUp[T interface{ spellings() []string }](kind, spelling string, table []T) (T, error) {
	const longest, maxTypos = 64, 2
	folded := Fold(spelling)
	folded = folded[:min(len(folded), longest)]
	var names, nearest []string
	fewest := maxTypos
	for _, entry := range table {
		name, typos := entry.spellings()[0], longest
		for _, known := range entry.spellings() {
			typos = min(typos, smetrics.WagnerFischer(folded, Fold(known), 1, 1, 1))
		}
		switch {
		case typos == 0:
			return entry, nil
		case typos < fewest:
			fewest, nearest = typos, []string{name}
		case typos == fewest:
			nearest = append(nearest, name)
		}
		names = append(names, name)
	}
	var none T
	switch {
	case strings.Contains(folded, "kyber") || strings.Contains(folded, "dilithium") || strings.Contains(folded, "sphincs"):
		return none, fmt.Errorf("%s %q is a draft that differs from the standard on the wire; use one of %s", kind, spelling, strings.Join(names, ", "))
	case len(nearest) > 0:
		return none, fmt.Errorf("unknown %s %q; did you mean %s?", kind, spelling, strings.Join(nearest, " or "))
	}
	return none, fmt.Errorf("unknown %s %q; use one of %s", kind, spelling, strings.Join(names, ", "))
}

// Fold drops what varies between spellings of one algorithm: case and separators.
func Fold(spelling string) string {
	return strings.Map(func(r rune) rune {
		// Text copied from a paper brings its own hyphens and spaces.
		if strings.ContainsRune("-_:+/ \t\u00a0\u2010\u2011\u2013", r) {
			return -1
		}
		return r
	}, strings.ToLower(spelling))
}

func isGroup(spelling string) bool {
	_, err := FindGroup(spelling)
	return err == nil
}
