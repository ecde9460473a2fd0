// Package stacktest gives tests a real OpenSSL.
package stacktest

import (
	"testing"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/lab/stack"
)

// OpenSSL returns openssl-3.5.0 from the user's store. It never installs it.
func OpenSSL(t testing.TB) *stack.Stack {
	t.Helper()
	found, err := stack.Find("openssl-3.5.0")
	if err != nil {
		need.Missing(t, "%v", err)
	}
	return found
}
