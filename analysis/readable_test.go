package analysis

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/archivetest"
	"github.com/pqlab/pqlab/internal/need"
)

func TestFindingsCoverEveryNetworkLargestFirst(t *testing.T) {
	s := studyOf(t,
		timedAt("network=cable,rtt_ms=28", 1, 90), timedAt("network=cable,rtt_ms=28,tls=kem", 1, 90.02), timedAt("network=cable,rtt_ms=28,tls=big", 1, 95),
		timedAt("network=mobile-3g,rtt_ms=300", 1, 900), timedAt("network=mobile-3g,rtt_ms=300,tls=kem", 1, 900.02), timedAt("network=mobile-3g,rtt_ms=300,tls=big", 1, 960))
	findings := cellsIn(s, "findings", "finding")
	for i, want := range []string{"network mobile-3g adds 865 ms", "big adds 60 ms to the median with network mobile-3g", "With kem, the median stays within 0.1 ms"} {
		wantPhrases(t, findings[i], want)
	}
	wantPhrases(t, s.computed("brief").Headlines[1], "Against classical, big adds 60 ms")
}

func TestABigGridEndsWithinAScreen(t *testing.T) {
	s := loaded(t, archivetest.Write(t, archivetest.Grid{Requests: 20}))
	brief := exported(t, s, "brief", "text")
	if lines := strings.Count(brief, "\n"); lines > 36 {
		t.Errorf("%d lines:\n%s", lines, brief)
	}
	wantPhrases(t, brief, "of 720 profiles, and the report has all")
}

func TestEveryTableCompilesAndFitsAnArticle(t *testing.T) {
	need.Tool(t, "pdflatex")
	studies := []*Study{
		loaded(t, archivetest.Write(t, archivetest.Grid{Stacks: []string{"openssl-3.4.1+oqs", "openssl-3.5.0"}, RTTsMS: []float64{50}, LossPcts: []float64{0, 2}, Requests: 20})),
		studyOf(t, timedAt("", 1, 10), timedAt(`tls=$x_1%&#{~^\é→`+strings.Repeat("long-name", 9), 1, 20)),
	}
	for _, c := range experimentCases {
		studies = append(studies, studyOf(t, c.profiles...))
	}
	document := "\\documentclass{article}\n\\begin{document}\n"
	for i, s := range studies {
		for _, name := range TableNames() {
			if name != "requests" || i == 1 {
				document += exported(t, s, name, "latex")
			}
		}
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "tables.tex"), []byte(document+"\\end{document}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	latex := exec.CommandContext(t.Context(), "pdflatex", "-interaction=nonstopmode", "-draftmode", "tables.tex")
	latex.Dir = dir
	output, err := latex.CombinedOutput()
	complaints := slices.DeleteFunc(strings.Split(string(output), "\n"), func(line string) bool {
		return !strings.HasPrefix(line, "!") && !strings.HasPrefix(line, "Overfull")
	})
	if err != nil || len(complaints) > 0 {
		t.Errorf("pdflatex: %v\n%s", err, strings.Join(complaints, "\n"))
	}
	wantPhrases(t, document, `\strut p99\\\strut (ms)`)
}
