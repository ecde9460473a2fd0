package main

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
)

const gatedGrid = "stack: go\ntls: hybrid\nwarmup: 0\nrequests: 1\nexpect: {failures: 0}\n"

func mustAll(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestOutputNeverTakesThePlaceOfARecord(t *testing.T) {
	enterFormat1(t)
	mustAll(t, os.WriteFile("grid.yaml", []byte(gatedGrid), 0o644), os.WriteFile("kept", []byte("kept"), 0o644),
		os.Symlink("sweep/runs", "runs-link"), os.Symlink("kept", "soft"), os.Link("kept", "hard"), syscall.Mkfifo("pipe", 0o644),
		os.Symlink("../kept", "sweep/report.html"))
	for _, path := range []string{"sweep/maps/new.json", "sweep/.lock", "runs-link/new.json", "runs-link/../SHA256SUMS"} {
		expectRun(t, "export sweep --out "+path, 2, "among the records")
		expectRun(t, "ladder sweep --svg "+path, 2, "among an archive's records")
		expectRun(t, "report sweep --figures "+path, 2, "among the records")
		expectRun(t, "sweep --grid grid.yaml --dry-run --junit "+path, 2, "among the records")
	}
	for _, command := range []string{"export sweep --out soft", "export sweep --out pipe", "report sweep"} {
		expectRun(t, command, 2, "not a regular file")
	}
	expectRun(t, "export sweep --out hard", 0, "")
	expectFile(t, "hard", "p50_ms")
	expectFile(t, "kept", "kept")
	expectRun(t, "archive verify sweep", 0, "is intact")
}

func TestUnderSudoNoCommandFollowsALinkIntoRootsFolder(t *testing.T) {
	need.Root(t)
	enterFormat1(t)
	t.Setenv("SUDO_UID", "4242")
	t.Setenv("SUDO_GID", "4242")
	mustAll(t, os.Chmod(".", 0o755), os.WriteFile("grid.yaml", []byte(gatedGrid), 0o644),
		os.Mkdir("system", 0o755), os.Symlink("system", "planted"),
		os.Mkdir("data", 0o755), os.Chown("data", 4242, 4242), os.Symlink("data", "results"))
	for _, command := range []string{
		"export sweep --out planted/table.csv", "report sweep --out planted/page.html", "report sweep --out - --figures planted/figures",
		"ladder sweep --svg planted/ladder.svg", "archive merge --out planted/merged sweep",
		"sweep --grid grid.yaml --out planted", "sweep --grid grid.yaml --junit planted/gate.xml", "run --out planted",
	} {
		expectRun(t, command, 2, "planted is a symbolic link")
	}
	if left, _ := os.ReadDir("system"); len(left) > 0 {
		t.Errorf("root's folder holds %v", left)
	}

	expectRun(t, "sweep --grid grid.yaml --junit results/gate.xml", 0, "gate: 1 met")
	for _, path := range []string{"data/gate.xml", "data/grid", "data/grid/SHA256SUMS", "data/grid/report.html"} {
		if info, err := os.Stat(path); err != nil || info.Sys().(*syscall.Stat_t).Uid != 4242 {
			t.Errorf("%s is not the caller's: %v", path, err)
		}
	}
}
