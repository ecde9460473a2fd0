// Package cliff measures how many bytes a handshake is from another round trip, and what each remedy buys.
package cliff

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pqlab/pqlab/internal/words"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/pki"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/preflight"
	"github.com/pqlab/pqlab/sweep/rig"
)

const (
	usualCliffRTT = 50 * time.Millisecond
	// On a shorter path, ACKs come back while the server is still signing.
	leastCliffRTT = 20 * time.Millisecond
	// losslessQueue holds the longest flight at the least MTU.
	losslessQueue = 200
	// variantsAtOnce is few, because their times are shown.
	variantsAtOnce = 3
	mostInitCwnd   = 1000
	smallestKey    = "ecdsa-p256"
)

// Cliff is how near a profile's handshake is to another round trip, and what would move it.
type Cliff struct {
	Profile string            `json:"profile"`
	Axes    map[string]string `json:"axes"`
	Flight  flight            `json:"flight"`
	// Room is the next cliff, and Excess the last that the flight has passed.
	// Either is nil where there is none, or no chain is short enough to find it.
	Room     *edge      `json:"room"`
	Excess   *edge      `json:"excess"`
	Remedies []*variant `json:"remedies"`
}

// variant is the profile with one thing changed. It has a Flight, or is Unavailable for a reason.
type variant struct {
	Kind        string  `json:"kind"`
	Change      string  `json:"change"`
	Flight      *flight `json:"flight,omitempty"`
	Unavailable string  `json:"unavailable,omitempty"`

	setup rig.Setup
	// otherKey says that the leaf's algorithm is not the profile's.
	otherKey bool
}

// cliffProfile is the one profile as a fresh handshake on a path that leaves nothing to chance.
func cliffProfile(g *grid.Grid, selected []grid.Profile) (grid.Profile, error) {
	var profiles []grid.Profile
	for _, profile := range selected {
		profile.RTT = cmp.Or(profile.RTT, usualCliffRTT)
		profile.Jitter, profile.Reorder = 0, 0
		if profile.Bandwidth > 0 {
			profile.Queue = max(profile.Queue, losslessQueue)
		}
		profile.Session, profile.ResumedShare = endpoint.Fresh, 1
		profile = profile.ForMap(profile.Client)
		if !slices.ContainsFunc(profiles, func(other grid.Profile) bool { return other.ID == profile.ID }) {
			profiles = append(profiles, profile)
		}
	}
	if len(profiles) > 1 {
		var differing []string
		first := profiles[0].Columns()
		for _, profile := range profiles[1:] {
			for column, value := range profile.Columns() {
				if value != first[column] {
					differing = append(differing, column)
				}
			}
		}
		slices.Sort(differing)
		return grid.Profile{}, &grid.Error{Source: g.Name, Message: fmt.Sprintf(
			"a cliff is one profile's, and these %d differ in %s; give one value of each, or choose with --only AXIS=VALUE", len(profiles), strings.Join(slices.Compact(differing), ", "))}
	}
	if rtt := profiles[0].RTT; rtt < leastCliffRTT {
		return grid.Profile{}, &grid.Error{Source: g.Name, Message: fmt.Sprintf("a round trip of %v is too short to tell from the server's own work; give --rtt %v or more", rtt, leastCliffRTT)}
	}
	return profiles[0], nil
}

