package cleartext

import (
	"bytes"
	"net"
	"slices"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

func frame(t *testing.T, protocol layers.IPProtocol, header gopacket.SerializableLayer, payload string) capture.Packet {
	t.Helper()
	buffer, mac := gopacket.NewSerializeBuffer(), make(net.HardwareAddr, 6)
	err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true},
		&layers.Ethernet{SrcMAC: mac, DstMAC: mac, EthernetType: layers.EthernetTypeIPv4},
		&layers.IPv4{Version: 4, Protocol: protocol, SrcIP: net.IP{10, 0, 0, 1}, DstIP: net.IP{10, 0, 0, 2}}, header, gopacket.Payload(payload))
	if err != nil {
		t.Fatal(err)
	}
	return capture.Packet{Link: wire.LinkEthernet, Data: buffer.Bytes(), Length: len(buffer.Bytes())}
}

func TestOnlyQUICSurvivesOfUDP(t *testing.T) {
	udp := func(port layers.UDPPort, payload string) capture.Packet {
		return frame(t, layers.IPProtocolUDP, &layers.UDP{SrcPort: port, DstPort: 4433}, payload)
	}
	padding := string(make([]byte, 1200))
	packets := []capture.Packet{
		udp(50001, "\xc0\x00\x00\x00\x01\x04kept\x00\x00\x44\xb0"+padding), udp(50001, "\x40kept"),
		// Text whose first bit is set passes for a long header of an unknown version.
		udp(50002, "éSECRET"+padding), udp(50002, "@SECRET"),
	}
	erased, _ := Erase(slices.Values(packets), slices.Values(packets[:0]))
	for i, packet := range slices.Collect(erased) {
		if whole := bytes.Equal(packet.Data, packets[i].Data); whole != (i < 2) || bytes.Contains(packet.Data, []byte("SECRET")) {
			t.Errorf("datagram %d became %.80q", i, packet.Data)
		}
	}
}

func TestOnlyTLSRecordsSurvive(t *testing.T) {
	const nearWrap = 1<<32 - 4
	tcp := func(port layers.TCPPort, offset int, payload string) capture.Packet {
		return frame(t, layers.IPProtocolTCP, &layers.TCP{SrcPort: port, Seq: nearWrap + uint32(offset), SYN: offset < 0}, payload)
	}
	packets := []capture.Packet{
		// Two records out of order, with a header cut in two, and then plain text.
		tcp(1, -1, ""), tcp(1, 11, "\x03\x00\x04keptSECRET"), tcp(1, 0, "\x16\x03\x01\x00\x04kept\x17\x03"),
		tcp(2, -1, "SECRET"), tcp(2, 6, "GET /SECRET"),
		tcp(3, 0, "SECRET with no SYN"),
		frame(t, layers.IPProtocolUDP, &layers.UDP{DstPort: 53}, "SECRET"),
		frame(t, layers.IPProtocolICMPv4, &layers.ICMPv4{TypeCode: layers.CreateICMPv4TypeCode(3, 4)}, "kept, the 28 header bytes...SECRET"),
	}
	erased, _ := Erase(slices.Values(packets), slices.Values(packets[:0]))
	var before, after []byte
	for i, packet := range slices.Collect(erased) {
		before, after = append(before, packets[i].Data...), append(after, packet.Data...)
	}
	if bytes.Contains(after, []byte("SECRET")) || bytes.Count(after, []byte("kept")) != 3 || len(after) != len(before) {
		t.Errorf("erased to %q", after)
	}
	if bytes.Count(before, []byte("SECRET")) != 6 {
		t.Error("the taps' own frames were changed")
	}
}
