package grid

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pqlab/pqlab/internal/expect"
	"github.com/pqlab/pqlab/lab/stack"
)

const expectKey = "expect"

var expectKeys = []string{"failures", "round_trips", "p50", "p95", "p99", "group", "status", "where", "versus", "startup"}

// readExpect reads one set of limits or a list of them, once the grid is expanded.
func (g *Grid) readExpect(d document) error {
	n := d.file.get(expectKey)
	if n == nil {
		return nil
	}
	items := n.items
	if len(items) == 0 {
		items = []*node{n}
	}
	if len(items) > maxRules {
		return items[maxRules].at.errorf("expect: more than %d entries; join them with lists of values", maxRules)
	}
	for _, item := range items {
		limits, err := g.readLimits(item)
		if err != nil {
			return err
		}
		g.Expect = append(g.Expect, limits...)
	}
	g.expectStatuses()
	return nil
}

// expectStatuses hands each profile the statuses that are no failure of its
// requests. Unlike other limits they decide what is recorded, so they are part of the grid.
func (g *Grid) expectStatuses() {
	var rules []string
	for _, limit := range g.Expect {
		if limit.Measure != expect.Status {
			continue
		}
		rules = append(rules, fmt.Sprint(limit.Statuses, " where ", limit.Where))
		for i := range g.Profiles {
			if p := &g.Profiles[i]; limit.Covers(p.Columns()) {
				p.Statuses = append(p.Statuses, limit.Statuses...)
			}
		}
	}
	if slices.Sort(rules); rules != nil {
		g.canonical[expect.Status] = strings.ReplaceAll(strings.Join(rules, "; "), " where map[]", "")
	}
}

func (g *Grid) readLimits(n *node) ([]expect.Limit, error) {
	where, covered, err := g.readWhere(n.get("where"))
	if err != nil {
		return nil, err
	}
	versus, err := g.readVersus(n.get("versus"), covered)
	if err != nil {
		return nil, err
	}
	startup, err := parseSingle("startup", cmp.Or(n.get("startup"), &node{text: "true"}), boolean)
	if err != nil {
		return nil, err
	}
	var limits []expect.Limit
	for _, f := range n.fields {
		if f.key == "where" || f.key == "versus" || f.key == "startup" {
			continue
		}
		limit, err := readLimit(f)
		if err != nil {
			return nil, err
		}
		if (limit.Measure == expect.Group || limit.Measure == expect.Status) && versus != "" {
			return nil, f.at.errorf("expect: a %s has no difference for versus to bound; give it an entry of its own", limit.Measure)
		}
		if i := slices.IndexFunc(limits, func(l expect.Limit) bool { return l.Measure == limit.Measure }); i >= 0 {
			return nil, f.at.errorf("expect: %s repeats the limit on line %d; keep one", f.key, limits[i].Line)
		}
		limit.Where, limit.Versus, limit.Line = where, versus, f.at.line
		limit.WithoutStartup = !startup && strings.HasSuffix(limit.Measure, "_ms")
		limits = append(limits, limit)
	}
	if len(limits) == 0 {
		return nil, n.at.errorf(`expect: sets no limit; write keys such as "{failures: 0, p99: 300ms}"`)
	}
	return limits, nil
}

// readLimit takes a measure by its key, or by its column with the unit implied.
func readLimit(f field) (limit expect.Limit, err error) {
	var parse func(string) (float64, error)
	switch limit.Measure = keyName(f.key); limit.Measure {
	case expect.Group:
		limit.Group, err = parseSingle(f.key, f.value, stack.CanonicalGroup)
		return limit, err
	case expect.Status:
		limit.Statuses, err = parseEach(f.key, f.value, wholeNumber(200, 599))
		slices.Sort(limit.Statuses)
		return limit, err
	case expect.Failures:
		parse = countUpTo(maxRequests)
		if text, _ := f.value.single(f.key); strings.HasSuffix(text, "%") { // parseSingle reports the error.
			limit.Measure, parse = expect.FailuresPct, inPercent
		}
	case expect.FailuresPct:
		parse = implying("%", inPercent)
	case expect.RoundTrips:
		parse = countUpTo(1000)
	case "p50", "p95", "p99":
		limit.Measure, parse = limit.Measure+"_ms", inMilliseconds
	case expect.P50, expect.P95, expect.P99:
		parse = implying("ms", inMilliseconds)
	default:
		if _, err := axisNamed(f.key); err == nil {
			return limit, f.at.errorf(`expect: %s is an axis, not a limit; write "where: {%[1]s: ...}"`, f.key)
		}
		return limit, unknownKey(f, expectKeys)
	}
	limit.Max, err = parseSingle(f.key, f.value, parse)
	return limit, err
}

func countUpTo(most int) func(string) (float64, error) {
	return func(text string) (float64, error) {
		count, err := wholeNumber(0, most)(text)
		return float64(count), err
	}
}

func inPercent(text string) (float64, error) {
	share, err := fraction(text)
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(percent(share), 64)
}

func inMilliseconds(text string) (float64, error) {
	d, err := duration(text)
	return float64(d) / float64(time.Millisecond), err
}

// readWhere returns canonical values by column, and the TLS configurations of the profiles that have them.
// Unlike exclude, it must match even after flags: a limit on nothing would pass.
func (g *Grid) readWhere(n *node) (map[string][]string, map[string]bool, error) {
	if n == nil {
		return nil, g.configurations(nil), nil
	}
	if len(n.fields) == 0 {
		return nil, nil, n.at.errorf(`where: names axes and their values; write "where: {tls: fullpqc, rtt: [20ms, 50ms]}"`)
	}
	r, err := readRule("where", n, &node{})
	if err != nil {
		return nil, nil, err
	}
	covered := g.configurations(r)
	if err := r.check("where"); err != nil {
		return nil, nil, err
	}
	where := map[string][]string{}
	for _, c := range r.conditions {
		column := c.axis.columnName()
		for _, choice := range c.choices {
			where[column] = append(where[column], c.axis.textOf(choice))
		}
	}
	return where, covered, nil
}

// configurations names those of the profiles that match r, or with nil of all.
func (g *Grid) configurations(r *rule) map[string]bool {
	names := map[string]bool{}
	for _, p := range g.Profiles {
		if r == nil || r.matches(p) {
			names[p.TLS] = true
		}
	}
	return names
}

func (g *Grid) readVersus(n *node, covered map[string]bool) (string, error) {
	if n == nil {
		return "", nil
	}
	return parseSingle("versus", n, func(text string) (string, error) {
		name, err := configurationName(text)
		switch {
		case err != nil:
			return "", err
		case !g.configurations(nil)[name]:
			return "", fmt.Errorf("the grid has no tls %s to compare with; add it under tls, or name one that is there", name)
		case len(covered) == 1 && covered[name]:
			return "", fmt.Errorf("%s would be compared only with itself; add another configuration to tls, or to where", name)
		}
		return name, nil
	})
}
