package archive

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

const testBatches = 20

func testManifest() Manifest {
	return Manifest{Name: "test", Settings: map[string]string{"rtt": "50ms"}, Profiles: []Profile{
		{ID: "a", Requests: 2 * testBatches, Batches: testBatches}, {ID: "b", Requests: 2, Batches: 1},
	}}
}

var testCaptures = Captures{ClientFile: tapFile("client"), ServerFile: tapFile("server")}

// tapFile is absolute, since some tests change their folder.
func tapFile(name string) string { return filepath.Join(tapsDir, name) }

var tapsDir, _ = filepath.Abs("testdata/taps")

func testBatch(index int) Batch {
	return Batch{Profile: "a", Index: index, Run: "r", Link: "builtin", LinkLateP99: Known(0.1), Requests: []Request{
		{Index: 2 * index, OK: true, TTFB: Known(0.1 + 1.0/3), LinkDrops: Known(0), Drops: []Drop{{At: 1, Packet: "syn"}}},
		{Index: 2*index + 1, Error: "said \"no\",\n# twice"},
	}}
}

func resume(dir string) (*Writer, error) {
	w, err := Create(dir, testManifest())
	if err == nil && len(w.Runs()) == 0 {
		err = w.AddRun(Run{ID: "r", Gaps: []Gap{{Profiles: []string{"b"}, Reason: "no provider", Remedy: "install it"}}})
		if err != nil {
			_ = w.Close()
		}
	}
	return w, err
}

// fill measures what profile a lacks, as a sweep would.
func fill(dir string) (added []int, w *Writer, err error) {
	if w, err = resume(dir); err != nil {
		return nil, nil, err
	}
	for i := 0; i < testBatches && err == nil; i++ {
		if !w.Has("a", i) {
			added, err = append(added, i), w.AddBatch(testBatch(i), testCaptures)
		}
	}
	return added, w, errors.Join(err, w.Close())
}

func filled(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "new", "archive")
	_, _, err := fill(dir)
	must(t, err)
	return dir
}

func wantSound(t *testing.T, dir string) {
	t.Helper()
	v, err := Verify(dir)
	must(t, err)
	if !v.Intact() || len(v.Extra) > 0 || v.Unfinished || v.Requests != 2*testBatches || v.CompleteProfiles != 1 && v.PlannedProfiles == 2 || v.Gaps[0].Remedy != "install it" {
		t.Fatalf("verdict %+v", v)
	}
	a, err := Open(dir)
	must(t, err)
	batches, err := a.Batches("a")
	must(t, err)
	for i := range testBatches {
		if !reflect.DeepEqual(batches[i], testBatch(i)) {
			t.Fatalf("read %+v, wrote %+v", batches[i], testBatch(i))
		}
	}
}

func edit(t *testing.T, dir, name string, change func(string) string) {
	t.Helper()
	data, _ := os.ReadFile(filepath.Join(dir, name))
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(change(string(data))), 0o644))
}

func spoil(s string) string { return s + " " }

func TestRacingWritersAddEachBatchOnce(t *testing.T) {
	dir := t.TempDir()
	w, err := resume(dir)
	must(t, err)
	_, err = Create(dir, testManifest())
	wantError(t, err, "another pqlab is writing")
	var group sync.WaitGroup
	var added atomic.Int32
	for i := range 3 * testBatches {
		group.Go(func() {
			if w.AddBatch(testBatch(i%testBatches), testCaptures) == nil {
				added.Add(1)
			}
		})
	}
	group.Wait()
	must(t, w.Close())
	if added.Load() != testBatches {
		t.Errorf("%d batches were accepted", added.Load())
	}
	wantSound(t, dir)
}

func TestRefusals(t *testing.T) {
	dir, other := filled(t), testManifest()
	other.Settings = map[string]string{"rtt": "20ms", "mtu": "1280"}
	_, err := Create(dir, other)
	wantError(t, err, `rtt: "50ms" in the archive, "20ms" now`, `mtu: the default in the archive, "1280" now`, "--out")
	if !errors.As(err, new(*MismatchError)) {
		t.Errorf("got a %T", err)
	}

	other.Profiles[0].ID = "../a"
	_, err = Create(t.TempDir(), other)
	wantError(t, err, "not safe")

	must(t, os.Remove(filepath.Join(dir, sumsFile)))
	_, err = Create(dir, testManifest())
	wantError(t, err, "SHA256SUMS: the file is missing")

	edit(t, dir, manifestFile, func(string) string { return `{"format": 2, "profiles": "elsewhere"}` })
	if _, err = Open(dir); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("a newer format gave %v", err)
	}

	for _, name := range []string{"thesis.tex", manifestFile, sumsFile} {
		dir := t.TempDir()
		edit(t, dir, name, func(string) string { return "{}" })
		_, err = Create(dir, testManifest())
		if left, _ := os.ReadDir(dir); !errors.Is(err, ErrNotArchive) || len(left) != 1 {
			t.Errorf("a folder with %s gave %v, and now holds %v", name, err, left)
		}
	}
}

