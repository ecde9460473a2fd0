package layout

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
)

const module = "github.com/pqlab/pqlab"

var systems = []string{"linux", "darwin", "windows"}

// file is a Go file that is not a test. Sources are only parsed, since type
// checks would need a build for each system.
type file struct {
	*ast.File
	path     string
	imports  []string
	needsCgo bool
}

func (f *file) dir() string { return path.Dir(f.path) }

var moduleFiles = sync.OnceValues(func() ([]*file, error) { return parseTree(os.DirFS("../..")) })

func realModule(t *testing.T) []*file {
	t.Helper()
	files, err := moduleFiles()
	if err != nil || len(files) == 0 {
		t.Fatalf("%d files, and %v", len(files), err)
	}
	return files
}

// madeUpModule parses sources by their paths. In them, ~ is the module's path.
func madeUpModule(t *testing.T, sources map[string]string) []*file {
	t.Helper()
	tree := fstest.MapFS{}
	for name, source := range sources {
		tree[name] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(source, "~", module))}
	}
	files, err := parseTree(tree)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func parseTree(tree fs.FS) (files []*file, err error) {
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (name == "results" || entry.Name() == "testdata" || strings.ContainsAny(entry.Name()[:1], "._")):
			return fs.SkipDir
		case entry.IsDir() || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		f, err := parseFile(tree, name)
		files = append(files, f)
		return err
	})
	return files, err
}

func parseFile(tree fs.FS, name string) (*file, error) {
	source, err := fs.ReadFile(tree, name)
	if err != nil {
		return nil, err
	}
	f := &file{path: name}
	if f.File, err = parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution); err != nil {
		return nil, err
	}
	for _, spec := range f.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
		f.imports = append(f.imports, imported)
		f.needsCgo = f.needsCgo || imported == "C"
	}
	for _, system := range systems {
		context := build.Default
		context.GOOS, context.CgoEnabled, context.JoinPath = system, false, path.Join
		context.OpenFile = func(name string) (io.ReadCloser, error) { return tree.Open(name) }
		built, err := context.MatchFile(path.Split(name))
		if err != nil {
			return nil, err
		}
		context.CgoEnabled = true
		builtWithCgo, _ := context.MatchFile(path.Split(name))
		f.needsCgo = f.needsCgo || builtWithCgo != built
	}
	return f, nil
}

func sortedSet(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

func sameLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
