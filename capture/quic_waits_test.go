package capture_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
)

// quicCase returns a fixture's packets and its keys, if it has any.
func quicCase(t *testing.T, name string) (packets []capture.Packet, keys []byte) {
	t.Helper()
	packets, _, _ = readAll(bytes.NewReader(readFile(t, "testdata/quic/"+name+".pcap")))
	keys, _ = os.ReadFile("testdata/quic/" + name + ".keylog")
	return packets, keys
}

func explainQUIC(packets []capture.Packet, keys []byte) []*capture.Connection {
	connections, _ := collect(func(a *capture.Analyzer) {
		a.AddKeys(keys)
		for _, packet := range packets {
			a.Add(packet)
		}
	})
	return connections
}

var quicWaits = map[string]struct {
	firstByte, roundTrips int
	waits                 []string
}{
	"hybrid-ecdsa":       {208, 2, nil},
	"hybrid-rsa4096":     {224, 2, nil},
	"x25519-rsa4096":     {320, 3, []string{"amplification-limit: limit of 3600 bytes"}},
	"mldsa65":            {313, 3, []string{"amplification-limit: limit of 7200 bytes"}},
	"mldsa65-retry":      {418, 4, []string{"retry: sent a Retry", "congestion-window: full at 10 datagrams"}},
	"first-initial-lost": {1332, 3, []string{"server-data-lost: was lost; the client's probe recovered it", "amplification-limit: limit of 7200 bytes"}},
	"deadlock":           {0, 0, []string{"server-data-lost: datagram 1 (ServerHello) was lost and never sent again"}},
}

func TestQUICWaitsAreTheSameWithKeysAndWithout(t *testing.T) {
	for name, want := range quicWaits {
		packets, keys := quicCase(t, name)
		for _, keyLog := range [][]byte{keys, nil} {
			c := explainQUIC(packets, keyLog)[0]
			checkBreakdown(t, c)
			equal(t, name+": first byte", int(c.FirstByte.Round(time.Millisecond).Milliseconds()), want.firstByte)
			equal(t, name+": round trips", c.Breakdown.RoundTrips, want.roundTrips)
			equal(t, name+": status is known", c.Status == 200, keyLog != nil)
			equal(t, name+": stuck", c.Breakdown.Until == "stall", want.firstByte == 0)
			equal(t, name+": stopped at the hello", c.Ending.After == "ClientHello", false)
			if c.RTT < 100*time.Millisecond || c.RTT > 105*time.Millisecond {
				t.Errorf("%s: RTT %v, through a relay of 100 ms", name, c.RTT)
			}
			long := slices.DeleteFunc(c.Breakdown.Waits, func(w capture.Wait) bool { return w.Cost < c.RTT/2 })
			if !slices.EqualFunc(long, want.waits, func(w capture.Wait, words string) bool {
				cause, words, _ := strings.Cut(words, ": ")
				return w.Cause == cause && strings.Contains(w.Text, words)
			}) {
				t.Errorf("%s: waits %+v, want %q", name, long, want.waits)
			}
		}
	}
}

func TestQUICTimeAddsUpWhateverTheCaptureLacks(t *testing.T) {
	for name := range quicWaits {
		packets, keys := quicCase(t, name)
		for i := range packets {
			without := slices.Delete(slices.Clone(packets), i, i+1)
			for _, c := range slices.Concat(explainQUIC(packets[:i], keys), explainQUIC(without, keys), explainQUIC(without, nil),
				capture.Pair(without, packets, keys), capture.Pair(packets, without, nil)) {
				checkBreakdown(t, c)
				c.Ladder()
			}
		}
	}
}

func TestQUICIsExplainedAgainFromAKnownFirstByte(t *testing.T) {
	packets, keys := quicCase(t, "mldsa65")
	want := explainQUIC(packets, keys)[0]
	c := explainQUIC(packets[:len(packets)-5], nil)[0] // up to the response, so nothing shows that the client had it
	equal(t, "unclear", c.FirstByteUnclear, true)
	c.KnowFirstByte(want.FirstByte)
	equal(t, "first byte and total", [2]time.Duration{c.FirstByte, c.Breakdown.Total}, [2]time.Duration{want.FirstByte, want.FirstByte})
	equal(t, "cause", c.Breakdown.Largest().Cause, "amplification-limit")
}
