package grid

import (
	"slices"
	"strings"

	"github.com/pqlab/pqlab/lab"
)

// dropRules reads rules joined by commas or plus signs. They come back sorted,
// since their order means nothing.
func dropRules(text string) ([]lab.DropRule, error) {
	if text = strings.ToLower(text); text == none {
		return nil, nil
	}
	rules, err := lab.ParseDrops(strings.ReplaceAll(text, "+", ","))
	slices.SortFunc(rules, func(a, b lab.DropRule) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(rules), err
}

func dropColumn(rules []lab.DropRule) string {
	if len(rules) == 0 {
		return none
	}
	names := make([]string, len(rules))
	for i, rule := range rules {
		names[i] = rule.String()
	}
	return strings.Join(names, "+")
}
