//go:build linux

package rig

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ecdh"
	"crypto/mlkem"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"github.com/pqlab/pqlab/lab"
)

// browserGroups are those that browsers offer. The first two get a key share.
var browserGroups = []uint16{uint16(tls.X25519MLKEM768), uint16(tls.X25519), uint16(tls.CurveP256), uint16(tls.CurveP384)}

var browserGroupNames = []string{"X25519MLKEM768", "X25519", "P-256", "P-384"}

// The numbers of TLS's records, messages and extensions, from RFC 8446.
const (
	recordHandshake = 22

	msgClientHello, msgServerHello, msgServerKeyExchange, msgServerHelloDone = 1, 2, 12, 14

	extServerName, extGroups, extPointFormats, extSignatures, extALPN, extMasterSecret = 0, 10, 11, 13, 16, 23
	extVersions, extPSKModes, extKeyShare, extRenegotiation                            = 43, 45, 51, 0xff01
)

// askAsBrowser returns the group that a user's server chooses from a browser's
// offer, or "none". It starts the server in a lab of its own for that, so that a
// handshake that is left unfinished cannot hold up, warm or end the one that is measured.
func (r *Rig) askAsBrowser(ctx context.Context) (group string, err error) {
	defer func() { err = errors.Join(err, r.dismantle()) }()
	if r.lab, err = lab.New(r.setup.PerfectLink()); err != nil {
		return "", err
	}
	if err := r.buildServer(ctx); err != nil {
		return "", err
	}
	hello, err := browserHello(r.endpoint.Credentials.ServerName())
	if err != nil {
		return "", err
	}
	limited, cancel := context.WithTimeout(ctx, max(startLimit, r.setup.Timeout))
	defer cancel()
	var conn net.Conn
	err = r.lab.Client.Do(func() error {
		conn, _ = new(net.Dialer).DialContext(limited, "tcp", r.endpoint.Addr.String()) // a refusal is an answer
		return nil
	})
	if conn != nil {
		context.AfterFunc(limited, func() { _ = conn.Close() })
		_, _ = conn.Write(hello) // a failed write shows as a failed read
		if at := slices.Index(browserGroups, chosenGroup(conn)); at >= 0 {
			group = browserGroupNames[at]
		}
	}
	return cmp.Or(group, "none"), cmp.Or(err, ctx.Err())
}

// browserHello is a record with a ClientHello. crypto/tls cannot make it, since it
// offers only the signatures that it can check, and a server would refuse it for its certificate.
func browserHello(serverName string) ([]byte, error) {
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
	body := slices.Concat(numbers(tls.VersionTLS12), random[:32], sized(1, random[32:]),
		sized(2, numbers(tls.TLS_AES_128_GCM_SHA256, tls.TLS_AES_256_GCM_SHA384, tls.TLS_CHACHA20_POLY1305_SHA256,
			tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
			tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
			tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
			tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA, tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA)),
		sized(1, []byte{0}), // no compression
		sized(2,
			extension(extServerName, sized(2, []byte{0}, sized(2, []byte(serverName)))),
			extension(extMasterSecret, nil),
			extension(extRenegotiation, sized(1)),
			extension(extGroups, sized(2, numbers(browserGroups...))),
			extension(extPointFormats, sized(1, []byte{0})),
			extension(extALPN, sized(2, sized(1, []byte("h2")), sized(1, []byte("http/1.1")))),
			extension(extSignatures, sized(2, signatures)),
			extension(extKeyShare, sized(2,
				numbers(browserGroups[0]), sized(2, lattice.EncapsulationKey().Bytes(), curve),
				numbers(browserGroups[1]), sized(2, curve))),
			extension(extPSKModes, sized(1, []byte{1})),
			extension(extVersions, sized(1, numbers(tls.VersionTLS13, tls.VersionTLS12)))))
	return slices.Concat([]byte{recordHandshake}, numbers(tls.VersionTLS10), sized(2, []byte{msgClientHello}, sized(3, body))), nil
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

// chosenGroup reads a server's answer until it names a group, and returns 0 if it never does.
func chosenGroup(from io.Reader) (group uint16) {
	const longestFlight = 1 << 20
	from = io.LimitReader(from, longestFlight)
	for pending := cryptobyte.String(nil); ; {
		var kind uint8
		var body cryptobyte.String
		rest := pending
		if !rest.ReadUint8(&kind) || !rest.ReadUint24LengthPrefixed(&body) {
			record := nextHandshakeRecord(from)
			if record == nil {
				return 0
			}
			pending = append(pending, record...)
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

// nextHandshakeRecord returns nil for anything else, such as an alert or the end.
func nextHandshakeRecord(from io.Reader) []byte {
	var header [5]byte
	if _, err := io.ReadFull(from, header[:]); err != nil || header[0] != recordHandshake {
		return nil
	}
	record := make([]byte, binary.BigEndian.Uint16(header[3:]))
	if _, err := io.ReadFull(from, record); err != nil {
		return nil
	}
	return record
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
