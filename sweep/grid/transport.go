package grid

import (
	"slices"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
)

// OverQUIC reports whether the profile asks for QUIC.
func (p Profile) OverQUIC() bool { return p.Transport == axis.QUIC }

// heeds reports whether an axis acts on the profile's transport.
func (p Profile) heeds(a axis.Axis) bool {
	if p.OverQUIC() {
		return !a.Has(axis.TCPOnly)
	}
	return a.Key != "retry"
}

// resetIdle takes back the values that would not act, so that they neither show nor make another profile.
func (p *Profile) resetIdle() {
	for _, a := range axes {
		if !p.heeds(a) && a.Text(&p.Values) != a.Default {
			p.set(a.Key, a.Default)
		}
	}
}

// dropTwins keeps one of the profiles that resetIdle made equal.
func (g *Grid) dropTwins() {
	seen := make(map[string]bool, len(g.Profiles))
	g.Profiles = slices.DeleteFunc(g.Profiles, func(p Profile) bool {
		twin := seen[p.ID]
		seen[p.ID] = true
		return twin
	})
}

// refuseIdle rejects a key that acts on none of the grid's profiles. A file's
// key is let be where --transport has taken its profiles away.
func (g *Grid) refuseIdle(d document, dimensions []dimension) error {
	for _, dim := range dimensions {
		asked := slices.IndexFunc(dim.choices, func(c choice) bool { return c.column != "false" })
		switch {
		case d.get(dim.Key) == nil || asked < 0 || d.flags.Get("transport") != nil && d.flags.Get(dim.Key) == nil:
		case len(g.Profiles) == 0 || slices.ContainsFunc(g.Profiles, func(p Profile) bool { return p.heeds(dim.Axis) }):
		case dim.Has(axis.TCPOnly):
			return dim.choices[asked].at.Errorf("%s sets the kernel's TCP, and does nothing to QUIC; leave it out, or use transport tcp", dim.Key)
		default:
			return dim.choices[asked].at.Errorf("%s is a part of QUIC, and does nothing over TCP; leave it out, or use transport quic", dim.Key)
		}
	}
	return nil
}

// refuseOverQUIC rejects what QUIC cannot do, and what could not be seen of it.
func refuseOverQUIC(p Profile, at places) error {
	if !p.OverQUIC() {
		return nil
	}
	for _, rule := range p.Drops {
		if err := rule.CheckQUIC(); err != nil {
			return at.culprit("drop", "transport").Errorf("%v; correct drop, or exclude the combination", err)
		}
	}
	// Every path must carry 1,200 bytes of UDP payload (RFC 9000, section 14).
	least := 1228
	if p.IPv6 {
		least = minIPv6MTU
	}
	const small = "QUIC sends datagrams of 1,200 bytes, so %s must be at least %d, not %d; raise it, or exclude the combination"
	switch {
	case p.MTU < least:
		return at.culprit("mtu", "transport").Errorf(small, "mtu", least, p.MTU)
	case p.PathMTU != 0 && p.PathMTU < least:
		return at.culprit("path_mtu", "transport").Errorf(small, "path_mtu", least, p.PathMTU)
	case p.Layout == lab.Direct:
		return at.culprit("layout", "transport").Errorf("layout direct hides lost packets from the taps, and the kernel counts only TCP's; use layout routed, or exclude the combination")
	case p.Session == endpoint.KeptAlive:
		return at.culprit("session", "transport").Errorf("session kept-alive cannot be confirmed over QUIC, whose packets are unreadable without their handshake; use session resumed or 0rtt, or exclude the combination")
	case p.Primitive != "":
		return at.culprit("primitive", "transport").Errorf("primitive %s sends no packets for QUIC to carry; use transport tcp, or exclude the combination", p.Primitive)
	}
	return nil
}
