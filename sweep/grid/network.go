package grid

import (
	"maps"
	"slices"
)

// network is a preset: values for networkKeys, as a user would type them.
type network struct {
	name   string
	values [len(networkKeys)]string
}

var networkKeys = [...]string{"rtt", "bandwidth", "uplink_bandwidth"}

// networks are WebPageTest's connectivity profiles, and for satellite a scenario
// of draft-kuhn-quic-4-sat-06. docs/networks.md has the references.
var networks = []network{
	{"cable", [...]string{"28ms", "5Mbit", "1Mbit"}},
	{"dsl", [...]string{"50ms", "1.5Mbit", "384kbit"}},
	{"mobile-2g", [...]string{"800ms", "280kbit", "256kbit"}},
	{"mobile-3g", [...]string{"300ms", "1.6Mbit", "768kbit"}},
	{"mobile-4g", [...]string{"170ms", "9Mbit", "9Mbit"}},
	{"mobile-lte", [...]string{"70ms", "12Mbit", "12Mbit"}},
	{"satellite", [...]string{"650ms", "50Mbit", "10Mbit"}},
}

func networkNames() []string {
	names := make([]string, len(networks))
	for i, n := range networks {
		names[i] = n.name
	}
	return names
}

// fillNetwork gives p its preset's value on each axis that d leaves unset.
// The places it returns blame those values on the preset.
func fillNetwork(p *Profile, d document, at places) (places, error) {
	i := slices.IndexFunc(networks, func(n network) bool { return n.name == p.Network })
	if i < 0 {
		return at, nil
	}
	at = maps.Clone(at)
	for k, key := range networkKeys {
		if d.get(key) != nil {
			continue
		}
		a, err := axisNamed(key)
		if err != nil {
			return nil, err
		}
		set, err := a.parse(networks[i].values[k])
		if err != nil {
			return nil, err
		}
		set(p)
		at[key] = at["network"]
	}
	return at, nil
}

// pinOverNetwork records the keys that override a preset. Even at its default,
// such a key makes another grid.
func (g *Grid) pinOverNetwork(d document, dimensions []dimension) {
	if g.canonical["network"] == "" {
		return
	}
	for _, dim := range dimensions {
		if slices.Contains(networkKeys[:], dim.key) && d.get(dim.key) != nil {
			g.canonical[dim.key] = canonical(dim.choices)
		}
	}
}
