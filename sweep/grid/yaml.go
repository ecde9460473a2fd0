package grid

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// reader turns YAML's syntax tree into nodes, expanding aliases and merges.
type reader struct {
	file    string
	lines   int
	anchors map[string]anchor
	// read is what has been read so far, with every alias expanded.
	read extent
}

// extent counts keys and values, and the bytes of their text.
type extent struct{ values, bytes int }

// anchor is a named node, and how much each alias of it adds.
type anchor struct {
	node   *node
	extent extent
}

// parseYAML returns the mapping at the top of a YAML or JSON text.
func parseYAML(file, text string) (*node, error) {
	lines, err := plainLines(file, text)
	if err != nil {
		return nil, err
	}
	r := &reader{file: file, lines: len(lines), anchors: map[string]anchor{}}
	body, err := r.document(strings.Join(lines, "\n") + "\n")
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

func (r *reader) document(text string) (ast.Node, error) {
	tokens, err := r.onlyDocument(lexer.Tokenize(text))
	if err != nil {
		return nil, err
	}
	if err := r.checkTokens(tokens); err != nil {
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
	return parsed.Docs[0].Body, nil
}

// onlyDocument drops comments and document markers. The parser must not see
// the markers: it silently discards whatever follows two in a row.
func (r *reader) onlyDocument(tokens token.Tokens) (body token.Tokens, err error) {
	ended := false
	for _, t := range tokens {
		switch {
		case t.Type == token.CommentType:
		case t.Type == token.DocumentHeaderType, t.Type == token.DocumentEndType:
			ended = len(body) > 0
		case ended:
			return nil, r.place(t).errorf("a second YAML document starts here; keep one grid in a file")
		default:
			body = append(body, t)
		}
	}
	if len(body) == 0 {
		return nil, place{source: r.file, line: 1}.errorf(`the grid is empty; write at least one key, such as "rtt: 50ms"`)
	}
	return body, nil
}

func (r *reader) place(t *token.Token) place {
	if t == nil || t.Position == nil {
		return place{source: r.file}
	}
	return place{source: r.file, line: min(max(t.Position.Line, 1), r.lines)}
}

var standardTag = regexp.MustCompile(`^!!(str|int|float|bool|seq|map)$`)

func (r *reader) convert(tree ast.Node, depth int) (*node, error) {
	if tree == nil {
		return &node{at: place{source: r.file}, null: true}, nil
	}
	at := r.place(tree.GetToken())
	if depth > maxDepth {
		return nil, tooDeep(at)
	}
	if err := r.count(at, extent{values: 1}); err != nil {
		return nil, err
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
		if !standardTag.MatchString(tree.Start.Value) {
			return nil, at.errorf("the YAML tag %s means nothing in a grid; remove it, or put the value in quotes", quote(tree.Start.Value))
		}
		return r.convert(tree.Value, depth+1)
	case *ast.AnchorNode:
		before := r.read
		n, err := r.convert(tree.Value, depth+1)
		r.anchors[tree.Name.GetToken().Value] = anchor{n, extent{r.read.values - before.values, r.read.bytes - before.bytes}}
		return n, err
	case *ast.AliasNode:
		return r.alias(at, tree.Value.GetToken().Value)
	case *ast.NullNode:
		return &node{at: at, null: true}, nil
	case *ast.LiteralNode:
		return r.scalar(at, tree.Value.Value)
	}
	return r.scalar(at, tree.GetToken().Value)
}

func (r *reader) scalar(at place, text string) (*node, error) {
	return &node{at: at, text: strings.TrimSpace(plain(text)), exact: text}, r.count(at, extent{bytes: len(text)})
}

func (r *reader) alias(at place, name string) (*node, error) {
	target, ok := r.anchors[name]
	if !ok {
		return nil, at.errorf("the alias %s has no anchor; mark an earlier value with &%s", quote("*"+name), name)
	}
	if err := r.count(at, target.extent); err != nil {
		return nil, err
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
		if tree.IsFlowStyle && isSplitAtColon(value) {
			pair := value.(*ast.MappingNode).Values[0]
			text := pair.Key.GetToken().Value + ":" + pair.Value.GetToken().Value
			item = &node{at: item.at, text: text, exact: text}
		}
		item.glued = i > 0 && tree.IsFlowStyle && isGlued(value)
		n.items = append(n.items, item)
	}
	return n, nil
}

// isGlued reports whether a value has neither a space nor a quote before it.
func isGlued(tree ast.Node) bool {
	t := tree.GetToken()
	return t.Indicator == token.NotIndicator && strings.HasPrefix(t.Origin, t.Value)
}

// isSplitAtColon finds the rsa:2048 of {chain: [rsa:2048]}. YAML has one value
// there, and the lexer, inside braces, a key and a value.
func isSplitAtColon(tree ast.Node) bool {
	m, ok := tree.(*ast.MappingNode)
	return ok && !m.IsFlowStyle && len(m.Values) == 1 && m.Values[0].Key.GetToken().Indicator == token.NotIndicator && isGlued(m.Values[0].Value)
}

func (r *reader) mapping(at place, entries []*ast.MappingValueNode, depth int) (*node, error) {
	n := &node{at: at, kind: mapping}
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
		if first := n.index(name); first >= 0 {
			return nil, key.at.errorf("the key %s is repeated from line %d; keep one, with a list for several values", quote(key.text), n.fields[first].at.line)
		}
		// In {p99: 1,5s}, the comma starts a key with no value.
		if last := len(n.fields) - 1; last >= 0 && value.null && isGlued(entry.Key) && onlyDigits.MatchString(n.fields[last].value.text) {
			if err := refuseMarks(n.fields[last].value.text + "," + key.text); err != nil {
				return nil, key.at.blame(n.fields[last].key, err)
			}
		}
		n.fields = append(n.fields, field{name, key.at, value})
	}
	return n, n.merge()
}

// merge replaces the key << with the keys that it brings and n lacks.
func (n *node) merge() error {
	i := n.index("<<")
	if i < 0 {
		return nil
	}
	sources := n.fields[i].value.entries()
	n.fields = slices.Delete(n.fields, i, i+1)
	for _, source := range sources {
		if source.kind != mapping {
			return source.at.errorf("<< merges keys, and this value has none; give it an alias of a mapping")
		}
		for _, f := range source.fields {
			if n.index(f.key) < 0 {
				n.fields = append(n.fields, f)
			}
		}
	}
	return nil
}
