package layout

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

const promiseFile = "testdata/api.txt"

var update = flag.Bool("update", false, "add new names to "+promiseFile+"; a promised one is never dropped")

// compare returns the promised lines that no longer hold, and the lines not yet promised.
func compare(promised, current []string) (broken, added []string) {
	for _, line := range promised {
		everywhere := line
		for _, system := range systems {
			everywhere = strings.TrimSuffix(everywhere, " ["+system+"]")
		}
		if !slices.Contains(current, line) && !slices.Contains(current, everywhere) {
			broken = append(broken, line)
		}
	}
	return broken, slices.DeleteFunc(slices.Clone(current), func(line string) bool { return slices.Contains(promised, line) })
}

func TestAPIIsAsPromised(t *testing.T) {
	text, err := os.ReadFile(promiseFile)
	if err != nil && (!*update || !errors.Is(err, fs.ErrNotExist)) {
		t.Fatal(err)
	}
	current, _ := surface(realModule(t))
	broken, added := compare(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }), current)
	switch {
	case len(broken) > 0:
		t.Errorf("this breaks users' programs; restore these promised lines, and add a new name beside them:\n%s\nnot yet promised:\n%s",
			strings.Join(broken, "\n"), strings.Join(added, "\n"))
	case *update:
		if err := os.WriteFile(promiseFile, []byte(strings.Join(current, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	case len(added) > 0:
		t.Errorf("these are new; unexport them, or promise them for good with `go test ./internal/layout -update`:\n%s", strings.Join(added, "\n"))
	}
}

func TestUsersCanNameEveryTypeInTheAPI(t *testing.T) {
	_, leaks := surface(realModule(t))
	for _, leak := range leaks {
		t.Errorf("%s; give it a public type, or unexport it", leak)
	}
}

func TestSurfaceOfAMadeUpModule(t *testing.T) {
	lines, leaks := surface(madeUpModule(t, map[string]string{
		"lab/lab.go": `package lab
			import in "~/lab/internal/inner"
			const (A = iota + 1; b; C)
			var ErrGone, Loose = f(), f()
			type Box[T any] struct { X, y T "tag"; error; Each func(a, b int) (ok bool); Own *hidden; private in.Key }
			func (b *Box[T]) Put(first T, rest ...T) {}
			type hidden struct{ Field int }
			func (hidden) Method() {}
			type Key = in.Key`,
		"lab/lab_linux.go":        `package lab; import "~/lab/internal/inner"; func Open(a, b string) []inner.Part`,
		"lab/internal/inner/i.go": `package inner; type Part int; type Key struct{ Part Part }; func (Key) String() string`,
		"cmd/tool/main.go":        `package main; func Exported()`,
	}))
	sameLines(t, lines,
		"lab.A const = 0 + 1",
		"lab.Box embeds error",
		"lab.Box type[T any] struct",
		"lab.Box.Each field func(int, int) bool",
		"lab.Box.Own field *hidden",
		"lab.Box.Put pointer method(T, ...T)",
		`lab.Box.X field T "tag"`,
		"lab.C const = 2 + 1",
		"lab.ErrGone var error",
		"lab.Key type struct",
		"lab.Key.Part field Part",
		"lab.Key.String method() string",
		"lab.Loose var",
		"lab.Open func(string, string) []inner.Part [linux]")
	sameLines(t, leaks, "lab.Box.Own mentions lab.hidden", "lab.Key.Part mentions inner.Part", "lab.Loose does not state its type", "lab.Open mentions inner.Part")
}

func TestBreaksAreToldFromAdditions(t *testing.T) {
	broken, added := compare(
		[]string{"a.Changed func(int)", "a.Gone func()", "a.Kept func()", "a.Narrowed func()", "a.Widened func() [linux]"},
		[]string{"a.Changed func(uint)", "a.Kept func()", "a.Narrowed func() [linux]", "a.New func()", "a.Widened func()"})
	sameLines(t, broken, "a.Changed func(int)", "a.Gone func()", "a.Narrowed func()")
	sameLines(t, added, "a.Changed func(uint)", "a.Narrowed func() [linux]", "a.New func()", "a.Widened func()")
}
