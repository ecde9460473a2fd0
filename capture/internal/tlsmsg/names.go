package tlsmsg

import (
	"crypto/tls"
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// Code points are from IANA's TLS registries, and OIDs from NIST's and PKIX's.

var groupNames = map[uint16]string{
	1: "sect163k1", 2: "sect163r1", 3: "sect163r2", 4: "sect193r1", 5: "sect193r2", 6: "sect233k1", 7: "sect233r1",
	8: "sect239k1", 9: "sect283k1", 10: "sect283r1", 11: "sect409k1", 12: "sect409r1", 13: "sect571k1", 14: "sect571r1",
	15: "secp160k1", 16: "secp160r1", 17: "secp160r2", 18: "secp192k1", 20: "secp224k1",
	34: "GC256A", 35: "GC256B", 36: "GC256C", 37: "GC256D", 38: "GC512A", 39: "GC512B", 40: "GC512C",
	19: "P-192", 21: "P-224", 22: "secp256k1", 23: "P-256", 24: "P-384", 25: "P-521",
	26: "brainpoolP256r1", 27: "brainpoolP384r1", 28: "brainpoolP512r1", 29: "X25519", 30: "X448",
	31: "brainpoolP256r1tls13", 32: "brainpoolP384r1tls13", 33: "brainpoolP512r1tls13", 41: "curveSM2",
	256: "ffdhe2048", 257: "ffdhe3072", 258: "ffdhe4096", 259: "ffdhe6144", 260: "ffdhe8192",
	512: "MLKEM512", 513: "MLKEM768", 514: "MLKEM1024",
	4585: "SecP256r1MLKEM512", 4586: "MLKEM512X25519", 4590: "curveSM2MLKEM768", 4591: "MLKEM1024X448",
	4587: "SecP256r1MLKEM768", 4588: "X25519MLKEM768", 4589: "SecP384r1MLKEM1024",
	25497: "X25519Kyber768Draft00", 25498: "SecP256r1Kyber768Draft00",
	// Chrome and Cloudflare deployed these without registering them.
	16696: "CECPQ2", 65072: "X25519Kyber512Draft00", 65073: "X25519Kyber768Draft00Old",
}

var signatureNames = map[uint16]string{
	0x0201: "rsa_pkcs1_sha1", 0x0203: "ecdsa_sha1",
	0x0401: "rsa_pkcs1_sha256", 0x0501: "rsa_pkcs1_sha384", 0x0601: "rsa_pkcs1_sha512",
	0x0403: "ecdsa_secp256r1_sha256", 0x0503: "ecdsa_secp384r1_sha384", 0x0603: "ecdsa_secp521r1_sha512",
	0x0804: "rsa_pss_rsae_sha256", 0x0805: "rsa_pss_rsae_sha384", 0x0806: "rsa_pss_rsae_sha512",
	0x0807: "ed25519", 0x0808: "ed448",
	0x0809: "rsa_pss_pss_sha256", 0x080a: "rsa_pss_pss_sha384", 0x080b: "rsa_pss_pss_sha512",
	0x0904: "mldsa44", 0x0905: "mldsa65", 0x0906: "mldsa87",
	0x0420: "rsa_pkcs1_sha256_legacy", 0x0520: "rsa_pkcs1_sha384_legacy", 0x0620: "rsa_pkcs1_sha512_legacy", 0x0708: "sm2sig_sm3",
	0x081a: "ecdsa_brainpoolP256r1tls13_sha256", 0x081b: "ecdsa_brainpoolP384r1tls13_sha384", 0x081c: "ecdsa_brainpoolP512r1tls13_sha512",
	0x0911: "slhdsa_sha2_128s", 0x0912: "slhdsa_sha2_128f", 0x0913: "slhdsa_sha2_192s", 0x0914: "slhdsa_sha2_192f",
	0x0915: "slhdsa_sha2_256s", 0x0916: "slhdsa_sha2_256f", 0x0917: "slhdsa_shake_128s", 0x0918: "slhdsa_shake_128f",
	0x0919: "slhdsa_shake_192s", 0x091a: "slhdsa_shake_192f", 0x091b: "slhdsa_shake_256s", 0x091c: "slhdsa_shake_256f",
}

var messageNames = map[byte]string{
	0: "HelloRequest", 1: ClientHello, 2: ServerHello, 4: NewSessionTicket, 5: EndOfEarlyData,
	6: HelloRetryRequest, 8: EncryptedExtensions, 11: CertificateMessage, 12: "ServerKeyExchange",
	13: CertificateRequest, 14: ServerHelloDone, 15: CertificateVerify, 16: "ClientKeyExchange",
	20: Finished, 22: "CertificateStatus", 23: "SupplementalData", 24: KeyUpdate, 25: CompressedCertificate,
}

var alertNames = map[byte]string{
	0: "close_notify", 10: "unexpected_message", 20: "bad_record_mac", 22: "record_overflow",
	40: "handshake_failure", 42: "bad_certificate", 43: "unsupported_certificate", 44: "certificate_revoked",
	45: "certificate_expired", 46: "certificate_unknown", 47: "illegal_parameter", 48: "unknown_ca",
	49: "access_denied", 50: "decode_error", 51: "decrypt_error", 70: "protocol_version",
	71: "insufficient_security", 80: "internal_error", 86: "inappropriate_fallback", 90: "user_canceled",
	109: "missing_extension", 110: "unsupported_extension", 112: "unrecognized_name",
	115: "unknown_psk_identity", 116: "certificate_required", 120: "no_application_protocol",
	21: "decryption_failed", 30: "decompression_failure", 41: "no_certificate", 60: "export_restriction", 100: "no_renegotiation",
	111: "certificate_unobtainable", 113: "bad_certificate_status_response", 114: "bad_certificate_hash_value",
	117: "general_error", 121: "ech_required",
}

var compressionNames = map[uint16]string{compressionZlib: "zlib", compressionBrotli: "brotli", compressionZstd: "zstd"}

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

// suiteList has a line for each cipher suite: its code point, and its name.
//
//go:embed suites.txt
var suiteList string

var cipherNames = sync.OnceValue(func() map[uint16]string {
	names := map[uint16]string{}
	for line := range strings.Lines(suiteList) {
		code, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if suite, err := strconv.ParseUint(code, 16, 16); err == nil {
			names[uint16(suite)] = name
		}
	}
	return names
})

func cipherName(suite uint16) string { return nameOf(cipherNames(), suite, "0x%04X") }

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
