// Package archivetest writes seeded synthetic archives for tests. Their
// requests follow a rough model of TCP under loss, and are no measurement.
package archivetest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
)

// Grid describes an archive. An axis left empty takes the paper's values, so
// the zero Grid has 720 profiles of 1,000 requests.
type Grid struct {
	Seed uint64
	// TLS takes any names. Later ones have larger flights.
	Stacks, TLS      []string
	MTUs             []int
	RTTsMS, LossPcts []float64
	Repeats          int
	Requests         int
	// Host defaults to "synthetic".
	Host string
	// TimingOnly leaves out phases, causes and the link's log, as the paper's archive does.
	TimingOnly bool
	// FailAll makes every request time out.
	FailAll bool
	// Measured, if set, stops after so many profiles, as an interrupted sweep does.
	Measured int
}

func or[T any](values []T, fallback ...T) []T {
	if len(values) == 0 {
		return fallback
	}
	return values
}

// Write writes the archive into a temporary folder, and returns that.
func Write(t testing.TB, g Grid) string {
	t.Helper()
	dir := t.TempDir()
	if err := WriteTo(dir, g); err != nil {
		t.Fatal(err)
	}
	return dir
}

// WriteTo writes the archive into dir. The same Grid gives the same records.
func WriteTo(dir string, g Grid) (err error) {
	manifest, conditions := g.plan()
	w, err := archive.Create(dir, manifest)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	run := archive.Run{ID: "synthetic", Started: time.Unix(1.8e9, 0).UTC(), Version: "test", Host: archive.Host{Name: cmp.Or(g.Host, "synthetic")}}
	if err := w.AddRun(run); err != nil {
		return err
	}
	for i, planned := range manifest.Profiles[:min(cmp.Or(g.Measured, len(conditions)), len(conditions))] {
		random := rand.New(rand.NewPCG(g.Seed, uint64(i)))
		batch := archive.Batch{Profile: planned.ID, Run: run.ID, Started: run.Started, Link: planned.Axes["link"]}
		for index := range planned.Requests {
			r := conditions[i].request(random)
			if g.FailAll || r.TTFB.Value > timeoutMS {
				r = archive.Request{Error: "timeout", Cause: "unknown", Drops: r.Drops}
			}
			if g.TimingOnly {
				r = archive.Request{OK: r.OK, Error: r.Error, TTFB: r.TTFB}
			}
			r.Index = index
			batch.Requests = append(batch.Requests, r)
		}
		if err := w.AddBatch(batch, archive.Captures{}); err != nil {
			return err
		}
	}
	return nil
}

func (g Grid) plan() (m archive.Manifest, conditions []condition) {
	m = archive.Manifest{Name: "synthetic", Seed: g.Seed, Axes: []string{"stack", "tls", "mtu", "rtt_ms", "loss_pct", "repeat", "link", "layout", "client"}}
	link, layout := "builtin", "routed"
	if g.TimingOnly {
		link, layout = "netem", "direct"
	}
	for _, stack := range or(g.Stacks, "openssl-3.4.1+oqs", "openssl-3.5.0") {
		for size, tls := range or(g.TLS, "classical", "hybrid", "fullpqc") {
			for _, mtu := range or(g.MTUs, 1500, 1400, 1280) {
				for _, rtt := range or(g.RTTsMS, 0, 20, 50, 100) {
					for _, loss := range or(g.LossPcts, 0, 0.1, 0.5, 1, 2) {
						for repeat := range cmp.Or(g.Repeats, 2) {
							conditions = append(conditions, condition{flightBytes[min(size, len(flightBytes)-1)], mtu, rtt, loss / 100})
							m.Profiles = append(m.Profiles, archive.Profile{
								ID: fmt.Sprintf("p%04d", len(m.Profiles)), Requests: cmp.Or(g.Requests, 1000), Batches: 1,
								Axes: map[string]string{
									"stack": stack, "tls": tls, "mtu": strconv.Itoa(mtu), "rtt_ms": fmt.Sprint(rtt), "loss_pct": fmt.Sprint(loss),
									"repeat": strconv.Itoa(repeat + 1), "link": link, "layout": layout, "client": "s_client",
								},
							})
						}
					}
				}
			}
		}
	}
	return m, conditions
}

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