// Find measures the cliff of the one profile that is selected of a grid. Progress goes to log.
func Find(ctx context.Context, g *grid.Grid, selected []grid.Profile, log io.Writer) (_ *Cliff, err error) {
	profile, err := cliffProfile(g, selected)
	if err != nil {
		return nil, err
	}
	if err := lab.CheckPrivilege(); err != nil {
		return nil, err
	}
	checks, err := preflight.New(g, log)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, checks.Remove()) }()
	setup, err := checks.Prepare(ctx, &profile)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(log, "measuring %s and its remedies\n", profile)
	c := &Cliff{Profile: profile.String(), Axes: profile.Columns()}
	if c.Flight, err = measureFlight(ctx, setup, tableRequests); err != nil {
		return nil, err
	}
	if c.Remedies, err = remediesFor(ctx, profile, c.Flight, setup, checks); err != nil {
		return nil, err
	}
	windowBytes, within := profile.InitCwnd*profile.MTU, 1
	if setup.Endpoint.QUIC {
		windowBytes, within = cmp.Or(c.Flight.AmplificationBytes, windowBytes), quicResolution
	} else {
		window, err := largerWindow(ctx, setup, probe{profile.InitCwnd, c.Flight})
		if err != nil {
			return nil, err
		}
		c.Remedies = slices.Insert(c.Remedies, 0, window)
	}
	if err := measureVariants(ctx, c.Remedies); err != nil {
		return nil, err
	}
	fmt.Fprintln(log, "padding the chain to find the cliff")
	if err := c.findEdges(ctx, setup, windowBytes, within); err != nil {
		return nil, err
	}
	return c, nil
}

// findEdges looks for the cliffs on both sides of the flight, to within so many bytes.
func (c *Cliff) findEdges(ctx context.Context, setup rig.Setup, windowBytes, within int) error {
	// The nearer a chain is to the profile's own, the more alike their segments are.
	chains := []*variant{{Change: "as given", Flight: &c.Flight, setup: setup}}
	ofKind := func(kind string) []*variant {
		return slices.DeleteFunc(slices.Clone(c.Remedies), func(v *variant) bool { return v.Kind != kind })
	}
	chains = append(chains, ofKind("chain")...)
	if shortest := chains[len(chains)-1]; c.Flight.Waits > 0 && (shortest.Flight == nil || shortest.Flight.Waits >= c.Flight.Waits) {
		// With its own kind of key, the leaf's signature in the handshake keeps its length.
		lighter := &variant{Change: "the leaf's algorithm under " + smallestKey}
		var err error
		lighter.setup, err = reissued(ctx, shortest.setup, "", smallestKey)
		if chains = append(chains, lighter); lighter.excuse(err) != nil {
			return err
		}
		if err := measureVariants(ctx, []*variant{lighter}); err != nil {
			return err
		}
	}
	chains = append(chains, ofKind("algorithm")...)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if c.Room, err = findEdge(ctx, chains, c.Flight.Waits, windowBytes, within); c.Room != nil {
			c.Room.measureFrom(c.Room.Fits-c.Flight.Bytes, 0)
		}
		return err
	})
	if c.Flight.Waits > 0 {
		group.Go(func() (err error) {
			if c.Excess, err = findEdge(ctx, chains, c.Flight.Waits-1, windowBytes, within); c.Excess != nil {
				c.Excess.measureFrom(c.Flight.Bytes-c.Excess.Fits, 1)
			}
			return err
		})
	}
	return group.Wait()
}

// measureFrom sets the distance to the profile's flight. Where another chain put
// the cliff on the wrong side of that flight, the resolution owns up to it.
func (e *edge) measureFrom(distance, least int) {
	e.Bytes = max(distance, least)
	e.Resolution += e.Bytes - distance
}

// largerWindow finds the least initial window that holds the whole flight. Where
// the present one does, it doubles that.
func largerWindow(ctx context.Context, setup rig.Setup, now probe) (*variant, error) {
	withWindow := func(segments int) (rig.Setup, error) {
		wider := setup
		wider.Lab.InitCwnd = segments
		return wider, nil
	}
	segments, note := min(2*now.value, mostInitCwnd), ""
	if now.Waits > 0 {
		limit := min(2*max(now.Segments, now.value), mostInitCwnd)
		_, enough, err := firstChange(ctx, now, now.Segments+2, limit, 1, withWindow, func(f flight) bool { return f.Waits == 0 })
		if err != nil {
			return nil, err
		}
		if segments, note = enough.value, ", the least that is enough"; segments == 0 {
			segments, note = limit, ", still not enough"
		}
	}
	wider, err := withWindow(segments)
	return &variant{Kind: "initcwnd", Change: fmt.Sprintf("initcwnd %d%s", segments, note), setup: wider}, err
}

