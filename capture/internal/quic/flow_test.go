package quic_test

import (
	"bytes"
	"crypto/tls"
	"math/rand/v2"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"
	quicgo "github.com/quic-go/quic-go"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/quic"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/quictest"
)

const hybrid = "X25519MLKEM768"

var (
	epoch     = time.Unix(1_700_000_000, 1000)
	clientEnd = netip.MustParseAddrPort("10.0.0.2:50000")
)

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func packetOf(d quictest.Datagram) capture.Packet {
	frame := d.Frame()
	return capture.Packet{Time: d.At, Link: 1, Data: frame, Length: len(frame)}
}

func packetsOf(datagrams []quictest.Datagram) (packets []capture.Packet) {
	for _, d := range datagrams {
		packets = append(packets, packetOf(d))
	}
	return packets
}

func collect(keyLog []byte, feed func(*capture.Analyzer)) (connections []*capture.Connection, totals capture.Totals) {
	a := capture.NewAnalyzer(func(c *capture.Connection) { connections = append(connections, c) })
	a.KeepPackets = func(int) bool { return true }
	a.AddKeys(keyLog)
	feed(a)
	totals = a.Finish()
	return connections, totals
}

func analyse(packets []capture.Packet, keyLog []byte) ([]*capture.Connection, capture.Totals) {
	return collect(keyLog, func(a *capture.Analyzer) {
		for _, packet := range packets {
			a.Add(packet)
		}
	})
}

func passedOver(totals capture.Totals) (sum int) {
	for _, packets := range totals.PassedOver.All() {
		sum += packets
	}
	return sum
}

// only requires that all the packets are one connection's.
func only(t testing.TB, packets []capture.Packet, keyLog []byte) *capture.Connection {
	t.Helper()
	connections, totals := analyse(packets, keyLog)
	if len(connections) != 1 || totals.QUICPackets != len(packets) {
		t.Fatalf("%d connections have %d of %d packets", len(connections), totals.QUICPackets, len(packets))
	}
	return connections[0]
}

// record runs quic-go's ends on a clock that does not wait.
func record(t *testing.T, setup quictest.Setup, talk func(*testing.T, *quictest.Path)) (datagrams []quictest.Datagram, keyLog []byte) {
	synctest.Test(t, func(t *testing.T) {
		path, err := quictest.Serve(setup)
		must(t, err)
		defer func() { datagrams, keyLog = path.Close() }()
		talk(t, path)
	})
	return datagrams, keyLog
}

func fetch(t *testing.T, p *quictest.Path)     { must(t, p.Fetch(t.Context(), p.Socket(clientEnd.Port()))) }
func asBrowser(t *testing.T, p *quictest.Path) { must(t, p.Fetch(t.Context(), nil)) }

func sealedPackets(c *capture.Connection) (count int) {
	for _, rung := range c.Ladder() {
		for _, p := range rung.Packets {
			if !p.Opened && p.Type != fact.PacketRetry && p.Type != fact.PacketVersionNegotiation {
				count++
			}
		}
	}
	return count
}

func serverMessages(c *capture.Connection) (names []string) {
	for _, m := range c.TLS.Messages {
		if !m.FromClient && m.Name != "NewSessionTicket" {
			names = append(names, m.Name)
		}
	}
	return names
}

var fullFlight = []string{"ServerHello", "EncryptedExtensions", "Certificate", "CertificateVerify", "Finished"}

