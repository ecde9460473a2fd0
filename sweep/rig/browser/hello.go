// Package browser asks a server which group it would give a browser, with one
// ClientHello over TCP or QUIC. It never finishes the handshake.
package browser

import (
	"bytes"
	"crypto/ecdh"
	"crypto/mlkem"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// groups are those that browsers offer. The first two get a key share.
var groups = []uint16{uint16(tls.X25519MLKEM768), uint16(tls.X25519), uint16(tls.CurveP256), uint16(tls.CurveP384)}

var groupNames = []string{"X25519MLKEM768", "X25519", "P-256", "P-384"}

// The numbers of TLS's messages and extensions, from RFC 8446 and RFC 9001.
const (
	msgClientHello, msgServerHello, msgServerKeyExchange, msgServerHelloDone = 1, 2, 12, 14

	extServerName, extGroups, extPointFormats, extSignatures, extALPN, extMasterSecret = 0, 10, 11, 13, 16, 23
	extVersions, extPSKModes, extKeyShare, extQUIC, extRenegotiation                   = 43, 45, 51, 57, 0xff01
)

// clientHello is for QUIC if it has transport parameters. crypto/tls cannot make it, since it
// offers only the signatures that it can check, and a server would refuse it for its certificate.
func clientHello(serverName string, quicParameters []byte) ([]byte, error) {
	classical, curveErr := ecdh.X25519().GenerateKey(rand.Reader)
	lattice, err := mlkem.GenerateKey768()
	if err = errors.Join(err, curveErr); err != nil {
		return nil, err
	}
	curve := classical.PublicKey().Bytes()
	// ECDSA, RSA-PSS, RSA, EdDSA, Brainpool and ML-DSA; then SLH-DSA.
	signatures := numbers(0x0403, 0x0804, 0x0401, 0x0503, 0x0805, 0x0501, 0x0603, 0x0806, 0x0601, 0x0807, 0x0808,
		0x0809, 0x080a, 0x080b, 0x081a, 0x081b, 0x081c, 0x0904, 0x0905, 0x0906)
	for scheme := uint16(0x0911); scheme <= 0x091c; scheme++ {
		signatures = append(signatures, numbers(scheme)...)
	}
	extension := func(kind uint16, data []byte) []byte { return append(numbers(kind), sized(2, data)...) }
	random := make([]byte, 64)
	_, _ = rand.Read(random) // it never fails
	session, versions := random[32:], numbers(tls.VersionTLS13)
	suites := numbers(tls.TLS_AES_128_GCM_SHA256, tls.TLS_AES_256_GCM_SHA384, tls.TLS_CHACHA20_POLY1305_SHA256)
	var forTransport []byte
	if quicParameters != nil {
		session = nil
		forTransport = slices.Concat(extension(extALPN, sized(2, sized(1, []byte("h3")))), extension(extQUIC, quicParameters))
	} else {
		versions = append(versions, numbers(tls.VersionTLS12)...)
		suites = append(suites, numbers(
			tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
			tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
			tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
			tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA, tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA)...)
		forTransport = slices.Concat(extension(extALPN, sized(2, sized(1, []byte("h2")), sized(1, []byte("http/1.1")))),
			extension(extMasterSecret, nil), extension(extRenegotiation, sized(1)), extension(extPointFormats, sized(1, []byte{0})))
	}
	return append([]byte{msgClientHello}, sized(3, numbers(tls.VersionTLS12), random[:32], sized(1, session), sized(2, suites),
		sized(1, []byte{0}), // no compression
		sized(2,
			extension(extServerName, sized(2, []byte{0}, sized(2, []byte(serverName)))),
			extension(extGroups, sized(2, numbers(groups...))),
			forTransport,
			extension(extSignatures, sized(2, signatures)),
			extension(extKeyShare, sized(2,
				numbers(groups[0]), sized(2, lattice.EncapsulationKey().Bytes(), curve),
				numbers(groups[1]), sized(2, curve))),
			extension(extPSKModes, sized(1, []byte{1})),
			extension(extVersions, sized(1, versions))))...), nil
}

func numbers(values ...uint16) (encoded []byte) {
	for _, value := range values {
		encoded = binary.BigEndian.AppendUint16(encoded, value)
	}
	return encoded
}

// sized joins parts behind their length, which takes so many bytes.
func sized(width int, parts ...[]byte) []byte {
	joined := bytes.Join(parts, nil)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(joined)))[4-width:], joined...)
}

// groupName is "" for a group that was not offered.
func groupName(group uint16) string {
	if at := slices.Index(groups, group); at >= 0 {
		return groupNames[at]
	}
	return ""
}

// chosenGroup reads a server's messages, piece by piece until one is nil, and returns 0 if they name no group.
func chosenGroup(next func() []byte) (group uint16) {
	for pending := cryptobyte.String(nil); ; {
		var kind uint8
		var body cryptobyte.String
		rest := pending
		if !rest.ReadUint8(&kind) || !rest.ReadUint24LengthPrefixed(&body) {
			piece := next()
			if piece == nil {
				return 0
			}
			pending = append(pending, piece...)
			continue
		}
		switch pending = rest; kind {
		case msgServerHello: // or a HelloRetryRequest
			if group = keyShareOf(body); group != 0 {
				return group
			}
		case msgServerKeyExchange: // TLS 1.2
			_ = body.Skip(1) && body.ReadUint16(&group)
			return group
		case msgServerHelloDone:
			return 0
		}
	}
}

func keyShareOf(hello cryptobyte.String) (group uint16) {
	const versionAndRandom, suiteAndCompression = 34, 3
	var session, extensions, data cryptobyte.String
	_ = hello.Skip(versionAndRandom) && hello.ReadUint8LengthPrefixed(&session) && hello.Skip(suiteAndCompression) && hello.ReadUint16LengthPrefixed(&extensions)
	for kind := uint16(0); extensions.ReadUint16(&kind) && extensions.ReadUint16LengthPrefixed(&data); {
		if kind == extKeyShare && data.ReadUint16(&group) {
			break
		}
	}
	return group
}
