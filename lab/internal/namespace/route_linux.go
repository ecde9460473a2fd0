package namespace

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Assign gives the port its address, and brings up loopback beside it.
func (p *Port) Assign(addr netip.Addr) error {
	const loopbackIndex = 1
	assigned := &netlink.Addr{IPNet: only(addr)}
	if addr.Is6() {
		assigned.Flags = unix.IFA_F_NODAD
	}
	err := errors.Join(
		p.In.netlink.AddrAdd(p.link, assigned),
		p.In.netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopbackIndex}}))
	if err == nil && addr.Is6() {
		err = p.awaitLocalRoute(addr)
	}
	if err != nil {
		return fmt.Errorf("give %s the address %s: %w", p.Name, addr, err)
	}
	return nil
}

// awaitLocalRoute waits until an IPv6 address can receive, which the kernel arranges in the background.
func (p *Port) awaitLocalRoute(addr netip.Addr) error {
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(200 * time.Microsecond) {
		if routes, err := p.In.netlink.RouteGet(addr.AsSlice()); err == nil && len(routes) > 0 && routes[0].Type == unix.RTN_LOCAL {
			return nil
		}
	}
	return errors.New("it is not in use after 10 s")
}

// Route is the way to one address. Zero settings leave the kernel's defaults.
type Route struct {
	To         netip.Addr
	MAC        net.HardwareAddr
	InitCwnd   int
	Congestion string
	MTU        int
	MSS        int // to announce
}

// AddRoute sends an address's packets out of the port, with no ARP or neighbour discovery.
func (p *Port) AddRoute(r Route) error {
	err := p.In.netlink.NeighAdd(&netlink.Neigh{LinkIndex: p.Index, State: netlink.NUD_PERMANENT, IP: r.To.AsSlice(), HardwareAddr: r.MAC})
	if err != nil {
		return fmt.Errorf("add a static neighbour for %s: %w", r.To, err)
	}
	err = p.In.netlink.RouteAdd(p.route(r))
	if errors.Is(err, unix.EINVAL) && r.Congestion != "" {
		return fmt.Errorf("this kernel has no congestion control %q; see `sysctl net.ipv4.tcp_available_congestion_control`", r.Congestion)
	}
	if err != nil {
		return fmt.Errorf("add a route to %s: %w", r.To, err)
	}
	return nil
}

func (p *Port) route(r Route) *netlink.Route {
	return &netlink.Route{
		LinkIndex: p.Index, Dst: only(r.To), Scope: netlink.SCOPE_LINK, InitCwnd: r.InitCwnd, Congctl: r.Congestion,
		MTU: r.MTU, MTULock: r.MTU > 0, AdvMSS: r.MSS, // older kernels forward by a route's MTU only if it is locked
	}
}

// ForgetPathMTU discards what ICMP has taught about a route, which the kernel would keep for ten minutes.
func (p *Port) ForgetPathMTU(r Route) (err error) {
	if r.To.Is6() {
		err = p.In.netlink.RouteReplace(p.route(r)) // IPv6's flush spares what has not expired
	} else {
		err = p.In.Set(map[string]string{"ipv4/route/flush": "1"})
	}
	if err != nil {
		return fmt.Errorf("forget the path MTU to %s: %w", r.To, err)
	}
	return nil
}

// SwallowICMP makes whatever a router itself sends unroutable, which is only ever ICMP. It still forwards.
func (n *Namespace) SwallowICMP(ipv6 bool) error {
	rule := netlink.NewRule()
	rule.Family, rule.IifName, rule.Type = unix.AF_INET, "lo", unix.FR_ACT_BLACKHOLE
	if ipv6 {
		rule.Family = unix.AF_INET6
	}
	if err := n.netlink.RuleAdd(rule); err != nil {
		return fmt.Errorf("swallowing ICMP on netem needs a kernel with policy routing; use the builtin link: %w", err)
	}
	return nil
}

func only(addr netip.Addr) *net.IPNet {
	return &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(addr.BitLen(), addr.BitLen())}
}
