package cliff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/sweep/preflight"
	"github.com/pqlab/pqlab/sweep/rig"
)

// flight is what the packets show of a handshake, or the median of several.
type flight struct {
	// RoundTrips runs from the first packet to the end of the handshake.
	RoundTrips int `json:"handshake_round_trips"`
	// Waits counts the round trips that the server's flight spent behind a full window, or QUIC's amplification limit.
	Waits       int     `json:"extra_round_trips"`
	Bytes       int     `json:"flight_bytes"`
	Segments    int     `json:"segments"`
	HandshakeMS float64 `json:"handshake_ms"`
	// FirstByteMS is 0 where no response was asked for, or none could be told apart.
	FirstByteMS float64 `json:"first_byte_ms,omitzero"`
	Requests    int     `json:"requests"`
	// ReceiveWindow counts those of Waits in which the full window was the client's.
	ReceiveWindow int `json:"receive_window_round_trips"`
	// PathMTU counts the round trips that learning the path's MTU took. ServerNagle and
	// ClientNagle count those that each end's Nagle algorithm took. All run to the first byte.
	PathMTU     int `json:"path_mtu_round_trips"`
	ServerNagle int `json:"server_nagle_round_trips"`
	ClientNagle int `json:"client_nagle_round_trips"`
	// Amplification counts those of Waits that were for QUIC's limit, which is AmplificationBytes of UDP payload.
	Amplification      int `json:"amplification_round_trips,omitzero"`
	AmplificationBytes int `json:"amplification_limit_bytes,omitzero"`
	// DatagramBytes is the UDP payload that a QUIC server sent, up to the end of its flight.
	DatagramBytes int `json:"datagram_bytes,omitzero"`
	// heldByNagle says that one of the server's came within its flight.
	heldByNagle bool
	// slowServer says that the server was still writing its flight when ACKs began to open the window.
	slowServer bool
	// chain is empty where no keys opened the handshake.
	chain []capture.Certificate
	// spread is how far the flight's length varied, as ECDSA signatures make it.
	spread int
}

const (
	// A search needs only a verdict, and a table a median too.
	probeRequests, tableRequests = 2, 5
	// mostRequests bounds the tries to get handshakes that agree.
	mostRequests = 11
)

// measureFlight makes at least so many requests, and goes on until one count of
// waits is two ahead of all others, so that a stalled process cannot move a cliff.
func measureFlight(ctx context.Context, setup rig.Setup, requests int) (flight, error) {
	return measureUpTo(ctx, setup, requests, math.MaxInt)
}

// measureUpTo takes any more waits than mostWaits for that many.
func measureUpTo(ctx context.Context, setup rig.Setup, requests, mostWaits int) (_ flight, err error) {
	bench, err := rig.Open(ctx, setup)
	if err != nil {
		return flight{}, notStarted(setup, err)
	}
	defer func() { err = errors.Join(err, bench.Close()) }()
	byWaits := map[int][]flight{}
	// A user's server may be so slow at first that ACKs open its window while it works. Request 0 warms it.
	for made := 1 - min(len(setup.ServerCommand), 1); made <= mostRequests; made++ {
		result, err := bench.Request(ctx, lab.Trial{})
		if err != nil {
			return flight{}, notStarted(setup, err)
		}
		seen, err := flightOf(result, setup.Lab)
		if err != nil {
			return flight{}, err
		} else if made == 0 {
			continue
		}
		seen.Waits = min(seen.Waits, mostWaits)
		byWaits[seen.Waits] = append(byWaits[seen.Waits], seen)
		if alike := byWaits[seen.Waits]; len(alike) >= max(requests, made-len(alike)+2) {
			return medianFlight(alike), nil
		}
	}
	return flight{}, endpoint.Unsupported("like handshakes took different numbers of round trips", "try again on a quieter machine, or with a longer --rtt")
}

// notStarted makes an obstacle of a server's refusal to start, and leaves any other error alone.
func notStarted(setup rig.Setup, err error) error {
	refusal, ok := errors.AsType[*rig.StartError](err)
	switch {
	case !ok:
		return err
	case setup.ServerCommand != nil:
		return endpoint.Unsupported(refusal.Summary(), "it starts with the chain as given, so it may lack what was changed")
	}
	return endpoint.Unsupported(refusal.Error(), preflight.TryDoctor)
}

