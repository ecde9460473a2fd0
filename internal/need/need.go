// Package need lets a test name what it requires of the machine. A missing
// requirement skips the test on a workstation and fails it in CI.
package need

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing ends a test whose requirement is absent.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Root requires the privilege to make network namespaces.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "this test makes network namespaces and needs root: run `make test`")
	}
}

// Tool requires a program on PATH and returns where it is.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "this test needs %s on PATH", name)
	}
	return path
}

// checkout is found before any test can leave its package's folder.
var checkout = func() string {
	dir, _ := os.Getwd() // without it, the data counts as absent
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Shared returns a path under the public test data beside the checkout. The
// data is not part of the project, so its absence only ever skips.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	path := filepath.Join(append([]string{checkout, "..", "shared"}, elem...)...)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("the public test data in ../shared is absent: %v", err)
	}
	return path
}

// Netem requires the kernel's netem. It skips even in CI, which runs such tests
// again in a guest kernel, with PQLAB_REQUIRE_NETEM set.
func Netem(t testing.TB, present bool) {
	t.Helper()
	if !present && os.Getenv("PQLAB_REQUIRE_NETEM") == "1" {
		t.Fatal("PQLAB_REQUIRE_NETEM is set, but this kernel has no netem")
	} else if !present {
		t.Skip("this kernel has no netem: `make test-netem` runs this test in one that has")
	}
}

// HTTP3 requires Debian 13's nginx and curl, and returns the folder that holds them.
func HTTP3(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(checkout, "bin", "http3", "bin")
	if _, err := os.Stat(filepath.Join(dir, "curl")); err != nil {
		Missing(t, "this test needs nginx and curl with HTTP/3: run `scripts/fetch-http3.sh bin/http3`")
	}
	return dir
}
