package grid

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/axis/value"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/stack"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

// vocabularies check the names that only this package and the lab know, and spell them canonically.
var vocabularies = map[axis.Vocabulary]func(string) (string, error){
	axis.Stacks: stack.CanonicalName, axis.Configurations: configurationName, axis.Groups: algorithm.CanonicalGroup,
	axis.Chains: certColumn, axis.Packets: dropColumn, axis.Commands: commandName,
	axis.GroupLists: groupsColumn, axis.Reissues: reissueColumn,
}

// axes are those that a grid sets, with their names checked.
var axes = func() (axes []axis.Axis) {
	for _, a := range axis.All {
		if check, parse := vocabularies[a.Names], a.Parse; check != nil {
			a.Parse = func(text string) (func(*axis.Values), error) {
				name, err := check(text)
				set, _ := parse(name) // It takes any name.
				return set, err
			}
		}
		if !a.Has(axis.Derived) {
			axes = append(axes, a)
		}
	}
	return axes
}()

// dropColumn reads rules joined by commas or plus signs. They come back sorted,
// since their order means nothing.
func dropColumn(text string) (string, error) {
	rules, err := dropRules(strings.ToLower(text))
	var names []string
	for _, rule := range rules {
		names = append(names, rule.String())
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(slices.Compact(names), "+"), value.None), err
}

func dropRules(text string) ([]lab.DropRule, error) {
	if text == value.None {
		return nil, nil
	}
	return lab.ParseDrops(strings.ReplaceAll(text, "+", ","))
}

// axisNamed finds an axis by its key, or by its column, which implies the unit: loss_pct=1 is 1%.
func axisNamed(name string) (axis.Axis, error) {
	name = keyName(name)
	known := []string{"chain"}
	for _, a := range axes {
		switch known = append(known, a.Key); name {
		case a.Key:
			return a, nil
		case a.Column():
			a.Parse = value.Implying(a.Unit, a.Parse)
			return a, nil
		}
	}
	return axis.Axis{}, fmt.Errorf("unknown axis %s; %s", value.Quote(name), value.Suggest(name, known))
}

// keyName spells a flag or filter as its key, so that client-stack is client_stack.
func keyName(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }

// choice is one value of an axis.
type choice struct {
	at tree.Place
	// column is canonical. text adds the unit, or what a name stands for.
	column, text string
	set          func(*Profile)
}

func choose(a axis.Axis, at tree.Place, text string) (choice, error) {
	set, err := a.Parse(text)
	if err != nil {
		return choice{}, at.Blame(a.Key, err)
	}
	var v axis.Values
	set(&v)
	return choice{at, a.Text(&v), a.WithUnit(a.Text(&v)), func(p *Profile) { set(&p.Values) }}, nil
}

// choices reads one value or a list.
func choices(a axis.Axis, n *tree.Node) ([]choice, error) {
	if a.JoinsCommas && n.Kind == tree.Scalar {
		n = &tree.Node{At: n.At, Kind: tree.List, Items: []*tree.Node{n}}
	}
	items, err := n.Values(a.Key)
	if err == nil {
		err = n.RefuseSplitNumber(a.Key, items, a.Fractional)
	}
	chosen := make([]choice, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		chosen[i], err = choose(a, items[i].At, items[i].Text)
	}
	return chosen, err
}

// refuseRepeated catches one value in two spellings too.
func refuseRepeated(a axis.Axis, chosen []choice, remedy string) error {
	seen := map[string]bool{}
	for _, c := range chosen {
		if seen[c.column] {
			return c.at.Blame(a.Key, fmt.Errorf("%s is repeated; %s", a.WithUnit(c.column), remedy))
		}
		seen[c.column] = true
	}
	return nil
}

// canonical is equal for the same values in any spelling and order.
func canonical(choices []choice) string {
	texts := make([]string, len(choices))
	for i, c := range choices {
		texts[i] = c.text
	}
	slices.SortFunc(texts, func(a, b string) int {
		x, _, errA := value.Quantity(a, "")
		y, _, errB := value.Quantity(b, "")
		switch {
		case errA == nil && errB == nil:
			return cmp.Or(x.Cmp(y), cmp.Compare(a, b))
		case errA == nil:
			return -1
		case errB == nil:
			return 1
		}
		return cmp.Compare(a, b)
	})
	return strings.Join(texts, ", ")
}

// Key is a profile flag.
type Key struct {
	Name, Help string
}

// Axes lists the keys that describe a single profile, but for those that need a grid.
func Axes() (keys []Key) {
	for _, a := range axes {
		if a.Key != "repeats" && a.Key != "server_command" && a.Key != reissueKey {
			keys = append(keys, Key{a.Key, withDefault(a.Help, a.WithUnit(a.Default))})
		}
		if a.Key == "cert" {
			keys = append(keys, Key{Name: "chain", Help: "certificate algorithms from leaf to root, joined by commas, in place of --cert"})
		}
	}
	return keys
}

func withDefault(help, fallback string) string {
	if fallback == "" {
		return help
	}
	return help + " (default: " + fallback + ")"
}
