package pki

import (
	"context"
	"crypto/sha3"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/cryptobyte"
	der "golang.org/x/crypto/cryptobyte/asn1"
)

var (
	oidSubjectKeyID   = asn1.ObjectIdentifier{2, 5, 29, 14}
	oidAuthorityKeyID = asn1.ObjectIdentifier{2, 5, 29, 35}
	oidSCTs           = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 11129, 2, 4, 2}

	versionTag    = der.Tag(0).ContextSpecific().Constructed()
	extensionsTag = der.Tag(3).ContextSpecific().Constructed()
)

// rewrite signs a certificate anew, with another public key and other extensions.
// The other fields of RFC 5280's TBSCertificate are copied byte for byte.
func rewrite(ctx context.Context, cert *x509.Certificate, public []byte, extensions []pkix.Extension, issuer Key) (*x509.Certificate, error) {
	algorithm, err := signatureIdentifier(issuer)
	if err != nil {
		return nil, err
	}
	encoded, err := asn1.Marshal(extensions)
	if err != nil {
		return nil, err
	}
	const signatureField, validityField, keyField = 1, 3, 5
	var fields [][]byte
	rest := cryptobyte.String(cert.RawTBSCertificate)
	whole := rest.ReadASN1(&rest, der.SEQUENCE) && rest.SkipOptionalASN1(versionTag)
	for whole && !rest.Empty() && !rest.PeekASN1Tag(extensionsTag) {
		var field cryptobyte.String
		whole = rest.ReadAnyASN1Element(&field, new(der.Tag))
		fields = append(fields, field)
	}
	if !whole || len(fields) <= keyField {
		return nil, errors.New("it is not DER")
	}
	fields[signatureField], fields[keyField] = algorithm, public
	// Users' clients mind the dates. The margin outlasts any sweep.
	if from, to := time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 7); cert.NotBefore.After(time.Now()) || cert.NotAfter.Before(to) {
		from, to = slices.MinFunc([]time.Time{from, cert.NotBefore}, time.Time.Compare), slices.MaxFunc([]time.Time{to, cert.NotAfter}, time.Time.Compare)
		if fields[validityField], err = asn1.Marshal(struct{ From, To time.Time }{from.UTC(), to.UTC()}); err != nil {
			return nil, err
		}
	}

	var signed, outer cryptobyte.Builder
	signed.AddASN1(der.SEQUENCE, func(b *cryptobyte.Builder) {
		if cert.Version > 1 || len(extensions) > 0 {
			b.AddASN1(versionTag, func(b *cryptobyte.Builder) { b.AddASN1Int64(2) })
		}
		b.AddBytes(slices.Concat(fields...))
		if len(extensions) > 0 {
			b.AddASN1(extensionsTag, func(b *cryptobyte.Builder) { b.AddBytes(encoded) })
		}
	})
	body := signed.BytesOrPanic() // only a length of 4 GiB fails
	signature, err := issuer.Sign(ctx, body)
	if err != nil {
		return nil, err
	}
	outer.AddASN1(der.SEQUENCE, func(b *cryptobyte.Builder) {
		b.AddBytes(body)
		b.AddBytes(algorithm)
		b.AddASN1BitString(signature)
	})
	return x509.ParseCertificate(outer.BytesOrPanic())
}

// renewExtensions copies a certificate's extensions, with identifiers for the
// new keys and, unless sctSignature is 0, SCT signatures of that length.
func renewExtensions(cert *x509.Certificate, subject, issuer Key, sctSignature int) (_ []pkix.Extension, err error) {
	extensions := slices.Clone(cert.Extensions)
	for i, extension := range extensions {
		value := slices.Clone(extension.Value)
		// The identifier is a part of value, and is overwritten there at the same length.
		rest, identifier := cryptobyte.String(value), cryptobyte.String(nil)
		switch {
		case extension.Id.Equal(oidSubjectKeyID) && rest.ReadASN1(&identifier, der.OCTET_STRING):
			copy(identifier, sha3.SumSHAKE256(subject.Public(), len(identifier)))
		case extension.Id.Equal(oidAuthorityKeyID) && rest.ReadASN1(&rest, der.SEQUENCE) && rest.ReadASN1(&identifier, der.Tag(0).ContextSpecific()):
			copy(identifier, sha3.SumSHAKE256(issuer.Public(), len(identifier)))
		case extension.Id.Equal(oidSCTs) && sctSignature > 0:
			if value, err = resizeSCTs(value, sctSignature); err != nil {
				return nil, err
			}
		}
		extensions[i].Value = value
	}
	return extensions, nil
}

// resizeSCTs gives each SCT of a list (RFC 6962, 3.2 and 3.3) a signature of so many random bytes.
func resizeSCTs(value cryptobyte.String, signature int) ([]byte, error) {
	const versionLogAndTime, algorithms = 1 + 32 + 8, 2
	var list cryptobyte.String
	whole := value.ReadASN1(&value, der.OCTET_STRING) && value.ReadUint16LengthPrefixed(&list)
	var resized cryptobyte.Builder
	resized.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
		for whole && !list.Empty() {
			var sct cryptobyte.String
			whole = list.ReadUint16LengthPrefixed(&sct)
			rest := sct
			whole = whole && rest.Skip(versionLogAndTime) && rest.ReadUint16LengthPrefixed(new(cryptobyte.String)) && rest.Skip(algorithms)
			b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
				b.AddBytes(sct[:len(sct)-len(rest)])
				b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(noise(signature)) })
			})
		}
	})
	encoded, err := resized.Bytes()
	if !whole {
		return nil, errors.New("its list of SCTs cannot be read")
	} else if err != nil {
		return nil, fmt.Errorf("a list of SCTs holds 65,535 bytes, too few for these with signatures of %d", signature)
	}
	return asn1.Marshal(encoded)
}
