package quic_test

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/quic"
	"github.com/pqlab/pqlab/capture/internal/transport"
	"github.com/pqlab/pqlab/capture/internal/wire"
	"github.com/pqlab/pqlab/internal/quictest"
)

// settledAfter follows one connection without keys, and settles it early, as an analyser short of memory does.
func settledAfter(count int, datagrams []quictest.Datagram) (c *fact.Connection, answered bool) {
	var router quic.Transport
	var flow transport.Flow
	for i, d := range datagrams {
		segment := wire.Segment{Src: d.From, Dst: d.To, Length: len(d.Payload), Payload: d.Payload}
		if router.Route(&segment, d.At); flow == nil {
			flow = router.Open(&segment, d.At, transport.Options{})
		}
		if state := flow.Add(&segment, d.At); i == count-1 {
			answered = state.Answered
			flow.Settle(false)
		}
	}
	return flow.Close(), answered
}

func TestSettlingEarlyGivesTheSameFirstByteOrNone(t *testing.T) {
	file, err := os.ReadFile("../../testdata/quic/hybrid-ecdsa.pcap")
	must(t, err)
	reader, err := capture.NewReader(bytes.NewReader(file))
	must(t, err)
	var datagrams []quictest.Datagram
	for p, err := reader.Next(); err == nil; p, err = reader.Next() {
		var s wire.Segment
		new(wire.Decoder).Decode(p.Link, p.Data, p.Length, &s)
		datagrams = append(datagrams, quictest.Datagram{At: p.Time, From: s.Src, To: s.Dst, Payload: bytes.Clone(s.Payload)})
	}
	want := only(t, packetsOf(datagrams), nil)
	if want.FirstByte == 0 {
		t.Fatal("the client's close should show the response")
	}
	for count := 1; count <= len(datagrams); count++ {
		if got, answered := settledAfter(count, datagrams); answered && got.FirstByte != want.FirstByte && (!got.FirstByteUnclear || count == len(datagrams)) {
			t.Errorf("settled after %d datagrams, the first byte is at %v, want %v", count, got.FirstByte, want.FirstByte)
		}
	}

	// What looked like a close was none, if the server has more to say.
	late := datagrams[len(datagrams)-2]
	late.At, late.Payload = late.At.Add(3*time.Second), late.Payload[:1000]
	got, _ := settledAfter(len(datagrams), append(datagrams, late))
	equal(t, "first byte, and time explained", [2]time.Duration{got.FirstByte, got.Breakdown.Total}, [2]time.Duration{})
	equal(t, "unclear", got.FirstByteUnclear, true)
}
