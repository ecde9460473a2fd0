package main

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
)

// leftovers lists the temporary files under tmp and the processes that name it.
func leftovers(tmp string) []string {
	found, _ := filepath.Glob(filepath.Join(tmp, "*"))
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		arguments, _ := os.ReadFile(filepath.Join(process, "cmdline"))
		environment, _ := os.ReadFile(filepath.Join(process, "environ"))
		if bytes.Contains(append(arguments, environment...), []byte(tmp)) {
			found = append(found, string(arguments))
		}
	}
	return found
}

func TestAKilledSweepLeavesNothingAndResumes(t *testing.T) {
	need.Root(t)
	stacktest.OpenSSL(t)
	dir, tmp := t.TempDir(), t.TempDir()
	const grid = "stack: openssl-3.5.0\ntls: fullpqc\nrtt: [10ms, 20ms]\nwarmup: 0\nrequests: 60\nbatch: 3\nlanes: 2\n"
	if err := os.WriteFile(filepath.Join(dir, "grid.yaml"), []byte(grid), 0o600); err != nil {
		t.Fatal(err)
	}
	sweep := func() *exec.Cmd {
		cmd := exec.Command("pqlab", "sweep", "--grid", "grid.yaml", "--out", "out")
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "TMPDIR="+tmp)
		return cmd
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGINT, syscall.SIGKILL} {
		cmd := sweep()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Duration(50+random.IntN(900)) * time.Millisecond)
		_ = cmd.Process.Signal(signal) // a fast machine may have finished
		_ = cmd.Wait()
		if code := cmd.ProcessState.ExitCode(); code > 0 && code != exitInterrupted {
			t.Errorf("exit code %d after %v", code, signal)
		}
		for tries := 0; len(leftovers(tmp)) > 0; tries++ {
			if tries == 400 {
				t.Fatalf("left after %v: %q", signal, leftovers(tmp))
			}
			time.Sleep(25 * time.Millisecond)
		}
	}
	if output, err := sweep().CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	results, err := archive.Open(filepath.Join(dir, "out"))
	if err != nil {
		t.Fatal(err)
	}
	for _, profile := range results.Manifest.Profiles {
		batches, err := results.Batches(profile.ID)
		next := 0
		for _, batch := range batches {
			for _, request := range batch.Requests {
				if request.Index != next {
					t.Fatalf("%s: request %d where %d belongs", profile.ID, request.Index, next)
				}
				next++
			}
		}
		if err != nil || next != 60 {
			t.Errorf("%s holds %d of 60 requests: %v", profile.ID, next, err)
		}
	}
}
