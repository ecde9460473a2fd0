package grid

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pqlab/pqlab/internal/axis/value"
	"github.com/pqlab/pqlab/internal/expect"
	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

const expectKey = "expect"

var expectKeys = []string{"failures", "round_trips", "p50", "p95", "p99", "group", "status", "hangs", "where", "versus", "startup"}

var failures, roundTrips, statuses = value.Count(0, maxRequests), value.Count(0, 1000), value.Count(200, 599)

// readExpect reads one set of limits or a list of them, once the grid is expanded.
func (g *Grid) readExpect(d document) error {
	n := d.file.Get(expectKey)
	if n == nil {
		return nil
	}
	items := n.Items
	if len(items) == 0 {
		items = []*tree.Node{n}
	}
	if len(items) > maxRules {
		return items[maxRules].At.Errorf("expect: more than %d entries; join them with lists of values", maxRules)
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

func (g *Grid) readLimits(n *tree.Node) ([]expect.Limit, error) {
	where, covered, err := g.readWhere(n.Get("where"))
	versus, errVersus := g.readVersus(n.Get("versus"), covered)
	startup, errStartup := tree.One("startup", cmp.Or(n.Get("startup"), &tree.Node{Text: "true"}), value.Switch.Parse)
	if err := cmp.Or(err, errVersus, errStartup); err != nil {
		return nil, err
	}
	var limits []expect.Limit
	for _, f := range n.Fields {
		if f.Key == "where" || f.Key == "versus" || f.Key == "startup" {
			continue
		}
		limit, err := readLimit(f)
		if err != nil {
			return nil, err
		}
		if (limit.Measure == expect.Group || limit.Measure == expect.Status) && versus != "" {
			return nil, f.At.Errorf("expect: a %s has no difference for versus to bound; give it an entry of its own", limit.Measure)
		}
		if limit.Measure == expect.Hangs && versus != "" {
			return nil, f.At.Errorf("expect: hangs are counted in each profile, not against another; give them an entry without versus")
		}
		if i := slices.IndexFunc(limits, func(l expect.Limit) bool { return l.Measure == limit.Measure }); i >= 0 {
			return nil, f.At.Errorf("expect: %s repeats the limit on line %d; keep one", f.Key, limits[i].Line)
		}
		limit.Where, limit.Versus, limit.Line = where, versus, f.At.Line
		limit.WithoutStartup = !startup && strings.HasSuffix(limit.Measure, "_ms")
		limits = append(limits, limit)
	}
	if len(limits) == 0 {
		return nil, n.At.Errorf(`expect: sets no limit; write keys such as "{failures: 0, p99: 300ms}"`)
	}
	return limits, nil
}

// readLimit takes a measure by its key, or by its column with the unit implied.
func readLimit(f tree.Field) (limit expect.Limit, err error) {
	var parse func(string) (float64, error)
	switch limit.Measure = keyName(f.Key); limit.Measure {
	case expect.Group:
		limit.Group, err = tree.One(f.Key, f.Value, algorithm.CanonicalGroup)
		return limit, err
	case expect.Status:
		limit.Statuses, err = tree.Each(f.Key, f.Value, statuses.Parse)
		slices.Sort(limit.Statuses)
		return limit, err
	case expect.Failures:
		parse = asFloat(failures)
		if text, _ := f.Value.Single(f.Key); strings.HasSuffix(text, "%") { // parseSingle reports the error.
			limit.Measure, parse = expect.FailuresPct, asFloat(value.Percent)
		}
	case expect.FailuresPct:
		parse = value.Implying("%", asFloat(value.Percent))
	case expect.RoundTrips, expect.Hangs:
		parse = asFloat(roundTrips)
	case "p50", "p95", "p99":
		limit.Measure, parse = limit.Measure+"_ms", asFloat(milliseconds)
	case expect.P50, expect.P95, expect.P99:
		parse = value.Implying("ms", asFloat(milliseconds))
	default:
		if _, err := axisNamed(f.Key); err == nil {
			return limit, f.At.Errorf(`expect: %s is an axis, not a limit; write "where: {%[1]s: ...}"`, f.Key)
		}
		return limit, f.Unknown(expectKeys)
	}
	limit.Max, err = tree.One(f.Key, f.Value, parse)
	return limit, err
}

// milliseconds, unlike a delay, need their unit.
var milliseconds = value.Kind[time.Duration]{Parse: value.Time.Parse, Format: value.Delay.Format}

// asFloat parses a value, and returns the number in its column.
func asFloat[T any](kind value.Kind[T]) func(string) (float64, error) {
	return func(text string) (float64, error) {
		parsed, err := kind.Parse(text)
		if err != nil {
			return 0, err
		}
		return strconv.ParseFloat(kind.Format(parsed), 64)
	}
}

// readWhere returns canonical values by column, and the TLS configurations of the profiles that have them.
// Unlike exclude, it must match even after flags: a limit on nothing would pass.
func (g *Grid) readWhere(n *tree.Node) (map[string][]string, map[string]bool, error) {
	if n == nil {
		return nil, g.configurations(nil), nil
	}
	if len(n.Fields) == 0 {
		return nil, nil, n.At.Errorf(`where: names axes and their values; write "where: {tls: fullpqc, rtt: [20ms, 50ms]}"`)
	}
	r, err := readRule("where", n, &tree.Node{})
	if err != nil {
		return nil, nil, err
	}
	covered := g.configurations(r)
	where := map[string][]string{}
	for _, c := range r.conditions {
		for _, choice := range c.choices {
			where[c.Column()] = append(where[c.Column()], choice.column)
		}
	}
	return where, covered, r.check("where")
}

// configurations names those of the profiles that match r, or with nil of all.
func (g *Grid) configurations(r *rule) map[string]bool {
	names := map[string]bool{}
	for _, p := range g.Profiles {
		if r == nil || r.matches(&p) {
			names[p.TLS] = true
		}
	}
	return names
}

func (g *Grid) readVersus(n *tree.Node, covered map[string]bool) (string, error) {
	if n == nil {
		return "", nil
	}
	return tree.One("versus", n, func(text string) (string, error) {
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
