package grid

import (
	"errors"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// Limits on a grid, far above real use. docs/grids.md states them.
const (
	maxBytes    = 128 << 10
	maxKeyBytes = 128
	maxDepth    = 32
	maxValues   = 10_000 // with every alias expanded
	maxProfiles = 100_000
)

// reader turns YAML's syntax tree into nodes, expanding aliases and merges.
type reader struct {
	file    string
	lines   []string
	anchors map[string]anchor
	values  int
}

// anchor is a named node, and how many values each alias of it adds.
type anchor struct {
	node   *node
	values int
}

// parseYAML returns the mapping at the top of a YAML or JSON text.
func parseYAML(file, text string) (*node, error) {
	lines, err := plainLines(file, text)
	if err != nil {
		return nil, err
	}
	r := &reader{file: file, lines: lines, anchors: map[string]anchor{}}
	body, err := r.document()
	if err != nil {
		return nil, err
	}
	root, err := r.convert(body, 0)
	if err != nil {
		return nil, err
	}
	if root.kind != mapping {
		return nil, root.at.errorf(`a grid is a set of keys; write lines such as "rtt: 50ms", with a space after the colon`)
	}
	return root, nil
}

func (r *reader) document() (ast.Node, error) {
	tokens := lexer.Tokenize(strings.Join(r.lines, "\n") + "\n")
	if err := r.checkNesting(tokens); err != nil {
		return nil, err
	}
	// Repeated keys are refused later, where letter case is ignored too.
	parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		at, cause := place{source: r.file}, err.Error()
		if syntax, ok := errors.AsType[yaml.Error](err); ok {
			at, cause = r.place(syntax.GetToken()), syntax.GetMessage()
		}
		return nil, at.errorf("not valid YAML (%s); check the indentation, brackets, quotes and the space after each colon", cause)
	}
	var body ast.Node
	for _, doc := range parsed.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			return nil, r.place(doc.Body.GetToken()).errorf("a second YAML document starts here; keep one grid in a file")
		}
		body = doc.Body
	}
	if body == nil {
		return nil, place{source: r.file, line: 1}.errorf(`the grid is empty; write at least one key, such as "rtt: 50ms"`)
	}
	return body, nil
}

// checkNesting runs before the parser, which copies into every value the whole
// path of keys above it, and so needs both depth and keys bounded.
func (r *reader) checkNesting(tokens token.Tokens) error {
	var open []*token.Token
	var indents []int
	line, dashes := 0, 0
	for i, t := range tokens {
		if t.Position.Line != line {
			line, dashes = t.Position.Line, 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			open = append(open, t)
		case token.SequenceEndType, token.MappingEndType:
			open = open[:max(0, len(open)-1)]
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		case token.MappingValueType:
			if i == 0 {
				break
			}
			key := tokens[i-1]
			if len(key.Value) > maxKeyBytes {
				return r.place(key).errorf("the key %s is longer than %d bytes; shorten it", quote(key.Value), maxKeyBytes)
			}
			if len(open) == 0 {
				outer, _ := slices.BinarySearch(indents, key.Position.Column)
				indents = append(indents[:outer], key.Position.Column)
			}
		case token.InvalidType:
			return nil // The parser explains it.
		}
		if len(indents)+len(open)+dashes > maxDepth {
			return r.tooDeep(r.place(t))
		}
		if i > 3*maxValues {
			return r.tooMany(r.place(t))
		}
	}
	if len(open) > 0 {
		last := open[len(open)-1]
		return r.place(last).errorf("the %s opened here is never closed; add its closing bracket", last.Value)
	}
	return nil
}

func (r *reader) tooDeep(at place) error {
	return at.errorf("nested more than %d deep; a grid needs 4 levels at most", maxDepth)
}

func (r *reader) tooMany(at place) error {
	return at.errorf("more than %d values, with aliases expanded; split the grid", maxValues)
}

