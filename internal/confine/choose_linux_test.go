package confine

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// identity is the user id and the capabilities that a program of the account has.
func identity(t *testing.T, account Account) string {
	t.Helper()
	var out strings.Builder
	cmd := exec.Command("awk", `/^(Uid|CapPrm|NoNewPrivs):/ { printf "%s ", $2 }`, "/proc/self/status")
	cmd.Stdout = &out
	check(t, account.Launch(cmd, (*exec.Cmd).Run))
	return out.String()
}

func TestTheLeastAccountThatCanReadAProgramIsChosen(t *testing.T) {
	need.Root(t)
	program := func(owner int, mode os.FileMode) string {
		home := filepath.Join(t.TempDir(), "home")
		check(t, os.MkdirAll(filepath.Join(home, "data", "bin"), 0o700))
		path := filepath.Join(home, "data", "bin", "program")
		check(t, os.WriteFile(path, nil, mode))
		check(t, os.Chmod(path, mode))
		check(t, os.Chown(path, owner, owner))
		check(t, os.Symlink("data/bin", filepath.Join(home, "link")))
		return filepath.Join(home, "link", "program")
	}
	t.Setenv("SUDO_UID", "65534")
	t.Setenv("SUDO_GID", "65534")
	for path, user := range map[string]string{program(0, 0o755): "65530", program(65534, 0o700): "65534", program(0, 0o700): "0"} {
		account, err := Choose([]string{path}, nil)
		check(t, err)
		if got, want := identity(t, account), user+" 0000000000000000 1 "; got != want || account.IsRoot() != (user == "0") {
			t.Errorf("%s runs as %q, want %q", path, got, want)
		}
	}
}