func isBlackHole(wait capture.Wait) bool { return wait.Cause == capture.CauseMTUBlackHole }

func flightOf(result *rig.Result, path lab.Config) (flight, error) {
	const seeRun = "`pqlab run` shows its packets"
	record, c := &result.Record, result.Connection
	switch {
	case result.Link.Blocked > 0 && !record.OK && c != nil && c.QUIC != nil:
		return flight{}, endpoint.Unsupported("the path stops the handshake's datagrams", seeRun)
	case result.Link.Blocked > 0 && (!record.OK || c != nil && slices.ContainsFunc(c.Breakdown.Waits, isBlackHole)):
		// Timeouts then shrink the window.
		return flight{}, endpoint.Unsupported("the path drops packets that are too large for it in silence, which hides the cliff", "give --clamp true, or an --mtu that the path carries")
	case !record.OK:
		return flight{}, endpoint.Unsupported("a request failed without any loss: "+cmp.Or(record.Diagnosis, record.Error), seeRun)
	case record.Unconfirmed != "":
		return flight{}, endpoint.Unsupported(fmt.Sprintf("the packets do not show all that was asked for (%s): the handshake was %s with %s", record.Unconfirmed, record.Version, record.Group), seeRun)
	case c == nil || c.TLS == nil || c.Secured == 0 || c.TLS.ServerFlightBytes == 0:
		return flight{}, endpoint.Unsupported("the packets show no whole TLS handshake", seeRun)
	}
	f := flight{RoundTrips: 1, Bytes: c.TLS.ServerFlightBytes, HandshakeMS: rig.Millis(c.Secured).Value, FirstByteMS: rig.Millis(c.FirstByte).Value, chain: c.TLS.Chain}
	if c.QUIC != nil {
		f.countDatagrams(c)
	} else {
		f.countSegments(c, path)
	}
	if f.Segments == 0 {
		return flight{}, endpoint.Unsupported("the capture missed the server's flight", "try again on a quieter machine")
	}
	return f, nil
}

// countSegments finds the flight's TCP segments, and the waits among them.
func (f *flight) countSegments(c *capture.Connection, path lab.Config) {
	f.RoundTrips++ // for the SYN
	if c.TLS.HRR {
		f.RoundTrips++
	}
	var start int64
	if i := slices.IndexFunc(c.TLS.Messages, func(m capture.Message) bool { return m.Name == "ServerHello" }); i >= 0 {
		start = c.TLS.Messages[i].Start
	}
	// After ICMP, Linux sends some segments again that have arrived.
	arrived := map[int64]bool{}
	segments := slices.DeleteFunc(c.Ladder(), func(s capture.Segment) bool {
		if s.FromClient || s.Lost || s.Length == 0 || s.Offset+int64(s.Length) <= start || s.Offset >= start+int64(f.Bytes) || arrived[s.Offset] {
			return true
		}
		arrived[s.Offset] = true
		return false
	})
	if f.Segments = len(segments); f.Segments > 0 {
		f.countWaits(c, segments, path)
	}
}

// countWaits sorts out the round trips that a connection spent waiting, given its flight's segments.
func (f *flight) countWaits(c *capture.Connection, segments []capture.Segment, path lab.Config) {
	first, last := segments[0], segments[len(segments)-1]
	knowsMTU := false
	for _, wait := range c.Breakdown.Waits {
		if wait.Start < c.Secured {
			f.RoundTrips += wait.RoundTrips
		}
		// The client's hello and its own chain can be held too, and so can the response.
		inFlight := !wait.FromClient && first.At <= wait.Start && wait.Start < max(last.At, last.Arrived)
		cause := wait.Cause
		switch {
		case !inFlight:
		case cause == capture.CauseServerBusy:
			f.slowServer = f.slowServer || wait.Cost > c.Established/2
		case cause == capture.CausePathMTU && knowsMTU:
			cause = capture.CauseCongestionWindow // what is still to be sent again waits only for that
		case cause == capture.CausePathMTU:
			knowsMTU = true
		case !knowsMTU && (cause == capture.CauseCongestionWindow || cause == capture.CauseDelayedACK):
			cause = windowOrNagle(c, segments, wait, path)
		}
		switch {
		case wait.RoundTrips == 0:
		case cause == capture.CausePathMTU:
			f.PathMTU += wait.RoundTrips
		case cause == capture.CauseDelayedACK && wait.FromClient:
			f.ClientNagle += wait.RoundTrips
		case cause == capture.CauseDelayedACK:
			f.ServerNagle += wait.RoundTrips
			// Only bytes written after an earlier wait can be held again.
			f.slowServer = f.slowServer || inFlight && (f.heldByNagle || f.Waits > 0)
			f.heldByNagle = f.heldByNagle || inFlight
		case cause == capture.CauseCongestionWindow && inFlight:
			f.Waits += wait.RoundTrips
		case cause == capture.CauseReceiveWindow && inFlight:
			f.Waits += wait.RoundTrips
			f.ReceiveWindow += wait.RoundTrips
		}
	}
}

