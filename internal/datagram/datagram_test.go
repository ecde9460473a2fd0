package datagram

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"
	"pgregory.net/rapid"

	"github.com/pqlab/pqlab/internal/need"
)

// Data is in capitals, and a star marks a part of a ClientHello.
func TestRealStacksDatagramsAreNumbered(t *testing.T) {
	for file, want := range map[string]string{
		"chromium.pcap":        "C1* C2* s1 S1 S2 S3 S4 c1 c2 C3 C4 S5 S6 c3",
		"mldsa65-retry.pcap":   "C1* C2* S1 S2 C3* C4* s1 S3 S4",
		"public/version2.pcap": "C1 S1 S2 s1 c1 c2 C2",
	} {
		f, err := os.Open(need.Shared(t, "cases", "quic", file))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = f.Close() })
		reader, err := pcapgo.NewReader(f)
		if err != nil {
			t.Fatal(err)
		}
		var c Counter
		var got []string
		var client layers.UDPPort
		for source := gopacket.NewPacketSource(reader, reader.LinkType()); len(got) < len(strings.Fields(want)); {
			packet, err := source.NextPacket()
			if err != nil {
				t.Fatal(err)
			}
			udp := packet.Layer(layers.LayerTypeUDP).(*layers.UDP)
			if client == 0 {
				client = udp.SrcPort
			} else if udp.SrcPort == client && c.Opens(udp.Payload) {
				t.Errorf("%s: datagram %d opens another connection", file, len(got)+1)
			}
			name := c.Next(udp.SrcPort == client, udp.Payload)
			word := fmt.Sprint(map[bool]string{true: "c", false: "s"}[udp.SrcPort == client], name.Number, map[bool]string{true: "*"}[c.SplitHello()])
			if name.Data {
				word = strings.ToUpper(word)
			}
			got = append(got, word)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", file, got, want)
		}
	}
}

func TestAnInitialBesideAHandshakePacketOpensNoConnection(t *testing.T) {
	packet := func(kind byte, id string, token ...byte) []byte {
		return slices.Concat([]byte{0xc0 | kind<<4, 0, 0, 0, 1, byte(len(id))}, []byte(id), []byte{0}, token, []byte{30}, make([]byte, 30))
	}
	var c Counter
	c.Next(true, packet(initial, "first", 0))
	// quic-go takes up a new connection ID before it sends its Finished.
	if moved := packet(initial, "other", 0); !c.Opens(moved) || c.Opens(append(moved, packet(handshake, "other")...)) {
		t.Error("only a lone Initial to a new ID opens a connection")
	}
}

// The link runs this on whatever a user's program sends, and anyone can seal an Initial.
func TestAnyBytesGetTheNextNumber(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var c Counter
		bytes := rapid.SliceOfN(rapid.OneOf(rapid.ByteMax(8), rapid.Byte()), 0, 80)
		c.hasData(true, bytes.Draw(t, "frames"))
		payload := append([]byte{0xc0, 0, 0, 0, 1}[:rapid.IntRange(0, 5).Draw(t, "header")], bytes.Draw(t, "rest")...)
		c.Opens(payload)
		if first, second := c.Next(true, payload), c.Next(true, payload); first.Number != 1 || second != (Name{first.Data, 2}) {
			t.Fatalf("got %+v and %+v", first, second)
		}
	})
}
