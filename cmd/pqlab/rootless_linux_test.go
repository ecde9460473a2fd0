package main

import (
	"bufio"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pqlab/pqlab/internal/need"
)

const ordinaryID = 65534

// ordinaryHome is a folder of an ordinary user's, with a copy of pqlab and a grid in it.
func ordinaryHome(t *testing.T, grid string) string {
	t.Helper()
	need.Root(t)
	home := t.TempDir()
	binary, err := os.ReadFile(need.Tool(t, "pqlab"))
	for _, err := range []error{
		err, os.Chmod(filepath.Dir(home), 0o711), os.Mkdir(filepath.Join(home, "tmp"), 0o700),
		os.WriteFile(filepath.Join(home, "pqlab"), binary, 0o755), os.WriteFile(filepath.Join(home, "grid.yaml"), []byte(grid), 0o644),
		os.Chown(home, ordinaryID, ordinaryID), os.Chown(filepath.Join(home, "tmp"), ordinaryID, ordinaryID),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return home
}

func asOrdinaryUser(home string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "TMPDIR=" + filepath.Join(home, "tmp"), "PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: ordinaryID, Gid: ordinaryID}}
	return cmd
}

func requireUserNamespaces(t *testing.T, home string) {
	t.Helper()
	if output, err := asOrdinaryUser(home, need.Tool(t, "unshare"), "--map-root-user", "--net", "true").CombinedOutput(); err != nil {
		need.Missing(t, "this test needs user namespaces for ordinary users: %s", output)
	}
}

func TestAnOrdinaryUserRunsASweep(t *testing.T) {
	home := ordinaryHome(t, "tls: hybrid\nclient: [s_client, persistent]\nrtt: 5ms\ndrop: server-data:1\nwarmup: 0\nrequests: 2\nexpect: {p50: 1ms}\n")
	requireUserNamespaces(t, home)
	sweep := asOrdinaryUser(home, "./pqlab", "sweep", "--grid", "grid.yaml", "--out", "out")
	output, _ := sweep.CombinedOutput()
	// The limit cannot be met, which shows that the exit code comes through.
	if sweep.ProcessState.ExitCode() != exitGate || strings.Count(string(output), "running without root") != 1 {
		t.Fatalf("%v: %s", sweep.ProcessState, output)
	}
	table, err := asOrdinaryUser(home, "./pqlab", "export", "out", "--table", "requests").Output()
	if got := strings.Count(string(table), `""reason"":""chosen""`); err != nil || got != 4 {
		t.Errorf("%d of 4 requests show their loss (%v):\n%s", got, err, table)
	}
	err = filepath.Walk(filepath.Join(home, "out"), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Sys().(*syscall.Stat_t).Uid != ordinaryID {
			t.Errorf("%s is not the user's", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnOrdinaryUsersCommandGetsNoCapabilities(t *testing.T) {
	home := ordinaryHome(t, "tls: classical\nclient_command: [sh, -c, 'grep CapPrm /proc/self/status >&2; exit 1']\n")
	requireUserNamespaces(t, home)
	output, _ := asOrdinaryUser(home, "./pqlab", "sweep", "--grid", "grid.yaml").CombinedOutput()
	if !strings.Contains(string(output), "0000000000000000") {
		t.Errorf("got %s", output)
	}
}

func TestAnOrdinaryUsersSweepEndsWithItsFirstProcess(t *testing.T) {
	home := ordinaryHome(t, "tls: classical\nrtt: 100ms\nrequests: 1000\nlanes: 1\n")
	requireUserNamespaces(t, home)
	for signal, want := range map[syscall.Signal]int{syscall.SIGINT: exitInterrupted, syscall.SIGKILL: -1} {
		sweep := asOrdinaryUser(home, "./pqlab", "sweep", "--grid", "grid.yaml")
		log, err := sweep.StderrPipe()
		if err == nil {
			err = sweep.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "measuring") {
				_ = sweep.Process.Signal(signal) // if that fails, so does the exit code
			}
		}
		if _ = sweep.Wait(); sweep.ProcessState.ExitCode() != want {
			t.Errorf("after %v: %v", signal, sweep.ProcessState)
		}
		tmp := filepath.Join(home, "tmp")
		for tries := 0; len(leftovers(tmp)) > 0; tries++ {
			if tries == 400 {
				t.Fatalf("left after %v: %q", signal, leftovers(tmp))
			}
			time.Sleep(25 * time.Millisecond)
		}
	}
}

func TestWithoutUserNamespacesItSuggestsSudo(t *testing.T) {
	home := ordinaryHome(t, "tls: classical\n")
	need.Tool(t, "setpriv")
	// The limit belongs to a user namespace, so the test sets it in one of its own.
	sweep := asOrdinaryUser(home, "sh", "-c",
		"echo 0 > /proc/sys/user/max_user_namespaces && exec setpriv --reuid 65534 --regid 65534 --clear-groups ./pqlab sweep --grid grid.yaml")
	everyone := []syscall.SysProcIDMap{{Size: 65536}}
	sweep.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: everyone, GidMappings: everyone, GidMappingsEnableSetgroups: true}
	output, _ := sweep.CombinedOutput()
	if said := string(output); sweep.ProcessState.ExitCode() != exitFailed || !strings.Contains(said, "allows no lab in a user namespace") || !strings.Contains(said, "with sudo") {
		t.Errorf("%v: %s", sweep.ProcessState, output)
	}
}
