package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
)

// TestCompletionInBash types each line and a tab into an interactive bash, and reads the line back.
func TestCompletionInBash(t *testing.T) {
	cases := [][2]string{
		{"sw", "sweep "},
		{"arch", "archive "}, // a command, though a folder has that name
		{"archive ve", "archive verify "},
		{"help lossm", "help lossmap "},
		{"--vers", "--version "},
		{"sweep --dry", "sweep --dry-run "},
		{"sweep --grid paper-e", "sweep --grid paper-exact.yaml "},
		{"sweep --grid=paper-e", "sweep --grid=paper-exact.yaml "},
		{"sweep --only rtt=50ms --grid my", `sweep --only rtt=50ms --grid my\ grid.yaml `},
		{`sweep --grid my\ g`, `sweep --grid my\ grid.yaml `},
		{"sweep --out=", "sweep --out=archive/"},
		{"sweep --out my", "sweep --out my"},
		{"sweep --requests ", "sweep --requests "},
		{"run --drop server-data:8 --sv", "run --drop server-data:8 --svg "},
		{"report ", "report archive/"},
		{"pcap --ladder cl", "pcap --ladder client.pcap "},
		{"pcap -- cl", "pcap -- client.pcap "},
		{"pcap client.pcap --format j", "pcap client.pcap --format json "},
		{"cliff --format j", "cliff --format json "},
		{"export archive --table requ", "export archive --table requests "},
		{"completion z", "completion zsh "},
		{"nonsense ", "nonsense "},
	}
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "archive"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"my grid.yaml", "client.pcap"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	keys := "source <(pqlab completion bash)\n"
	for _, c := range cases {
		// Ctrl-A and Ctrl-E put the completed line in quotes, so that it is printed and not run.
		keys += "pqlab " + c[0] + "\t\x01echo '\x05'\n"
	}
	bash := exec.CommandContext(t.Context(), need.Tool(t, "bash"), "--norc", "-i")
	bash.Dir, bash.Stdin = dir, strings.NewReader(keys)
	bash.Env = append(os.Environ(), "HISTFILE=", "INPUTRC=/dev/null", "TERM=dumb")
	bash.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // or it would take over the terminal
	out, err := bash.Output()
	lines := strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
	if err != nil || len(lines) != len(cases) {
		t.Fatalf("bash: %v:\n%s", err, out)
	}
	for i, c := range cases {
		if lines[i] != "pqlab "+c[1] {
			t.Errorf("%q became %q, want %q", c[0], lines[i], "pqlab "+c[1])
		}
	}
}

func TestCompletionOffersEveryCommandAndFlag(t *testing.T) {
	for path, command := range commandsByPath(newApp()) {
		words := append([]string{completeRequest}, strings.Fields(path)[1:]...)
		if offered := strings.Contains(printedBy(t, words...), "\n"+command.Name+"\t"); offered == command.Hidden {
			t.Errorf("%s: hidden is %t, and offered is %t", path, command.Hidden, offered)
		}
		flags := printedBy(t, append(words, "-")...)
		for _, flag := range command.VisibleFlags() {
			name := "--" + flag.Names()[0]
			if !strings.Contains(flags, "\n"+name+"\t") {
				t.Errorf("%s does not offer %s", path, name)
			}
			if slices.Contains([]string{"--format", "--table", "--grid"}, name) {
				if values := printedBy(t, append(words, name, "")...); strings.Count(values, "\n") < 3 {
					t.Errorf("%s %s offers no choice: %q", path, name, values)
				}
			}
		}
	}
}

func TestCompletionRunsNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, last := range [][]string{{""}, {"--", ""}, {"--help"}, {"--dry-run"}} {
		out := printedBy(t, append([]string{completeRequest, "run", "--stack", "go", "--out", "made"}, last...)...)
		if made, err := os.ReadDir("."); err != nil || len(made) > 0 || !strings.HasPrefix(out, "paths:") {
			t.Errorf("completing %q made %v (%v), and printed %q", last, made, err, out)
		}
	}
}
