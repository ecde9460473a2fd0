package capture_test

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
)

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// collect runs an analyser that keeps every ladder, and lists its connections by stream.
func collect(feed func(*capture.Analyzer)) ([]*capture.Connection, capture.Totals) {
	var connections []*capture.Connection
	analyzer := capture.NewAnalyzer(func(c *capture.Connection) { connections = append(connections, c) })
	analyzer.KeepPackets = func(int) bool { return true }
	feed(analyzer)
	totals := analyzer.Finish()
	slices.SortFunc(connections, func(a, b *capture.Connection) int { return a.Stream - b.Stream })
	return connections, totals
}

func analyseFile(t testing.TB, file, keyLog []byte) ([]*capture.Connection, capture.Totals) {
	t.Helper()
	return collect(func(a *capture.Analyzer) {
		a.AddKeys(keyLog)
		if err := a.Read(t.Context(), bytes.NewReader(file)); err != nil {
			t.Fatal(err)
		}
	})
}

// checkBreakdown requires that the parts add up to the total, and that none is negative.
func checkBreakdown(t testing.TB, c *capture.Connection) {
	t.Helper()
	b := c.Breakdown
	sum, least := b.Network+b.Processing, min(b.Network, b.Processing)
	for _, wait := range b.Waits {
		sum += wait.Cost
	}
	for _, wait := range slices.Concat(b.Waits, b.Later) {
		least = min(least, wait.Cost, wait.Start)
	}
	if sum != b.Total || least < 0 {
		t.Errorf("stream %d: the parts come to %v and the least is %v, in %+v", c.Stream, sum, least, b)
	}
}

const (
	client, server          = 0, 1
	fin, syn, rst, ack byte = 0x01, 0x02, 0x04, 0x10
	rawIP                   = 101
)

var epoch = time.Unix(1_700_000_000, 0)

// talk scripts one TCP connection as raw IPv4 packets. Offsets count payload
// bytes from 0, so a SYN is at -1.
type talk struct {
	packets []capture.Packet
	now     time.Duration
	host    uint32
	first   [2]uint32
	sent    [2]int
	ids     [2]uint16
	options []byte
}

// connect starts a talk with a handshake, from the given first sequence numbers.
func connect(clientFirst, serverFirst uint32) *talk {
	t := &talk{first: [2]uint32{clientFirst, serverFirst}}
	t.put(client, syn, -1, nil)
	t.wait(20*time.Millisecond).put(server, syn|ack, -1, nil)
	t.put(client, ack, 0, nil)
	return t
}

func (t *talk) wait(d time.Duration) *talk {
	t.now += d
	return t
}

// put adds a packet that acknowledges all that the other side has sent.
func (t *talk) put(side int, flags byte, offset int, payload []byte) {
	be := binary.BigEndian
	t.ids[side]++
	addresses, ports := [2]uint32{10<<24 + 2 + t.host, 10<<24 + 1}, [2]uint16{50000, 443}
	data := be.AppendUint16([]byte{0x45, 0}, uint16(40+len(t.options)+len(payload)))
	data = append(be.AppendUint16(data, t.ids[side]), 0x40, 0, 64, 6, 0, 0)
	data = be.AppendUint32(be.AppendUint32(data, addresses[side]), addresses[1-side])
	data = be.AppendUint16(be.AppendUint16(data, ports[side]), ports[1-side])
	data = be.AppendUint32(be.AppendUint32(data, t.first[side]+1+uint32(offset)), t.first[1-side]+1+uint32(t.sent[1-side]))
	data = slices.Concat(data, []byte{byte(5+len(t.options)/4) << 4, flags, 0xff, 0xff, 0, 0, 0, 0}, t.options, payload)
	t.packets = append(t.packets, capture.Packet{Time: epoch.Add(t.now), Link: rawIP, Data: data, Length: len(data)})
	t.sent[side] = max(t.sent[side], offset+len(payload))
	t.now += 10 * time.Microsecond
}

// say sends a side's next bytes, a segment for each piece.
func (t *talk) say(side int, pieces ...[]byte) {
	for _, piece := range pieces {
		t.put(side, ack, t.sent[side], piece)
	}
}

func (t *talk) close() {
	for side := range t.sent {
		t.put(side, fin|ack, t.sent[side], nil)
		t.sent[side]++
	}
	t.say(client, nil)
}

func analyse(packets ...[]capture.Packet) []*capture.Connection {
	connections, _ := collect(func(a *capture.Analyzer) {
		for _, packet := range slices.Concat(packets...) {
			a.Add(packet)
		}
	})
	return connections
}

func (t *talk) only(tb testing.TB) *capture.Connection {
	tb.Helper()
	connections := analyse(t.packets)
	if len(connections) != 1 {
		tb.Fatalf("%d connections, want 1", len(connections))
	}
	checkBreakdown(tb, connections[0])
	return connections[0]
}

// sized puts a length of the given width before the parts.
func sized(width int, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body)))[4-width:], body...)
}

func record(kind byte, body []byte) []byte { return append([]byte{kind, 3, 3}, sized(2, body)...) }

func extension(kind byte, body []byte) []byte { return append([]byte{0, kind}, sized(2, body)...) }

var hybridShare = append([]byte{0x11, 0xec}, sized(2, make([]byte, 16))...)

func clientHello(name string) []byte {
	return append([]byte{1}, sized(3, []byte{3, 3}, make([]byte, 33), sized(2, []byte{0x13, 1}), []byte{1, 0}, sized(2,
		extension(0, sized(2, []byte{0}, sized(2, []byte(name)))),
		extension(10, sized(2, []byte{0x1a, 0x1a, 0x11, 0xec, 0, 29})),
		extension(51, sized(2, hybridShare))))...)
}

func serverHello() []byte {
	return append([]byte{2}, sized(3, []byte{3, 3}, make([]byte, 33), []byte{0x13, 1, 0},
		sized(2, extension(43, []byte{3, 4}), extension(51, hybridShare)))...)
}

func sealed(lengths ...int) (records []byte) {
	for _, length := range lengths {
		records = append(records, record(23, make([]byte, length))...)
	}
	return records
}

// exchange adds a TLS 1.3 handshake, a request and its response.
func (t *talk) exchange() *talk {
	t.say(client, record(22, clientHello("example.test")))
	t.wait(20*time.Millisecond).say(server, append(record(22, serverHello()), sealed(23)...), sealed(420), sealed(90, 53))
	t.say(client, sealed(53), sealed(40))
	t.wait(20*time.Millisecond).say(server, sealed(200))
	return t
}
