package main

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"pqlab": main})
}

// TestScripts runs the terminal transcripts that need no privilege.
func TestScripts(t *testing.T) { runScripts(t, "script") }

// TestLabScripts runs those that make namespaces and use OpenSSL.
func TestLabScripts(t *testing.T) {
	need.Root(t)
	stacktest.OpenSSL(t)
	runScripts(t, "lab")
}

func runScripts(t *testing.T, dir string) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", dir), RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			// The user's own stacks stay within reach; a script may set PQLAB_HOME to hide them.
			for _, name := range []string{"HOME", "PQLAB_HOME", "SUDO_UID", "SUDO_GID"} {
				env.Setenv(name, os.Getenv(name))
			}
			fixtures, err := filepath.Abs("testdata")
			env.Setenv("TESTDATA", fixtures)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits runs a command that must fail with a given code: exits 2 pqlab nonsense.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	if failure, ok := ts.Exec(args[1], args[2:]...).(interface{ ExitCode() int }); ok {
		got = failure.ExitCode()
	}
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}
