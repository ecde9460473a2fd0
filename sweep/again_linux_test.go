package sweep

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/preflight"
)

func TestAUsersProgramIsMeasuredAgainUnlessItsRunWasInterrupted(t *testing.T) {
	t.Parallel()
	need.Root(t)
	need.Tool(t, "curl")
	dir := t.TempDir()
	file, out := filepath.Join(dir, "grid.yaml"), filepath.Join(dir, "out")
	// The go stack has no fullpqc, so that is a gap.
	check(t, os.WriteFile(file, []byte(`
tls: {a: {group: X25519, cert: P-256}, b: {group: X25519, cert: P-256}, gap: {group: MLKEM768, cert: mldsa65}}
client_command: [curl, --disable, -sk, "https://{host}/"]
expect: {where: {tls: b}, versus: a, failures: 0}
requests: 2
batch: 1
warmup: 0
lanes: 1
remeasure: 0
`), 0o600))
	// sweep interrupts itself at a request, and counts the batches of earlier runs and of this one.
	seen := map[string]bool{}
	sweep := func(interruptAt int, only ...string) [2]int {
		t.Helper()
		plan := load(t, file, only)
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		err := plan.Run(ctx, Options{Out: out, Trace: func(preflight.Trace) {
			if interruptAt--; interruptAt == 0 {
				interrupt()
			}
		}})
		if ctx.Err() == nil {
			check(t, err)
		}
		results, profiles := readBack(t, out)
		var counts [2]int
		for _, p := range profiles {
			for _, batch := range p.batches {
				counts[map[bool]int{true: 0, false: 1}[seen[batch.Run]]]++
			}
		}
		for _, run := range results.Runs {
			seen[run.ID] = true
		}
		return counts
	}
	measured := 0
	want := func(what string, got [2]int, old, fresh int) {
		t.Helper()
		if measured += got[1]; got != [2]int{old, fresh} {
			t.Fatalf("%s: %d old batches and %d new, want %d and %d", what, got[0], got[1], old, fresh)
		}
	}
	want("a slice", sweep(0, "tls=a"), 0, 2)
	want("the whole after a finished slice", sweep(0), 0, 4)
	want("a slice, with its baseline", sweep(0, "tls=b"), 0, 4)
	interrupted := sweep(2)
	kept := min(max(interrupted[1], 1), 3)
	want("an interrupted run", interrupted, 0, kept)
	want("its resumption", sweep(0), kept, 4-kept)

	// The first release wrote no endings, and a kill can come before one.
	sums := filepath.Join(out, "SHA256SUMS")
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(string(readFile(t, sums)))), func(line string) bool { return strings.HasSuffix(line, ".ended\n") })
	check(t, os.WriteFile(sums, []byte(strings.Join(lines, "")), 0o600))
	want("after a run with gaps and no ending", sweep(0), 0, 4)

	earlier, err := filepath.Glob(filepath.Join(out, "earlier", "*"))
	check(t, err)
	for _, dir := range append(earlier, out) {
		verdict, err := archive.Verify(dir)
		if measured -= verdict.Requests; err != nil || !verdict.Intact() || len(verdict.Extra) > 0 {
			t.Errorf("%s: %+v, %v", dir, verdict, err)
		}
	}
	if measured != 0 {
		t.Errorf("%d requests are lost", measured)
	}
}

func TestARunThatDiedIsNotResumedOverAMendedServer(t *testing.T) {
	t.Parallel()
	stacktest.OpenSSL(t)
	// The server starts only while the archive holds no batch.
	const server = `exec openssl s_server -www -accept "$1" -cert "$2" -key "$3"`
	out, _, err := sweepOwn(t, `{stack: openssl-3.5.0, tls: classical, batch: 1, lanes: 1, server_command: [sh, server.sh, "{host}", "{cert}", "{key}"]}`,
		map[string][]byte{"server.sh": []byte("grep -q csv out/SHA256SUMS && exit 1\n" + server)})
	if _, profiles := readBack(t, out); err == nil || len(profiles[0].batches) != 1 {
		t.Fatalf("%d batches, and the error %v", len(profiles[0].batches), err)
	}
	check(t, os.WriteFile(filepath.Join(out, "..", "server.sh"), []byte(server), 0o600))
	plan := load(t, filepath.Join(out, "..", "grid.yaml"), nil, grid.Override{Key: "requests", Value: "2"}, grid.Override{Key: "warmup", Value: "0"}, grid.Override{Key: "remeasure", Value: "0"})
	check(t, plan.Run(t.Context(), Options{Out: out}))
	if results, profiles := readBack(t, out); len(results.Runs) != 1 || len(profiles[0].batches) != 2 {
		t.Errorf("%d runs measured %d batches", len(results.Runs), len(profiles[0].batches))
	}
}

func TestAUsersProgramIsMappedAgainOnceEveryMapIsMade(t *testing.T) {
	plan := planOf(t, "client_command: [curl]")
	r := &Session{maps: map[string]bool{plan.Profiles[0].ID: true, plan.Profiles[1].ID: true}, Plan: plan, Options: Options{Out: t.TempDir(), Log: io.Discard}}
	check(t, r.openArchive())
	defer func() { check(t, r.Writer.Close()) }()
	check(t, r.Writer.AddRun(archive.Run{ID: "r"}))
	for i, p := range plan.Profiles {
		check(t, r.Writer.AddMap(archive.LossMap{ID: p.ID, Run: "r", Spans: []int{0}}))
		check(t, r.startOverIfSpent(plan.Profiles))
		if resumes := r.Writer.HasMap(p.ID); resumes != (i == 0) {
			t.Errorf("with %d of 2 maps, resuming is %v", i+1, resumes)
		}
	}
}
