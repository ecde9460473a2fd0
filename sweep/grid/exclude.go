package grid

import (
	"slices"
	"strings"
)

const excludeKey = "exclude"

// rule leaves out the profiles that meet all of its conditions.
type rule struct {
	at         place
	conditions []condition
	// overridden marks a rule about an axis that a flag has replaced, which
	// may therefore match nothing through no fault of the file.
	overridden bool
	matched    bool
}

// condition holds where an axis has one of some values.
type condition struct {
	axis    axis
	choices []choice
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
	n := d.file.get(excludeKey)
	if n == nil || n.kind == scalar && n.text == "" {
		return e, nil
	}
	items := n.entries()
	if len(items) > maxRules {
		return nil, items[maxRules].at.errorf("exclude: more than %d rules; join them with lists of values, or split the grid", maxRules)
	}
	for _, item := range items {
		if len(item.fields) == 0 {
			return nil, item.at.errorf(`exclude: a rule names axes and their values; write "- {tls: fullpqc, mtu: [1280, 1400]}"`)
		}
		r, err := readRule(excludeKey, item, d.flags)
		if err != nil {
			return nil, err
		}
		e.rules = append(e.rules, r)
	}
	return e, nil
}

// readRule reads the conditions under key, of which there is at least one.
func readRule(key string, n, flags *node) (*rule, error) {
	r := &rule{at: n.fields[0].at}
	for _, f := range n.fields {
		name, value := f.key, f.value
		if name == "chain" {
			chain, err := readChain(value)
			if err != nil {
				return nil, err
			}
			name, value = "cert", &node{at: value.at, text: chainColumn(chain)}
		}
		a, err := axisNamed(name)
		if err != nil {
			return nil, f.at.blame(key, err)
		}
		if slices.ContainsFunc(r.conditions, func(c condition) bool { return c.axis.key == a.key }) {
			return nil, f.at.errorf("%s: %s is named twice; keep one, with a list for several values", key, a.key)
		}
		choices, err := a.parseChoices(a.joined(value))
		if err == nil {
			err = a.refuseRepeated(choices, "list it once")
		}
		if err != nil {
			return nil, err
		}
		c := condition{axis: a, choices: choices, met: map[string]bool{}}
		for _, choice := range choices {
			c.met[a.textOf(choice)] = false
		}
		r.conditions = append(r.conditions, c)
		replacedTLS := (a.key == "tls" || a.partOfTLS) && (flags.get("tls") != nil || hasTLSParts(flags))
		filledByFlag := flags.get("network") != nil && slices.Contains(networkKeys[:], a.key)
		r.overridden = r.overridden || replacedTLS || filledByFlag || flags.get(a.key) != nil
	}
	return r, nil
}

// removes reports whether a rule leaves p out. Every rule sees every profile,
// so that rules may overlap.
func (e *exclusions) removes(p Profile) bool {
	removed := false
	for i, r := range e.rules {
		if r.matches(p) && !removed {
			removed, e.last = true, max(e.last, i)
		}
	}
	return removed
}

func (r *rule) matches(p Profile) bool {
	all := true
	for _, c := range r.conditions {
		text := c.axis.text(p)
		if _, named := c.met[text]; named {
			c.met[text] = true
		} else {
			all = false
		}
	}
	r.matched = r.matched || all
	return all
}

// check refuses rules that cannot be what was meant, once the grid is expanded.
func (e *exclusions) check(kept int) error {
	for _, r := range e.rules {
		if r.overridden {
			continue
		}
		if err := r.check(excludeKey); err != nil {
			return err
		}
	}
	if kept == 0 {
		return e.rules[e.last].at.errorf("exclude: this rule leaves no profile; narrow it with another axis, or remove it")
	}
	return nil
}

// check refuses a rule, or a value in it, that no profile has matched.
func (r *rule) check(key string) error {
	for _, c := range r.conditions {
		for _, choice := range c.choices {
			if !c.met[c.axis.textOf(choice)] {
				return choice.at.errorf("%s: the grid has no %s %s, so it matches nothing; correct the value, or remove it", key, c.axis.key, choice.text)
			}
		}
	}
	if !r.matched {
		return r.at.errorf("%s: no profile has all of %s, so the rule matches nothing; correct it, or remove it", key, r)
	}
	return nil
}

func (r *rule) String() string {
	parts := make([]string, len(r.conditions))
	for i, c := range r.conditions {
		parts[i] = c.axis.key + ": " + canonical(c.choices)
	}
	slices.Sort(parts)
	return "{" + strings.Join(parts, "; ") + "}"
}

// canonical is equal for the same rules in any spelling and order.
func (e *exclusions) canonical() string {
	var texts []string
	for _, r := range e.rules {
		if r.matched {
			texts = append(texts, r.String())
		}
	}
	slices.Sort(texts)
	return strings.Join(slices.Compact(texts), ", ")
}
