package layout

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const promiseFile = "testdata/api.txt"

var update = flag.Bool("update", false, "add new names to "+promiseFile+", as a release does; a promised one is never dropped")

// shownOfAnalysis is what analysis/example_test.go uses. All of capture is promised.
var shownOfAnalysis = []string{"Load", "Study", "Study.Table", "Study.WriteReport", "Table", "Table.Write"}

func TestPromisedAPIHolds(t *testing.T) {
	text, err := os.ReadFile(promiseFile)
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadTypes, Dir: "../.."}, "./analysis", "./capture")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("the promised packages do not load: ", err)
	}
	var current []string
	for _, p := range loaded {
		for name, what := range surface(p.Types) {
			if p.Name == "capture" || slices.Contains(shownOfAnalysis, name) {
				current = append(current, fmt.Sprintf("%s.%s %s\n", p.Name, name, what))
			}
		}
	}
	for line := range strings.Lines(string(text)) {
		if !slices.Contains(current, line) {
			t.Errorf("this breaks users' programs; restore it, and add a new name beside it: %s", line)
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(promiseFile, []byte(strings.Join(sortedSet(current), "")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// surface describes each name that a program can reach, through aliases and embedding too.
func surface(p *types.Package) map[string]string {
	names := map[string]string{}
	for _, name := range p.Scope().Names() {
		switch object := p.Scope().Lookup(name); {
		case !object.Exported():
		case isA[*types.Const](object):
			names[name] = "= " + object.(*types.Const).Val().String()
		case isA[*types.TypeName](object):
			names[name] = "type"
			addMembers(names, name, object.Type())
		default:
			names[name] = spell(object.Type())
		}
	}
	return names
}

func isA[T types.Object](object types.Object) bool {
	_, is := object.(T)
	return is
}

func addMembers(names map[string]string, owner string, of types.Type) {
	for method := range types.NewMethodSet(types.NewPointer(of)).Methods() {
		if method.Obj().Exported() {
			names[owner+"."+method.Obj().Name()] = spell(method.Type())
		}
	}
	structure, isStruct := of.Underlying().(*types.Struct)
	for i := 0; isStruct && i < structure.NumFields(); i++ {
		if field := structure.Field(i); field.Embedded() {
			addMembers(names, owner, field.Type())
		} else if field.Exported() {
			names[owner+"."+field.Name()] = strings.TrimSpace(spell(field.Type()) + " " + structure.Tag(i))
		}
	}
}

// spell leaves out the names of parameters and of the module's own packages, which are no part of the promise.
func spell(t types.Type) string {
	if signature, isFunc := t.(*types.Signature); isFunc {
		unnamed := func(list *types.Tuple) *types.Tuple {
			var vars []*types.Var
			for v := range list.Variables() {
				vars = append(vars, types.NewParam(0, nil, "", v.Type()))
			}
			return types.NewTuple(vars...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
	}
	return types.TypeString(t, func(p *types.Package) string {
		if strings.HasPrefix(p.Path(), module) {
			return ""
		}
		return p.Name()
	})
}