func TestDamageIsNamedAndMeasuredAgain(t *testing.T) {
	dir := filled(t)
	edit(t, dir, "profiles/a/0001.csv", spoil)
	edit(t, dir, "profiles/a/0002.server.pcapng", spoil)
	must(t, os.Remove(filepath.Join(dir, "profiles/a/0003.csv")))
	for _, name := range []string{"notes.txt", "report.html", "profiles/a/0099.csv"} {
		edit(t, dir, name, spoil)
	}
	v, err := Verify(dir)
	must(t, err)
	if len(v.Damaged) != 2 || !slices.Equal(v.Missing, []string{"profiles/a/0003.csv"}) ||
		!slices.Equal(v.Extra, []string{"notes.txt", "profiles/a/0099.csv"}) || v.Requests != 2*(testBatches-3) {
		t.Errorf("verdict %+v", v)
	}
	a, err := Open(dir)
	must(t, err)
	_, err = a.Batches("a")
	wantError(t, err, "damaged", "0001.csv")

	edit(t, dir, manifestFile, spoil)
	added, w, err := fill(dir)
	must(t, err)
	// Three batches less the missing file, the stray record and the manifest.
	if !slices.Equal(added, []int{1, 2, 3}) || len(w.SetAside()) != 8+1+1 {
		t.Errorf("measured %v again, and set aside %v", added, w.SetAside())
	}
	for _, name := range append(w.SetAside(), "notes.txt", "report.html") {
		must(t, os.Remove(filepath.Join(dir, name)))
	}
	wantSound(t, dir)
}

func TestTornCommitLosesOneBatch(t *testing.T) {
	for _, cut := range []int{1, 40, 86, 100, 200} {
		dir := filled(t)
		edit(t, dir, sumsFile, func(s string) string { return s[:len(s)-cut] })
		if v, err := Verify(dir); err != nil || !v.Intact() || !v.Unfinished {
			t.Errorf("cut %d: verdict %+v, %v", cut, v, err)
		}
		added, _, err := fill(dir)
		must(t, err)
		if !slices.Equal(added, []int{testBatches - 1}) {
			t.Errorf("cut %d: measured %v again", cut, added)
		}
		wantSound(t, dir)
	}
}

func TestLogSurvivesAnEditor(t *testing.T) {
	dir := filled(t)
	edit(t, dir, sumsFile, func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") + " \r\n\r\n" })
	wantSound(t, dir)
}

func TestInterruptedCreationResumes(t *testing.T) {
	dir := t.TempDir()
	w, err := Create(dir, testManifest())
	must(t, err)
	must(t, w.Close())
	must(t, os.Rename(filepath.Join(dir, sumsFile), filepath.Join(dir, tempPrefix+"1")))
	_, _, err = fill(dir)
	must(t, err)
	wantSound(t, dir)
}

func TestRequestHeldTwiceIsDamage(t *testing.T) {
	dir := t.TempDir()
	w, err := resume(dir)
	must(t, err)
	again := testBatch(0)
	again.Index = 1
	must(t, errors.Join(w.AddBatch(testBatch(0), Captures{}), w.AddBatch(again, Captures{}), w.Close()))
	if v, _ := Verify(dir); len(v.Damaged) != 1 || !strings.Contains(v.Damaged[0].Problem, "twice: [0 1]") {
		t.Errorf("verdict %+v", v)
	}
	a, err := Open(dir)
	must(t, err)
	_, err = a.Batches("a")
	wantError(t, err, "held twice")
}

func TestColumnsMatchByName(t *testing.T) {
	b, err := decodeBatch([]byte("# {\"later\": 1}\nttfb_ms,later,ok,request\n1.5,x,true,7\n"))
	must(t, err)
	if want := []Request{{Index: 7, OK: true, TTFB: Known(1.5)}}; !reflect.DeepEqual(b.Requests, want) {
		t.Errorf("read %+v", b.Requests)
	}
}
