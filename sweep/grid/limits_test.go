package grid

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/heaptest"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

// numbered repeats a format with the numbers from 1 to n.
func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i+1)
	}
	return text.String()
}

// Every byte allocated counts, also those that are freed, so this bounds the work too.
func TestLimitsRefuseInLittleMemory(t *testing.T) {
	const mostBytes = 48 << 20
	bomb := "x-0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	var stairs string
	for i := range 400 {
		stairs += strings.Repeat(" ", i) + "a:\n"
	}
	hundred := "rtt: [" + numbered("%d, ", 100) + "]\n"
	for name, m := range map[string]mistake{
		"brackets":       {"rtt: " + strings.Repeat("[", 100_000), 1, "max depth"},
		"dashes":         {strings.Repeat("- ", 50_000), 1, "max depth"},
		"indentation":    {stairs, 33, "nested"},
		"anchors":        {"rtt: " + strings.Repeat("&a ", 40_000), 1, "not valid YAML"},
		"long key":       {strings.Repeat("k", 60_000) + ":\n" + strings.Repeat("- 1\n", 14_000), 9999, "10000 values"},
		"keys":           {strings.Repeat("a:\n", 14_000), 5000, "10000 values"},
		"documents":      {"rtt: 1\n" + strings.Repeat("---\n", 30_000) + "rtt: 2", 30_002, "second YAML document"},
		"aliased values": {bomb, 4, "aliases expanded"},
		"aliased text":   {"x-a: &a " + strings.Repeat("a", 100_000) + "\nclient_command: [" + strings.Repeat("*a, ", 4000) + "]", 2, "256 KiB of text"},
		"profiles":       {hundred + "repeats: 1000", 2, "100000 profiles"},
		"batches":        {hundred + "repeats: 500\nrequests: 5000", 3, "500000 batches"},
		"small batches":  {hundred + "repeats: 500\nbatch: 1", 3, "500000 batches"},
		"requests":       {hundred + "batch: 100000\nrequests: 10000000", 3, "1000000000 requests"},
		"warm-up":        {hundred + "warmup: 10000000", 2, "lower warmup"},
		"one batch":      {"batch: 100001", 1, "1 to 100000"},
		"sets of limits": {"expect:\n" + strings.Repeat("- failures: 0\n", maxRules+1), maxRules + 2, "more than 100"},
		"chain":          {"tls: {a: {group: X25519, chain: [" + strings.Repeat("rsa2048, ", maxChain+1) + "]}}", 1, "more than 8"},
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			used := heaptest.Allocated(func() { _, err = parse("g.yaml", []byte(m.text), nil) })
			wantError(t, err, tree.Place{Source: "g.yaml", Line: m.line}.String(), m.words)
			if t.Logf("allocated %d KiB", used>>10); used > mostBytes {
				t.Errorf("that is more than %d MiB", mostBytes>>20)
			}
		})
	}
}

func TestHugeFileIsNotRead(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t, "", "huge")
	if err := os.Truncate("huge", 1<<30); err != nil {
		t.Fatal(err)
	}
	var asGrid, asChain error
	used := heaptest.Allocated(func() {
		_, asGrid = Load("huge")
		_, asChain = parse("g.yaml", []byte("tls: {a: {group: X25519, files: {chain: huge, key: huge}}}"), nil)
	})
	wantError(t, asGrid, "huge", "128 KiB")
	wantError(t, asChain, "g.yaml:1", "16 MiB")
	if used > 2<<20 {
		t.Errorf("allocated %d bytes", used)
	}
}

func TestManualStatesEveryLimit(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(docs, "grids.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(strings.ReplaceAll(string(page), ",", ""), "## Limits")
	for _, row := range []string{
		fmt.Sprintf("File size | %d KiB", maxBytes>>10),
		fmt.Sprintf("Nesting | %d levels", tree.MaxDepth),
		fmt.Sprintf("expanded | %d and %d KiB of text", tree.MaxValues, tree.MaxTextBytes>>10),
		fmt.Sprintf("Profiles | %d |", maxProfiles),
		fmt.Sprintf("Batches | %d |", maxBatches),
		fmt.Sprintf("Requests | %d in a batch %d in a profile %d in all", maxBatch, maxRequests, maxTotalRequests),
		fmt.Sprintf("`expect` | %d each", maxRules),
		fmt.Sprintf("chain | %d |", maxChain),
		fmt.Sprintf("rendered file | %d MiB", maxFileBytes>>20),
	} {
		if !strings.Contains(section, row) {
			t.Errorf("docs/grids.md has no limit %q", row)
		}
	}
}
