package value

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func verbatim(text string) string { return text }

// Name is kept as it is, for whoever knows such names to check.
var Name = Kind[string]{func(text string) (string, error) { return text, nil }, verbatim, Traits{Form: Form{Type: []string{"string", "number", "boolean"}}}}

// Names are names joined by plus signs.
var Names = Kind[[]string]{
	func(text string) ([]string, error) { return strings.Split(text, "+"), nil },
	func(names []string) string { return strings.Join(names, "+") }, Name.Traits,
}

// NameOr is a Name, or a word for "".
func NameOr(word string) Kind[string] {
	kind := Or(Name, word, "")
	kind.Traits = Name.Traits
	return kind
}

// NamesOr are Names, or none of them as a word.
func NamesOr(word string) Kind[[]string] {
	parse := func(text string) ([]string, error) {
		if text == word {
			return nil, nil
		}
		return Names.Parse(text)
	}
	return Kind[[]string]{parse, func(names []string) string { return cmp.Or(Names.Format(names), word) }, Name.Traits}
}

var noSeparators = strings.NewReplacer("-", "", "_", "", " ", "")

// OneOf is one of some words, whatever its case, hyphens and spaces.
func OneOf(words ...string) Kind[string] {
	form := TextForm("")
	for _, word := range words {
		form = form.Or(spelled(word), word)
	}
	parse := func(text string) (string, error) {
		for _, word := range words {
			if strings.EqualFold(noSeparators.Replace(text), noSeparators.Replace(word)) {
				return word, nil
			}
		}
		return "", fmt.Errorf("unknown value %s; %s", Quote(text), Suggest(text, words))
	}
	return Kind[string]{parse, verbatim, Traits{Form: form}}
}

// NoneOr is one of some words, or none as "".
func NoneOr(words ...string) Kind[string] {
	kind := OneOf(slices.Concat([]string{None}, words)...)
	parse := func(text string) (string, error) {
		word, err := kind.Parse(text)
		if word == None {
			word = ""
		}
		return word, err
	}
	return Kind[string]{parse, func(word string) string { return cmp.Or(word, None) }, kind.Traits}
}

var (
	// Switch is true or false.
	Switch = Kind[bool]{boolean, strconv.FormatBool, Traits{Form: Form{
		Type: []string{"string", "boolean", "integer"}, Minimum: new(0.0), Maximum: new(1.0), Pattern: "true|false|yes|no|on|off|1|0", Examples: []any{true, false},
	}}}
	// OnOff is a Switch that is written on or off.
	OnOff = Kind[bool]{boolean, either("on", "off"), Switch.Traits}
	// IPv6 is an IP version, and true for 6.
	IPv6 = Kind[bool]{isIPv6, either("6", "4"), Traits{Form: countForm(4, 6).Or(`(ip)?[-_ ]*v?[-_ ]*[46]`, 4, 6)}}
	// TLS12 is a version of TLS, and true for 1.2.
	TLS12 = Kind[bool]{isTLS12, either("1.2", "1.3"), Traits{Fractional: true, Form: Form{
		Type: []string{"string", "number"}, Minimum: new(1.2), Maximum: new(1.3), Pattern: `(tls)?[-_ ]*v?[-_ ]*1\.[23]`, Examples: []any{1.3, 1.2},
	}}}
	// Congestion names a congestion control.
	Congestion = Kind[string]{congestion, verbatim, Name.Traits}
)

func boolean(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false; write one of those", Quote(text))
}

func either(yes, no string) func(bool) string {
	return func(value bool) string {
		if value {
			return yes
		}
		return no
	}
}

func isIPv6(text string) (bool, error) {
	version := strings.TrimPrefix(strings.TrimPrefix(noSeparators.Replace(strings.ToLower(text)), "ip"), "v")
	if version != "4" && version != "6" {
		return false, fmt.Errorf("%s is not an IP version; write 4 or 6", Quote(text))
	}
	return version == "6", nil
}

func isTLS12(text string) (bool, error) {
	version := strings.TrimPrefix(strings.TrimPrefix(noSeparators.Replace(strings.ToLower(text)), "tls"), "v")
	if version != "1.2" && version != "1.3" {
		return false, fmt.Errorf("%s is not a version of TLS that pqlab runs; write 1.3 or 1.2", Quote(text))
	}
	return version == "1.2", nil
}

var congestionName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,14}$`)

// congestion checks only the name's form, since a grid may run on another kernel.
func congestion(text string) (string, error) {
	name := strings.ToLower(text)
	if !congestionName.MatchString(name) {
		return "", fmt.Errorf("%s does not name a congestion control; write a name such as cubic, reno or bbr", Quote(text))
	}
	return name, nil
}
