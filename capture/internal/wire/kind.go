package wire

import "fmt"

// Kind is what a frame without a TCP segment was. It is a cheap map key: a
// registry in the upper half, and a number from it in the lower.
type Kind uint32

const (
	linkKind Kind = (iota + 1) << 16
	etherKind
	protocolKind
)

// PlainUDP is a datagram that is no tunnel's.
const PlainUDP = protocolKind | 17

// The kinds that no registry numbers.
const (
	damaged Kind = iota
	damagedTCP
	notIP
	fragment
	tooDeep
	logicalLink
	pppControl
	pppSealed
	wifiControl
	wifiSealed
	wifiAggregate
)

var kindNames = map[Kind]string{
	damaged: "damaged or cut headers", damagedTCP: "damaged TCP", notIP: "not IP", fragment: "IP fragment",
	tooDeep: "tunnels nested too deeply", logicalLink: "LLC", pppControl: "PPP control", pppSealed: "compressed or encrypted PPP",
	wifiControl: "802.11 without data", wifiSealed: "encrypted 802.11", wifiAggregate: "802.11 aggregate",

	etherKind | 0x0806: "ARP", etherKind | 0x0842: "Wake-on-LAN", etherKind | 0x8035: "RARP", etherKind | 0x809b: "AppleTalk",
	etherKind | 0x8137: "IPX", etherKind | 0x8808: "Ethernet flow control", etherKind | 0x8809: "LACP",
	etherKind | 0x8863: "PPPoE discovery", etherKind | 0x888e: "EAPOL", etherKind | 0x8892: "PROFINET",
	etherKind | 0x88a4: "EtherCAT", etherKind | 0x88cc: "LLDP", etherKind | 0x88e5: "MACsec", etherKind | 0x88f7: "PTP",
	etherKind | 0x8906: "FCoE", etherKind | 0x9000: "Ethernet loopback",

	protocolKind | 1: "ICMP", protocolKind | 2: "IGMP", PlainUDP: "UDP", protocolKind | 33: "DCCP", protocolKind | 46: "RSVP",
	protocolKind | 47: "GRE", protocolKind | 50: "ESP", protocolKind | 58: "ICMPv6", protocolKind | 59: "empty IPv6",
	protocolKind | 88: "EIGRP", protocolKind | 89: "OSPF", protocolKind | 103: "PIM", protocolKind | 112: "VRRP",
	protocolKind | 115: "L2TPv3", protocolKind | 132: "SCTP", protocolKind | 135: "Mobile IPv6", protocolKind | 136: "UDP-Lite",
}

// String names the kind, as in "UDP", "ARP", "IP fragment" or "link type 147".
func (k Kind) String() string {
	if name, known := kindNames[k]; known {
		return name
	}
	switch number := uint16(k); k - Kind(number) {
	case linkKind:
		return fmt.Sprintf("link type %d", number)
	case etherKind:
		return fmt.Sprintf("EtherType 0x%04x", number)
	default:
		return fmt.Sprintf("IP protocol %d", number)
	}
}
