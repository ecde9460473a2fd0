package archivetest

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
)

const timeoutMS = 5000

// flightBytes are the server's flights in the paper's three configurations.
var flightBytes = []int{1305, 2393, 10143}

type condition struct {
	flight, mtu int
	rtt, loss   float64
}

// request loses each packet by chance, and adds up what each loss costs.
func (c condition) request(random *rand.Rand) archive.Request {
	r := archive.Request{OK: true, Cause: capture.CauseNone, TapMissed: archive.Known(0), WireRTT: millis(c.rtt + 0.1)}
	packets, largest := 0, 0.0
	send := func(wait archive.Wait, retransmissions *archive.Optional[int]) (waited float64) {
		name := wait.Packet
		retransmissions.Known = true
		for attempt := 1; attempt < 6; attempt++ {
			if packets++; random.Float64() >= c.loss {
				break
			}
			if attempt > 1 {
				wait.Packet, wait.Cost = fmt.Sprintf("%s@%d", name, attempt), 2*wait.Cost
			}
			r.Waits, r.Drops = append(r.Waits, wait), append(r.Drops, archive.Drop{Packet: wait.Packet, Reason: "loss"})
			if wait.Cost > largest {
				largest, r.Cause = wait.Cost, wait.Cause
			}
			retransmissions.Value++
			waited += wait.Cost
		}
		return waited
	}
	opening := func(cause, packet string) archive.Wait {
		return archive.Wait{Cause: cause, Packet: packet, Cost: float64(1005 + random.IntN(30)), Recovery: capture.RecoveryTimeout}
	}
	last := func(cause, packet, message string) archive.Wait {
		return archive.Wait{Cause: cause, Packet: packet, Message: message, Cost: 205 + 1.5*c.rtt, Recovery: capture.RecoveryTailLossProbe}
	}
	client, server, segments := &r.ClientRetransmissions, &r.ServerRetransmissions, c.flight/(c.mtu-52)+1
	connect := c.rtt + send(opening(capture.CauseSYNLost, "syn"), client) + send(opening(capture.CauseSYNACKLost, "synack"), server)
	handshake := c.rtt + 1 + float64(c.flight)/5000 + send(last(capture.CauseClientDataLost, "client-data:1", "ClientHello"), client)
	for i := 1; i < segments; i++ {
		handshake += send(archive.Wait{Cause: capture.CauseServerDataLost, Packet: fmt.Sprint("server-data:", i),
			Message: "Certificate", Cost: c.rtt + 2, Recovery: capture.RecoveryFastRetransmit}, server)
	}
	handshake += send(last(capture.CauseServerDataLost, fmt.Sprint("server-data:", segments), "Finished"), server)
	response := c.rtt + 0.5 + send(last(capture.CauseClientDataLost, "client-data:2", "ApplicationData"), client)

	r.Startup, r.Connect, r.Handshake, r.Response = millis(9*math.Exp(0.1*random.NormFloat64())), millis(connect), millis(handshake), millis(response)
	r.TTFB = millis(r.Startup.Value + r.Connect.Value + r.Handshake.Value + r.Response.Value)
	r.Total = millis(r.TTFB.Value + 1)
	r.ServerPayloadSegments, r.ClientPayloadSegments = archive.Known(segments+3+server.Value), archive.Known(3+client.Value)
	r.ServerFlightBytes, r.LinkPackets, r.LinkDrops = archive.Known(c.flight), archive.Known(packets), archive.Known(len(r.Drops))
	return r
}

func millis(ms float64) archive.Optional[float64] { return archive.Known(math.Round(ms*1000) / 1000) }
