package archive

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pqlab/pqlab/internal/invoker"
	"github.com/pqlab/pqlab/internal/need"
)

// impostors put something else in a file's place. The links lead to outside.
var impostors = map[string]func(path, outside string) error{
	"symbolic link": func(path, outside string) error { return os.Symlink(outside, path) },
	"pipe":          func(path, _ string) error { return syscall.Mkfifo(path, 0o644) },
	"socket":        func(path, _ string) error { return syscall.Mknod(path, syscall.S_IFSOCK|0o644, 0) },
	"folder":        func(path, _ string) error { return os.Mkdir(path, 0o755) },
}

// copyOf saves the syncs that filling another archive would take.
func copyArchive(t *testing.T, dir string) string {
	t.Helper()
	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func ownerOf(t *testing.T, path string) uint32 {
	t.Helper()
	info, err := os.Lstat(path)
	must(t, err)
	return info.Sys().(*syscall.Stat_t).Uid
}

func asSudo(t *testing.T) {
	need.Root(t)
	t.Setenv("SUDO_UID", "4242")
	t.Setenv("SUDO_GID", "4242")
}

func TestWhatIsNoRegularFileIsNamedAndMeasuredAgain(t *testing.T) {
	sound := filled(t)
	for kind, plant := range impostors {
		t.Run(kind, func(t *testing.T) {
			dir, outside := copyArchive(t, sound), t.TempDir()
			names := []string{manifestFile, "profiles/a/0001.csv", "profiles/a/0002.client.pcapng"}
			for _, name := range names {
				// Even a link to the very same bytes is refused.
				path, moved := filepath.Join(dir, name), filepath.Join(outside, filepath.Base(name))
				must(t, errors.Join(os.Rename(path, moved), plant(path, moved)))
			}
			before := snapshot(t, outside)
			v, err := Verify(dir)
			must(t, err)
			wantNames(t, "damaged", damagedNames(v), names...)
			added, _, err := fill(dir)
			must(t, err)
			if !slices.Equal(added, []int{1, 2}) || snapshot(t, outside) != before {
				t.Errorf("measured %v again; outside is now\n%s", added, snapshot(t, outside))
			}
			wantSound(t, dir)
		})
	}
}

func TestWhatStandsInForTheLockTheLogOrSetAsideIsRefused(t *testing.T) {
	sound := filled(t)
	edit(t, sound, "profiles/a/0001.csv", spoil)
	for kind, plant := range impostors {
		for _, name := range []string{lockFile, sumsFile, setAsideDir} {
			if kind == "folder" && name == setAsideDir {
				continue
			}
			dir, outside := copyArchive(t, sound), t.TempDir()
			must(t, errors.Join(os.RemoveAll(filepath.Join(dir, name)), plant(filepath.Join(dir, name), filepath.Join(outside, "new"))))
			_, err := Create(dir, testManifest())
			if left, _ := os.ReadDir(outside); err == nil || !strings.Contains(err.Error(), name) || len(left) > 0 {
				t.Errorf("a %s as %s gave %v, and left %v outside", kind, name, err, left)
			}
		}
	}
}

func TestADeviceIsNeverRead(t *testing.T) {
	need.Root(t)
	dir := filled(t)
	path := filepath.Join(dir, "profiles/a/0001.server.pcapng")
	const zero = 1<<8 | 5 // as /dev/zero, which never ends
	must(t, os.Remove(path))
	if err := syscall.Mknod(path, syscall.S_IFCHR|0o644, zero); err != nil {
		t.Skipf("this machine allows no device there: %v", err)
	}
	if v, err := Verify(dir); err != nil || len(v.Damaged) != 1 || v.Damaged[0].Problem != "it is not a regular file" {
		t.Errorf("verdict %+v, %v", v, err)
	}
}

func TestALinkThatStaysInsideIsNotFollowed(t *testing.T) {
	dir := filled(t)
	must(t, errors.Join(os.Rename(filepath.Join(dir, "profiles/a"), filepath.Join(dir, "moved")), os.Symlink("../moved", filepath.Join(dir, "profiles/a"))))
	if v, err := Verify(dir); err != nil || len(v.Damaged) != 3*testBatches || v.Requests != 0 {
		t.Errorf("%d files are damaged, and %d requests count: %v", len(v.Damaged), v.Requests, err)
	}
	_, _, err := fill(dir)
	must(t, errors.Join(err, os.RemoveAll(filepath.Join(dir, "moved"))))
	wantSound(t, dir)

	w, err := resume(dir)
	must(t, errors.Join(err, os.Symlink("a", filepath.Join(dir, "profiles/b"))))
	wantError(t, w.AddBatch(Batch{Profile: "b", Run: "r"}, Captures{}), "profiles/b is a link")
	must(t, errors.Join(w.Close(), os.Remove(filepath.Join(dir, "profiles/b"))))
	wantSound(t, dir)
}

func TestAResumeLeavesAHardLinkedSnapshotAlone(t *testing.T) {
	dir, kept := t.TempDir(), t.TempDir()
	w, err := resume(dir)
	must(t, errors.Join(err, w.Close()))
	for _, name := range []string{sumsFile, manifestFile, lockFile} {
		must(t, os.Link(filepath.Join(dir, name), filepath.Join(kept, name)))
	}
	before := snapshot(t, kept)
	_, _, err = fill(dir)
	must(t, err)
	wantSound(t, dir)
	if after := snapshot(t, kept); after != before {
		t.Errorf("the snapshot was\n%s\nand is\n%s", before, after)
	}
}

func TestAHardLinkAsTheLockIsNotGivenAway(t *testing.T) {
	asSudo(t)
	dir, roots := t.TempDir(), filepath.Join(t.TempDir(), "roots")
	must(t, errors.Join(os.WriteFile(roots, nil, 0o600), os.Link(roots, filepath.Join(dir, lockFile))))
	w, err := resume(dir)
	must(t, err)
	must(t, w.Close())
	if owner := ownerOf(t, roots); owner != 0 {
		t.Errorf("root's file now belongs to %d", owner)
	}
}

func TestUnderSudoALinkedFolderIsWrittenWithTheCallersRights(t *testing.T) {
	asSudo(t)
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.Chmod(".", 0o755), os.Mkdir("data", 0o755), os.Chown("data", 4242, 4242), os.Mkdir("system", 0o755),
		os.Symlink("data", "results"), os.Symlink("system", "planted")))
	for _, dir := range []string{"planted", "planted/new"} {
		_, err := Create(dir, testManifest())
		if left, _ := os.ReadDir("system"); !errors.Is(err, invoker.ErrLink) || len(left) > 0 {
			t.Errorf("%s gave %v, and left %v", dir, err, left)
		}
	}

	_, _, err := fill("results/paper")
	must(t, err)
	edit(t, "data/paper", "profiles/a/0001.csv", spoil)
	_, _, err = fill("results/paper")
	must(t, err)
	wantSound(t, "data/paper")
	must(t, filepath.WalkDir("data", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && ownerOf(t, path) != 4242 {
			t.Errorf("%s is not the caller's", path)
		}
		return err
	}))

	// The rights hold for each folder inside too.
	w, err := resume("results/paper")
	must(t, errors.Join(err, os.Mkdir("data/paper/profiles/b", 0o755)))
	if err := w.AddBatch(Batch{Profile: "b", Run: "r"}, Captures{}); !errors.Is(err, invoker.ErrLink) {
		t.Errorf("root's folder inside gave %v", err)
	}
	must(t, w.Close())
}
