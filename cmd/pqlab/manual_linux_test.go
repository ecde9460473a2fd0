package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
)

// typeset returns a man page as plain text, with each paragraph on one line.
func typeset(t *testing.T, page string) string {
	t.Helper()
	groff := exec.Command(need.Tool(t, "groff"), "-man", "-Tutf8", "-ww", "-P-cbou", "-rLL=1000n")
	var warnings strings.Builder
	groff.Stdin, groff.Stderr = strings.NewReader(page), &warnings
	text, err := groff.Output()
	if err != nil || warnings.Len() > 0 {
		t.Fatalf("groff: %v: %s", err, &warnings)
	}
	return string(text)
}

func TestManualHoldsEveryCommand(t *testing.T) {
	text := typeset(t, printedBy(t, "manual"))
	for path, command := range commandsByPath(newApp()) {
		_, section, found := strings.Cut(text, "\n   "+strings.TrimSpace(path+" "+command.ArgsUsage)+"\n")
		if found == command.Hidden {
			t.Errorf("%s: hidden is %t, and in the man page is %t", path, command.Hidden, found)
		}
		if !found {
			continue
		}
		section, _, _ = strings.Cut(section, "\n   pqlab ")
		wanted := helpExamples(t, path)
		for _, flag := range command.VisibleFlags() {
			_, meaning := flagHelp(flag)
			wanted = append(wanted, "--"+flag.Names()[0], meaning)
		}
		for _, want := range wanted {
			if !strings.Contains(section, want) {
				t.Errorf("the section on %s lacks %q", path, want)
			}
		}
	}
	for _, want := range []string{"\nEXIT STATUS\n", " 130 ", "\nENVIRONMENT\n", "PQLAB_HOME", "\nFILES\n", "~/.local/share/pqlab", version()} {
		if !strings.Contains(text, want) {
			t.Errorf("the man page lacks %q", want)
		}
	}
}

func TestManualPrintsHelpAsTyped(t *testing.T) {
	lines := []string{".SH not a heading", `'quoted' "twice" back\nslash`, "--flag `a` ~/b ^c"}
	app := newApp()
	app.Description = strings.Join(lines, "\n")
	page, err := manual(app)
	if err != nil {
		t.Fatal(err)
	}
	text := typeset(t, page)
	for _, line := range lines {
		if !strings.Contains(text, line) {
			t.Errorf("the man page lacks %q", line)
		}
	}
}
