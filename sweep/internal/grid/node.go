package grid

import (
	"errors"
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
	// exact is text with the spaces around it, which count in a command's argument.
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
	// fractionDigits could be what follows a decimal comma.
	fractionDigits = regexp.MustCompile(`^\d+ *[^\d.]*$`)
)

// refuseDecimalComma catches [0,5%, 1%], which YAML reads as three values.
// A list of bare numbers with no spaces at all, [0,20,50], is taken as a list.
func refuseDecimalComma(key string, whole *node, values []*node) error {
	spaced := slices.ContainsFunc(values[1:], func(v *node) bool { return !v.glued })
	unbracketed := whole.kind == scalar && !whole.at.flag
	for i, right := range values[1:] {
		left := values[i]
		if !right.glued || !onlyDigits.MatchString(left.text) || !fractionDigits.MatchString(right.text) {
			continue
		}
		padded := len(right.text) > 1 && right.text[0] == '0'
		if spaced || unbracketed || padded || !onlyDigits.MatchString(right.text) {
			return right.at.blame(key, errors.New(quote(left.text+","+right.text)+
				" may be one number with a decimal comma, or two values; write "+
				left.text+"."+right.text+", or give each value its unit"))
		}
	}
	return nil
}
