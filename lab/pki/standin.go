package pki

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"slices"

	"github.com/pqlab/pqlab/lab/algorithm"
)

// standInAlgorithm is small, is in every stack, and always signs to the same length.
const standInAlgorithm = "ed25519"

// standIn is a working key whose certificates are padded to the size that another algorithm's would have.
type standIn struct {
	Key
	size algorithm.Size
}

// dummy has the sizes of an algorithm, and nothing else of it.
type dummy algorithm.Size

// oidDummy is unassigned, and as long as the identifiers of NIST's signatures.
var oidDummy = asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 3, 127}

func (d dummy) Public() []byte {
	public, _ := asn1.Marshal(struct { // it has no value that can fail
		Algorithm pkix.AlgorithmIdentifier
		Key       asn1.BitString
	}{pkix.AlgorithmIdentifier{Algorithm: oidDummy}, asn1.BitString{Bytes: noise(d.Key), BitLength: 8 * d.Key}})
	return public
}

func (d dummy) Sign(context.Context, []byte) ([]byte, error) { return noise(d.Signature), nil }

// imitated is a key with the sizes that k stands for.
func imitated(k Key) Key {
	if s, ok := k.(standIn); ok {
		return dummy(s.size)
	}
	return k
}

// paddedTo is rewrite with one more extension, which brings the certificate to a size.
// A size that leaves no room for an extension adds none.
func paddedTo(ctx context.Context, size int, cert *x509.Certificate, public []byte, extensions []pkix.Extension, issuer Key) (*x509.Certificate, error) {
	const framing, passes = 24, 3 // each pass corrects for the length fields that the last one grew
	made, err := rewrite(ctx, cert, public, extensions, issuer)
	if err != nil || size-len(made.Raw) <= framing {
		return made, err
	}
	for length, pass := -framing, 0; err == nil && pass < passes && len(made.Raw) != size; pass++ {
		length = max(length+size-len(made.Raw), 0)
		made, err = rewrite(ctx, cert, public, append(slices.Clip(extensions), pkix.Extension{Id: oidPadding, Value: noise(length)}), issuer)
	}
	return made, err
}