// windowOrNagle settles the cause of a wait for an ACK by the initial window, which
// a capture must guess and the lab knows. Without loss, the window is never smaller.
func windowOrNagle(c *capture.Connection, segments []capture.Segment, wait capture.Wait, path lab.Config) string {
	held := slices.IndexFunc(segments, func(s capture.Segment) bool { return s.Arrived > wait.Start+wait.Cost-time.Millisecond/2 })
	if held < 0 {
		return wait.Cause
	}
	// ACKs come in a burst, so look just ahead of the one that let the segment go.
	var acked int64
	for _, s := range c.Ladder() {
		if s.FromClient && s.Arrived > 0 && s.Arrived < segments[held].At-c.Established/10 {
			acked = max(acked, s.Acked)
		}
	}
	unacked := slices.DeleteFunc(slices.Clone(segments[:held]), func(s capture.Segment) bool { return s.Offset < acked })
	switch {
	case len(unacked) == held && held >= path.InitCwnd:
		return capture.CauseCongestionWindow
	case len(unacked) < path.InitCwnd && segments[held].Length < slices.MaxFunc(segments, func(a, b capture.Segment) int { return a.Length - b.Length }).Length:
		return capture.CauseDelayedACK
	}
	return wait.Cause
}

func medianFlight(flights []flight) flight {
	byBytes := func(a, b flight) int { return a.Bytes - b.Bytes }
	return flight{
		RoundTrips:         medianBy(flights, func(f flight) int { return f.RoundTrips }),
		Waits:              flights[0].Waits,
		Bytes:              medianBy(flights, func(f flight) int { return f.Bytes }),
		Segments:           medianBy(flights, func(f flight) int { return f.Segments }),
		HandshakeMS:        medianBy(flights, func(f flight) float64 { return f.HandshakeMS }),
		FirstByteMS:        medianBy(flights, func(f flight) float64 { return f.FirstByteMS }),
		ReceiveWindow:      medianBy(flights, func(f flight) int { return f.ReceiveWindow }),
		Amplification:      medianBy(flights, func(f flight) int { return f.Amplification }),
		AmplificationBytes: medianBy(flights, func(f flight) int { return f.AmplificationBytes }),
		DatagramBytes:      medianBy(flights, func(f flight) int { return f.DatagramBytes }),
		slowServer:         slices.ContainsFunc(flights, func(f flight) bool { return f.slowServer }),
		chain:              flights[0].chain,
		Requests:           len(flights),
		PathMTU:            medianBy(flights, func(f flight) int { return f.PathMTU }),
		ServerNagle:        medianBy(flights, func(f flight) int { return f.ServerNagle }),
		ClientNagle:        medianBy(flights, func(f flight) int { return f.ClientNagle }),
		heldByNagle:        2*len(slices.DeleteFunc(slices.Clone(flights), func(f flight) bool { return f.heldByNagle })) < len(flights),
		spread:             slices.MaxFunc(flights, byBytes).Bytes - slices.MinFunc(flights, byBytes).Bytes,
	}
}

func medianBy[T cmp.Ordered](flights []flight, value func(flight) T) T {
	values := make([]T, len(flights))
	for i, f := range flights {
		values[i] = value(f)
	}
	slices.Sort(values)
	return values[len(values)/2]
}
