package archive

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/pqlab/pqlab/internal/heaptest"
)

func TestPastALimitAFileIsRefusedInLittleMemory(t *testing.T) {
	const record, capture, head = "profiles/a/0001.csv", "profiles/a/0001.client.pcapng", "# {}\nrequest,ok\n"
	var gzipped bytes.Buffer
	must(t, gzip.NewWriter(&gzipped).Close())
	dir := filled(t)
	for _, c := range []struct {
		name, text string
		// size, if set, stretches the file with a hole.
		size  int64
		limit string
	}{
		{name: sumsFile, size: maxIndexBytes + 1, limit: "limit of 256 MiB"},
		{name: manifestFile, size: maxIndexBytes + 1, limit: "limit of 256 MiB"},
		{name: "runs/r.json", text: `{"stacks": [` + strings.Repeat("0,", maxValues), limit: "limit of 10000000 values"},
		{name: record, size: maxFileBytes + 1, limit: "limit of 16 GiB"},
		{name: record, text: head, size: 1 << 30, limit: "row longer than the limit of 64 MiB"},
		{name: record, text: head + strings.Repeat("0\n", maxRequests+1), limit: "limit of 10000000 requests"},
		{name: record, text: "# {}\nrequest,ok" + strings.Repeat(",", 8<<20), limit: "limit of 1000 columns"},
		{name: capture, size: maxFileBytes + 1, limit: "limit of 16 GiB"},
		{name: capture, text: gzipped.String(), limit: "it is compressed"},
		{name: capture, text: string(zstd.EncodeTo(nil, []byte("packets"))), limit: "it is compressed"},
	} {
		path, log := filepath.Join(dir, c.name), commitLog(t, dir)
		sound, err := os.ReadFile(path)
		must(t, err)
		if c.text != "" {
			rewrite(t, dir, c.name, func(string) string { return c.text })
		}
		if c.size > 0 {
			must(t, os.Truncate(path, c.size))
		}
		var v Verdict
		used := heaptest.Allocated(func() { v, err = Verify(dir) })
		if err != nil || len(v.Damaged) != 1 || v.Damaged[0].File != c.name || !strings.Contains(v.Damaged[0].Problem, c.limit) || used > 16<<20 {
			t.Errorf("%s, %s: took %d bytes, and gave %+v, %v", c.name, c.limit, used, v.Damaged, err)
		}
		must(t, os.WriteFile(path, sound, 0o644))
		edit(t, dir, sumsFile, func(string) string { return log })
	}
	wantSound(t, dir)
}

func TestTheLargestBatchIsWithinTheLimits(t *testing.T) {
	one := testBatch(0) // its second request has a quoted comma and line end
	empty := one
	empty.Requests = nil
	head, err := encodeBatch(empty)
	must(t, err)
	whole, err := encodeBatch(one)
	must(t, err)
	gauge := newGauge("profiles/a/0000.csv")
	_, err = gauge.Write(whole)
	must(t, err)
	_, err = gauge.Write(bytes.Repeat([]byte("0\n"), maxRequests-len(one.Requests)))
	must(t, err)
	_, err = gauge.Write(whole[len(head):])
	wantError(t, err, "limit of 10000000 requests")
}

func TestTheWriterKeepsToTheLimits(t *testing.T) {
	dir := t.TempDir()
	w, err := resume(dir)
	must(t, err)
	wantError(t, w.AddBatch(testBatch(0), Captures{ClientFile: tapFile("client"), ServerFile: tapFile("gzip")}), "0000.server.pcapng: it is compressed")
	wantError(t, w.AddRun(Run{ID: "long", Credit: strings.Repeat(",", maxValues)}), "runs/long.json", "limit of 10000000 values")
	must(t, w.Close())
	if v, err := Verify(dir); err != nil || !v.Intact() || len(v.Extra) > 0 || v.Files != 2 {
		t.Errorf("verdict %+v, %v", v, err)
	}
}