func TestHandshakesOfEveryShape(t *testing.T) {
	one, two := quicgo.Version1, quicgo.Version2
	for name, test := range map[string]struct {
		setup quictest.Setup
		want  fact.QUIC
		group string
		trips time.Duration
	}{
		"plain":               {quictest.Setup{}, fact.QUIC{Version: 1}, hybrid, 2},
		"version 2":           {quictest.Setup{ClientVersions: []quicgo.Version{two}}, fact.QUIC{Version: 2}, hybrid, 2},
		"Retry":               {quictest.Setup{Retry: true}, fact.QUIC{Version: 1, Retry: true}, hybrid, 3},
		"HelloRetryRequest":   {quictest.Setup{ServerGroups: []tls.CurveID{tls.CurveP384}}, fact.QUIC{Version: 1}, "P-384", 3},
		"version negotiation": {quictest.Setup{ClientVersions: []quicgo.Version{one, two}, ServerVersions: []quicgo.Version{two}, Retry: true}, fact.QUIC{Version: 2, FirstVersion: "1", VersionNegotiation: true, Retry: true}, hybrid, 4},
	} {
		for ids, talk := range map[string]func(*testing.T, *quictest.Path){"IDs": fetch, "an empty ID": asBrowser} {
			t.Run(name+" with "+ids, func(t *testing.T) {
				datagrams, keyLog := record(t, test.setup, talk)
				plain, keyed := only(t, packetsOf(datagrams), nil), only(t, packetsOf(datagrams), keyLog)
				for _, c := range []*capture.Connection{plain, keyed} {
					equal(t, "QUIC", *c.QUIC, test.want)
					equal(t, "TLS", []any{c.TLS.SNI, c.TLS.Group, c.TLS.HRR, c.TLS.Complete, c.Server}, []any{quictest.Name, test.group, test.group != hybrid, true, quictest.ServerEnd})
					equal(t, "round trips of the handshake", c.Secured/quictest.RTT, test.trips-1)
				}
				equal(t, "round trips to the first byte", keyed.FirstByte/quictest.RTT, test.trips)
				equal(t, "packets left sealed", sealedPackets(keyed), 0)
				equal(t, "the flight", slices.DeleteFunc(serverMessages(keyed), func(name string) bool { return name == "HelloRetryRequest" }), fullFlight)
				equal(t, "certificates", len(keyed.TLS.Chain), 1)
			})
		}
	}
}

func TestZeroRTTOnAPortUsedAgain(t *testing.T) {
	datagrams, keyLog := record(t, quictest.Setup{}, func(t *testing.T, p *quictest.Path) {
		socket := p.Socket(1)
		must(t, p.Fetch(t.Context(), socket))
		time.Sleep(time.Second)
		must(t, p.Fetch(t.Context(), socket))
	})
	connections, _ := analyse(packetsOf(datagrams), keyLog)
	if len(connections) != 2 {
		t.Fatalf("%d connections", len(connections))
	}
	c := connections[slices.IndexFunc(connections, func(c *capture.Connection) bool { return c.Stream == 1 })]
	equal(t, "the second", []any{c.QUIC.ZeroRTT, c.TLS.Resumed, c.TLS.EarlyData}, []any{true, true, "accepted"})
}

func TestZeroRTTIsOpenedWithItsSecret(t *testing.T) {
	steps, keyLog := cleanSteps(t)
	near, _ := play(slices.Concat(steps[0], step(0, 3, 1, []byte{8, 0, 1})))
	equal(t, "its frames", only(t, near, keyLog).Ladder()[1].Packets[0].Frames, []string{"STREAM"})
}

func TestConnectionsAtOnceOnOnePort(t *testing.T) {
	datagrams, keyLog := record(t, quictest.Setup{Response: 5000}, func(t *testing.T, p *quictest.Path) {
		socket, done := p.Socket(1), make(chan error)
		for range 3 {
			go func() { done <- p.Fetch(t.Context(), socket) }()
		}
		for range 3 {
			must(t, <-done)
		}
	})
	connections, totals := analyse(packetsOf(datagrams), keyLog)
	equal(t, "connections and packets", []int{len(connections), totals.QUICPackets}, []int{3, len(datagrams)})
	for _, c := range connections {
		equal(t, "packets left sealed", sealedPackets(c), 0)
	}
}

func TestMigrationAndKeyUpdate(t *testing.T) {
	datagrams, keyLog := record(t, quictest.Setup{Response: 200_000}, func(t *testing.T, p *quictest.Path) {
		conn, err := p.Dial(t.Context(), p.Socket(1))
		must(t, err)
		must(t, quictest.Get(conn))
		next, err := conn.AddPath(p.Socket(2))
		must(t, err)
		must(t, next.Probe(t.Context()))
		must(t, next.Switch())
		must(t, quictest.Get(conn))
		must(t, conn.CloseWithError(0, ""))
	})
	c := only(t, packetsOf(datagrams), keyLog)
	equal(t, "migrations, port and sealed packets", []int{c.QUIC.Migrations, int(c.Client.Port()), sealedPackets(c)}, []int{1, 1, 0})
	if c.QUIC.KeyUpdates == 0 {
		t.Error("no key update, though quic-go makes one after 100 packets")
	}
}

func TestNATRebindingWithoutKeys(t *testing.T) {
	datagrams, _ := record(t, quictest.Setup{Response: 100_000}, fetch)
	moved, rebound := netip.MustParseAddrPort("192.0.2.9:7"), false
	for i := len(datagrams) / 2; i < len(datagrams); i++ {
		if d := &datagrams[i]; d.From == clientEnd {
			d.From, rebound = moved, true
		} else if rebound {
			d.To = moved
		}
	}
	equal(t, "migrations", only(t, packetsOf(datagrams), nil).QUIC.Migrations, 1)
}

