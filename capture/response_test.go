package capture_test

import (
	"os"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
)

const ms = time.Millisecond

// secured is a TLS 1.3 handshake without keys, whose client offers h2 and can use a ticket.
func secured() *talk {
	hello := append([]byte{1}, sized(3, []byte{3, 3}, make([]byte, 33), sized(2, []byte{0x13, 1}), []byte{1, 0}, sized(2,
		extension(16, sized(2, sized(1, []byte("h2")), sized(1, []byte("http/1.1")))),
		extension(45, []byte{1, 1}), extension(51, sized(2, hybridShare))))...)
	t := connect(1, 2)
	t.say(client, record(22, hello))
	t.wait(20*ms).say(server, append(record(22, serverHello()), sealed(23, 420, 90, 53)...))
	t.say(client, sealed(53))
	return t
}

// The sizes are those of real programs' records.
func TestFirstByteWithoutKeys(t *testing.T) {
	type step struct {
		after   time.Duration
		side    int
		lengths []int
	}
	const none, unclear = -1, -2
	for name, c := range map[string]struct {
		steps []step
		// response is the step that starts it.
		response int
		cause    string
	}{
		"curl and node over HTTP/2": {[]step{
			{0, client, []int{81, 56}}, {20 * ms, server, []int{282, 282, 26, 26}}, {0, client, []int{26}}, {800 * ms, server, []int{72, 26}},
		}, 3, capture.CauseServerBusy},
		"a request in the preface's record": {[]step{
			{0, client, []int{74}}, {20 * ms, server, []int{282, 282, 35}}, {0, client, []int{26}}, {800 * ms, server, []int{72, 26}}, {0, client, []int{34}},
		}, 3, capture.CauseServerBusy},
		"one ticket, SETTINGS and a PING": {[]step{
			{0, client, []int{81, 56}}, {20 * ms, server, []int{900, 57, 26}}, {0, client, []int{26}}, {100 * ms, server, []int{34}}, {700 * ms, server, []int{120}},
		}, 4, capture.CauseServerBusy},
		"HTTP/2 that never answers": {[]step{
			{0, client, []int{81, 56}}, {20 * ms, server, []int{282, 282, 57, 26}}, {0, client, []int{26}}, {5000 * ms, client, []int{19}},
		}, none, capture.CauseUnknown}, // a stall: silent, or its one segment lost
		"HTTP/2 with no request": {[]step{
			{0, client, []int{81}}, {20 * ms, server, []int{282, 282, 57, 26}}, {0, client, []int{26}}, {5000 * ms, client, []int{19}},
		}, none, capture.CauseNone},
		"100 Continue": {[]step{
			{0, client, []int{200}}, {20 * ms, server, []int{250, 250, 42}}, {0, client, []int{900}}, {800 * ms, server, []int{150}},
		}, 3, capture.CauseServerBusy},
		"no ticket, and a client that is content": {[]step{
			{0, client, []int{200}}, {20 * ms, server, []int{700}}, {ms, client, []int{19}},
		}, 1, capture.CauseNone},
		"a ticket, or headers":       {[]step{{0, client, []int{95}}, {20 * ms, server, []int{1003}}, {800 * ms, server, []int{109}}}, unclear, ""},
		"early hints, or headers":    {[]step{{0, client, []int{95}}, {20 * ms, server, []int{250, 250, 74}}, {800 * ms, server, []int{128}}}, unclear, ""},
		"a ticket, and then nothing": {[]step{{0, client, []int{95}}, {20 * ms, server, []int{1003}}, {5000 * ms, client, []int{19}}}, unclear, ""},
	} {
		talk := secured()
		var want, last time.Duration
		for i, s := range c.steps {
			if last = talk.wait(s.after).now; i == c.response {
				want = last
			}
			talk.say(s.side, sealed(s.lengths...))
		}
		got := talk.only(t)
		equal(t, name, []any{got.FirstByte, got.FirstByteUnclear, got.Status}, []any{want, c.response == unclear, 0})
		if c.response != unclear {
			equal(t, name, got.Breakdown.Largest().Cause, c.cause)
		} else if c.steps[len(c.steps)-1].side == server {
			got.KnowFirstByte(last)
			equal(t, name+", once told", []any{got.FirstByte, got.FirstByteUnclear, got.Breakdown.Largest().Cause}, []any{last, false, capture.CauseServerBusy})
		}
	}
}

// Each server takes 800 ms over a round trip of 50 ms.
func TestASlowServerIsSlowInRealCaptures(t *testing.T) {
	for name, want := range map[string]struct{ status, roundTrips int }{
		"http2-slow": {200, 3}, "http2-slow-no-keys": {0, 3}, "one-ticket": {200, 4}, "one-ticket-no-keys": {},
	} {
		file, err := os.ReadFile("testdata/" + name + ".pcapng")
		if err != nil {
			t.Fatal(err)
		}
		connections, _ := analyseFile(t, file, nil)
		equal(t, name+": connections", len(connections), 6)
		for _, c := range connections {
			checkBreakdown(t, c)
			if want.roundTrips == 0 {
				equal(t, name, []any{c.FirstByte, c.FirstByteUnclear}, []any{time.Duration(0), true})
				continue
			}
			equal(t, name, []any{c.FirstByte.Round(200 * ms), c.Status, c.Breakdown.RoundTrips, c.Breakdown.Largest().Cause},
				[]any{time.Second, want.status, want.roundTrips, capture.CauseServerBusy})
		}
	}
}
