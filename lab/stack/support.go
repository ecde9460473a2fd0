package stack

import (
	"fmt"
	"strings"

	"github.com/pqlab/pqlab/lab/stack/internal/gotls"
)

// UnsupportedError says that a stack is known not to do an algorithm.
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
	case leaf && k.family == familySLHDSA && (o == nil || !o.atLeast(4, 1)):
		return s.lacks("TLS signature scheme for "+k.name+", so it cannot serve a leaf with that key", fmt.Sprintf(useSLHDSAIssuer, k.name))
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

// groupSpelling is the name that this OpenSSL knows a group by.
func (o *openssl) groupSpelling(g group) string {
	if strings.HasPrefix(g.name, "MLKEM") && !o.hasNativePQ() {
		return strings.ToLower(g.name)
	}
	return g.name
}

// newKeyArgs are the options with which `openssl req` makes a key.
func (o *openssl) newKeyArgs(k keyType) []string {
	switch {
	case k.family == familyRSA:
		return []string{"-newkey", "rsa:" + k.parameter}
	case k.family == familyECDSA:
		return []string{"-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:" + k.parameter}
	case k.family == familyMLDSA && !o.hasNativePQ():
		return []string{"-newkey", k.name}
	}
	return []string{"-newkey", k.parameter}
}
