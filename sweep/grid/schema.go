package grid

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/axis/value"
	"github.com/pqlab/pqlab/internal/expect"
	"github.com/pqlab/pqlab/lab/endpoint/ready"
)

// schema is the part of JSON Schema, draft 7, that grids need. A keyword binds only
// values of its own type, so one schema can allow a number, a text and a list.
type schema struct {
	Dialect     string `json:"$schema,omitempty"`
	Ref         string `json:"$ref,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	value.Form
	// PatternMessage is what editors show in place of the pattern.
	PatternMessage string  `json:"patternErrorMessage,omitempty"`
	Items          *schema `json:"items,omitempty"`
	MinItems       int     `json:"minItems,omitempty"`
	MaxItems       int     `json:"maxItems,omitempty"`
	UniqueItems    bool    `json:"uniqueItems,omitempty"`

	Properties        map[string]schema `json:"properties,omitempty"`
	PatternProperties map[string]schema `json:"patternProperties,omitempty"`
	// Others is false, or the schema of every key that is not named.
	Others        any `json:"additionalProperties,omitempty"`
	MinProperties int `json:"minProperties,omitempty"`
}

// Schema returns the JSON Schema of grid files. It errs towards accepting.
func Schema() ([]byte, error) {
	keys := map[string]schema{}
	for _, a := range axes {
		if !a.Has(axis.PartOfTLS) {
			keys[a.Key] = axisSchema(a)
		}
	}
	for _, s := range settings {
		keys[s.key] = one(s.Form).about(withDefault(s.help, s.fallback))
	}
	replaced := map[string]schema{}
	for _, key := range caseKeys() {
		replaced[key] = schema{Ref: "#/properties/" + key}
	}
	oneCase := object(replaced)
	oneCase.MinProperties = 0
	keys[casesKey] = oneOrList(oneCase, "#/properties/cases").about("variants of the grid that each replace some keys; their profiles are added up, not multiplied",
		[]any{keyed{"rtt": "50ms"}, keyed{"network": "satellite", "requests": 10}})
	exclude := oneOrList(hyphenated(ruleKeys()), "#/properties/exclude")
	// Its rules may all be commented out.
	exclude.Type, exclude.MinItems = append(exclude.Type, "null"), 0
	keys[excludeKey] = exclude.about("combinations to leave out: rules that name axes, with one value or a list for each",
		[]any{keyed{"tls": "hybrid", "loss": "0%"}})
	keys[expectKey] = oneOrList(hyphenated(limitKeys()), "#/properties/expect").
		about("limits that the results must meet: one set, or a list of sets",
			keyed{"failures": 0, "p95": "300ms"}, []any{keyed{"failures": 0}, keyed{"versus": "classical", "p50": "10ms"}})

	root := object(keys)
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "pqlab grid"
	root.Description = "Each axis takes one value or a list, and every combination is a profile."
	root.MinProperties = 0
	root.PatternProperties[`^([Xx]-|\$schema$)`] = schema{}

	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(root)
	return text.Bytes(), err
}

// keyed is a mapping among a key's examples.
type keyed = map[string]any

func axisSchema(a axis.Axis) schema {
	// The help was written for flags.
	self, help := "#/properties/"+a.Key, strings.ReplaceAll(withDefault(a.Help, a.WithUnit(a.Default)), "--", "")
	switch {
	case a.Key == "tls":
		return tlsSchema()
	case a.Key == "repeats":
		return one(a.Form).about(help)
	case a.Has(axis.Command):
		return commandSchema(a).about(help)
	}
	return list(a.Form, self).about(help)
}

func tlsSchema() schema {
	path := func(help, file string) schema { return one(value.Name.Form.Like(file)).about(help) }
	files := object(map[string]schema{
		"chain": path("a PEM or DER file with the certificates that the server sends, leaf first", "fullchain.pem"),
		"key":   path("a PEM or DER file with the leaf's private key", "key.pem"),
		"root":  path("a PEM or DER file with the root that the client trusts", "root.pem"),
	})
	certificates := map[string]schema{
		"cert":     one(axis.Of("cert").Form).about("the algorithm of a lone certificate"),
		"chain":    chainSchema(),
		filesKey:   files.about("your own certificates, in place of cert; paths start at the grid's folder", keyed{"chain": "fullchain.pem", "key": "key.pem"}),
		reissueKey: namesSchema(reissueKey),
	}
	fallback := object(maps.Clone(certificates))
	fallback.Type = append(fallback.Type, "string", "array")
	maps.Copy(certificates, map[string]schema{
		"group": one(axis.Of("group").Form).about("the key exchange"), "offer": namesSchema("offer"), "accept": namesSchema("accept"),
		"fallback": fallback.about("a second chain, for clients that cannot take the first", keyed{"cert": "rsa2048"}),
	})
	configuration := object(certificates)
	s := list(presetNames.Form, "#/properties/tls")
	s.Type, s.MinProperties, s.Others = append(s.Type, "object"), 1, configuration
	return s.about("TLS configurations: the presets classical, hybrid and fullpqc, or your own by name (default: classical and hybrid)",
		keyed{"small": keyed{"group": "MLKEM768", "cert": "mldsa44"}})
}

// namesSchema is for a part of a configuration that is one name or a list of them.
func namesSchema(key string) schema {
	s := one(axis.Of(key).Form)
	s.Items, s.MaxItems = &schema{Form: axis.Of(key).Form}, 0
	return s.about(axis.Of(key).Help)
}

func chainSchema() schema {
	s := one(value.Name.Form)
	s.Items, s.MaxItems = &schema{Form: value.TextForm("").Like(axis.Of("cert").Form.Examples...)}, maxChain
	return s.about("certificate algorithms from leaf to root, in place of cert; the root is not sent", []any{"mldsa65", "mldsa65", "mldsa87"})
}

func commandSchema(a axis.Axis) schema {
	words := []string{value.None}
	if a.Key == "client_command" {
		words = append(words, ready.Names()...)
	}
	arguments := commaList(value.OneOf(words...).Form)
	arguments.Type, arguments.MinItems, arguments.Items = []string{"string", "array"}, 1, &schema{Form: value.Name.Form}
	arguments.PatternMessage = "No shell runs a command. Write a list of arguments, or none."
	named := arguments
	named.Type, named.Examples = []string{"string", "array", "null"}, nil
	arguments.Type, arguments.MinProperties, arguments.Others = append(arguments.Type, "object"), 1, named
	arguments.Examples = a.Form.Examples
	return arguments
}

// ruleKeys are the keys of a rule in exclude, or of a where.
func ruleKeys() map[string]schema {
	keys := map[string]schema{"chain": chainSchema()}
	for _, a := range axes {
		self := "#/properties/exclude/properties/" + a.Key
		switch {
		case a.Has(axis.Command):
			keys[a.Key] = list(value.Name.Form.Like(value.None, "curl"), self).about("the name of a command")
		case a.Key == "tls":
			keys[a.Key] = list(a.Form, self).about("the name of a TLS configuration")
		case a.Key == "repeats":
			keys[a.Key] = list(a.Form, self).about("the number of a repeat, from 1")
			keys[a.Column()] = schema{Ref: self}
		case a.Has(axis.PartOfTLS):
			keys[a.Key] = list(a.Form, self).about("the " + a.Key + " column of a TLS configuration")
		default:
			keys[a.Key] = schema{Ref: "#/properties/" + a.Key}
		}
		if a.Unit != "" {
			keys[a.Column()] = list(a.Form.OrBare(), "#/properties/exclude/properties/"+a.Column()).about(a.Key + ", where a bare number is in " + a.Unit)
		}
	}
	return keys
}

// limitKeys are the keys of a set in expect.
func limitKeys() map[string]schema {
	where := hyphenated(ruleKeys())
	for key := range where.Properties {
		where.Properties[key] = schema{Ref: "#/properties/exclude/properties/" + key}
	}
	keys := map[string]schema{
		expect.Failures:    one(failures.Form.Or(value.Percent.Form.Pattern, 0, "1%")).about("the most failed requests in a profile: a count, or a share"),
		expect.FailuresPct: one(value.Percent.Form.OrBare()).about("the most failed requests in a profile, where a bare number is in %"),
		expect.RoundTrips:  one(roundTrips.Form.Like(3)).about("the most round trips from the first SYN to the first byte"),
		expect.Hangs:       one(roundTrips.Form.Like(0)).about("the most packets whose loss alone a request never recovers from"),
		expect.Group:       one(axis.Of("group").Form).about("the group that must be negotiated"),
		expect.Status:      list(statuses.Form.Like(404), "#/properties/expect/properties/status").about("the HTTP statuses that responses must have; any other 4xx or 5xx fails a request"),
		"startup":          one(value.Switch.Form).about("false counts the set's percentiles from the first SYN, without the client's start-up (default: true)"),
		"where":            where.about("the profiles that the set covers, written as a rule of exclude (default: all)", keyed{"tls": "hybrid"}),
		"versus":           one(value.Name.Form.Like("classical")).about("a TLS configuration of the grid; the set's limits then bound the difference from it"),
	}
	for _, p := range []string{"p50", "p95", "p99"} {
		help := "the most that the " + p + " of the time to first byte may be"
		keys[p] = one(value.Time.Form.Like("300ms")).about(help)
		keys[p+"_ms"] = one(value.Time.Form.OrBare()).about(help + ", where a bare number is in ms")
	}
	return keys
}

// object allows just these keys. In another letter case, their values go unchecked.
func object(keys map[string]schema) schema {
	names := strings.Join(slices.Sorted(maps.Keys(keys)), "|")
	return schema{
		Form: value.Form{Type: []string{"object"}}, Properties: keys, MinProperties: 1, Others: false,
		PatternProperties: map[string]schema{"^(<<|" + anyCase(names) + ")$": {}},
	}
}

// hyphenated is an object whose keys may have hyphens for underscores.
func hyphenated(keys map[string]schema) schema {
	s := object(keys)
	for pattern := range s.PatternProperties {
		s.PatternProperties = map[string]schema{strings.ReplaceAll(pattern, "_", "[-_]"): {}}
	}
	return s
}

// oneOrList allows a list in place of an object whose own address is self.
func oneOrList(s schema, self string) schema {
	s.Type, s.Items, s.MinItems, s.MaxItems = append(s.Type, "array"), &schema{Ref: self}, 1, maxRules
	return s
}

// about describes a key, and adds examples to those of its values.
func (s schema) about(help string, examples ...any) schema {
	s.Description, s.Examples = help, slices.Concat(s.Examples, examples)
	return s
}

var patternPiece = regexp.MustCompile(`\\.|\[[^]]*\]|[a-z]`)

// anyCase stands in for the (?i) that JSON Schema's patterns lack. It leaves escapes and classes alone.
func anyCase(pattern string) string {
	return patternPiece.ReplaceAllStringFunc(pattern, func(piece string) string {
		if len(piece) > 1 {
			return piece
		}
		return "[" + strings.ToUpper(piece) + piece + "]"
	})
}

// commaList allows one value, or several in a text with commas.
func commaList(f value.Form) schema {
	s := schema{Form: f}
	if f.Pattern != "" {
		s.Pattern = `^(\s*(` + anyCase(f.Pattern) + `)\s*(,|$))+$`
		var texts []string
		for _, example := range f.Examples {
			texts = append(texts, fmt.Sprint(example))
		}
		s.PatternMessage = "Write a value such as " + strings.Join(texts, " or ") + "."
	}
	return s
}

// one also allows the value alone in a list.
func one(f value.Form) schema {
	s := commaList(f)
	s.Type, s.MinItems, s.MaxItems = append(slices.Clip(s.Type), "array"), 1, 1
	return s
}

// list also allows a list of values. self is the schema's own address.
func list(f value.Form, self string) schema {
	s := one(f)
	s.Items, s.MaxItems, s.UniqueItems = &schema{Ref: self}, 0, true
	return s
}
