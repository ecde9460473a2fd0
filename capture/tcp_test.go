package capture_test

import (
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
)

func TestSequenceNumbersMayWrapAnywhere(t *testing.T) {
	run := func(first uint32) *capture.Connection {
		talk := connect(first, first).exchange()
		talk.wait(time.Second).put(server, ack, 0, make([]byte, 700))
		return talk.only(t)
	}
	want := run(1000)
	equal(t, "server", want.S2C, capture.Direction{
		Segments: 6, PayloadSegments: 5, PayloadBytes: int64(connect(1, 2).exchange().sent[server] + 700), SYNs: 1, RepeatedPayloadSegments: 1, Retransmissions: 1,
	})
	for before := range uint32(900) {
		if got := run(math.MaxUint32 - before); !t.Failed() {
			equal(t, "wrapped", []any{got.C2S, got.S2C, got.TLS, got.Breakdown}, []any{want.C2S, want.S2C, want.TLS, want.Breakdown})
		}
	}
}

func TestPortsMayBeReused(t *testing.T) {
	closed, unclosed := connect(1, 2).exchange(), connect(1, 2).exchange()
	closed.close()
	for name, packets := range map[string][][]capture.Packet{
		"after a close":             {closed.packets, connect(7000, 8000).exchange().packets},
		"with the same numbers":     {closed.packets, closed.packets},
		"with the close missed":     {unclosed.packets, connect(7000, 8000).exchange().packets},
		"with the new SYN missed":   {closed.packets, connect(7000, 8000).exchange().packets[1:]},
		"with the old start missed": {closed.packets[3:], connect(7000, 8000).exchange().packets},
	} {
		connections := analyse(packets...)
		equal(t, name, len(connections), 2)
		for i, c := range connections {
			equal(t, name, []any{c.C2S.Segments + c.S2C.Segments, c.S2C.Retransmissions, c.TLS.Complete}, []any{len(packets[i]), 0, true})
		}
	}
}

func TestRefusedSYNMayBeAcceptedLater(t *testing.T) {
	refused := &talk{first: [2]uint32{1, 0}}
	refused.put(client, syn, -1, nil)
	refused.put(server, rst|ack, -1, nil)
	accepted := connect(1, 5000).exchange()
	accepted.packets = append(refused.packets, accepted.packets[1:]...)
	equal(t, "complete", accepted.only(t).TLS.Complete, true)
}

func TestJudgements(t *testing.T) {
	data := make([]byte, 100)
	// Each script follows one segment of 100 bytes from the server.
	for name, test := range map[string]struct {
		script func(*talk)
		// Repeated, retransmissions, reordered, duplicates, keep-alives.
		want [5]int
	}{
		"in order":                    {func(t *talk) { t.say(server, data) }, [5]int{}},
		"sent again":                  {func(t *talk) { t.wait(200*time.Millisecond).put(server, ack, 0, data) }, [5]int{1, 1}},
		"sent again with more behind": {func(t *talk) { t.wait(200*time.Millisecond).put(server, ack, 50, data) }, [5]int{1, 1}},
		"lost before the tap": {func(t *talk) {
			t.put(server, ack, 200, data)
			t.wait(20*time.Millisecond).put(server, ack, 100, data)
		}, [5]int{0, 1}},
		"overtaken": {func(t *talk) {
			t.say(server, data, data)
			t.packets[4].Data, t.packets[5].Data = t.packets[5].Data, t.packets[4].Data
		}, [5]int{0, 0, 1}},
		"copied": {func(t *talk) { t.packets = append(t.packets, t.packets[3]) }, [5]int{1, 0, 0, 1}},
		"copied with its successor": {func(t *talk) {
			t.say(server, data)
			t.packets = append(t.packets, t.packets[3:5]...)
		}, [5]int{2, 0, 0, 2}},
		"keep-alives, empty and of one byte": {func(t *talk) {
			t.say(client, nil)
			t.wait(time.Minute).put(server, ack, 99, nil)
			t.wait(time.Minute).put(server, ack, 99, data[:1])
		}, [5]int{1, 0, 0, 0, 2}},
		"an unacknowledged last byte": {func(t *talk) { t.wait(time.Second).put(server, ack, 99, data[:1]) }, [5]int{1, 1}},
		"a FIN sent again": {func(t *talk) {
			t.put(server, fin|ack, 100, nil)
			t.wait(time.Second).put(server, fin|ack, 100, nil)
		}, [5]int{0, 1}},
	} {
		talk := connect(1, 2)
		talk.say(server, data)
		test.script(talk)
		d := talk.only(t).S2C
		equal(t, name, [5]int{d.RepeatedPayloadSegments, d.Retransmissions, d.Reordered, d.Duplicates, d.KeepAlives}, test.want)
	}
}

