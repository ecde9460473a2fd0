package tlsmsg

import (
	"bytes"
	"crypto/x509/pkix"
	"encoding/asn1"

	"golang.org/x/crypto/cryptobyte"
	der "golang.org/x/crypto/cryptobyte/asn1"

	"github.com/pqlab/pqlab/capture/fact"
)

const maxChain = 16

// readChain lists the certificates of a Certificate message.
func readChain(body cryptobyte.String, tls13 bool) []fact.Certificate {
	var context, raw, extensions cryptobyte.String
	if (tls13 && !body.ReadUint8LengthPrefixed(&context)) || !body.Skip(3) {
		return nil
	}
	var chain []fact.Certificate
	for len(chain) < maxChain && body.ReadUint24LengthPrefixed(&raw) {
		chain = append(chain, readCertificate(raw))
		if tls13 && !body.ReadUint16LengthPrefixed(&extensions) {
			break
		}
	}
	return chain
}

// readCertificate walks the DER itself, because crypto/x509 does not name
// post-quantum algorithms and refuses many certificates that servers do send.
func readCertificate(raw cryptobyte.String) fact.Certificate {
	certificate := fact.Certificate{Bytes: len(raw)}
	var whole, signed, signature, subject, keyInfo, key cryptobyte.String
	if !raw.ReadASN1(&whole, der.SEQUENCE) || !whole.ReadASN1(&signed, der.SEQUENCE) ||
		!signed.SkipOptionalASN1(der.Tag(0).Constructed().ContextSpecific()) || !signed.SkipASN1(der.INTEGER) ||
		!signed.ReadASN1(&signature, der.SEQUENCE) || !signed.SkipASN1(der.SEQUENCE) || !signed.SkipASN1(der.SEQUENCE) ||
		!signed.ReadASN1Element(&subject, der.SEQUENCE) || !signed.ReadASN1(&keyInfo, der.SEQUENCE) ||
		!keyInfo.ReadASN1(&key, der.SEQUENCE) {
		return certificate
	}
	certificate.Signature, certificate.Key = readAlgorithm(signature), readAlgorithm(key)
	var signatureValue cryptobyte.String
	if whole.SkipASN1(der.SEQUENCE) && whole.ReadASN1(&signatureValue, der.BIT_STRING) {
		const usualSCTSignature = 71
		certificate.SCTs = countSCTs(signed)
		certificate.KeyBytes, certificate.SignatureBytes = len(keyInfo), len(signatureValue)+certificate.SCTs*usualSCTSignature
	}
	var name pkix.RDNSequence
	if _, err := asn1.Unmarshal(subject, &name); err == nil {
		certificate.Subject = printable([]byte(name.String()))
	}
	return certificate
}

// sctExtension is the encoded identifier 1.3.6.1.4.1.11129.2.4.2, of RFC 6962.
var sctExtension = []byte("\x06\x0a\x2b\x06\x01\x04\x01\xd6\x79\x02\x04\x02")

func countSCTs(extensions []byte) (count int) {
	_, after, _ := bytes.Cut(extensions, sctExtension)
	var value, list cryptobyte.String
	whole := (*cryptobyte.String)(&after).ReadASN1(&value, der.OCTET_STRING) && value.ReadASN1(&list, der.OCTET_STRING) && list.ReadUint16LengthPrefixed(&list)
	for whole && list.ReadUint16LengthPrefixed(new(cryptobyte.String)) {
		count++
	}
	return count
}

func readAlgorithm(identifier cryptobyte.String) string {
	var oid asn1.ObjectIdentifier
	if !identifier.ReadASN1ObjectIdentifier(&oid) {
		return ""
	}
	if name, known := algorithmNames[oid.String()]; known {
		return name
	}
	return printable([]byte(oid.String()))
}
