// Package value reads single values as people type them, and writes them canonically.
package value

import (
	"fmt"
	"slices"
	"strings"
)

// Words that stand in place of a value.
const (
	None = "none"
	Same = "same"
)

// Kind is a sort of value, such as a time or a percentage.
type Kind[T any] struct {
	Parse func(text string) (T, error)
	// Format leaves the unit out.
	Format func(T) string
	Traits
}

// Traits are what a kind says about its text, whatever its type.
type Traits struct {
	Form Form
	// Unit follows the canonical text wherever people read it.
	Unit string
	// Fractional marks a kind in which a comma may be a decimal mark.
	Fractional bool
	// JoinsCommas marks a kind in which commas outside a list make one value.
	JoinsCommas bool
}

// WithUnit adds the unit to canonical text, unless that is a word such as none.
func (t Traits) WithUnit(text string) string {
	if text == None || text == Same {
		return text
	}
	return text + t.Unit
}

// Field reads and writes one field of an S.
type Field[S any] struct {
	Parse func(text string) (set func(*S), err error)
	Text  func(*S) string
	Traits
}

// At keeps a value in a field. Editors offer the examples, and then the kind's own words.
func At[S, T any](field func(*S) *T, kind Kind[T], examples ...any) Field[S] {
	kind.Form.Examples = slices.Concat(examples, kind.Form.Examples)
	return Field[S]{
		Parse: func(text string) (func(*S), error) {
			value, err := kind.Parse(text)
			return func(s *S) { *field(s) = value }, err
		},
		Text:   func(s *S) string { return kind.Format(*field(s)) },
		Traits: kind.Traits,
	}
}

// Or lets a word stand for one value of a kind.
func Or[T comparable](kind Kind[T], word string, meaning T) Kind[T] {
	wider := kind
	wider.Form = kind.Form.Or(word, word)
	wider.Parse = func(text string) (T, error) {
		if strings.EqualFold(text, word) {
			return meaning, nil
		}
		value, err := kind.Parse(text)
		if err != nil {
			err = fmt.Errorf("%w, or %s", err, word)
		}
		return value, err
	}
	wider.Format = func(value T) string {
		if value == meaning {
			return word
		}
		return kind.Format(value)
	}
	return wider
}

// OrSame is nil where a value is the same as another axis's.
func OrSame[T any](kind Kind[T]) Kind[*T] {
	parse := func(text string) (*T, error) {
		value, err := kind.Parse(text)
		return &value, err
	}
	return Or(Kind[*T]{parse, func(value *T) string { return kind.Format(*value) }, kind.Traits}, Same, nil)
}
