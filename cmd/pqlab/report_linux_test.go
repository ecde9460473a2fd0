package main

import (
	"errors"
	"os"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
)

func TestSweepEndsWithAReport(t *testing.T) {
	need.Root(t)
	stacktest.OpenSSL(t)
	t.Chdir(t.TempDir())
	if err := os.WriteFile("grid.yaml", []byte("tls: hybrid\nrtt: 10ms\ndrop: syn\nwarmup: 0\nrequests: 1\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	expectRun(t, "sweep --grid grid.yaml --out out", 0, "\nreport: out/report.html\n")
	expectFile(t, "out/report.html", " ms, syn-lost</b>")
	expectFile(t, "out/report.html", `alt="The packets of request 0"`)

	if err := errors.Join(os.Remove("out/report.html"), os.Mkdir("out/report.html", 0o755)); err != nil {
		t.Fatal(err)
	}
	expectRun(t, "sweep --grid grid.yaml --out out", 0, "warning: no report was written")
}
