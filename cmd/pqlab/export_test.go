package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/archive"
)

func TestExportAndVerify(t *testing.T) {
	t.Chdir(t.TempDir())
	w, err := archive.Create("results", archive.Manifest{Profiles: []archive.Profile{{ID: "p", Requests: 1, Batches: 1}}})
	if err != nil {
		t.Fatal(err)
	}
	batch := archive.Batch{Profile: "p", Run: "r", Requests: []archive.Request{{OK: true, TTFB: archive.Known(12.5)}}}
	if err := errors.Join(w.AddRun(archive.Run{ID: "r"}), w.AddBatch(batch, archive.Captures{}), w.Close()); err != nil {
		t.Fatal(err)
	}
	expect := func(command string, code int, text string) {
		t.Helper()
		var out strings.Builder
		if got := run(t.Context(), strings.Fields("pqlab "+command), nil, &out, &out); got != code || !strings.Contains(out.String(), text) {
			t.Errorf("%s: exit %d, want %d and %q in:\n%s", command, got, code, text, &out)
		}
	}
	expect("archive verify results", 0, "\ncomplete: 1 of 1 profiles, 1 of 1 requests")
	expect("archive verify .", 2, "not a pqlab archive")
	expect("export results --table requests", 0, ",true,,12.5,")
	expect("export results --columns p50_ms,requests", 0, "p50_ms,requests,flags,notes\n12.5,1,")
	expect("export results --columns p50", 2, "p50_ms")
	expect("export nowhere", 2, "no such folder")
	expect("export results --table request", 2, "choose from agreement, brief")
	expect("export results --format xls", 2, "choose from text")
	expect("export results --out results/SHA256SUMS", 2, "among the records")
	expect("export results --out results", 2, "not a regular file")
	expect("export results --out t.json", 0, "")

	if err := os.WriteFile(filepath.Join("results", "profiles", "p", "0000.csv"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	expect("archive verify results", 1, "damaged: profiles/p/0000.csv")
	expect("export results --out t.json", 1, "results is damaged")
	if data, _ := os.ReadFile("t.json"); !strings.Contains(string(data), `"p50_ms": 12.5`) {
		t.Errorf("t.json holds %s", data)
	}
}
