// Package tree holds what a user typed in a YAML or JSON file or in flags, with the place of each value.
package tree

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/axis/value"
)

// Kind is the shape of a node.
type Kind int

// The shapes that YAML has.
const (
	Scalar Kind = iota
	List
	Mapping
)

// Node is a value as typed, in a file or a flag. A scalar stays text, so that
// its key, not YAML's guess, decides what "off" or "3.50" means.
type Node struct {
	At     Place
	Kind   Kind
	Text   string
	Items  []*Node
	Fields []Field
	// Exact is Text as typed, for a path or a command's argument.
	Exact string
	// Null tells YAML's null from an empty string.
	Null bool
	// Unquoted marks a scalar that is neither in straight quotes nor a block.
	Unquoted bool
	// glued marks a value that follows its comma with neither a space nor a quote.
	glued bool
}

// Field is an entry of a mapping. Its key is in lower case.
type Field struct {
	Key   string
	At    Place
	Value *Node
}

// Unknown is the error of a key that is none of known.
func (f Field) Unknown(known []string) error {
	if strings.ContainsAny(f.Key, ":=") {
		return f.At.Errorf("unknown key %s; put a colon and a space between a key and its value", value.Quote(f.Key))
	}
	return f.At.Errorf("unknown key %s; %s", value.Quote(f.Key), value.Suggest(f.Key, known))
}

// FromFlag also takes a list in brackets, as copied from a grid file.
func FromFlag(at Place, text string) *Node {
	text = value.Plain(text)
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = strings.TrimSpace(text[1 : len(text)-1])
	}
	return &Node{At: at, Text: text}
}

// Get returns the value of a mapping's key, or nil.
func (n *Node) Get(key string) *Node {
	if i := n.index(key); i >= 0 {
		return n.Fields[i].Value
	}
	return nil
}

// Set replaces a mapping's key, or adds it.
func (n *Node) Set(f Field) {
	if i := n.index(f.Key); i >= 0 {
		n.Fields[i] = f
	} else {
		n.Fields = append(n.Fields, f)
	}
}

func (n *Node) index(key string) int {
	return slices.IndexFunc(n.Fields, func(f Field) bool { return f.Key == key })
}

// Entries returns a list's items, or else n alone.
func (n *Node) Entries() []*Node {
	if n.Kind == List {
		return n.Items
	}
	return []*Node{n}
}

// AllowOnly refuses any other key.
func (n *Node) AllowOnly(keys []string) error {
	for _, f := range n.Fields {
		if !slices.Contains(keys, f.Key) {
			return f.Unknown(keys)
		}
	}
	return nil
}

// ErrNoValue is the mistake of a key with nothing after it.
var ErrNoValue = errors.New("has no value; give one, or leave it out")

// Single returns the text of a node that must be one value.
func (n *Node) Single(key string) (string, error) {
	switch {
	case n.Kind == List && len(n.Items) == 1:
		return n.Items[0].Single(key)
	case n.Kind == List && len(n.Items) > 1:
		return "", n.At.Blame(key, errors.New("a list stands where one value belongs; give one value"))
	case n.Kind == Mapping:
		return "", n.At.Blame(key, errors.New("keys stand where a value belongs; check the indentation and the colons"))
	case n.Text == "":
		return "", n.At.Blame(key, ErrNoValue)
	}
	return n.Text, nil
}

// Values returns the scalars of one value, a list, or text with commas.
func (n *Node) Values(key string) ([]*Node, error) {
	items := n.Items
	switch {
	case n.Kind == Scalar:
		for i, part := range strings.Split(n.Text, ",") {
			glued := i > 0 && !strings.HasPrefix(part, " ")
			items = append(items, &Node{At: n.At, Text: strings.TrimSpace(part), glued: glued})
		}
	case len(items) == 0:
		items = []*Node{n}
	}
	values := make([]*Node, len(items))
	for i, item := range items {
		text, err := item.Single(key)
		if err != nil {
			return nil, err
		}
		values[i] = &Node{At: item.At, Text: text, glued: item.glued}
	}
	return values, nil
}

var (
	onlyDigits = regexp.MustCompile(`^\d+$`)
	// The two ways in which a comma can be part of one number, with its unit.
	decimalComma   = regexp.MustCompile(`^\d+,\d+ *[^\d.]*$`)
	thousandsComma = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}(\.\d+)? *[^\d.]*$`)
	// listedNumber has neither a unit nor a leading zero.
	listedNumber = regexp.MustCompile(`^(0|[1-9]\d*)(\.\d+)?$`)
)

// RefuseSplitNumber catches [0,5%, 1%] and [10, 1,500], which YAML reads as three
// values. A list of bare numbers with no spaces at all, [0,20,50], is taken as a list.
func (n *Node) RefuseSplitNumber(key string, values []*Node, fractional bool) error {
	spaced := slices.ContainsFunc(values[1:], func(v *Node) bool { return !v.glued })
	unbracketed := n.Kind == Scalar && !n.At.Flag
	for i, right := range values[1:] {
		if !right.glued || !spaced && !unbracketed && listedNumber.MatchString(right.Text) {
			continue
		}
		left := values[i].Text
		joined := left + "," + right.Text
		decimal := fractional && decimalComma.MatchString(joined)
		var mark, number string
		switch grouped := thousandsComma.MatchString(joined); {
		case decimal && grouped:
			mark, number = "a decimal comma or grouped thousands", "it with no comma"
		case decimal:
			mark, number = "a decimal comma", left+"."+right.Text
		case grouped:
			mark, number = "grouped thousands", left+right.Text
		default:
			continue
		}
		return right.At.Blame(key, fmt.Errorf("%s may be one number with %s, or two values; write %s, or put a space after the comma", value.Quote(joined), mark, number))
	}
	return nil
}

// One parses a node that must be one value.
func One[T any](key string, n *Node, parse func(string) (T, error)) (parsed T, err error) {
	text, err := n.Single(key)
	if err != nil {
		return parsed, err
	}
	if parsed, err = parse(text); err != nil {
		return parsed, n.At.Blame(key, err)
	}
	return parsed, nil
}

// Each parses one value or a list.
func Each[T any](key string, n *Node, parse func(string) (T, error)) ([]T, error) {
	values, err := n.Values(key)
	if err != nil {
		return nil, err
	}
	parsed := make([]T, len(values))
	for i, item := range values {
		if parsed[i], err = One(key, item, parse); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}
