package layout

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// surface lists what users can reach, a name and its signature on each line. A
// line that does not hold on every system ends in the system, as in "[linux]".
// Leaks are the places where a user meets a type that they cannot name.
func surface(files []*file) (lines, leaks []string) {
	holdsOn := map[string][]string{}
	for _, system := range systems {
		packages := packagesFor(system, files)
		for dir, files := range packages {
			if isInternal(dir) || files[0].Name.Name == "main" {
				continue
			}
			l := lister{packages: packages, public: dir}
			for _, f := range files {
				l.listFile(f)
			}
			for _, line := range l.lines {
				holdsOn[line] = append(holdsOn[line], system)
			}
			leaks = append(leaks, l.leaks...)
		}
	}
	for line, on := range holdsOn {
		if len(on) == len(systems) {
			lines = append(lines, line)
			continue
		}
		for _, system := range on {
			lines = append(lines, line+" ["+system+"]")
		}
	}
	return sortedSet(lines), sortedSet(leaks)
}

// lister lists one public package on one system.
type lister struct {
	packages     map[string][]*file
	public       string
	lines, leaks []string
}

func (l *lister) add(name, what string) { l.lines = append(l.lines, l.public+"."+name+" "+what) }

func (l *lister) leak(name, what string) { l.leaks = append(l.leaks, l.public+"."+name+" "+what) }

func (l *lister) listFile(f *file) {
	for _, decl := range f.Decls {
		if fn, isFunc := decl.(*ast.FuncDecl); isFunc {
			if fn.Recv == nil && fn.Name.IsExported() {
				l.add(fn.Name.Name, "func"+l.typeParams(f, fn.Name.Name, fn.Type.TypeParams)+l.signature(f, fn.Name.Name, fn.Type))
			}
			continue
		}
		group := decl.(*ast.GenDecl)
		var spelt *ast.ValueSpec // a constant with no value repeats the one before
		for i, spec := range group.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				if spec.Name.IsExported() {
					l.listType(f, spec.Name.Name, spec)
				}
			case *ast.ValueSpec:
				if group.Tok == token.VAR || spec.Values != nil {
					spelt = spec
				}
				l.listValues(f, group.Tok, spec.Names, spelt, i)
			}
		}
	}
}

func (l *lister) listValues(f *file, kind token.Token, names []*ast.Ident, spec *ast.ValueSpec, place int) {
	for i, ident := range names {
		name, what := ident.Name, kind.String()
		switch {
		case !ident.IsExported():
			continue
		case spec.Type != nil:
			what += " " + l.spell(f, name, spec.Type)
		case kind == token.VAR && strings.HasPrefix(name, "Err"):
			what += " error"
		case kind == token.VAR:
			l.leak(name, "does not state its type")
		}
		if kind == token.CONST {
			what += " = " + strings.ReplaceAll(l.spell(f, name, spec.Values[i]), "iota", fmt.Sprint(place))
		}
		l.add(name, what)
	}
}

// listType lists a type's fields and methods. An alias of one of the module's
// internal types promises all of that type, under the alias's name.
func (l *lister) listType(f *file, name string, spec *ast.TypeSpec) {
	if target, isSelector := spec.Type.(*ast.SelectorExpr); isSelector && spec.Assign.IsValid() {
		if dir := internalDir(f, target); dir != "" {
			if home, aliased := findType(l.packages[dir], target.Sel.Name); aliased != nil {
				l.listType(home, name, aliased)
				return
			}
		}
	}
	what := "type" + l.typeParams(f, name, spec.TypeParams) + " "
	if spec.Assign.IsValid() {
		what += "= "
	}
	if structure, isStruct := spec.Type.(*ast.StructType); isStruct {
		l.add(name, what+"struct")
		for _, field := range structure.Fields.List {
			l.listField(f, name, field)
		}
	} else {
		l.add(name, what+l.spell(f, name, spec.Type))
	}
	for _, f := range l.packages[f.dir()] {
		for _, decl := range f.Decls {
			if fn, isFunc := decl.(*ast.FuncDecl); isFunc && fn.Recv != nil && fn.Name.IsExported() {
				l.listMethod(f, name, spec.Name.Name, fn)
			}
		}
	}
}

func (l *lister) listField(f *file, owner string, field *ast.Field) {
	tag := ""
	if field.Tag != nil {
		tag = " " + field.Tag.Value
	}
	if field.Names == nil {
		l.add(owner, "embeds "+l.spell(f, owner, field.Type)+tag)
	}
	for _, ident := range field.Names {
		if name := owner + "." + ident.Name; ident.IsExported() {
			l.add(name, "field "+l.spell(f, name, field.Type)+tag)
		}
	}
}

func (l *lister) listMethod(f *file, owner, declared string, fn *ast.FuncDecl) {
	receiver, _, _ := strings.Cut(types.ExprString(fn.Recv.List[0].Type), "[")
	if kind, isOwn := map[string]string{declared: "method", "*" + declared: "pointer method"}[receiver]; isOwn {
		name := owner + "." + fn.Name.Name
		l.add(name, kind+l.signature(f, name, fn.Type))
	}
}

func (l *lister) signature(f *file, name string, fn *ast.FuncType) string {
	return strings.TrimPrefix(l.spell(f, name, &ast.FuncType{Params: fn.Params, Results: fn.Results}), "func")
}

func (l *lister) typeParams(f *file, name string, params *ast.FieldList) string {
	if params == nil {
		return ""
	}
	var spelt []string
	for _, param := range params.List {
		for _, ident := range param.Names {
			spelt = append(spelt, ident.Name+" "+l.spell(f, name, param.Type))
		}
	}
	return "[" + strings.Join(spelt, ", ") + "]"
}

// spell writes a type without the names of parameters, which are no part of
// the promise, and notes any leak in it.
func (l *lister) spell(f *file, name string, expr ast.Expr) string {
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncType:
			dropNames(node.Params)
			dropNames(node.Results)
		case *ast.Field:
			ast.Inspect(node.Type, visit)
			return false
		case *ast.SelectorExpr:
			if internalDir(f, node) != "" {
				l.leak(name, "mentions "+types.ExprString(node))
			}
			return false
		case *ast.Ident:
			if _, spec := findType(l.packages[f.dir()], node.Name); spec != nil && (!node.IsExported() || f.dir() != l.public) {
				l.leak(name, "mentions "+f.Name.Name+"."+node.Name)
			}
		}
		return true
	}
	ast.Inspect(expr, visit)
	return types.ExprString(expr)
}

func dropNames(params *ast.FieldList) {
	if params == nil {
		return
	}
	var bare []*ast.Field
	for _, param := range params.List {
		bare = append(bare, slices.Repeat([]*ast.Field{{Type: param.Type}}, max(len(param.Names), 1))...)
	}
	params.List = bare
}

// internalDir is the folder of the module's internal package that a name comes from, or "".
func internalDir(f *file, name *ast.SelectorExpr) string {
	if dir, ours := strings.CutPrefix(f.imports[types.ExprString(name.X)], module+"/"); ours && isInternal(dir) {
		return dir
	}
	return ""
}

func findType(files []*file, name string) (*file, *ast.TypeSpec) {
	for _, f := range files {
		for _, decl := range f.Decls {
			if group, isGroup := decl.(*ast.GenDecl); isGroup && group.Tok == token.TYPE {
				for _, spec := range group.Specs {
					if spec := spec.(*ast.TypeSpec); spec.Name.Name == name {
						return f, spec
					}
				}
			}
		}
	}
	return nil, nil
}
