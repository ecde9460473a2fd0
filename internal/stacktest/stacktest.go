// Package stacktest gives tests a real OpenSSL and a real nginx.
package stacktest

import (
	"testing"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/lab/stack"
)

// OpenSSL returns openssl-3.5.0 from the user's store. It never installs it.
func OpenSSL(t testing.TB) *stack.Stack {
	t.Helper()
	return find(t, "openssl-3.5.0")
}

// Nginx returns nginx from the user's store. It never installs it.
func Nginx(t testing.TB) *stack.Stack {
	t.Helper()
	return find(t, "nginx")
}

func find(t testing.TB, name string) *stack.Stack {
	t.Helper()
	found, err := stack.Find(name)
	if err != nil {
		need.Missing(t, "%v", err)
	}
	return found
}
