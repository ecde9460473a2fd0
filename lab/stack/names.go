package stack

import (
	"fmt"
	"regexp"
	"strings"
)

const (
	goName     = "go"
	systemName = "system"
	oqsSuffix  = "+oqs"
)

var (
	safeName    = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}(\+oqs)?$`)
	releaseName = regexp.MustCompile(`^openssl-(\d+\.\d+\.\d+[a-z]?)$`)
	// looseRelease also matches "OpenSSL 3.5.0", conda's "openssl=3.5.0" and "3.4.1 + oqs".
	looseRelease = regexp.MustCompile(`^(?:openssl[-_ =@]*v?)?(\d+\.\d+\.\d+[a-z]?)(?: *\+ *(oqs)(?:-?provider)?)?$`)
)

// CanonicalName returns a stack's name in lower case, or an error if it could
// not safely be part of a file name. It does not check that the stack exists.
func CanonicalName(name string) (string, error) {
	canonical := strings.ToLower(strings.TrimSpace(name))
	if match := looseRelease.FindStringSubmatch(canonical); match != nil {
		canonical = "openssl-" + match[1]
		if match[2] != "" {
			canonical += oqsSuffix
		}
	}
	if !safeName.MatchString(canonical) {
		return "", fmt.Errorf("%q is not a stack name; use up to 64 letters, digits, dots and hyphens, and optionally +oqs, as in openssl-3.5.0 or openssl-3.4.1+oqs", name)
	}
	if canonical == goName+oqsSuffix {
		return "", fmt.Errorf("%q is not a stack: oqs-provider loads only into OpenSSL; use go or openssl-3.4.1+oqs", name)
	}
	return canonical, nil
}

// release returns the version in a name such as openssl-3.5.0, or "".
func release(name string) string {
	if match := releaseName.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}
