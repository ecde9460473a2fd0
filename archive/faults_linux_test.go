package archive

import (
	"bufio"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/pqlab/pqlab/internal/need"
)

func TestKillAtAnyMoment(t *testing.T) {
	const variable = "PQLAB_TEST_FILL"
	if dir := os.Getenv(variable); dir != "" {
		fmt.Println("starting")
		_, _, err := fill(dir)
		must(t, err)
		return
	}
	sha256sum := need.Tool(t, "sha256sum")
	random := rand.New(rand.NewPCG(1, 2))
	for range 8 {
		dir := filepath.Join(t.TempDir(), "archive")
		for attempt := range 4 {
			child := exec.Command(os.Args[0], "-test.run=^TestKillAtAnyMoment$")
			child.Env = append(os.Environ(), variable+"="+dir)
			out, err := child.StdoutPipe()
			must(t, err)
			must(t, child.Start())
			bufio.NewScanner(out).Scan()
			time.Sleep(time.Duration(random.IntN(2000<<attempt)) * time.Microsecond)
			_ = child.Process.Kill()
			if _ = child.Wait(); child.ProcessState.ExitCode() > 0 {
				t.Fatal("the child could not resume")
			}
		}
		_, _, err := fill(dir)
		must(t, err)
		wantSound(t, dir)
		check := exec.Command(sha256sum, "--strict", "-c", sumsFile)
		check.Dir = dir
		must(t, check.Run())
	}
}

func TestFullDiskLeavesAValidArchive(t *testing.T) {
	need.Root(t)
	dir := t.TempDir()
	// The thread is never unlocked, so it ends with the test and takes the mount along.
	runtime.LockOSThread()
	must(t, syscall.Unshare(syscall.CLONE_NEWNS))
	must(t, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
	must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=4k"))
	defer func() { must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) }()
	// One more page each time fails every write in turn, the log's included.
	for pages := 2; ; pages++ {
		must(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT, fmt.Sprint("nr_blocks=", pages)))
		_, _, err := fill(dir)
		if err == nil {
			break
		}
		wantError(t, err, "is full")
		if v, err := Verify(dir); err != nil || !v.Intact() || len(v.Extra) > 0 || v.Unfinished {
			t.Fatalf("with %d pages: verdict %+v, %v", pages, v, err)
		}
	}
	wantSound(t, dir)
}

func TestTooFewDescriptorsSetNothingAside(t *testing.T) {
	dir := filled(t)
	before := snapshot(t, dir)
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	// One more descriptor each time fails every step in turn.
	for limit := uint64(1); ; limit++ {
		must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: usual.Max}))
		w, err := Create(dir, testManifest())
		must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))
		if err == nil {
			must(t, w.Close())
			break
		}
		wantError(t, err, "too many open files")
	}
	if after := snapshot(t, dir); after != before {
		t.Errorf("the archive now holds\n%s", after)
	}
}

func TestLinksAndNamesStayInside(t *testing.T) {
	dir, outside := filled(t), t.TempDir()
	moved := filepath.Join(outside, "a")
	must(t, os.Rename(filepath.Join(dir, "profiles/a"), moved))
	must(t, os.Symlink(moved, filepath.Join(dir, "profiles/a")))
	a, err := Open(dir)
	must(t, err)
	_, err = a.Batches("a")
	wantError(t, err, "damaged")
	if client, _ := a.CapturePaths(testBatch(0)); client != "" {
		t.Errorf("a capture outside was offered as %s", client)
	}

	edit(t, outside, "kept", spoil)
	name, err := filepath.Rel(dir, filepath.Join(outside, "kept"))
	must(t, err)
	edit(t, dir, sumsFile, func(s string) string { return s + string(formatSums([]entry{newEntry(name, []byte(" "))})) })
	_, err = Open(dir)
	wantError(t, err, "SHA256SUMS: line")

	_, _, err = fill(dir)
	must(t, err)
	wantSound(t, dir)
	if left, _ := os.ReadDir(moved); len(left) != 3*testBatches {
		t.Errorf("the folder outside now holds %d files", len(left))
	}
	client, _ := a.CapturePaths(testBatch(0))
	if data, _ := os.ReadFile(client); string(data) != "client" {
		t.Errorf("the capture at %q holds %q", client, data)
	}
}

func TestFilesBelongToTheSudoCaller(t *testing.T) {
	need.Root(t)
	t.Setenv("SUDO_UID", "4242")
	t.Setenv("SUDO_GID", "4242")
	must(t, filepath.Walk(filepath.Dir(filled(t)), func(name string, info fs.FileInfo, err error) error {
		if err == nil && info.Sys().(*syscall.Stat_t).Uid != 4242 {
			t.Errorf("%s is not the caller's", name)
		}
		return err
	}))
}
