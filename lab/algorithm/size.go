package algorithm

import (
	"slices"
	"strconv"
	"strings"
)

// Size is how many bytes an algorithm's public key and signature take.
type Size struct{ Key, Signature int }

// Words for a re-issued chain that name no algorithm.
const (
	// Same keeps a key's algorithm.
	Same = "same"
	// Merkle is a landmark-relative Merkle Tree Certificate: a leaf with a proof in place of its signature.
	Merkle = "merkle"
	// MerkleProof is that proof's length, from draft-ietf-plants-merkle-tree-certs.
	MerkleProof = 736
)

// unserved are what a chain can be re-issued with, although no stack has them.
var unserved = []Key{
	{Name: Same},
	{Name: Merkle, aliases: []string{"mtc"}},
	{Name: "falcon512", aliases: []string{"fndsa512", "fndsa", "falcon"}},
	{Name: "mldsa65-p256", aliases: []string{"composite", "mldsa65ecdsap256"}},
}

// sizes are from FIPS 204 and 205, Falcon's specification and draft-ietf-lamps-pq-composite-sigs.
// ECDSA's signatures vary by a byte or two.
var sizes = map[string]Size{
	"ecdsa-p256": {65, 71}, "ecdsa-p384": {97, 103}, "ecdsa-p521": {133, 138}, "ed25519": {32, 64}, "ed448": {57, 114},
	"mldsa44": {1312, 2420}, "mldsa65": {1952, 3309}, "mldsa87": {2592, 4627},
	"128s": {32, 7856}, "128f": {32, 17088}, "192s": {48, 16224}, "192f": {48, 35664}, "256s": {64, 29792}, "256f": {64, 49856},
	"falcon512": {897, 666}, "mldsa65-p256": {2017, 3381},
}

// SizeOf takes a canonical name, or RSA of any length. It is zero for another.
func SizeOf(name string) Size {
	if bits, err := strconv.Atoi(strings.TrimPrefix(name, "rsa")); err == nil {
		const exponentAndFraming = 16
		return Size{bits/8 + exponentAndFraming, bits / 8}
	}
	return sizes[strings.TrimPrefix(strings.TrimPrefix(name, "slhdsa-sha2-"), "slhdsa-shake-")]
}

// CanonicalReissue is CanonicalCert for a re-issued chain, which can also have what no stack serves.
func CanonicalReissue(spelling string) (string, error) {
	k, err := lookUp("certificate algorithm", spelling, slices.Concat(unserved, Keys))
	return k.Name, err
}

// Hybrid returns the group that adds a classical key share to a pure ML-KEM one, and that share's length.
func Hybrid(pure string) (group string, extra int) {
	switch pure {
	case "MLKEM768":
		return "X25519MLKEM768", sizes["ed25519"].Key
	case "MLKEM1024":
		return "SecP384r1MLKEM1024", sizes["ecdsa-p384"].Key
	}
	return "", 0
}
