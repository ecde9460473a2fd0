package grid

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

const excludeKey = "exclude"

// rule leaves out the profiles that meet all of its conditions.
type rule struct {
	at         tree.Place
	conditions []condition
	// overridden marks a rule about an axis that a flag has replaced, which
	// may therefore match nothing through no fault of the file.
	overridden bool
	matched    bool
}

// condition holds where an axis has one of some values.
type condition struct {
	dimension
	// met tells, by column text, whether a profile of the grid had the value.
	met map[string]bool
}

// exclusions are a grid's rules, and what they have done so far.
type exclusions struct {
	rules []*rule
	// last is the latest rule that removed a profile which earlier rules kept.
	last int
}

func readExclusions(d document) (*exclusions, error) {
	e := &exclusions{}
	n := d.file.Get(excludeKey)
	if n == nil || n.Kind == tree.Scalar && n.Text == "" {
		return e, nil
	}
	items := n.Entries()
	if len(items) > maxRules {
		return nil, items[maxRules].At.Errorf("exclude: more than %d rules; join them with lists of values, or split the grid", maxRules)
	}
	for _, item := range items {
		if len(item.Fields) == 0 {
			return nil, item.At.Errorf(`exclude: a rule names axes and their values; write "- {tls: fullpqc, mtu: [1280, 1400]}"`)
		}
		r, err := readRule(excludeKey, item, d.flags)
		if err != nil {
			return nil, err
		}
		e.rules = append(e.rules, r)
	}
	return e, nil
}

// readCondition reads an axis and its values under key. In a filter, every comma parts values.
func readCondition(key string, f tree.Field, filter bool) (c condition, err error) {
	if f.Key == "chain" {
		chain, err := readChain(f.Value)
		if err != nil {
			return c, err
		}
		f.Key, f.Value = "cert", &tree.Node{At: f.Value.At, Text: chain}
	}
	if c.Axis, err = axisNamed(f.Key); err != nil {
		return c, f.At.Blame(key, err)
	}
	c.JoinsCommas, c.met = c.JoinsCommas && !filter, map[string]bool{}
	c.choices, err = choices(c.Axis, f.Value)
	for _, choice := range c.choices {
		c.met[choice.column] = false
	}
	return c, err
}

// meets reports whether a column's text is one of the values.
func (c condition) meets(column string) bool {
	_, named := c.met[column]
	if named {
		c.met[column] = true
	}
	return named
}

// readRule reads the conditions under key, of which there is at least one.
func readRule(key string, n, flags *tree.Node) (*rule, error) {
	r := &rule{at: n.Fields[0].At}
	for _, f := range n.Fields {
		c, err := readCondition(key, f, false)
		if err := cmp.Or(err, refuseRepeated(c.Axis, c.choices, "list it once")); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(r.conditions, func(other condition) bool { return other.Key == c.Key }) {
			return nil, f.At.Errorf("%s: %s is named twice; keep one, with a list for several values", key, c.Key)
		}
		r.conditions = append(r.conditions, c)
		replacedTLS := c.Has(axis.TLS) && (flags.Get("tls") != nil || hasTLSParts(flags))
		filledByFlag := flags.Get("network") != nil && slices.Contains(axis.NetworkKeys, c.Key)
		r.overridden = r.overridden || replacedTLS || filledByFlag || flags.Get(c.Key) != nil
	}
	return r, nil
}

// removes reports whether a rule leaves p out. Every rule sees every profile,
// so that rules may overlap.
func (e *exclusions) removes(p *Profile) bool {
	removed := false
	for i, r := range e.rules {
		if r.matches(p) && !removed {
			removed, e.last = true, max(e.last, i)
		}
	}
	return removed
}

func (r *rule) matches(p *Profile) bool {
	all := true
	for _, c := range r.conditions {
		all = c.meets(c.Text(&p.Values)) && all
	}
	r.matched = r.matched || all
	return all
}

// checkExclusions refuses rules that cannot be what was meant, once the grid is
// expanded. It records the rest alike in any spelling and order.
func (g *Grid) checkExclusions(e *exclusions) error {
	var texts []string
	for _, r := range e.rules {
		if err := r.check(excludeKey); err != nil && !r.overridden {
			return err
		}
		if r.matched {
			texts = append(texts, r.String())
		}
	}
	if slices.Sort(texts); texts != nil {
		g.canonical[excludeKey] = strings.Join(slices.Compact(texts), ", ")
	}
	if len(g.Profiles) == 0 && texts != nil {
		return e.rules[e.last].at.Errorf("exclude: this rule leaves no profile; narrow it with another axis, or remove it")
	}
	return nil
}

// check refuses a rule, or a value in it, that no profile has matched.
func (r *rule) check(key string) error {
	for _, c := range r.conditions {
		for _, choice := range c.choices {
			if !c.met[choice.column] {
				return choice.at.Errorf("%s: the grid has no %s %s, so it matches nothing; correct the value, or remove it", key, c.Key, choice.text)
			}
		}
	}
	if !r.matched {
		return r.at.Errorf("%s: no profile has all of %s, so the rule matches nothing; correct it, or remove it", key, r)
	}
	return nil
}

func (r *rule) String() string {
	parts := make([]string, len(r.conditions))
	for i, c := range r.conditions {
		parts[i] = c.Key + ": " + canonical(c.choices)
	}
	slices.Sort(parts)
	return "{" + strings.Join(parts, "; ") + "}"
}
