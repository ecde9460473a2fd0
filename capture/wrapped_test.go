package capture_test

import (
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
)

// onlyIn analyses a file that holds one connection.
func onlyIn(t *testing.T, path string, keyLog []byte) *capture.Connection {
	t.Helper()
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	connections, _ := analyseFile(t, file, keyLog)
	if len(connections) != 1 || connections[0].TLS == nil {
		t.Fatalf("%s: %d connections, want one with TLS", path, len(connections))
	}
	checkBreakdown(t, connections[0])
	return connections[0]
}

func TestWrappedHandshakesAreWhole(t *testing.T) {
	paths, _ := filepath.Glob("testdata/wrapped/*")
	equal(t, "files", len(paths), 10)
	for _, path := range paths {
		c := onlyIn(t, path, nil)
		equal(t, path, []any{c.TLS.Complete, c.TLS.Group, c.FirstByte.Round(10 * time.Microsecond), len(c.Breakdown.Waits)},
			[]any{true, "X25519MLKEM768", 121680 * time.Microsecond, 0})
	}
}

func TestPacketsPassedOverAreCountedByName(t *testing.T) {
	_, totals := collect(func(a *capture.Analyzer) {
		for _, protocol := range []byte{17, 50, 50, 253} {
			packet := connect(1, 2).packets[0]
			packet.Data[9] = protocol
			copy(packet.Data[24:], []byte{0, 20})
			a.Add(packet)
		}
		a.Add(capture.Packet{Link: 147, Data: make([]byte, 60), Length: 60})
	})
	equal(t, "names", maps.Collect(totals.PassedOver.All()), map[string]int{"UDP": 1, "ESP": 2, "IP protocol 253": 1, "link type 147": 1})
}

func TestAcceptedECHIsDecrypted(t *testing.T) {
	keyLog, err := os.ReadFile("testdata/ech.keylog")
	if err != nil {
		t.Fatal(err)
	}
	with, without := onlyIn(t, "testdata/ech.pcap", keyLog).TLS, onlyIn(t, "testdata/ech.pcap", nil).TLS
	equal(t, "with keys", []any{with.Decrypted, with.ECH, with.SNI, len(with.Chain)}, []any{true, fact.ECHAccepted, "public.example", 1})
	equal(t, "without", []any{without.Decrypted, without.ECH}, []any{false, fact.ECHOffered})
}

func TestSQLServerHandshakeIsFollowed(t *testing.T) {
	c := onlyIn(t, "testdata/tds.pcap", nil)
	equal(t, "handshake", []any{c.TLS.Complete, c.TLS.Framing, c.Secured.Truncate(time.Millisecond), c.FirstByte.Truncate(time.Millisecond)},
		[]any{true, fact.FramingTDS, 161 * time.Millisecond, 202 * time.Millisecond})
}

// framedTalk is a TLS 1.2 handshake whose flights are cut into packets of another protocol, and those into segments.
func framedTalk(packetSize, segmentSize int, header func(size int) []byte) *talk {
	hello := slices.Concat([]byte{2}, sized(3, []byte{3, 3}, make([]byte, 33), []byte{0xc0, 0x2f, 0}))
	finished := append(record(20, []byte{1}), record(22, make([]byte, 40))...)
	talk := connect(1, 2)
	for turn, flight := range [][]byte{
		record(22, clientHello("example.test")),
		record(22, slices.Concat(hello, []byte{11}, sized(3, sized(3, sized(3, make([]byte, 900)))), []byte{14, 0, 0, 0})),
		append(record(22, append([]byte{16}, sized(3, make([]byte, 33))...)), finished...),
		finished,
	} {
		var stream []byte
		for part := range slices.Chunk(flight, packetSize) {
			stream = slices.Concat(stream, header(len(part)), part)
		}
		talk.wait(time.Duration(turn%2)*20*time.Millisecond).say(turn%2, slices.Collect(slices.Chunk(stream, segmentSize))...)
	}
	return talk
}

func tdsHeader(size int) []byte {
	return append(binary.BigEndian.AppendUint16([]byte{0x12, 0}, uint16(8+size)), 0, 0, 1, 0)
}

func TestSQLServerPacketsSplitAnywhere(t *testing.T) {
	for _, packetSize := range []int{13, 50, 504, 4088} {
		for _, segmentSize := range []int{8, 23, 61, 1448} {
			talk := framedTalk(packetSize, segmentSize, tdsHeader)
			talk.say(client, sealed(200))
			talk.wait(20*time.Millisecond).say(server, []byte{4, 1, 0, 10, 0, 0, 1, 0, 0xad, 0}) // only the login is encrypted
			c := talk.only(t)
			chain := slices.IndexFunc(c.TLS.Messages, func(m fact.Message) bool { return m.Name == "Certificate" && m.Length == 910 })
			equal(t, fmt.Sprint(packetSize, " in ", segmentSize), []any{c.TLS.SNI, c.TLS.Complete, chain, c.FirstByte / (20 * time.Millisecond)},
				[]any{"example.test", true, 2, time.Duration(4)})
		}
	}
}

func TestUnknownFramingIsCalledFramed(t *testing.T) {
	for _, packetSize := range []int{60, 500, 4000} {
		got := framedTalk(packetSize, 1448, func(size int) []byte { return []byte{byte(size >> 8), byte(size), 0x20, 7, 7, 7} }).only(t).TLS
		equal(t, fmt.Sprint("packets of ", packetSize), got.Framing, fact.FramingUnknown)
	}
	talk := connect(1, 2)
	talk.say(client, append([]byte("PROXY UNKNOWN\r\n"), record(22, clientHello("example.test"))...))
	talk.say(server, record(22, serverHello()))
	equal(t, "after a preamble", talk.only(t).TLS.Framing, "")
}
