package cliff

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/sweep/preflight"
	"github.com/pqlab/pqlab/sweep/rig"
)

const (
	// probesAtOnce is how many values a search tries side by side. More save waiting, and cost CPU.
	probesAtOnce = 2
	// longestFlight stays under the 100 kB that OpenSSL's client accepts as a chain.
	longestFlight = 90_000
)

// probe is a flight as measured with one value of whatever a search varies.
type probe struct {
	value int
	flight
}

// firstChange finds, to within so much, the least value up to limit whose flight is changed,
// given one below it that is not. It looks up to guess first. after is zero if there is none.
func firstChange(ctx context.Context, from probe, guess, limit, within int, vary func(int) (rig.Setup, error), changed func(flight) bool) (before, after probe, err error) {
	before = from
	for {
		top := after.value - 1
		if after.value == 0 {
			top, guess = min(max(guess, before.value+probesAtOnce), limit), 2*guess
		}
		span := top - before.value
		if span <= 0 || after.value != 0 && span < within {
			return before, after, nil
		}
		probes := make([]probe, min(span, probesAtOnce))
		// Under a value that is known to be changed, the last part needs no probe at its top.
		parts := len(probes)
		if after.value != 0 {
			span, parts = span+1, parts+1
		}
		group, ctx := errgroup.WithContext(ctx)
		for i := range probes {
			probes[i].value = before.value + span*(i+1)/parts
			group.Go(func() error {
				setup, err := vary(probes[i].value)
				if err == nil {
					probes[i].flight, err = measureFlight(ctx, setup, probeRequests)
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return before, after, err
		}
		if i := slices.IndexFunc(probes, func(p probe) bool { return changed(p.flight) }); i >= 0 {
			after, probes = probes[i], probes[:i]
		}
		if len(probes) > 0 {
			before = probes[len(probes)-1]
		}
	}
}

// edge is where a growing flight begins to take another round trip.
type edge struct {
	// Bytes is how far the profile's own flight is from Fits.
	Bytes int `json:"bytes"`
	// Fits is the longest flight measured on the near side, and Past the shortest
	// beyond. Past is 0 where even the longest that can be tried fits.
	Fits       int `json:"fits_bytes"`
	Past       int `json:"past_bytes,omitzero"`
	Resolution int `json:"resolution_bytes"`
	// Chain names the chain that was padded.
	Chain string `json:"padded_chain"`
	// Approximate says that it signs with another key, and so may cut the flight into other segments.
	Approximate bool `json:"approximate"`
	// SlowServer says that ACKs came back while the server worked, so that a quicker one has its cliff sooner.
	SlowServer bool `json:"slow_server,omitzero"`
	// ReceiveWindow says that the window which ends here is the client's, not the congestion window.
	ReceiveWindow bool `json:"receive_window,omitzero"`
	// Amplification says that it is QUIC's amplification limit, of so many bytes of UDP payload.
	Amplification int `json:"amplification_limit_bytes,omitzero"`
	// DatagramBytes is the UDP payload of the QUIC flight that fits.
	DatagramBytes int `json:"fits_datagram_bytes,omitzero"`
	// NagleFrom is the shortest flight on the near side that Nagle's algorithm
	// was seen to hold for a round trip, or 0.
	NagleFrom int `json:"nagle_from_bytes,omitzero"`
}

var errOwnChain = endpoint.Unsupported("the server does not send the chain that it is given", "have server_command take its whole chain from {cert}, and its key from {key}")

// padder finds a way to grow a chain that the server goes along with, and measures the least padding.
func padder(ctx context.Context, chain *variant) (pad func(int) (rig.Setup, error), least probe, err error) {
	try := func() error {
		setup, err := pad(leastPadding)
		if err != nil {
			return err
		}
		least.value = leastPadding
		if least.flight, err = measureFlight(ctx, setup, probeRequests); err == nil && least.Bytes < chain.Flight.Bytes+leastPadding/4 {
			return errOwnChain
		}
		return err
	}
	pad = func(bytes int) (rig.Setup, error) { return padded(chain.setup, bytes) }
	first := try()
	if _, refused := preflight.AsObstacle(first); !refused {
		return pad, least, first
	}
	if pad, err = leafPadder(ctx, chain.setup); err == nil {
		err = try()
	}
	if _, refused := preflight.AsObstacle(err); refused {
		err = first
	}
	return pad, least, err
}

// findEdge finds the longest flight with no more than so many waits. It pads the
// first of the chains that is short enough, and returns nil if none is.
func findEdge(ctx context.Context, chains []*variant, waits, windowBytes, within int) (*edge, error) {
	for _, chain := range chains {
		if chain.Flight == nil || chain.Flight.Waits > waits || chain.Flight.Bytes+leastPadding > longestFlight {
			continue
		}
		pad, least, err := padder(ctx, chain)
		if err != nil {
			return nil, fmt.Errorf("with a padded chain: %w", err)
		} else if least.Waits > waits {
			continue
		}
		// Nagle's algorithm spares a flight that ends with a full segment, as the longest to fit does.
		var nagleFrom int
		isPast := func(f flight) bool {
			if f.Waits == waits && f.heldByNagle && (nagleFrom == 0 || f.Bytes < nagleFrom) {
				nagleFrom = f.Bytes
			}
			return f.Waits > waits
		}
		isPast(*chain.Flight)
		isPast(least.flight)
		// Slow start doubles the window each round trip. That only says where to look first.
		guess := windowBytes*(2<<min(waits, 10)-1) - chain.Flight.Bytes
		fits, past, err := firstChange(ctx, least, guess, longestFlight-chain.Flight.Bytes, within, pad, isPast)
		if held := nagleFrom - chain.Flight.Bytes; err == nil && nagleFrom > least.Bytes && least.Waits == waits {
			// The flight meets Nagle's algorithm before it meets the window, so find where.
			_, _, err = firstChange(ctx, least, held, held, within, pad, func(f flight) bool { return isPast(f) || f.heldByNagle })
		}
		if err != nil {
			return nil, fmt.Errorf("with a padded chain: %w", err)
		}
		found := &edge{
			Fits: fits.Bytes, Past: past.Bytes, Chain: chain.Change, Approximate: chain.otherKey, NagleFrom: nagleFrom,
			DatagramBytes: fits.DatagramBytes, SlowServer: fits.slowServer, ReceiveWindow: past.ReceiveWindow > fits.ReceiveWindow,
			Resolution: max(past.Bytes-fits.Bytes, 1) + max(chain.Flight.spread, fits.spread, past.spread),
		}
		if past.Amplification > fits.Amplification {
			found.Amplification = past.AmplificationBytes
		}
		return found, nil
	}
	return nil, nil
}
