package namespace

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Port is one end of a veth pair.
type Port struct {
	In    *Namespace
	Name  string
	MAC   net.HardwareAddr
	IPv6  bool
	Index int // set by Connect

	link netlink.Link
}

// Connect joins two ports and returns once frames can cross. With
// singleSegments, TCP hands port a one segment at a time instead of bursts.
func Connect(a, b *Port, mtu int, singleSegments bool) error {
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.HardwareAddr, attributes.MTU = a.Name, a.MAC, mtu
	// When both ends have one index, the kernel takes up to a second to notice the carrier.
	attributes.Index = 10
	if singleSegments {
		attributes.GSOMaxSegs = 1
	}
	veth := netlink.NewVeth(attributes)
	veth.PeerName, veth.PeerHardwareAddr, veth.PeerNamespace = b.Name, b.MAC, netlink.NsFd(b.In.handle)
	if err := a.In.netlink.LinkAdd(veth); err != nil {
		if errors.Is(err, unix.EOPNOTSUPP) {
			return fmt.Errorf("this kernel has no veth; try `sudo modprobe veth`: %w", err)
		}
		return fmt.Errorf("make a veth pair with MTU %d: %w", mtu, err)
	}
	for _, step := range []func(*Port) error{(*Port).bringUp, (*Port).awaitCarrier} {
		for _, p := range []*Port{a, b} {
			if err := step(p); err != nil {
				return fmt.Errorf("set up interface %s: %w", p.Name, err)
			}
		}
	}
	return nil
}

func (p *Port) bringUp() (err error) {
	if p.link, err = p.In.netlink.LinkByName(p.Name); err != nil {
		return err
	}
	p.Index = p.link.Attrs().Index
	if err := p.In.Do(p.disableOffloads); err != nil {
		return fmt.Errorf("turn offloads off: %w", err)
	}
	if p.IPv6 {
		if err := p.enableIPv6(); err != nil {
			return fmt.Errorf("turn IPv6 on: %w", err)
		}
	}
	return p.In.netlink.LinkSetUp(p.link)
}

// enableIPv6 leaves the port silent. Without ARP and multicast it joins no group,
// so it sends no MLD report, and without a link-local address it solicits nothing.
func (p *Port) enableIPv6() error {
	conf := "ipv6/conf/" + p.Name + "/"
	err := p.In.Set(map[string]string{conf + "addr_gen_mode": "1", conf + "accept_dad": "0", conf + "accept_ra": "0"})
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("this kernel has no IPv6: use IPv4, or boot without ipv6.disable=1")
	}
	return errors.Join(err, p.In.netlink.LinkSetARPOff(p.link), p.In.netlink.LinkSetMulticastOff(p.link),
		p.In.Set(map[string]string{conf + "disable_ipv6": "0"}))
}

// awaitCarrier waits out the moment in which a new interface silently discards what it is given.
func (p *Port) awaitCarrier() error {
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(200 * time.Microsecond) {
		link, err := p.In.netlink.LinkByIndex(p.Index)
		if err != nil || link.Attrs().OperState == netlink.OperUp {
			return err
		}
	}
	return errors.New("no carrier after 10 s")
}
