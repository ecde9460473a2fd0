package stack

import (
	"fmt"
	"strings"

	"github.com/pqlab/pqlab/lab/stack/internal/gotls"
)

// UnsupportedError says that a stack is known not to do something.
type UnsupportedError struct {
	Reason, Remedy string
}

func (e *UnsupportedError) Error() string { return e.Reason + "; " + e.Remedy }

const (
	useNative       = "use openssl-3.5.0 or later"
	useNativeOrOQS  = useNative + ", or openssl-3.4.1+oqs"
	useSLHDSAIssuer = "let SLH-DSA sign the leaf instead, on openssl-3.5.0 or later: chain: [mldsa65, %s]"
)

// hasNativePQ reports whether ML-KEM, ML-DSA and SLH-DSA are built in.
// oqs-provider then switches its own ML-KEM and ML-DSA off.
func (o *openssl) hasNativePQ() bool { return o.atLeast(3, 5) }

func (s *Stack) lacks(what, remedy string) *UnsupportedError {
	name := s.Name
	if s.openssl != nil && !strings.Contains(name, s.openssl.version) {
		name += " (OpenSSL " + s.openssl.version + ")"
	}
	return &UnsupportedError{Reason: fmt.Sprintf("stack %s has no %s", name, what), Remedy: remedy}
}

func (s *Stack) checkGroup(g group) error {
	switch o := s.openssl; {
	case o == nil:
		if !gotls.HasGroup(g.id) {
			return s.lacks("group "+g.name, useNative)
		}
	case g.postQuantum && !o.hasNativePQ() && o.provider.path == "":
		return s.lacks("group "+g.name, useNativeOrOQS)
	case strings.HasPrefix(g.name, "ffdhe") && !o.atLeast(3):
		return s.lacks("group "+g.name, useNative)
	}
	return nil
}

// checkKeyType checks one link of a chain. Only the leaf's key signs in TLS.
func (s *Stack) checkKeyType(k keyType, leaf bool) error {
	switch o := s.openssl; {
	case leaf && k.family == familySLHDSA && (o == nil || !o.hasNativePQ()):
		return s.lacks(k.name+" certificates, and no TLS signature scheme for them", fmt.Sprintf(useSLHDSAIssuer, k.name))
	case leaf && k.family == familySLHDSA && !o.atLeast(4, 1):
		return s.lacks("TLS signature scheme for "+k.name+", so it cannot serve a leaf with that key (key generation and X.509 work, TLS does not)", fmt.Sprintf(useSLHDSAIssuer, k.name))
	case o == nil:
		if !gotls.HasKeyType(k.name) {
			return s.lacks(k.name+" certificates", useNative)
		}
	case o.hasNativePQ():
	case k.family == familySLHDSA:
		return s.lacks(k.name+" certificates", useNative)
	case k.family == familyMLDSA && o.provider.path == "":
		return s.lacks(k.name+" certificates", useNativeOrOQS)
	case k.family == familyMLDSA && leaf && !o.atLeast(3, 2):
		return s.lacks("way to use a provider's "+k.name+" in TLS, which came with OpenSSL 3.2", useNativeOrOQS)
	}
	return nil
}

// checkSession checks what the stack's server must do for a kind of session.
func (s *Stack) checkSession(session string) error {
	if s.openssl == nil || s.nginx != nil || (session != ZeroRTT && session != KeptAlive) {
		return nil
	}
	reason := "accepts no 0-RTT data while it serves HTTP"
	if session == KeptAlive {
		reason = "closes the connection after each response"
	}
	return &UnsupportedError{Reason: "the s_server of stack " + s.Name + " " + reason, Remedy: "use stack: nginx"}
}

func (s *Stack) checkCompression() error {
	const remedy = "register OpenSSL 3.2 or later built with zlib, brotli or zstd, using `pqlab stack add NAME --openssl PATH`"
	switch o := s.openssl; {
	case o == nil:
		return s.lacks("certificate compression", remedy)
	case !o.atLeast(3, 2):
		return s.lacks("certificate compression, which came with OpenSSL 3.2", remedy)
	case !o.compresses:
		return s.lacks("certificate compression: like conda-forge's builds, it has no compression library", remedy)
	case s.nginx != nil && !atLeast(s.nginx.version, 1, 29, 1):
		return s.lacks("certificate compression, which came with nginx 1.29.1", "use a later nginx")
	}
	return nil
}

// groupSpelling is the name that this OpenSSL knows a group by.
func (o *openssl) groupSpelling(g group) string {
	if strings.HasPrefix(g.name, "MLKEM") && !o.hasNativePQ() {
		return strings.ToLower(g.name)
	}
	return g.name
}

// keyAlgorithm is the name of the algorithm that makes a group's keys.
func (o *openssl) keyAlgorithm(g group) string {
	switch {
	case strings.HasPrefix(g.name, "P-"):
		return "EC"
	case strings.HasPrefix(g.name, "ffdhe"):
		return "DH"
	case strings.HasPrefix(g.name, "MLKEM") && o.hasNativePQ():
		return "ML-KEM-" + strings.TrimPrefix(g.name, "MLKEM")
	}
	return o.groupSpelling(g)
}

// signatureAlgorithm is the name of the algorithm that makes a certificate's key.
func (o *openssl) signatureAlgorithm(k keyType) string {
	switch {
	case k.family == familyRSA:
		return "RSA"
	case k.family == familyECDSA:
		return "EC"
	case k.family != familyEdDSA && !o.hasNativePQ():
		return fold(k.name)
	}
	return k.parameter
}

// newKeyArgs are the options with which `openssl req` makes a key.
func (o *openssl) newKeyArgs(k keyType) []string {
	switch k.family {
	case familyRSA:
		return []string{"-newkey", "rsa:" + k.parameter}
	case familyECDSA:
		return []string{"-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:" + k.parameter}
	default:
		return []string{"-newkey", o.signatureAlgorithm(k)}
	}
}
