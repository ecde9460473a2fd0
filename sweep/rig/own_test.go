//go:build linux

package rig

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/stack"
)

func ownSetup(t *testing.T) Setup {
	t.Helper()
	need.Root(t)
	t.Setenv("SUDO_UID", "")
	goStack, err := stack.Find("go")
	check(t, err)
	credentials, err := goStack.MakeCredentials(t.Context(), t.TempDir(), []string{"P-256"})
	check(t, err)
	scratch := t.TempDir()
	check(t, os.Chmod(filepath.Dir(scratch), 0o711))
	return Setup{
		Lab: lab.Config{Link: lab.Builtin}, Stack: goStack, Timeout: 20 * time.Second, Isolate: true, Scratch: scratch, CommandDir: "/",
		Endpoint: endpoint.Config{Group: "X25519", Credentials: credentials},
	}
}

func requestWith(t *testing.T, setup Setup) *Result {
	t.Helper()
	r, err := Open(t.Context(), setup)
	check(t, err)
	t.Cleanup(func() { check(t, r.Close()) })
	result, err := r.Request(t.Context(), lab.Trial{})
	check(t, err)
	return result
}

func TestOwnCommandsLeaveNothingRunning(t *testing.T) {
	defer func(limit time.Duration) { startLimit = limit }(startLimit)
	startLimit = time.Second
	// The sleeper leaves the process group, and its argument marks it as this test's.
	mark := fmt.Sprintf("60.%d", os.Getpid())
	fork := "setsid sleep " + mark + " & echo my words >&2; "
	for _, c := range []struct{ name, script, client, server string }{
		{"exits early", fork + "exit 3", "exit status 3", "exit status 3"},
		{"forks", fork + "exit 0", "what it had forked was ended", "forked into the background"},
		{"hangs", fork + "wait", timedOut, "not listening"},
	} {
		t.Run(c.name, func(t *testing.T) {
			requireGone := func() {
				lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
				for _, path := range lines {
					if line, _ := os.ReadFile(path); bytes.Contains(line, []byte(mark)) {
						t.Errorf("%s still runs: %q", path, line)
					}
				}
			}
			setup := ownSetup(t)
			if c.name == "hangs" {
				setup.Timeout = 2 * time.Second
			}
			setup.ServerCommand = []string{"sh", "-c", c.script}
			if _, err := Open(t.Context(), setup); err == nil || !strings.Contains(err.Error(), c.server) || !strings.Contains(err.Error(), "my words") {
				t.Errorf("as the server it gave %v", err)
			}
			requireGone()
			startLimit, setup.ClientCommand, setup.ServerCommand = 10*time.Second, setup.ServerCommand, nil
			result := requestWith(t, setup)
			if startLimit = time.Second; result.Record.OK || !strings.Contains(result.Record.Error, c.client) || string(result.ClientErrors) != "my words\n" {
				t.Errorf("as the client it gave %q and %q", result.Record.Error, result.ClientErrors)
			}
			requireGone()
		})
	}
}

func TestOwnCommandRunsAsTheCallerOfSudo(t *testing.T) {
	setup := ownSetup(t)
	t.Setenv("SUDO_UID", "65534")
	t.Setenv("SUDO_GID", "65534")
	template := filepath.Join(t.TempDir(), "a.conf")
	check(t, os.WriteFile(template, []byte("a { {host} ${host} {name} {group} {other} }\n"), 0o600))
	setup.ClientCommand = []string{"sh", "-ec", `exec >&2; id -u; id -G; stat -c '%u %a' "$1" "$2" "$3"; cat "$2"; : > "$3/new"; : < "$1"
		cut -d' ' -f19,41 /proc/$$/stat; echo "$4" > /dev/stderr`, "sh", "{key}", "{render:" + template + "}", "{dir}", "$HOME; {address}"}
	// Opening /dev/stderr afresh empties the file, so the rest is asked for on its own.
	if got := string(requestWith(t, setup).ClientErrors); got != "$HOME; 10.0.0.2\n" {
		t.Errorf("an argument arrived as %q", got)
	}
	setup.ClientCommand[2], _, _ = strings.Cut(setup.ClientCommand[2], "; echo")
	own, err := os.ReadFile("/proc/self/stat")
	check(t, err)
	want := "65534\n65534\n65534 600\n65534 600\n65534 700\na { 10.0.0.2:4433 ${host} localhost X25519 {other} }\n" + strings.Fields(string(own))[18] + " 0\n"
	if got := string(requestWith(t, setup).ClientErrors); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOwnClientIsTimedByItsFirstAnsweredConnection(t *testing.T) {
	need.Tool(t, "curl")
	setup := ownSetup(t)
	setup.ClientCommand = []string{"sh", "-c", `curl -qs https://{host}/
		for port in 20001 20002; do curl -qsk --local-port $port https://{host}/; done`}
	setup.Lab.ToServer.Delay, setup.Lab.ToClient.Delay = 10*time.Millisecond, 10*time.Millisecond
	// The refused handshake's two round trips are no start-up.
	record := requestWith(t, setup).Record
	if !record.OK || !record.TTFB.Known || record.ClientPort.Value != 20001 || record.Connect.Value < 3*20 || record.RoundTrips.Known || record.Cause == "host" {
		t.Errorf("got %+v", record)
	}
}

func TestTheGoClientStartsUpAheadOfItsRequest(t *testing.T) {
	r, err := Open(t.Context(), ownSetup(t))
	check(t, err)
	defer func() { check(t, r.Close()) }()
	check(t, r.client.prepare())
	process := r.client.(*spawnedClient).waiting.cmd
	result, err := r.Request(t.Context(), lab.Trial{})
	check(t, err)
	if !result.Record.OK || process.ProcessState == nil || !process.ProcessState.Success() {
		t.Errorf("the process that waited ended with %v, and the request gave %q", process.ProcessState, result.Record.Error)
	}
	// Close must end one that is never used.
	check(t, r.client.prepare())
}
