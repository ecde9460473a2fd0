package capture_test

import (
	"testing"
	"time"
)

func TestFastOpenSavesARoundTripOnlyIfAccepted(t *testing.T) {
	const rtt = 20 * time.Millisecond
	hello := record(22, clientHello("example.test"))
	for name, test := range map[string]struct{ inSYN, accepted, roundTrips int }{
		"accepted": {len(hello), len(hello), 2}, "refused": {len(hello), 0, 3}, "half of the hello fits": {40, 40, 3},
	} {
		talk := &talk{first: [2]uint32{1, 2}}
		talk.put(client, syn, -1, hello[:test.inSYN])
		talk.sent[client] = test.accepted
		talk.wait(rtt).put(server, syn|ack, -1, nil)
		if talk.say(client, hello[test.accepted:]); test.accepted < len(hello) {
			talk.wait(rtt)
		}
		talk.say(server, append(record(22, serverHello()), sealed(23, 420, 90, 53)...))
		talk.say(client, sealed(53), sealed(40))
		talk.wait(rtt).say(server, sealed(200))
		c := talk.only(t)
		equal(t, name, []int{c.Breakdown.RoundTrips, int(c.FirstByte / rtt), int(c.Breakdown.Network.Round(rtt) / rtt), len(c.Breakdown.Waits)},
			[]int{test.roundTrips, test.roundTrips, test.roundTrips, 0})
	}
}
