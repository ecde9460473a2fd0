package tlsmsg

import (
	"crypto/tls"
	"fmt"

	"github.com/pqlab/pqlab/capture/internal/tlskeys"
)

// Code points are from IANA's TLS registries, and OIDs from NIST's and PKIX's.

var groupNames = map[uint16]string{
	19: "P-192", 21: "P-224", 22: "secp256k1", 23: "P-256", 24: "P-384", 25: "P-521",
	26: "brainpoolP256r1", 27: "brainpoolP384r1", 28: "brainpoolP512r1", 29: "X25519", 30: "X448",
	31: "brainpoolP256r1tls13", 32: "brainpoolP384r1tls13", 33: "brainpoolP512r1tls13", 41: "curveSM2",
	256: "ffdhe2048", 257: "ffdhe3072", 258: "ffdhe4096", 259: "ffdhe6144", 260: "ffdhe8192",
	512: "MLKEM512", 513: "MLKEM768", 514: "MLKEM1024",
	4587: "SecP256r1MLKEM768", 4588: "X25519MLKEM768", 4589: "SecP384r1MLKEM1024",
	25497: "X25519Kyber768Draft00", 25498: "SecP256r1Kyber768Draft00",
}

var signatureNames = map[uint16]string{
	0x0201: "rsa_pkcs1_sha1", 0x0203: "ecdsa_sha1",
	0x0401: "rsa_pkcs1_sha256", 0x0501: "rsa_pkcs1_sha384", 0x0601: "rsa_pkcs1_sha512",
	0x0403: "ecdsa_secp256r1_sha256", 0x0503: "ecdsa_secp384r1_sha384", 0x0603: "ecdsa_secp521r1_sha512",
	0x0804: "rsa_pss_rsae_sha256", 0x0805: "rsa_pss_rsae_sha384", 0x0806: "rsa_pss_rsae_sha512",
	0x0807: "ed25519", 0x0808: "ed448",
	0x0809: "rsa_pss_pss_sha256", 0x080a: "rsa_pss_pss_sha384", 0x080b: "rsa_pss_pss_sha512",
	0x0904: "mldsa44", 0x0905: "mldsa65", 0x0906: "mldsa87",
}

var messageNames = map[byte]string{
	0: "HelloRequest", 1: ClientHello, 2: ServerHello, 4: NewSessionTicket, 5: EndOfEarlyData,
	6: HelloRetryRequest, 8: EncryptedExtensions, 11: CertificateMessage, 12: "ServerKeyExchange",
	13: CertificateRequest, 14: ServerHelloDone, 15: CertificateVerify, 16: "ClientKeyExchange",
	20: Finished, 22: "CertificateStatus", 24: "KeyUpdate", 25: CompressedCertificate,
}

var alertNames = map[byte]string{
	0: "close_notify", 10: "unexpected_message", 20: "bad_record_mac", 22: "record_overflow",
	40: "handshake_failure", 42: "bad_certificate", 43: "unsupported_certificate", 44: "certificate_revoked",
	45: "certificate_expired", 46: "certificate_unknown", 47: "illegal_parameter", 48: "unknown_ca",
	49: "access_denied", 50: "decode_error", 51: "decrypt_error", 70: "protocol_version",
	71: "insufficient_security", 80: "internal_error", 86: "inappropriate_fallback", 90: "user_canceled",
	109: "missing_extension", 110: "unsupported_extension", 112: "unrecognized_name",
	115: "unknown_psk_identity", 116: "certificate_required", 120: "no_application_protocol",
}

var algorithmNames = map[string]string{
	"1.2.840.113549.1.1.1": "RSA", "1.2.840.113549.1.1.5": "RSA-SHA1", "1.2.840.113549.1.1.10": "RSA-PSS",
	"1.2.840.113549.1.1.11": "RSA-SHA256", "1.2.840.113549.1.1.12": "RSA-SHA384", "1.2.840.113549.1.1.13": "RSA-SHA512",
	"1.2.840.10045.2.1": "ECDSA", "1.2.840.10045.4.3.2": "ECDSA-SHA256",
	"1.2.840.10045.4.3.3": "ECDSA-SHA384", "1.2.840.10045.4.3.4": "ECDSA-SHA512",
	"1.3.101.112": "Ed25519", "1.3.101.113": "Ed448",
	"2.16.840.1.101.3.4.3.17": "ML-DSA-44", "2.16.840.1.101.3.4.3.18": "ML-DSA-65", "2.16.840.1.101.3.4.3.19": "ML-DSA-87",
	"2.16.840.1.101.3.4.3.20": "SLH-DSA-SHA2-128s", "2.16.840.1.101.3.4.3.21": "SLH-DSA-SHA2-128f",
	"2.16.840.1.101.3.4.3.22": "SLH-DSA-SHA2-192s", "2.16.840.1.101.3.4.3.23": "SLH-DSA-SHA2-192f",
	"2.16.840.1.101.3.4.3.24": "SLH-DSA-SHA2-256s", "2.16.840.1.101.3.4.3.25": "SLH-DSA-SHA2-256f",
	"2.16.840.1.101.3.4.3.26": "SLH-DSA-SHAKE-128s", "2.16.840.1.101.3.4.3.27": "SLH-DSA-SHAKE-128f",
	"2.16.840.1.101.3.4.3.28": "SLH-DSA-SHAKE-192s", "2.16.840.1.101.3.4.3.29": "SLH-DSA-SHAKE-192f",
	"2.16.840.1.101.3.4.3.30": "SLH-DSA-SHAKE-256s", "2.16.840.1.101.3.4.3.31": "SLH-DSA-SHAKE-256f",
}

func nameOf[Code byte | uint16](names map[Code]string, code Code, fallback string) string {
	if name, known := names[code]; known {
		return name
	}
	return fmt.Sprintf(fallback, code)
}

func groupName(id uint16) string     { return nameOf(groupNames, id, "group-%d") }
func signatureName(id uint16) string { return nameOf(signatureNames, id, "scheme-0x%04x") }
func messageName(kind byte) string   { return nameOf(messageNames, kind, "Handshake-%d") }
func alertName(code byte) string     { return nameOf(alertNames, code, "alert-%d") }

func versionName(version uint16) string {
	if isDraft(version) {
		return fmt.Sprintf("TLS 1.3 (draft %d)", version&0xff)
	}
	return tls.VersionName(version)
}

// cipherNames is built once, because crypto/tls rebuilds its list on every call.
var cipherNames = func() map[uint16]string {
	names := map[uint16]string{tlskeys.SuiteAES128CCM: "TLS_AES_128_CCM_SHA256", tlskeys.SuiteAES128CCM8: "TLS_AES_128_CCM_8_SHA256"}
	for _, suite := range append(tls.CipherSuites(), tls.InsecureCipherSuites()...) {
		names[suite.ID] = suite.Name
	}
	return names
}()

func cipherName(suite uint16) string { return nameOf(cipherNames, suite, "0x%04X") }

// printable makes text from a packet safe to show: anything but plain ASCII is
// written as \xNN, so that it cannot drive a terminal.
func printable(text []byte) string {
	const longest = 255
	const digits = "0123456789abcdef"
	out := make([]byte, 0, 4*longest) // on the stack, so that the string alone is allocated
	for _, c := range text[:min(len(text), longest)] {
		if c < ' ' || c > '~' {
			out = append(out, '\\', 'x', digits[c>>4], digits[c&15])
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}
