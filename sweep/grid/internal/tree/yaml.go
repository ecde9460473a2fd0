package tree

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/pqlab/pqlab/internal/axis/value"
)

// Limits on a file, far above real use. They count every alias as what it stands for.
const (
	MaxDepth     = 32
	MaxValues    = 10_000
	MaxTextBytes = 256 << 10
)

var (
	lineEnds = regexp.MustCompile("\r*\n|[\r\u0085\u2028\u2029]")
	// The library reads YAML 1.2, and yet takes only 1.1 as a file's version.
	version     = regexp.MustCompile(`(?m)^%YAML 1\.2`)
	standardTag = regexp.MustCompile(`^!!(str|int|float|bool|seq|map)$`)
	notYAML     = regexp.MustCompile("^\\s*(```|//|\\w+(:[\u00a0\u202f\u3000]|：))")
	// falseIndent is what looks like indentation, and is part of the key to YAML.
	falseIndent = regexp.MustCompile(`^\p{Cf}*\p{Zs}`)
)

// reader turns YAML's syntax tree into nodes, expanding aliases and merges.
type reader struct {
	file  string
	lines [][]rune
	// values and bytes count what has been read so far.
	values, bytes int
}

// Read returns the mapping at the top of a YAML or JSON file, and its text in UTF-8 with LF line ends.
func Read(file string, data []byte) (root *Node, text string, err error) {
	// These replace what they cannot decode, and so never fail.
	text, _, _ = transform.String(transform.Chain(unicode.BOMOverride(transform.Nop), runes.ReplaceIllFormed()), string(data))
	text = lineEnds.ReplaceAllString(text, "\n")
	r := &reader{file: file}
	for line := range strings.SplitSeq(text, "\n") {
		r.lines = append(r.lines, []rune(line))
		if i := strings.IndexFunc(line, func(c rune) bool { return c < ' ' && c != '\t' }); i >= 0 {
			return nil, "", r.place(len(r.lines)).Errorf("holds the control character %q; a grid is YAML or JSON, saved as plain text in UTF-8", line[i])
		}
	}
	body, err := r.onlyDocument(version.ReplaceAllString(text, "%YAML 1.1"))
	if err != nil {
		return nil, "", err
	}
	if root, err = r.convert(body, 0, 0); err == nil && root.Kind != Mapping {
		err = root.At.Errorf(`a grid is a set of keys; write lines such as "rtt: 50ms", with a plain colon and a plain space after it`)
	}
	return root, text, err
}

func (r *reader) place(line int) Place { return Place{Source: r.file, Line: min(line, len(r.lines))} }

// onlyDocument skips the empty ones.
func (r *reader) onlyDocument(text string) (body *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && body == nil:
			return nil, r.place(1).Errorf(`the grid is empty; write at least one key, such as "rtt: 50ms"`)
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, r.explain(err)
		case document.Content[0].Tag == "!!null":
		case body != nil:
			return nil, r.place(document.Content[0].Line).Errorf("a second YAML document starts here; keep one grid in a file")
		default:
			body = document.Content[0]
		}
	}
}

func (r *reader) explain(err error) error {
	line, cause := 0, err.Error()
	if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
		line, cause = syntax.Mark.Line, syntax.Message
		// An open bracket or quote shows only further down.
		if strings.Contains(syntax.ContextMsg, "flow") || strings.Contains(syntax.ContextMsg, "quoted") {
			line = syntax.ContextMark.Line
		}
	}
	for i, typed := range r.lines[:r.place(line).Line] {
		if found := notYAML.FindString(string(typed)); found != "" {
			return r.place(i+1).Errorf("%s is not YAML; remove a Markdown fence, start a comment with #, and put a plain space after a plain colon", value.Quote(strings.Trim(found, " \t")))
		}
	}
	return r.place(line).Errorf("not valid YAML (%s); check the brackets, the quotes and the space after each colon, and indent with plain spaces, not tabs", cause)
}

