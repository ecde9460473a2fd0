package published

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/pqlab/pqlab/internal/invoker"
	"github.com/pqlab/pqlab/internal/need"
)

func wantRefusal(t *testing.T, source, says string) {
	t.Helper()
	parent := t.TempDir()
	_, err := Import(t.Context(), Options{Sources: []string{source}, Dir: filepath.Join(parent, "out")})
	if left, _ := os.ReadDir(parent); !errors.As(err, new(InputError)) || !strings.Contains(err.Error(), says) || len(left) > 0 {
		t.Errorf("%s gave %v, and left %v", source, err, left)
	}
}

func TestPipesAreNamedAndNotOpened(t *testing.T) {
	root := tree(t, map[string]string{server + "1" + lossy: httpRecord(2)})
	for _, name := range []string{server + "18-http-openssl-hybrid.json", "data/SHA256SUMS"} {
		must(t, syscall.Mkfifo(filepath.Join(root, name), 0o644))
	}
	s, _ := imported(t, "", root)
	equal(t, "profiles and faults", []int{s.Profiles, len(s.Damaged)}, []int{1, 2})
}

func TestNamesInARecordBecomeNoPath(t *testing.T) {
	_, batches := imported(t, "primitive", tree(t, map[string]string{
		laptop + "01-speed.json": `{"results": [{"algorithm": "/../../../out", "operations": {"sign": {"timings_us": [1]}}}]}`,
	}))
	if id := batches["laptop,/../../../out"].Profile; !strings.HasPrefix(id, "laptop_") || strings.Contains(id, "/") {
		t.Errorf("the profile's ID is %q", id)
	}
}

func TestPackedSourcesAreNotUnpacked(t *testing.T) {
	name := "../" + server + "1" + lossy
	var tarred, zipped bytes.Buffer
	tarWriter, zipWriter := tar.NewWriter(&tarred), zip.NewWriter(&zipped)
	_, err := zipWriter.Create(name)
	must(t, errors.Join(err, zipWriter.Close(), tarWriter.WriteHeader(&tar.Header{Name: name}), tarWriter.Close()))
	root := tree(t, map[string]string{"paper.tar": tarred.String(), "paper.zip": zipped.String()})
	wantRefusal(t, filepath.Join(root, "paper.tar"), "unpacked copy")
	wantRefusal(t, filepath.Join(root, "paper.zip"), "unpacked copy")
}

func TestTooLargeAnImportIsRefusedUnread(t *testing.T) {
	files := map[string]string{}
	for i := range 257 {
		files[fmt.Sprintf("%s%d-http-openssl-hybrid.json", laptop, 100+i)] = ""
	}
	root := tree(t, files)
	for name := range files {
		must(t, os.Truncate(filepath.Join(root, name), 16<<20))
	}
	wantRefusal(t, root, "limit of 4 GiB")
}

func TestUnderSudoALinkGivesOnlyTheCallersRights(t *testing.T) {
	need.Root(t)
	source := tree(t, map[string]string{server + "1" + lossy: httpRecord(2)})
	t.Setenv("SUDO_UID", "4242")
	t.Setenv("SUDO_GID", "4242")
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.Chmod(".", 0o755), os.MkdirAll("system", 0o755), os.Symlink("system", "planted"),
		os.Mkdir("data", 0o755), os.Chown("data", 4242, 4242), os.Symlink("data", "results")))
	for dir, want := range map[string]error{"planted": invoker.ErrLink, "planted/new": invoker.ErrLink, "results/new": nil} {
		_, err := Import(t.Context(), Options{Sources: []string{source}, Dir: dir})
		if left, _ := os.ReadDir("system"); !errors.Is(err, want) || len(left) > 0 {
			t.Errorf("%s gave %v, and left %v", dir, err, left)
		}
	}
}
