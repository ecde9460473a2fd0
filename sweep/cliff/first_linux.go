package cliff

import (
	"cmp"
	"context"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep/preflight"
	"github.com/pqlab/pqlab/sweep/rig"
)

// First finds how far a set-up's flight is from its first cliff, on either side,
// to within a few bytes. Of the path, it leaves out whatever is left to chance.
func First(ctx context.Context, setup rig.Setup) (*archive.Cliff, error) {
	setup.Lab.Link, setup.Lab.Layout, setup.AskAsBrowser = lab.Builtin, lab.Routed, false
	for _, way := range []*lab.Impairment{&setup.Lab.ToServer, &setup.Lab.ToClient} {
		*way = lab.Impairment{Delay: max(way.Delay, leastCliffRTT/2), Rate: way.Rate, Queue: max(way.Queue, losslessQueue)}
	}
	found, err := first(ctx, setup)
	if obstacle, ok := preflight.AsObstacle(err); ok {
		return &archive.Cliff{Unknown: obstacle.Reason}, nil
	}
	return found, err
}

func first(ctx context.Context, setup rig.Setup) (*archive.Cliff, error) {
	own, err := measureUpTo(ctx, setup, probeRequests, 1)
	if err != nil {
		return nil, err
	}
	window := cmp.Or(own.AmplificationBytes, setup.Lab.InitCwnd*setup.Lab.MTU)
	// Only a chain on the near side can be padded up to the cliff. The leaf's own kind of key comes first, as in findEdges.
	for _, algorithms := range [][]string{nil, {"", smallestKey}, {smallestKey}} {
		chain := &variant{Flight: &own, setup: setup, otherKey: len(algorithms) == 1}
		if algorithms != nil {
			if chain.setup, err = shortened(setup, 0); err == nil {
				chain.setup, err = reissued(ctx, chain.setup, algorithms...)
			}
			if chain.Flight = nil; err == nil {
				err = measureVariants(ctx, []*variant{chain})
			}
		}
		if chain.excuse(err) != nil {
			return nil, err
		}
		switch e, err := findEdge(ctx, []*variant{chain}, 0, window, quicResolution); {
		case err != nil:
			return nil, err
		case e == nil:
		case own.Waits > 0:
			return &archive.Cliff{Room: archive.Known(min(e.Fits-own.Bytes, -1)), Approximate: e.Approximate || e.SlowServer}, nil
		default:
			return &archive.Cliff{Room: archive.Known(max(e.Fits-own.Bytes, 0)), Approximate: e.Approximate || e.SlowServer || e.Past == 0}, nil
		}
	}
	return &archive.Cliff{Unknown: "even the shortest chain is past the cliff"}, nil
}
