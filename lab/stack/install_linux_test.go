package stack

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/openssl"
	"github.com/pqlab/pqlab/lab/internal/child"
)

const fakeRelease = "openssl-3.9.9"

func writeScript(t *testing.T, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// isolate gives the test an empty home and store, and no system providers.
func isolate(t *testing.T) (store string) {
	store = t.TempDir()
	t.Setenv("PQLAB_HOME", store)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SUDO_UID", "")
	saved := openssl.ModuleFolders
	openssl.ModuleFolders = nil
	t.Cleanup(func() { openssl.ModuleFolders = saved })
	return store
}

// fakeConda logs its arguments to the store, installs a program that claims to
// be fakeRelease, and then runs the given shell commands.
func fakeConda(t *testing.T, then string) {
	t.Helper()
	program := writeScript(t, "echo OpenSSL 3.9.9")
	t.Setenv("MAMBA_EXE", writeScript(t, `echo "$@" >>"$PQLAB_HOME/calls"; mkdir "$4" "$4/bin" && cp `+program+` "$4/bin/openssl" || exit 9; `+then))
}

func TestConcurrentInstallsRunTheClientOnce(t *testing.T) {
	store := isolate(t)
	fakeConda(t, "sleep 0.2")
	_, err := Find(fakeRelease)
	if missing, ok := errors.AsType[*endpoint.MissingError](err); !ok || !missing.Installable {
		t.Fatalf("before the install, Find gives %v", err)
	}
	var installs sync.WaitGroup
	for range 3 {
		installs.Go(func() {
			if _, err := Install(t.Context(), fakeRelease, io.Discard); err != nil {
				t.Error(err)
			}
		})
	}
	installs.Wait()
	calls, _ := os.ReadFile(filepath.Join(store, "calls"))
	if strings.Count(string(calls), "\n") != 1 || !strings.Contains(string(calls), "--override-channels --channel conda-forge openssl==3.9.9") {
		t.Errorf("the client was called with:\n%s", calls)
	}
	if names, err := List(); err != nil || !slices.Contains(names, fakeRelease) || slices.Contains(names, fakeRelease+oqsSuffix) {
		t.Errorf("List gives %v, %v", names, err)
	}
}

func TestUnfinishedInstallIsNotFoundAndCanBeRepeated(t *testing.T) {
	for want, then := range map[string]string{
		"network is down":   "echo network is down >&2; exit 1",
		"no such release":   "echo 'openssl ==3.9.9 * does not exist'; exit 1",
		"3.0.0, not 3.9.9":  `sed -i s/3.9.9/3.0.0/ "$4/bin/openssl"`,
		"deadline exceeded": "sleep 60",
	} {
		t.Run(want, func(t *testing.T) {
			isolate(t)
			fakeConda(t, then)
			timeout := time.Minute
			if then == "sleep 60" {
				timeout = 300 * time.Millisecond
			}
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			if _, err := Install(ctx, fakeRelease, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("Install gives %v", err)
			}
			if _, err := Find(fakeRelease); !isError[*endpoint.MissingError](err, "not installed") {
				t.Errorf("Find gives %v", err)
			}
			fakeConda(t, "")
			if _, err := Install(t.Context(), fakeRelease, io.Discard); err != nil {
				t.Errorf("the second Install gives %v", err)
			}
		})
	}
}

func TestDamagedInstallIsRepaired(t *testing.T) {
	store := isolate(t)
	fakeConda(t, "")
	for range 2 {
		if _, err := Install(t.Context(), fakeRelease, io.Discard); err != nil {
			t.Fatal(err)
		}
		if err := os.Remove(filepath.Join(store, condaFolder, fakeRelease, "bin", "openssl")); err != nil {
			t.Fatal(err)
		}
		if _, err := Find(fakeRelease); !isError[*endpoint.MissingError](err, "damaged") {
			t.Fatalf("Find gives %v", err)
		}
	}
}

func TestNginxMustBeTheNamedOneOnItsOwnOpenSSL(t *testing.T) {
	for said, want := range map[string]string{
		"nginx/1.2.3\nbuilt with OpenSSL 3.5.0 x (running with OpenSSL 3.9.9 y)": "",
		"nginx/1.2.3\nbuilt with OpenSSL 3.9.9 x (running with OpenSSL 3.0.2 y)": "is 3.0.2, not 3.9.9",
		"nginx/1.2.4\nbuilt with OpenSSL 3.9.9":                                  "1.2.4, not 1.2.3",
	} {
		store := isolate(t)
		fakeConda(t, `mkdir "$4/sbin" && cp `+writeScript(t, "echo 'nginx version: "+said+"' >&2")+` "$4/sbin/nginx"`)
		_, err := Install(t.Context(), "nginx-1.2.3", io.Discard)
		if (err == nil) != (want == "") || err != nil && !isError[*endpoint.MissingError](err, want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if calls, _ := os.ReadFile(filepath.Join(store, "calls")); !strings.Contains(string(calls), "nginx==1.2.3 openssl>=3.5") {
			t.Errorf("the client was called with %s", calls)
		}
	}
}

func TestMissingProviderIsNotInstallable(t *testing.T) {
	isolate(t)
	fakeConda(t, "")
	_, before := Find(fakeRelease + oqsSuffix)
	_, during := Install(t.Context(), fakeRelease+oqsSuffix, io.Discard)
	_, after := Find(fakeRelease + oqsSuffix)
	for _, err := range []error{before, during, after} {
		if missing, ok := errors.AsType[*endpoint.MissingError](err); !ok || missing.Installable || !strings.Contains(missing.Remedy, "--provider FILE") {
			t.Errorf("got %v", err)
		}
	}
	if _, err := Find(fakeRelease); err != nil {
		t.Errorf("the release itself: %v", err)
	}
}

func TestRefusedAddKeepsTheEarlierStack(t *testing.T) {
	isolate(t)
	good := writeScript(t, "echo OpenSSL 3.9.9")
	if _, err := Add(t.Context(), "Mine", good, ""); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, program, provider, want string }{
		{"mine", good + "-absent", "", "does not exist"},
		{"mine", writeScript(t, "echo LibreSSL 3.3.6"), "", "is not OpenSSL"},
		{"mine", writeScript(t, "echo OpenSSL 1.0.2u"), "", "TLS 1.3 needs"},
		{"mine", writeScript(t, "echo 'OpenSSL 3.5.0 (Library: OpenSSL 3.0.2 x)'"), "", "libraries of 3.0.2"},
		{"mine", good, good, "is not oqs-provider"},
		{"mine", "", "", "--openssl PATH"},
		{"openssl-3.5.0", good, "", "3.9.9, not 3.5.0"},
		{fakeRelease, good, good, "call it openssl-3.9.9+oqs"},
		{"nginx", good, "", "stack install nginx"},
		{"system", good, "", "built in"},
	} {
		if _, err := Add(t.Context(), c.name, c.program, c.provider); !isError[*endpoint.MissingError](err, c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if found, err := Find("mine"); err != nil || found.Abilities().ProgramDirs[0] != filepath.Dir(good) {
		t.Errorf("Find gives %v, %v", found, err)
	}
}

func TestStoreIsFoundOnceSudoDropsXDGDataHome(t *testing.T) {
	isolate(t)
	data := t.TempDir()
	t.Setenv("PQLAB_HOME", "")
	t.Setenv("XDG_DATA_HOME", data)
	if _, err := Add(t.Context(), "mine", writeScript(t, "echo OpenSSL 3.9.9"), ""); err != nil {
		t.Fatal(err)
	}
	if !child.Exists(recordPath(filepath.Join(data, "pqlab"), "mine")) {
		t.Error("the record is not under XDG_DATA_HOME")
	}
	t.Setenv("XDG_DATA_HOME", "")
	if _, err := Find("mine"); err != nil {
		t.Error(err)
	}
}

// isError reports whether err is an E whose message holds the text.
func isError[E error](err error, text string) bool {
	_, ok := errors.AsType[E](err)
	return ok && strings.Contains(err.Error(), text)
}
