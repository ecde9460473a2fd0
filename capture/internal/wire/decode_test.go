package wire

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
)

// wrap puts a header, given in hex, before the parts.
func wrap(header string, parts ...[]byte) []byte {
	head, err := hex.DecodeString(strings.ReplaceAll(header, " ", ""))
	if err != nil {
		panic(err)
	}
	return append(head, slices.Concat(parts...)...)
}

func inIPv4(protocol byte, data []byte) []byte {
	packet := wrap("45000000 00070000 40000000 0a000001 0a000002", data)
	packet[9] = protocol
	be.PutUint16(packet[2:], uint16(len(packet)))
	return packet
}

func inIPv6(protocol byte, data []byte) []byte {
	return wrap("60000000", be.AppendUint16(nil, uint16(len(data))), []byte{protocol, 64}, make([]byte, 32), data)
}

func inUDP(port uint16, data []byte) []byte {
	return inIPv4(17, wrap("c000", be.AppendUint16(nil, port), be.AppendUint16(nil, uint16(8+len(data))), []byte{0, 0}, data))
}

const macs = "020000000001 020000000002"

var (
	text     = []byte("the payload of the innermost segment")
	tcpBytes = wrap("c35001bb 00000001 00000002 5010ffff 00000000", text)
	packet   = inIPv4(6, tcpBytes)
	frame    = wrap(macs+"0800", packet)
	wifiData = wrap("8801 0000"+macs+"020000000003 0000 0000 aaaa03000000 0800", packet)
)

var wrappings = map[string]struct {
	link uint16
	data []byte
}{
	"VXLAN":               {linkRaw, inUDP(4789, wrap("08000000 00000100", frame))},
	"VXLAN on any port":   {linkRaw, inUDP(10800, wrap("08000000 00032000", frame))},
	"VXLAN-GPE and NSH":   {linkRaw, inUDP(4790, wrap("0c000004 00000100 00020201 00000101", packet))},
	"Geneve with options": {linkRaw, inUDP(6081, wrap("02000800 00000000 01080301 00000001", packet))},
	"GTP-U with a PDU":    {linkRaw, inUDP(2152, wrap("34ff0054 00000001 00000085 01100100", packet))},
	"L2TP":                {linkRaw, inUDP(1701, wrap("0002 0001 0001 ff030021", packet))},
	"TZSP":                {linkRaw, inUDP(37008, wrap("01000001 00 0a0101 01", frame))},
	"NVGRE":               {linkRaw, inIPv4(47, wrap("20006558 00000100", frame))},
	"Aruba":               {linkRaw, inIPv4(47, wrap("00008210", wifiData))},
	"ERSPAN I":            {linkRaw, inIPv4(47, wrap("000088be", frame))},
	"ERSPAN II":           {linkRaw, inIPv4(47, wrap("100088be 00000001 10000001 00000000", frame))},
	"ERSPAN III":          {linkRaw, inIPv4(47, wrap("100022eb 00000001 20000001 00000000 00000001 0000000000000000", frame))},
	"IPv6 in IPv4":        {linkRaw, inIPv4(41, inIPv6(6, tcpBytes))},
	"SRv6":                {linkRaw, inIPv6(43, wrap("04000400 00000000", packet))},
	"MPLS pseudowire":     {LinkEthernet, wrap(macs+"8847 00001040 00002140 00000000", frame)},
	"VN-Tag and metadata": {LinkEthernet, wrap(macs+"8926 00000000 8100 0001 8909 010100010002 0800", packet)},
	"FabricPath":          {LinkEthernet, wrap(macs+"8903 0060", frame)},
	"NFLOG":               {linkNFLOG, wrap("02000000 05000a00 00000000 50000900", packet)},
	"NFLOG, big-endian":   {linkNFLOG, wrap("02000000 0005000a 00000000 00500009", packet)},
	"PKTAP":               {linkPKTAP, wrap("6c000000 01000000 01000000", make([]byte, 96), frame)},
	"radiotap":            {linkRadiotap, wrap("00000900 02000000 10", wifiData, make([]byte, 4))},
}

func TestWrappingsAreOpened(t *testing.T) {
	for name, w := range wrappings {
		for kept := range len(w.data) + 1 {
			var d Decoder
			var s Segment
			verdict := d.Decode(w.link, w.data[:kept:kept], len(w.data), &s)
			start := bytes.Index(w.data, text)
			if kept < start && verdict == TCP {
				t.Errorf("%s: TCP from %d bytes, which end inside the headers", name, kept)
			}
			if kept >= start && (verdict != TCP || s.Dst.Port() != 443 || s.Length != len(text) || !bytes.Equal(s.Payload, text[:min(kept-start, len(text))])) {
				t.Errorf("%s cut to %d bytes: verdict %d (%v), %+v", name, kept, verdict, d.Passed(), s)
			}
		}
	}
}

func TestOtherDatagramsOnATunnelsPortStayUDP(t *testing.T) {
	quic := wrap("c3 00000001 08", text)
	for _, port := range []uint16{443, portVXLAN, portGeneve, portGTPU, portL2TP, portGRE, portTZSP, portTeredo} {
		var s Segment
		data := inUDP(port, quic)
		if verdict := new(Decoder).Decode(linkRaw, data, len(data), &s); verdict != UDP || !bytes.Equal(s.Payload, quic) || s.Length != len(quic) {
			t.Errorf("port %d: verdict %d, %+v", port, verdict, s)
		}
	}
}

// halves are the two fragments of a tunnel's packet.
func halves() [2][]byte {
	datagram := wrappings["VXLAN"].data[20:]
	first, last := inIPv4(17, datagram[:80]), inIPv4(17, datagram[80:])
	first[6], last[7] = 0x20, 80/8
	return [2][]byte{first, last}
}

func TestFragmentsJoinInAnyOrder(t *testing.T) {
	for _, order := range [][]int{{0, 1}, {1, 0}, {0, 0, 1}} {
		var d Decoder
		var s Segment
		for i, half := range order {
			data := halves()[half]
			if verdict := d.Decode(linkRaw, data, len(data), &s); (verdict == TCP) != (i == len(order)-1) {
				t.Errorf("%v: verdict %d for number %d", order, verdict, i)
			}
		}
		if !bytes.Equal(s.Payload, text) {
			t.Errorf("%v: %q", order, s.Payload)
		}
	}
}

func TestAStaleFragmentJoinsNoLaterPacket(t *testing.T) {
	var d Decoder
	var s Segment
	first, last := halves()[0], halves()[1]
	d.Decode(linkRaw, last, len(last), &s)
	for range 1 << 16 { // until the identification comes round again
		d.Decode(linkRaw, packet, len(packet), &s)
	}
	if d.Decode(linkRaw, first, len(first), &s) == TCP {
		t.Error("the two were joined")
	}
}

// FuzzWire decodes two frames, which may be fragments of one packet.
func FuzzWire(f *testing.F) {
	for _, w := range wrappings {
		f.Add(w.link, w.data, []byte{}, uint8(0))
	}
	f.Add(uint16(linkRaw), halves()[0], halves()[1], uint8(0))
	f.Fuzz(func(t *testing.T, link uint16, first, second []byte, cut uint8) {
		var d Decoder
		for _, data := range [][]byte{first, second} {
			var s Segment
			verdict := d.Decode(link, slices.Clip(data), len(data)+int(cut), &s)
			if (verdict == TCP || verdict == UDP) && (len(s.Payload) > s.Length || !s.Src.IsValid() || !s.Dst.IsValid()) {
				t.Errorf("verdict %d with %+v", verdict, s)
			}
		}
	})
}
