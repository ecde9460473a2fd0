package grid

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

const casesKey = "cases"

// caseSettings are the settings that a case may change.
var caseSettings = []string{"requests", "timeout"}

// gridCase is the grid with some keys replaced. A grid without cases is its own only case.
type gridCase struct {
	document
	dimensions []dimension
	// seed has the case's place and its settings.
	seed Profile
}

func caseKeys() (keys []string) {
	for _, a := range axes {
		if !a.Has(axis.PartOfTLS) {
			keys = append(keys, a.Key)
		}
	}
	return append(keys, caseSettings...)
}

func (g *Grid) readCases(d document, whole []dimension) (cases []gridCase, err error) {
	n := d.file.Get(casesKey)
	if n == nil {
		return []gridCase{{document: d, dimensions: whole}}, nil
	} else if len(n.Entries()) > maxRules || len(n.Entries()) == 0 {
		return nil, n.At.Errorf("cases: takes 1 to %d cases; join some with lists of values, or leave the key out", maxRules)
	}
	var texts []string
	for i, item := range n.Entries() {
		if item.Kind != tree.Mapping {
			return nil, item.At.Errorf(`cases: a case names the keys that it replaces; write "- {rtt: 50ms, loss: [0%%, 1%%]}"`)
		}
		c, text, err := g.readCase(d, item, whole)
		if err != nil {
			return nil, err
		}
		c.seed.caseIndex = i
		cases, texts = append(cases, c), append(texts, text)
	}
	g.canonical[casesKey] = strings.Join(texts, ", ")
	return cases, nil
}

// readCase also spells the case canonically.
func (g *Grid) readCase(d document, n *tree.Node, whole []dimension) (c gridCase, text string, err error) {
	if err := n.AllowOnly(caseKeys()); err != nil {
		return c, "", err
	}
	// A case picks among the grid's TLS configurations, and defines none.
	own := slices.DeleteFunc(slices.Clone(n.Fields), func(f tree.Field) bool { return f.Key == "tls" })
	c.document, c.dimensions = d, slices.Clone(whole)
	c.file, c.pickedTLS = &tree.Node{Fields: append(own, d.file.Fields...)}, n.Get("tls")
	var parts []string
	for i, dim := range c.dimensions {
		if n.Get(dim.Key) == nil {
			continue
		}
		if c.dimensions[i].choices, err = c.read(dim.Axis); err != nil {
			return c, "", err
		}
		parts = append(parts, dim.Key+": "+canonical(c.dimensions[i].choices))
	}
	var changed Grid
	for _, s := range settings {
		if n.Get(s.key) != nil {
			set, err := tree.One(s.key, c.get(s.key), s.Parse)
			if err != nil {
				return c, "", err
			}
			set(&changed)
			parts = append(parts, s.key+": "+s.Text(&changed))
		}
	}
	c.seed.requests, c.seed.timeout = changed.Requests, changed.Timeout
	return c, "{" + strings.Join(parts, "; ") + "}", nil
}

// TimeoutOf is how long a request of p may take.
func (g *Grid) TimeoutOf(p Profile) time.Duration { return cmp.Or(p.timeout, g.Timeout) }

// as is the grid with the settings of p's case.
func (g *Grid) as(p Profile) *Grid {
	if p.requests == 0 && p.timeout == 0 {
		return g
	}
	own := *g
	own.Requests, own.Timeout = cmp.Or(p.requests, g.Requests), g.TimeoutOf(p)
	return &own
}
