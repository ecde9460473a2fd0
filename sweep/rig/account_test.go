//go:build linux

package rig

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
	"github.com/pqlab/pqlab/lab/stack"
)

// callerSettings would each break a handshake, or change it, if they reached a stack.
var callerSettings = map[string]string{
	"OPENSSL_CONF": "/leaked.cnf", "OPENSSL_MODULES": "/leaked", "OPENSSL_ia32cap": "0:leaked", "SSL_CERT_FILE": "/leaked.pem",
	"LD_LIBRARY_PATH": "/leaked", "SSLKEYLOGFILE": "/leaked.keys", "GODEBUG": "tlsmlkem=0,leaked=1",
}

func requireConfined(t *testing.T, role string, process int) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process))
	check(t, err)
	for _, want := range []string{"Uid:\t65530\t65530\t65530\t65530", "Gid:\t65530\t65530\t65530\t65530", "CapPrm:\t0000000000000000", "CapAmb:\t0000000000000000", "NoNewPrivs:\t1"} {
		if !strings.Contains(string(status), want+"\n") {
			t.Errorf("the %s lacks %q:\n%s", role, want, status)
		}
	}
	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", process))
	check(t, err)
	if bytes.Contains(environment, []byte("leaked")) {
		t.Errorf("the %s has the caller's variables: %q", role, environment)
	}
}

// awaitProcess finds the process whose command line names a file.
func awaitProcess(t *testing.T, file string) (process int) {
	t.Helper()
	for range 2000 {
		lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range lines {
			if line, _ := os.ReadFile(path); bytes.Contains(line, []byte(file)) {
				_, err := fmt.Sscanf(path, "/proc/%d/cmdline", &process)
				check(t, err)
				return process
			}
		}
		time.Sleep(5 * time.Millisecond)
	}
	t.Fatalf("no process names %s", file)
	return 0
}

func TestEndpointsHaveNoPrivilegesAndNoneOfTheCallersSettings(t *testing.T) {
	for name, find := range map[string]func(*testing.T) *stack.Stack{
		"go":      func(t *testing.T) *stack.Stack { return ownSetup(t).Stack },
		"openssl": func(t *testing.T) *stack.Stack { return stacktest.OpenSSL(t) },
		"nginx":   func(t *testing.T) *stack.Stack { return stacktest.Nginx(t) },
	} {
		for client, pool := range map[string]*persistent.Pool{"spawned": nil, "persistent": new(persistent.Pool)} {
			t.Run(name+"/"+client, func(t *testing.T) {
				found := find(t)
				setup := ownSetup(t)
				for variable, value := range callerSettings {
					t.Setenv(variable, value)
				}
				setup.Stack, setup.Persistent, setup.Endpoint.Group, setup.Endpoint.Verify = found, pool, "X25519MLKEM768", true
				r, err := Open(t.Context(), setup)
				check(t, err)
				defer func() { check(t, r.Close()) }()
				requireConfined(t, "server", r.server.cmd.Process.Pid)

				// A stopped server keeps the client alive for as long as it is looked at.
				check(t, r.server.cmd.Process.Signal(syscall.SIGSTOP))
				var result *Result
				done := make(chan error)
				go func() {
					var err error
					result, err = r.Request(t.Context(), lab.Trial{})
					done <- err
				}()
				if pool == nil {
					requireConfined(t, "client", awaitProcess(t, r.client.(*spawnedClient).keyLog.Name()))
				} else {
					requireConfined(t, "client", r.client.(*persistentClient).session.Process)
				}
				check(t, r.server.cmd.Process.Signal(syscall.SIGCONT))
				check(t, <-done)
				if !result.Record.OK || result.Record.Group != "X25519MLKEM768" || len(result.KeyLog) == 0 || len(result.ServerErrors) > 0 && name == "nginx" {
					t.Errorf("got %+v, %d bytes of secrets, and the server said %q", result.Record, len(result.KeyLog), result.ServerErrors)
				}
			})
		}
	}
}

func TestOnlyEndpointsReadTheLeafsKeyAndTheyChangeNothing(t *testing.T) {
	setup := ownSetup(t)
	home := t.TempDir()
	check(t, os.Chmod(home, 0o700))
	check(t, os.WriteFile(filepath.Join(home, "diary"), nil, 0o644))
	setup.Scratch = filepath.Join(home, "scratch")
	check(t, os.Mkdir(setup.Scratch, 0o700))
	var err error
	setup.Endpoint.Credentials, err = setup.Stack.MakeCredentials(t.Context(), filepath.Join(setup.Scratch, "chain"), []string{"P-256", "P-256"})
	check(t, err)
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	check(t, err)
	r, err := Open(t.Context(), setup)
	check(t, err)
	defer func() { check(t, r.Close()) }()

	key := setup.Endpoint.Credentials.Key
	for _, c := range []struct {
		test, path string
		allowed    bool
	}{
		{"-r", key, true}, {"-w", key, false}, {"-r", filepath.Join(filepath.Dir(key), "root.key"), false},
		{"-w", setup.Scratch, false}, {"-r", setup.Scratch, false}, {"-e", filepath.Join(home, "diary"), false},
	} {
		if err := r.Account.Launch(exec.Command("test", c.test, c.path), (*exec.Cmd).Run); (err == nil) != c.allowed {
			t.Errorf("an endpoint's `test %s %s` gave %v", c.test, c.path, err)
		}
	}
	check(t, os.Chmod(home, 0o755))
	stranger := exec.Command("test", "-e", key)
	stranger.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if stranger.Run() == nil {
		t.Error("another user can reach the key")
	}
	if now, _ := os.ReadFile("/proc/self/mountinfo"); !bytes.Equal(now, mounts) {
		t.Errorf("the machine's mounts changed to:\n%s", now)
	}
}