// convert takes the line of the outermost alias that y is under, or 0.
func (r *reader) convert(y *yaml.Node, depth, aliasLine int) (*Node, error) {
	n := &Node{At: r.place(y.Line), Null: y.Tag == "!!null", Unquoted: y.Style&^yaml.TaggedStyle == 0}
	r.values, r.bytes = r.values+1, r.bytes+len(y.Value)
	switch used := r.place(cmp.Or(aliasLine, y.Line)); {
	case depth > MaxDepth:
		return nil, used.Errorf("nested more than %d deep, where a grid needs a few levels; check the brackets, the aliases and the indentation", MaxDepth)
	case r.values > MaxValues:
		return nil, used.Errorf("more than %d values, with aliases expanded; split the grid", MaxValues)
	case r.bytes > MaxTextBytes:
		return nil, used.Errorf("more than %d KiB of text, with aliases expanded; split the grid", MaxTextBytes>>10)
	case y.Style&yaml.TaggedStyle != 0 && !standardTag.MatchString(y.Tag):
		return nil, n.At.Errorf("the YAML tag %s means nothing in a grid; remove it, or put the value in quotes", value.Quote(y.Tag))
	case strings.ContainsRune(y.Value, utf8.RuneError):
		return nil, n.At.Errorf("%s has a character in another encoding; save the file as UTF-8", value.Quote(y.Value))
	case n.Unquoted && (strings.HasPrefix(y.Value, "// ") || strings.Contains(y.Value, " // ")):
		return nil, n.At.Errorf("// starts no comment in a grid; write # for one, or put the value in quotes")
	case y.Kind == yaml.AliasNode:
		target, err := r.convert(y.Alias, depth, used.Line)
		if err == nil {
			target.At, target.glued = n.At, false
		}
		return target, err
	}
	for _, child := range y.Content {
		item, err := r.convert(child, depth+1, aliasLine)
		if err != nil {
			return nil, err
		}
		n.Items = append(n.Items, item)
	}
	switch {
	case y.Kind == yaml.MappingNode:
		return n, n.pairUp(y.Style&yaml.FlowStyle != 0)
	case y.Kind == yaml.SequenceNode:
		n.Kind = List
	case !n.Null:
		line := r.lines[n.At.Line-1]
		n.Text, n.Exact = value.Plain(y.Value), y.Value
		n.glued = n.Unquoted && y.Column > 1 && y.Column-2 < len(line) && line[y.Column-2] == ','
	}
	return n, nil
}

// pairUp makes a mapping of items that are keys and values in turn.
func (n *Node) pairUp(inBraces bool) error {
	items := n.Items
	n.Kind, n.Items = Mapping, nil
	for pair := range slices.Chunk(items, 2) {
		key, held := pair[0], pair[1]
		if !inBraces && falseIndent.MatchString(key.Exact) {
			return key.At.Errorf("the line is indented with a no-break space or the like, which YAML does not count; indent with plain spaces, not tabs")
		}
		if held.Kind == Scalar && held.Text == "" {
			held.At = key.At
		}
		name := strings.ToLower(key.Text)
		if first := n.index(name); first >= 0 {
			return key.At.Errorf("the key %s is repeated from line %d; keep one, with a list for several values", value.Quote(key.Text), n.Fields[first].At.Line)
		}
		// In {p99: 1,5s}, the comma starts a key with no value.
		if last := len(n.Fields) - 1; last >= 0 && held.Null && key.glued && onlyDigits.MatchString(n.Fields[last].Value.Text) {
			if err := value.RefuseMarks(n.Fields[last].Value.Text + "," + key.Text); err != nil {
				return key.At.Blame(n.Fields[last].Key, err)
			}
		}
		n.Fields = append(n.Fields, Field{name, key.At, held})
	}
	return n.merge()
}

// merge replaces the key << with the keys that it brings and n lacks.
func (n *Node) merge() error {
	i := n.index("<<")
	if i < 0 {
		return nil
	}
	sources := n.Fields[i].Value.Entries()
	n.Fields = slices.Delete(n.Fields, i, i+1)
	for _, source := range sources {
		if source.Kind != Mapping {
			return source.At.Errorf("<< merges keys, and this value has none; give it an alias of a mapping")
		}
		for _, f := range source.Fields {
			if n.index(f.Key) < 0 {
				n.Fields = append(n.Fields, f)
			}
		}
	}
	return nil
}
