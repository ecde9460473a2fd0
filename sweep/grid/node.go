package grid

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

type kind int

const (
	scalar kind = iota
	list
	mapping
)

// node is a value as typed, in a file or a flag. A scalar stays text, so that
// its key, not YAML's guess, decides what "off" or "3.50" means.
type node struct {
	at     place
	kind   kind
	text   string
	items  []*node
	fields []field
	// exact is text as typed, for a path or a command's argument.
	exact string
	// null tells YAML's null from an empty string.
	null bool
	// glued marks a list item that follows its comma with no space.
	glued bool
}

// field is an entry of a mapping. Its key is in lower case.
type field struct {
	key   string
	at    place
	value *node
}

func (n *node) get(key string) *node {
	if i := n.index(key); i >= 0 {
		return n.fields[i].value
	}
	return nil
}

func (n *node) index(key string) int {
	return slices.IndexFunc(n.fields, func(f field) bool { return f.key == key })
}

// entries returns a list's items, or else n alone.
func (n *node) entries() []*node {
	if n.kind == list {
		return n.items
	}
	return []*node{n}
}

func (n *node) allowOnly(keys []string) error {
	for _, f := range n.fields {
		if !slices.Contains(keys, f.key) {
			return unknownKey(f, keys)
		}
	}
	return nil
}

var errNoValue = errors.New("has no value; give one, or leave it out")

// single returns the text of a node that must be one value.
func (n *node) single(key string) (string, error) {
	switch {
	case n.kind == list && len(n.items) == 1:
		return n.items[0].single(key)
	case n.kind == list && len(n.items) > 1:
		return "", n.at.blame(key, errors.New("a list stands where one value belongs; give one value"))
	case n.kind == mapping:
		return "", n.at.blame(key, errors.New("keys stand where a value belongs; check the indentation and the colons"))
	case n.text == "":
		return "", n.at.blame(key, errNoValue)
	}
	return n.text, nil
}

// values returns the scalars of one value, a list, or text with commas.
func (n *node) values(key string) ([]*node, error) {
	items := n.items
	switch {
	case n.kind == scalar:
		for i, part := range strings.Split(n.text, ",") {
			glued := i > 0 && !strings.HasPrefix(part, " ")
			items = append(items, &node{at: n.at, text: strings.TrimSpace(part), glued: glued})
		}
	case len(items) == 0:
		items = []*node{n}
	}
	values := make([]*node, len(items))
	for i, item := range items {
		text, err := item.single(key)
		if err != nil {
			return nil, err
		}
		values[i] = &node{at: item.at, text: text, glued: item.glued}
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

// refuseSplitNumber catches [0,5%, 1%] and [10, 1,500], which YAML reads as three
// values. A list of bare numbers with no spaces at all, [0,20,50], is taken as a list.
func (a axis) refuseSplitNumber(whole *node, values []*node) error {
	spaced := slices.ContainsFunc(values[1:], func(v *node) bool { return !v.glued })
	unbracketed := whole.kind == scalar && !whole.at.flag
	for i, right := range values[1:] {
		if !right.glued || !spaced && !unbracketed && listedNumber.MatchString(right.text) {
			continue
		}
		left := values[i].text
		joined := left + "," + right.text
		decimal := (a.unit != "" || a.fractional) && decimalComma.MatchString(joined)
		var mark, number string
		switch grouped := thousandsComma.MatchString(joined); {
		case decimal && grouped:
			mark, number = "a decimal comma or grouped thousands", "it with no comma"
		case decimal:
			mark, number = "a decimal comma", left+"."+right.text
		case grouped:
			mark, number = "grouped thousands", left+right.text
		default:
			continue
		}
		return right.at.blame(a.key, fmt.Errorf("%s may be one number with %s, or two values; write %s, or put a space after the comma", quote(joined), mark, number))
	}
	return nil
}
