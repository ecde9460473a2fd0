package stack

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/pqlab/pqlab/lab/internal/child"
)

const (
	systemName = "system"
	nginxName  = "nginx"
	oqsSuffix  = "+oqs"
)

var (
	safeName    = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}(\+oqs)?$`)
	releaseName = regexp.MustCompile(`^openssl-(\d+\.\d+\.\d+[a-z]?)$`)
	// looseNginx matches "nginx", "nginx-1.28.0" and conda's "nginx=1.28.0".
	looseNginx = regexp.MustCompile(`^nginx(?:[-_ =@/]*v?(\d+\.\d+\.\d+))?$`)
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
	if version := child.Submatch(looseNginx, canonical); version != "" {
		canonical = nginxName + "-" + version
	}
	if !safeName.MatchString(canonical) {
		return "", fmt.Errorf("%q is not a stack name; use up to 64 letters, digits, dots and hyphens, and optionally +oqs, as in openssl-3.5.0 or openssl-3.4.1+oqs", name)
	}
	if strings.HasSuffix(canonical, ".") {
		return "", fmt.Errorf("%q is not a stack name; remove the full stop at its end", name)
	}
	if base, ok := strings.CutSuffix(canonical, oqsSuffix); ok && registered[base] != nil {
		return "", fmt.Errorf("%q is not a stack: oqs-provider loads only into OpenSSL; use %s or openssl-3.4.1+oqs", name, base)
	}
	if base, ok := strings.CutSuffix(canonical, oqsSuffix); ok && isNginx(base) {
		return "", fmt.Errorf("%q is not a stack: nginx comes with an OpenSSL that has ML-KEM and ML-DSA; use %s", name, base)
	}
	return canonical, nil
}

func isNginx(name string) bool { return looseNginx.MatchString(name) }

// condaPackages returns what to install for a name, or nil if it is not conda-forge's.
func condaPackages(name string) []string {
	const withPQ = "openssl>=3.5"
	switch {
	case release(name) != "":
		return []string{"openssl==" + release(name)}
	case name == nginxName:
		return []string{nginxName, withPQ}
	case isNginx(name):
		return []string{"nginx==" + child.Submatch(looseNginx, name), withPQ}
	}
	return nil
}

// release returns the version in a name such as openssl-3.5.0, or "".
func release(name string) string { return child.Submatch(releaseName, name) }
