package layout

import (
	"slices"
	"strings"
	"testing"
)

// mayImport is the one-way flow, by top folder. The top internal folder is the
// ground floor, which all may import. Programs may import anything.
var mayImport = map[string][]string{
	"sweep":    {"lab", "capture", "archive"},
	"lab":      {},
	"capture":  {},
	"archive":  {"capture"},
	"analysis": {"archive", "capture"},
	"examples": {},
	"internal": {},
}

func topFolder(dir string) string {
	top, _, _ := strings.Cut(dir, "/")
	return top
}

// isTestHelper goes by a name such as archivetest. Only tests import these.
func isTestHelper(dir string) bool {
	return topFolder(dir) == "internal" && strings.HasSuffix(dir, "test")
}

// againstTheFlow describes each import that the flow forbids.
func againstTheFlow(files []*file) (faults []string) {
	for _, f := range files {
		top := topFolder(f.path)
		allowed, hasRule := mayImport[top]
		if top == "cmd" || top == "scripts" || isTestHelper(f.dir()) {
			continue
		} else if !hasRule {
			faults = append(faults, top+" has no place in the flow; add it to mayImport")
		}
		for _, imported := range f.imports {
			dir, ours := strings.CutPrefix(imported, module+"/")
			if ours && (isTestHelper(dir) || !slices.Contains(append([]string{top, "internal"}, allowed...), topFolder(dir))) {
				faults = append(faults, f.path+" -> "+dir)
			}
		}
	}
	return sortedSet(faults)
}

func TestPackagesStaySmall(t *testing.T) {
	const mostFiles = 25
	counts := map[string]int{}
	for _, f := range realModule(t) {
		counts[f.dir()]++
	}
	for dir, count := range counts {
		if count > mostFiles && dir != "cmd/pqlab" {
			t.Errorf("%s has %d source files; split it at %d", dir, count, mostFiles)
		}
	}
}

func needingCgo(files []*file) (paths []string) {
	for _, f := range files {
		if f.needsCgo {
			paths = append(paths, f.path)
		}
	}
	return paths
}

func TestImportsRunOneWay(t *testing.T) {
	for _, fault := range againstTheFlow(realModule(t)) {
		t.Errorf("against the flow of docs/architecture.md: %s", fault)
	}
}

func TestNothingNeedsCgo(t *testing.T) {
	for _, path := range needingCgo(realModule(t)) {
		t.Errorf("%s depends on cgo, and pqlab must build without a C compiler", path)
	}
}

func TestStrayImportsAndCgoAreFound(t *testing.T) {
	files := madeUpModule(t, map[string]string{
		"lab/lab.go":               `package lab; import ("~/internal/a"; "~/lab/stack"; "~/internal/harmless")`,
		"lab/lab_test.go":          `package lab; import "~/sweep"`,
		"internal/a/a.go":          `package a; import _ "~/internal/b"`,
		"internal/b/b_darwin.go":   `package b; import "~/archive"`,
		"internal/harmless/h.go":   `package harmless; import "os"`,
		"sweep/sweep.go":           `package sweep; import ("~/internal/a"; "~/lab"; "~/internal/labtest")`,
		"internal/labtest/l.go":    `package labtest; import "~/lab"`,
		"archive/x/x_windows.go":   `package x; import ("~/analysis"; "~/capture")`,
		"cmd/pqlab/internal/v.go":  `package v; import "~/sweep"`,
		"newcomer/newcomer.go":     `package newcomer`,
		"capture/native_linux.go":  `package capture; import "C"`,
		"capture/only_with_cgo.go": "//go:build cgo\n\npackage capture",
	})
	sameLines(t, againstTheFlow(files),
		"archive/x/x_windows.go -> analysis",
		"internal/b/b_darwin.go -> archive",
		"newcomer has no place in the flow; add it to mayImport",
		"sweep/sweep.go -> internal/labtest")
	sameLines(t, needingCgo(files), "capture/native_linux.go", "capture/only_with_cgo.go")
}
