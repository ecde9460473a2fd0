package value

import (
	"math"
	"slices"
	"strings"
)

// Form is what one value looks like to an editor, in the keywords of JSON Schema.
// It errs towards accepting. Its Pattern is in lower case, and has no anchors.
type Form struct {
	Examples []any    `json:"examples,omitempty"`
	Type     []string `json:"type,omitempty"`
	Minimum  *float64 `json:"minimum,omitempty"`
	Maximum  *float64 `json:"maximum,omitempty"`
	Pattern  string   `json:"pattern,omitempty"`
}

const (
	numberPattern = `\+?[\d_.]+(e[+-]?\d+)?\s*`
	zeroPattern   = `[0.]+`
)

// TextForm is a text that matches pattern.
func TextForm(pattern string) Form { return Form{Type: []string{"string"}, Pattern: pattern} }

// spelled matches a word wherever its hyphens fall, as in 0-RTT and full-pqc.
func spelled(word string) string {
	return strings.Join(strings.Split(noSeparators.Replace(word), ""), `[-_ ]*`)
}

// numberForm is bare, from low to high, or a text that ends in unit.
func numberForm(number string, low, high float64, unit string) Form {
	f := Form{Type: []string{"string", number}, Minimum: &low, Pattern: numberPattern + "(" + unit + ")"}
	if !math.IsInf(high, 1) {
		f.Maximum = &high
	}
	return f
}

func countForm(low, high float64) Form { return numberForm("integer", low, high, `[A-Za-z]*`) }

// Or also allows texts that match pattern.
func (f Form) Or(pattern string, examples ...any) Form {
	f.Pattern = strings.TrimPrefix(f.Pattern+"|"+pattern, "|")
	return f.Like(slices.Concat(f.Examples, examples)...)
}

// Like replaces the examples.
func (f Form) Like(examples ...any) Form {
	f.Examples = examples
	return f
}

// OrBare is the form under a column's name, which implies the unit.
func (f Form) OrBare() Form {
	f.Type, f.Minimum, f.Maximum = []string{"string", "number"}, new(0.0), nil
	return f.Or(numberPattern).Like(1)
}
