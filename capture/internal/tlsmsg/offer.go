package tlsmsg

import (
	"crypto/tls"
	"encoding/binary"

	"github.com/pqlab/pqlab/capture/fact"
)

// What a code point is of, so that equal numbers in two lists mix apart.
const (
	asSuite = iota + 1
	asExtension
	asGroup
	asSignature
)

func isGREASE(id uint16) bool { return id&0x0f0f == 0x0a0a && id>>8 == id&0xff }

// mix scatters a code point. A sum of such is the same in any order, as browsers shuffle their extensions.
func mix(role uint32, id uint16) uint32 {
	if isGREASE(id) {
		return 0
	}
	const golden = 0x9e3779b1
	x := (role<<16 | uint32(id)) * golden
	x = (x ^ x>>15) * golden
	return x ^ x>>13
}

func mixAll(role uint32, list []byte) (sum uint32) {
	for ; len(list) >= 2; list = list[2:] {
		sum += mix(role, binary.BigEndian.Uint16(list))
	}
	return sum
}

// describeOffer adds an extension of the first ClientHello to the summary's Offer.
func (s *Summary) describeOffer(kind uint16, data []byte) {
	o := &s.Offer
	switch kind {
	case extServerName, extALPN, extPadding, extTicket, extPreSharedKey, extPSKModes, extEarlyData:
		return // one program sends these to some servers, or when it resumes
	case extSupportedGroups:
		o.Kind += mixAll(asGroup, data[min(len(data), 2):])
	case extSupportedVersions:
		for list := data[min(len(data), 1):]; len(list) >= 2; list = list[2:] {
			version := binary.BigEndian.Uint16(list)
			o.TLS13 = o.TLS13 || version == tls.VersionTLS13 || isDraft(version)
		}
	case extSignatures:
		for list := data[min(len(data), 2):]; len(list) >= 2; list = list[2:] {
			scheme := binary.BigEndian.Uint16(list)
			if o.Kind += mix(asSignature, scheme); 0x0904 <= scheme && scheme <= 0x0906 {
				o.Signatures |= fact.MLDSA44 << (scheme - 0x0904)
			} else if 0x0911 <= scheme && scheme <= 0x091c {
				o.Signatures |= fact.SLHDSA
			}
		}
	}
	o.Kind += mix(asExtension, kind)
}