func (r *reader) place(t *token.Token) place {
	if t == nil || t.Position == nil {
		return place{source: r.file}
	}
	return place{source: r.file, line: min(max(t.Position.Line, 1), len(r.lines))}
}

func (r *reader) convert(tree ast.Node, depth int) (*node, error) {
	if tree == nil {
		return &node{at: place{source: r.file}, null: true}, nil
	}
	at := r.place(tree.GetToken())
	if depth > maxDepth {
		return nil, r.tooDeep(at)
	}
	if r.values++; r.values > maxValues {
		return nil, r.tooMany(at)
	}
	switch tree := tree.(type) {
	case *ast.MappingNode:
		return r.mapping(at, tree.Values, depth)
	case *ast.MappingValueNode:
		return r.mapping(at, []*ast.MappingValueNode{tree}, depth)
	case *ast.MappingKeyNode:
		return r.convert(tree.Value, depth+1)
	case *ast.SequenceNode:
		return r.list(at, tree, depth)
	case *ast.TagNode:
		return r.convert(tree.Value, depth+1)
	case *ast.AnchorNode:
		before := r.values
		n, err := r.convert(tree.Value, depth+1)
		r.anchors[tree.Name.GetToken().Value] = anchor{n, r.values - before}
		return n, err
	case *ast.AliasNode:
		return r.alias(at, tree.Value.GetToken().Value)
	case *ast.NullNode:
		return &node{at: at, null: true}, nil
	case *ast.LiteralNode:
		return &node{at: at, text: strings.TrimSpace(tree.Value.Value), exact: tree.Value.Value}, nil
	}
	return &node{at: at, text: strings.TrimSpace(tree.GetToken().Value), exact: tree.GetToken().Value}, nil
}

func (r *reader) alias(at place, name string) (*node, error) {
	target, ok := r.anchors[name]
	if !ok {
		return nil, at.errorf("the alias %s has no anchor; mark an earlier value with &%s", quote("*"+name), name)
	}
	if r.values += target.values; r.values > maxValues {
		return nil, r.tooMany(at)
	}
	used := *target.node
	used.at, used.glued = at, false
	return &used, nil
}

func (r *reader) list(at place, tree *ast.SequenceNode, depth int) (*node, error) {
	n := &node{at: at, kind: list}
	for i, value := range tree.Values {
		item, err := r.convert(value, depth+1)
		if err != nil {
			return nil, err
		}
		if i > 0 && tree.IsFlowStyle && item.at.line > 0 {
			item.glued = strings.Contains(r.lines[item.at.line-1], n.items[i-1].text+","+item.text)
		}
		n.items = append(n.items, item)
	}
	return n, nil
}

func (r *reader) mapping(at place, entries []*ast.MappingValueNode, depth int) (*node, error) {
	n := &node{at: at, kind: mapping}
	var merged []*node
	for _, entry := range entries {
		key, err := r.convert(entry.Key, depth+1)
		if err != nil {
			return nil, err
		}
		value, err := r.convert(entry.Value, depth+1)
		if err != nil {
			return nil, err
		}
		if value.kind == scalar && value.text == "" {
			value.at = key.at
		}
		name := strings.ToLower(key.text)
		switch first := n.index(name); {
		case name == "<<" && value.kind == list:
			merged = append(merged, value.items...)
		case name == "<<":
			merged = append(merged, value)
		case first >= 0:
			return nil, key.at.errorf("the key %s is repeated from line %d; keep one, with a list for several values", quote(key.text), n.fields[first].at.line)
		default:
			n.fields = append(n.fields, field{name, key.at, value})
		}
	}
	for _, source := range merged {
		if source.kind != mapping {
			return nil, source.at.errorf("<< merges keys, and this value has none; give it an alias of a mapping")
		}
		for _, f := range source.fields {
			if n.index(f.key) < 0 {
				n.fields = append(n.fields, f)
			}
		}
	}
	return n, nil
}
