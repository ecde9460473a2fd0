package layout

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// mayImport is the one-way flow, by top folder. Programs, and what is under
// cmd and scripts, may import anything. A package under the top internal folder
// has no rule of its own: whoever imports it answers for what it imports.
var mayImport = map[string][]string{
	"sweep":    {"lab", "capture", "archive"},
	"lab":      {},
	"capture":  {},
	"archive":  {"capture"},
	"analysis": {"archive", "capture"},
}

func topFolder(dir string) string {
	top, _, _ := strings.Cut(dir, "/")
	return top
}

// againstTheFlow describes each import that the flow forbids, on any system.
func againstTheFlow(files []*file) (faults []string) {
	for _, system := range systems {
		packages := packagesFor(system, files)
		for dir, files := range packages {
			top := topFolder(dir)
			allowed, hasRule := mayImport[top]
			switch {
			case top == "cmd" || top == "scripts" || top == "internal" || files[0].Name.Name == "main":
			case !hasRule:
				faults = append(faults, fmt.Sprintf("%s has no place in the flow; add it to mayImport", top))
			default:
				for _, f := range files {
					faults = append(faults, strays(packages, f, f.path, append([]string{top}, allowed...), map[string]bool{})...)
				}
			}
		}
	}
	return sortedSet(faults)
}

// strays follows a file's imports through the top internal folder, and returns
// the routes that end outside the allowed folders.
func strays(packages map[string][]*file, f *file, route string, allowed []string, seen map[string]bool) (routes []string) {
	for _, spec := range f.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		dir, ours := strings.CutPrefix(imported, module+"/")
		if !ours || seen[dir] || slices.Contains(allowed, topFolder(dir)) {
			continue
		}
		if seen[dir] = true; topFolder(dir) != "internal" {
			routes = append(routes, route+" -> "+dir)
			continue
		}
		for _, next := range packages[dir] {
			routes = append(routes, strays(packages, next, route+" -> "+next.path, allowed, seen)...)
		}
	}
	return routes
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
		"sweep/sweep.go":           `package sweep; import ("~/internal/a"; "~/lab")`,
		"archive/x/x_windows.go":   `package x; import ("~/analysis"; "~/capture")`,
		"cmd/pqlab/internal/v.go":  `package v; import "~/sweep"`,
		"newcomer/newcomer.go":     `package newcomer`,
		"capture/native_linux.go":  `package capture; import "C"`,
		"capture/only_with_cgo.go": "//go:build cgo\n\npackage capture",
	})
	sameLines(t, againstTheFlow(files),
		"archive/x/x_windows.go -> analysis",
		"lab/lab.go -> internal/a/a.go -> internal/b/b_darwin.go -> archive",
		"newcomer has no place in the flow; add it to mayImport")
	sameLines(t, needingCgo(files), "capture/native_linux.go", "capture/only_with_cgo.go")
}
