package stack

import (
	"fmt"
	"strings"

	"github.com/xrash/smetrics"
)

// A group is a TLS key-exchange group. Aliases are folded (see fold).
type group struct {
	name        string
	id          uint16
	postQuantum bool
	aliases     []string
}

var groups = []group{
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

type keyFamily int

const (
	familyRSA keyFamily = iota
	familyECDSA
	familyEdDSA
	familyMLDSA
	familySLHDSA
)

// A keyType is the algorithm of a certificate's key.
type keyType struct {
	name   string
	family keyFamily
	// parameter is OpenSSL 3.5's word for the size, the curve or the parameter set.
	parameter string
	aliases   []string
}

var keyTypes = append([]keyType{
	{"rsa2048", familyRSA, "2048", nil},
	{"rsa3072", familyRSA, "3072", nil},
	{"rsa4096", familyRSA, "4096", nil},
	ecdsaKeyType("256", "prime256v1"),
	ecdsaKeyType("384"),
	ecdsaKeyType("521"),
	{"ed25519", familyEdDSA, "ED25519", nil},
	{"ed448", familyEdDSA, "ED448", nil},
	{"mldsa44", familyMLDSA, "ML-DSA-44", nil},
	{"mldsa65", familyMLDSA, "ML-DSA-65", nil},
	{"mldsa87", familyMLDSA, "ML-DSA-87", nil},
}, slhdsaKeyTypes()...)

func ecdsaKeyType(bits string, curves ...string) keyType {
	aliases := []string{"ecdsa" + bits}
	for _, curve := range append(curves, "p"+bits, "secp"+bits+"r1", "nistp"+bits) {
		aliases = append(aliases, curve, "ec"+curve, "ecdsa"+curve)
	}
	return keyType{"ecdsa-p" + bits, familyECDSA, "P-" + bits, aliases}
}

func slhdsaKeyTypes() (types []keyType) {
	for _, hash := range []string{"sha2", "shake"} {
		for _, size := range []string{"128s", "128f", "192s", "192f", "256s", "256f"} {
			types = append(types, keyType{
				name:      "slhdsa-" + hash + "-" + size,
				family:    familySLHDSA,
				parameter: "SLH-DSA-" + strings.ToUpper(hash) + "-" + size,
			})
		}
	}
	return types
}

func (g group) spellings() []string   { return append([]string{g.name}, g.aliases...) }
func (k keyType) spellings() []string { return append([]string{k.name}, k.aliases...) }

// CanonicalGroup returns pqlab's name for a key-exchange group written in any
// usual way: "ML-KEM-768" and "mlkem768" both give "MLKEM768".
func CanonicalGroup(spelling string) (string, error) {
	// To OpenSSL, X25519:MLKEM768 is a choice of two groups, and not their hybrid.
	if i := strings.IndexAny(spelling, ":/"); i >= 0 && groupID(spelling[:i]) != 0 && groupID(spelling[i+1:]) != 0 {
		return "", fmt.Errorf("%q lists two groups, and a configuration has one; give each its own, or write a hybrid as one word, such as X25519MLKEM768", spelling)
	}
	g, err := findGroup(spelling)
	return g.name, err
}

// CanonicalCert returns pqlab's name for a certificate's key algorithm written
// in any usual way: "rsa:2048" gives "rsa2048" and "P-256" gives "ecdsa-p256".
func CanonicalCert(spelling string) (string, error) {
	k, err := findKeyType(spelling)
	return k.name, err
}

// groupID returns a group's TLS code point, or 0 if the group is unknown.
func groupID(canonical string) uint16 {
	g, _ := findGroup(canonical)
	return g.id
}

func findGroup(spelling string) (group, error) { return lookUp("group", spelling, groups) }

func findKeyType(spelling string) (keyType, error) {
	return lookUp("certificate algorithm", spelling, keyTypes)
}

func lookUp[T interface{ spellings() []string }](kind, spelling string, table []T) (T, error) {
	const longest, maxTypos = 64, 2
	folded := fold(spelling)
	folded = folded[:min(len(folded), longest)]
	var names, nearest []string
	fewest := maxTypos
	for _, entry := range table {
		name, typos := entry.spellings()[0], longest
		for _, known := range entry.spellings() {
			typos = min(typos, smetrics.WagnerFischer(folded, fold(known), 1, 1, 1))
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

// fold drops what varies between spellings of one algorithm: case and separators.
func fold(spelling string) string {
	return strings.Map(func(r rune) rune {
		// Text copied from a paper brings its own hyphens and spaces.
		if strings.ContainsRune("-_:+/ \t\u00a0\u2010\u2011\u2013", r) {
			return -1
		}
		return r
	}, strings.ToLower(spelling))
}