// merge does what GSO and GRO do: it joins a sender's datagrams of one size, and a shorter last.
func merge(datagrams []quictest.Datagram) (merged []quictest.Datagram) {
	size := 0
	for _, d := range datagrams {
		if last := len(merged) - 1; last >= 0 && merged[last].From == d.From && merged[last].At.Equal(d.At) && size >= 1200 && len(d.Payload) <= size && len(merged[last].Payload)%size == 0 {
			merged[last].Payload = slices.Concat(merged[last].Payload, d.Payload)
		} else {
			merged, size = append(merged, d), len(d.Payload)
		}
	}
	return merged
}

func TestMergedDatagramsAreTakenApart(t *testing.T) {
	for _, talk := range []func(*testing.T, *quictest.Path){fetch, asBrowser} {
		datagrams, keyLog := record(t, quictest.Setup{Response: 30_000}, talk)
		merged := merge(datagrams)
		if len(merged) > len(datagrams)-10 {
			t.Fatalf("%d datagrams are still %d", len(datagrams), len(merged))
		}
		for _, keys := range [][]byte{keyLog, nil} {
			got, want := only(t, packetsOf(merged), keys), only(t, packetsOf(datagrams), keys)
			equal(t, "counts", []fact.Direction{got.C2S, got.S2C}, []fact.Direction{want.C2S, want.S2C})
			equal(t, "TLS", got.TLS, want.TLS)
			equal(t, "sealed packets", sealedPackets(got), sealedPackets(want))
		}
	}
}

// negotiation is the Version Negotiation that answers an Initial from a client with an empty ID.
func negotiation(initial []byte) []byte {
	return slices.Concat([]byte{0xc5, 0, 0, 0, 0, 0}, initial[5:6+initial[5]], []byte{0, 0, 0, 1})
}

// inTurn sends payloads 10 ms apart, from the client and the server in turn.
func inTurn(payloads ...[]byte) (packets []capture.Packet) {
	ends := [2]netip.AddrPort{clientEnd, quictest.ServerEnd}
	for i, payload := range payloads {
		packets = append(packets, packetOf(quictest.Datagram{At: epoch.Add(time.Duration(i) * 10 * time.Millisecond), From: ends[i%2], To: ends[1-i%2], Payload: payload}))
	}
	return packets
}

func TestVersionsChange(t *testing.T) {
	hello := quic.Vector(t, "client-1")
	c := only(t, inTurn(hello, quic.Vector(t, "server-2")), nil)
	equal(t, "a compatible change", []any{*c.QUIC, c.TLS.SNI, c.TLS.Group}, []any{fact.QUIC{Version: 2, FirstVersion: "1"}, "example.com", "X25519"})

	unknown := slices.Concat(hello[:1], []byte{0x1a, 0x2a, 0x3a, 0x4a}, hello[5:])
	c = only(t, inTurn(unknown, negotiation(hello), hello, quic.Vector(t, "server-1")), nil)
	equal(t, "from an unknown version", []any{*c.QUIC, c.Start, c.C2S.Segments, c.TLS.Group},
		[]any{fact.QUIC{Version: 1, FirstVersion: "0x1a2a3a4a", VersionNegotiation: true}, epoch, 2, "X25519"})
}

func TestLookalikesArePassedOver(t *testing.T) {
	random, hello := rand.NewChaCha8([32]byte{}), quic.Vector(t, "client-1")
	var payloads [][]byte
	for i := range 3000 {
		payload := slices.Clone(hello)
		if i < len(payload) {
			payload[i] ^= 1
		} else {
			_, _ = random.Read(payload[i%2*18:]) // every other one keeps its header
		}
		payloads = append(payloads, payload)
	}
	connections, totals := analyse(inTurn(payloads...), nil)
	equal(t, "connections and packets passed over", []int{len(connections), passedOver(totals)}, []int{0, len(payloads)})
	connections, _ = analyse(cut(inTurn(payloads[len(hello):]...), 200), nil)
	equal(t, "connections where the tags are cut off", len(connections), 0)
}

func cut(packets []capture.Packet, snapLength int) []capture.Packet {
	for i := range packets {
		packets[i].Data = packets[i].Data[:min(len(packets[i].Data), snapLength)]
	}
	return packets
}

