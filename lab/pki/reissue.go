package pki

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/lab/algorithm"
)

// Chain is what a server sends, leaf first, and what its client trusts, if anything.
type Chain struct{ Sent, Trusted []*x509.Certificate }

// Change says how a re-issued chain differs. Its zero value changes no size.
type Change struct {
	// Keys has the algorithm of each sent certificate's key. The last stands for
	// all further keys, the root's too, and "" keeps a key's algorithm. A
	// certificate's signature follows its issuer's key.
	Keys []string
	// SCTSignature is the length of each embedded SCT's signature, or 0 to keep it.
	SCTSignature int
	// merkle gives the leaf the size of a Merkle Tree Certificate, and spare comes off a leaf that is padded.
	merkle bool
	spare  int
}

// Reissued is a chain with new keys.
type Reissued struct {
	Chain
	LeafKey    Key
	leafIssuer Key
}

// Reissue gives every certificate a new key and signature, and keeps all else:
// names, serial numbers, extensions and order. Key identifiers follow their keys,
// and dates stretch to include today. Of the trusted certificates, it returns those that bear on the sent ones.
func Reissue(ctx context.Context, old Chain, change Change, newKey func(name string) (Key, error)) (*Reissued, error) {
	// A cross-signed root shares its key with the trusted one, and must go on doing so.
	keys := map[string]Key{}
	replace := func(identity string, position int, present string) (key Key, err error) {
		if keys[identity] != nil {
			return keys[identity], nil
		}
		if len(change.Keys) > 0 {
			present = cmp.Or(change.Keys[min(position, len(change.Keys)-1)], present)
		}
		if present == "" {
			return nil, fmt.Errorf("key %d of the chain has an unknown algorithm", position+1)
		}
		keys[identity], err = newKey(present)
		return keys[identity], err
	}
	all := slices.Concat(old.Sent, old.bearing())
	subjectKeys := make([]Key, len(all))
	for i, cert := range all {
		var err error
		if subjectKeys[i], err = replace(string(cert.RawSubjectPublicKeyInfo), i, KeyAlgorithm(cert)); err != nil {
			return nil, err
		}
	}
	made, renewed := &Reissued{LeafKey: subjectKeys[0]}, make([]*x509.Certificate, len(all))
	for i, cert := range all {
		// A client knows a trusted certificate by all its bytes, and few algorithms sign alike twice.
		if first := slices.IndexFunc(all, cert.Equal); first < i {
			renewed[i] = renewed[first]
			continue
		}
		var issuer Key
		var err error
		if issued(cert, cert) {
			issuer = subjectKeys[i]
		} else if at := slices.IndexFunc(all, func(c *x509.Certificate) bool { return issued(c, cert) }); at >= 0 {
			issuer = subjectKeys[at]
		} else if issuer, err = replace(string(cert.RawIssuer), len(all), issuerAlgorithm(cert)); err != nil {
			return nil, err
		}
		renewed[i], err = change.apply(ctx, cert, subjectKeys[i], issuer, i == 0)
		if err != nil {
			return nil, fmt.Errorf("certificate %d: %w", i+1, err)
		}
		if i == 0 {
			made.leafIssuer = issuer
		}
	}
	made.Sent, made.Trusted = slices.Clip(renewed[:len(old.Sent)]), renewed[len(old.Sent):]
	return made, nil
}

// apply re-issues one certificate.
func (c Change) apply(ctx context.Context, cert *x509.Certificate, subject, issuer Key, isLeaf bool) (*x509.Certificate, error) {
	extensions, err := renewExtensions(cert, subject, issuer, c.SCTSignature)
	if err != nil {
		return nil, err
	}
	if c.Keys != nil {
		// A stand-in's padding was for the algorithms that it had.
		extensions = slices.DeleteFunc(extensions, func(e pkix.Extension) bool { return e.Id.Equal(oidPadding) })
	}
	signer := imitated(issuer)
	if isLeaf && c.merkle {
		signer = dummy{Signature: algorithm.MerkleProof}
		extensions = slices.DeleteFunc(extensions, func(e pkix.Extension) bool { return e.Id.Equal(oidSCTs) })
	}
	model, err := rewrite(ctx, cert, imitated(subject).Public(), extensions, signer)
	standing, subjectStandsIn := subject.(standIn)
	if err != nil || !subjectStandsIn && signer == issuer {
		return model, err
	}
	size := len(model.Raw)
	if isLeaf {
		size -= c.spare
	}
	if isLeaf && subjectStandsIn {
		// The leaf's key also signs the handshake.
		size += standing.size.Signature - algorithm.SizeOf(standInAlgorithm).Signature
	}
	return paddedTo(ctx, size, cert, subject.Public(), extensions, issuer)
}

// bearing picks, from what may be a whole bundle of roots, those that are sent or stand above one that is.
func (c Chain) bearing() []*x509.Certificate {
	reached := slices.Clone(c.Sent)
	for i := 0; i < len(reached); i++ {
		for _, trusted := range c.Trusted {
			if (issued(trusted, reached[i]) || trusted.Equal(reached[i])) && !slices.ContainsFunc(reached[len(c.Sent):], trusted.Equal) {
				reached = append(reached, trusted)
			}
		}
	}
	return reached[len(c.Sent):]
}

// issued goes by names and key identifiers, as Go cannot check every kind of signature.
func issued(issuer, cert *x509.Certificate) bool {
	return strings.EqualFold(issuer.Subject.String(), cert.Issuer.String()) &&
		(len(issuer.SubjectKeyId) == 0 || len(cert.AuthorityKeyId) == 0 || bytes.Equal(issuer.SubjectKeyId, cert.AuthorityKeyId))
}