// remediesFor prepares the shorter chains, the other algorithms, compression, resumption and QUIC's own.
func remediesFor(ctx context.Context, profile grid.Profile, now flight, setup rig.Setup, checks *preflight.Checks) (remedies []*variant, err error) {
	chain, err := setup.Endpoint.Credentials.Chain()
	if err != nil {
		return nil, err
	}
	sent := chain.Sent[1:]
	for keep := len(sent) - 1; keep >= 0; keep-- {
		shorter := &variant{Kind: "chain", Change: fmt.Sprintf("%d of %s", keep, words.Count(len(sent), "intermediate"))}
		if keep == 0 {
			shorter.Change = "no intermediates"
		}
		if shorter.setup, err = shortened(setup, keep); err != nil {
			return nil, err
		}
		remedies = append(remedies, shorter)
	}
	if len(sent) == 0 {
		remedies = append(remedies, &variant{Kind: "chain", Change: "a shorter chain", Unavailable: "the server sends only its leaf"})
	}
	add := func(v variant, changed grid.Profile) {
		var failure error
		if v.Unavailable == "" {
			v.setup, failure = checks.Prepare(ctx, &changed)
		}
		err = cmp.Or(err, v.excuse(failure))
		remedies = append(remedies, &v)
	}

	for _, algorithm := range []string{"mldsa65", "mldsa44", smallestKey} {
		other := variant{Kind: "algorithm", Change: algorithm + " throughout", otherKey: algorithm != pki.KeyAlgorithm(chain.Sent[0])}
		changed := profile
		if changed.Chain = slices.Repeat([]string{algorithm}, len(profile.Chain)); profile.Files != (grid.Files{}) || profile.Reissue != nil {
			var failure error
			other.setup, failure = reissued(ctx, setup, algorithm)
			err = cmp.Or(err, other.excuse(failure))
			remedies = append(remedies, &other)
		} else if !slices.Equal(changed.Chain, profile.Chain) {
			// pqlab's own chains differ only in their keys, and under mutual the client's changes too.
			add(other, changed)
		}
	}

	compression, compressed := variant{Kind: "compression", Change: "certificate compression"}, profile
	if compressed.Compression = true; profile.Compression {
		compression.Unavailable = "the profile already has it"
	}
	add(compression, compressed)

	resumption, resumed := variant{Kind: "resumption", Change: "a resumed session"}, profile
	if resumed.Session, resumed.Client = endpoint.Resumed, "persistent"; profile.ClientCommand != nil {
		resumption.Unavailable = "a client_command starts afresh for each request, and so holds no ticket"
	}
	add(resumption, resumed)
	if setup.Endpoint.QUIC {
		for _, c := range quicChanges(profile, now) {
			add(c.variant, c.profile)
		}
	}
	return remedies, err
}

// excuse notes an error that only rules the variant out, and returns any other.
func (v *variant) excuse(err error) error {
	if blocked, ok := preflight.AsObstacle(err); ok {
		v.Unavailable = blocked.Error()
		return nil
	}
	return err
}

// checkChain makes sure that a server with certificates of its own does not pass them off as the remedy.
func (v *variant) checkChain(measured flight) error {
	if v.Kind != "chain" && v.Kind != "algorithm" {
		return nil
	}
	given, err := v.setup.Endpoint.Credentials.Chain()
	if err != nil {
		return err
	}
	if v.Kind == "algorithm" {
		given.Sent = append(given.Sent, given.Trusted...)
	}
	for _, seen := range measured.chain {
		if !slices.ContainsFunc(given.Sent, func(c *x509.Certificate) bool { return len(c.Raw) == seen.Bytes }) {
			return errOwnChain
		}
	}
	return nil
}

func measureVariants(ctx context.Context, variants []*variant) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(variantsAtOnce)
	for _, v := range variants {
		if v.Unavailable != "" {
			continue
		}
		group.Go(func() error {
			measured, err := measureFlight(ctx, v.setup, tableRequests)
			if err == nil {
				err = v.checkChain(measured)
			}
			if err == nil {
				v.Flight = &measured
			}
			return v.excuse(err)
		})
	}
	return group.Wait()
}