func TestWhatACaptureHides(t *testing.T) {
	datagrams, keyLog := record(t, quictest.Setup{Retry: true}, fetch)
	whole := only(t, packetsOf(datagrams), keyLog)
	for _, snapLength := range []int{256, 512, 1024} {
		for _, keys := range [][]byte{keyLog, nil} {
			c := only(t, cut(packetsOf(datagrams), snapLength), keys)
			equal(t, "cut short", []any{c.Hidden, c.C2S.PayloadBytes, c.S2C.Segments, c.QUIC.Retry, c.Ending.Failed()}, []any{fact.SnapLength, whole.C2S.PayloadBytes, whole.S2C.Segments, true, false})
			if c.FirstByte != 0 && c.FirstByte != whole.FirstByte || c.TLS != nil && (c.TLS.Group != "" && c.TLS.Group != hybrid || c.TLS.SNI != "" && c.TLS.SNI != quictest.Name) {
				t.Errorf("cut to %d bytes: first byte at %v, with %+v", snapLength, c.FirstByte, c.TLS)
			}
		}
	}
	c := only(t, packetsOf(slices.DeleteFunc(datagrams, func(d quictest.Datagram) bool { return d.From != clientEnd })), keyLog)
	equal(t, "the client's direction", []any{c.Hidden, c.TLS.SNI, c.QUIC.Retry, c.Breakdown.Total, c.Ending.How}, []any{fact.NoServerPackets, quictest.Name, true, time.Duration(0), ""})
}

func TestRotatedFilesAndSecondInterfaces(t *testing.T) {
	datagrams, keyLog := record(t, quictest.Setup{}, fetch)
	packets := packetsOf(datagrams)
	whole := only(t, packets, keyLog)
	same := func(what string, connections []*capture.Connection) {
		if equal(t, what, len(connections), 1); len(connections) == 1 {
			c := connections[0]
			equal(t, what, []any{c.C2S, c.S2C, c.FirstByte, c.TLS}, []any{whole.C2S, whole.S2C, whole.FirstByte, whole.TLS})
		}
	}
	connections, _ := collect(keyLog, func(a *capture.Analyzer) {
		for part := range slices.Chunk(packets, 3) {
			var file bytes.Buffer
			writer := pcapgo.NewWriterNanos(&file)
			must(t, writer.WriteFileHeader(1<<16, layers.LinkTypeEthernet))
			for _, p := range part {
				must(t, writer.WritePacket(gopacket.CaptureInfo{Timestamp: p.Time, CaptureLength: p.Length, Length: p.Length}, p.Data))
			}
			must(t, a.ReadPart(t.Context(), &file))
		}
	})
	same("in parts", connections)
	var twice []capture.Packet
	for _, p := range packets {
		twice = append(twice, p, p)
		twice[len(twice)-1].Interface = 1
	}
	connections, _ = analyse(twice, keyLog)
	same("on two interfaces", connections)
}

func TestCapturesOfOtherStacks(t *testing.T) {
	for file, want := range map[string][]string{
		"chromium.pcap":           {"localhost " + hybrid + " decrypted"},
		"beside-tcp.pcap":         {"h3.example.test"},
		"public/illustrated.pcap": {"example.ulfheim.net X25519 decrypted"},
		"public/http3.pcapng":     {"www.google.com X25519 decrypted"},
		"public/retry.pcap":       {"server4:443 X25519 Retry"},
		"public/zero-rtt.pcap":    {"server4:443 X25519", "server4:443 X25519 0-RTT"},
		"public/version2.pcap":    {"X25519 version 2"},
		"public/split-hello.pcap": {"googleads.g.doubleclick.net 0-RTT"},
	} {
		data, err := os.ReadFile(need.Shared(t, "cases", "quic", file))
		must(t, err)
		name, _, _ := strings.Cut(file, ".")
		keyLog, _ := os.ReadFile(need.Shared(t, "cases", "quic") + "/" + name + ".keylog") // some have none
		connections, _ := collect(keyLog, func(a *capture.Analyzer) { must(t, a.Read(t.Context(), bytes.NewReader(data))) })
		var got []string
		for _, c := range slices.DeleteFunc(connections, func(c *capture.Connection) bool { return c.QUIC == nil }) {
			text := c.TLS.SNI + " " + c.TLS.Group
			for i, holds := range []bool{c.TLS.Decrypted && sealedPackets(c) == 0, c.QUIC.Retry, c.QUIC.ZeroRTT, c.QUIC.Version == 2} {
				if holds {
					text += []string{" decrypted", " Retry", " 0-RTT", " version 2"}[i]
				}
			}
			got = append(got, strings.Join(strings.Fields(text), " "))
		}
		equal(t, file, got, want)
	}
}
