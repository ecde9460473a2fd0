package sweep

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
)

// sudoUID is kept for the tests whose commands should run as sudo's caller. The
// others run theirs as root, since the store may be closed to others.
var sudoUID = os.Getenv("SUDO_UID")

func TestMain(m *testing.M) {
	// Most tests wait for packets, so more run at once than there are CPUs.
	if err := errors.Join(flag.Set("test.parallel", "6"), os.Unsetenv("SUDO_UID")); err != nil {
		panic(err)
	}
	m.Run()
}

// measured is one profile of a finished sweep.
type measured struct {
	archive.Profile
	batches  []archive.Batch
	requests []archive.Request
}

// sweepOpenSSL runs a grid on openssl-3.5.0 and reads its archive back.
func sweepOpenSSL(t *testing.T, text string) (*archive.Archive, []measured) {
	t.Helper()
	stacktest.OpenSSL(t)
	return sweepText(t, "stack: openssl-3.5.0\n"+text)
}

func sweepText(t *testing.T, text string) (*archive.Archive, []measured) {
	t.Helper()
	need.Root(t)
	out := filepath.Join(t.TempDir(), "out")
	check(t, planOf(t, text).Run(t.Context(), Options{Out: out, Strict: true}))
	results, profiles := readBack(t, out)
	for _, p := range profiles {
		if len(p.requests) != p.Requests {
			t.Fatalf("%s has %d requests, want %d", p.ID, len(p.requests), p.Requests)
		}
	}
	return results, profiles
}

func readBack(t *testing.T, out string) (*archive.Archive, []measured) {
	t.Helper()
	results, err := archive.Open(out)
	check(t, err)
	var profiles []measured
	for _, profile := range results.Manifest.Profiles {
		m := measured{Profile: profile}
		m.batches, err = results.Batches(profile.ID)
		check(t, err)
		for _, batch := range m.batches {
			m.requests = append(m.requests, batch.Requests...)
		}
		profiles = append(profiles, m)
	}
	return results, profiles
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}