func TestCutFramesCountByTheirIPLength(t *testing.T) {
	talk := connect(1, 2).exchange()
	want := talk.only(t)
	for i := range talk.packets {
		talk.packets[i].Data = talk.packets[i].Data[:40]
	}
	got := talk.only(t)
	equal(t, "counts", []capture.Direction{got.C2S, got.S2C}, []capture.Direction{want.C2S, want.S2C})
}

func TestLinkTypes(t *testing.T) {
	macs := make([]byte, 12)
	for name, link := range map[string]struct {
		number uint16
		header []byte
	}{
		"Ethernet":   {1, append(macs, 8, 0)},
		"two VLANs":  {1, append(macs, 0x88, 0xa8, 0, 1, 0x81, 0, 0, 2, 8, 0)},
		"PPPoE":      {1, append(macs, 0x88, 0x64, 0x11, 0, 0, 1, 0, 0, 0, 0x21)},
		"MPLS":       {1, append(macs, 0x88, 0x47, 0, 1, 0, 64, 0, 2, 1, 64)},
		"loopback":   {0, []byte{2, 0, 0, 0}},
		"PPP":        {9, []byte{0xff, 3, 0, 0x21}},
		"Cisco HDLC": {104, []byte{0x0f, 0, 8, 0}},
		"SLL":        {113, append(make([]byte, 14), 8, 0)},
		"SLL2":       {276, append([]byte{8, 0}, make([]byte, 18)...)},
	} {
		talk := connect(1, 2).exchange()
		want := talk.only(t)
		for i, packet := range talk.packets {
			padded := slices.Concat(link.header, packet.Data, make([]byte, 6))
			talk.packets[i] = capture.Packet{Time: packet.Time, Link: link.number, Data: padded, Length: len(padded)}
		}
		got := talk.only(t)
		equal(t, name, []any{got.C2S, got.S2C, got.TLS}, []any{want.C2S, want.S2C, want.TLS})
	}
}

// addFrom adds packets as if the client had another address.
func addFrom(a *capture.Analyzer, host int, packets []capture.Packet) {
	for _, packet := range packets {
		address := packet.Data[12:16]
		if packet.Data[20] == 443>>8 {
			address = packet.Data[16:20]
		}
		copy(address, []byte{11, byte(host >> 16), byte(host >> 8), byte(host)})
		a.Add(packet)
	}
}

func TestTenThousandHandshakesAtOnce(t *testing.T) {
	const count = 10000
	talk := connect(1, 2).exchange()
	want, whole := talk.only(t), 0
	analyzer := capture.NewAnalyzer(func(c *capture.Connection) {
		if c.TLS != nil && c.TLS.Complete && c.FirstByte == want.FirstByte {
			whole++
		}
	})
	for i := range talk.packets {
		for host := range count {
			addFrom(analyzer, host, talk.packets[i:i+1])
		}
	}
	totals := analyzer.Finish()
	equal(t, "whole, curtailed, abandoned", []int{whole, totals.Curtailed, totals.Abandoned}, []int{count, 0, 0})
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryStopsGrowingWhenConnectionsNeverClose(t *testing.T) {
	const round = 15000
	packets, whole := connect(1, 2).exchange().packets, 0
	analyzer := capture.NewAnalyzer(func(c *capture.Connection) {
		if c.TLS.Complete {
			whole++
		}
	})
	analyzer.Brief = true
	var live []int
	for host := range 3 * round {
		if addFrom(analyzer, host, packets); (host+1)%round == 0 {
			live = append(live, liveBytes())
		}
	}
	if live[2] > live[0]*11/10 || live[2] > 40<<20 {
		t.Errorf("live bytes after each %d connections: %d", round, live)
	}
	analyzer.Finish()
	equal(t, "whole handshakes", whole, 3*round)
}

func TestBytesBehindHolesAreBounded(t *testing.T) {
	talk := connect(1, 2)
	talk.put(client, ack, 1, make([]byte, 60000))
	analyzer := capture.NewAnalyzer(func(*capture.Connection) {})
	for host := range 4000 {
		addFrom(analyzer, host, talk.packets)
	}
	if live := liveBytes(); live > 128<<20 {
		t.Errorf("%d bytes are live", live)
	}
	if analyzer.Finish().Curtailed == 0 {
		t.Error("the connections that were given up are not counted")
	}
}

func TestASYNThatArrivesAndIsIgnoredIsTheServersWait(t *testing.T) {
	for _, answered := range []bool{true, false} {
		c := &talk{first: [2]uint32{1, 5000}}
		c.put(client, syn, -1, nil)
		c.wait(time.Second).put(client, syn, -1, nil)
		if answered {
			c.put(server, syn|ack, -1, nil)
			c.put(client, ack, 0, nil)
			c.exchange()
		}
		// Both taps see every packet.
		connection := capture.Pair(c.packets, c.packets, nil)[0]
		checkBreakdown(t, connection)
		if waits := connection.Breakdown.Waits; len(waits) == 0 || waits[0].Cause != capture.CauseServerBusy || waits[0].Cost < time.Second {
			t.Errorf("answered %v: the waits are %+v", answered, waits)
		}
	}
}
