package cliff

import (
	"io"
	"slices"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/internal/sweeptest"
	"github.com/pqlab/pqlab/sweep/preflight"
	"github.com/pqlab/pqlab/sweep/rig"
)

var check = sweeptest.Check

// prepare readies a grid's profile, with new keys.
func prepare(t *testing.T, text string) (grid.Profile, rig.Setup, *preflight.Checks) {
	t.Helper()
	g := sweeptest.Grid(t, "stack: openssl-3.5.0\n"+text)
	profile, err := cliffProfile(g, g.Profiles)
	check(t, err)
	checks, err := preflight.New(g, io.Discard)
	check(t, err)
	t.Cleanup(func() { check(t, checks.Remove()) })
	setup, err := checks.Prepare(t.Context(), &profile)
	check(t, err)
	return profile, setup, checks
}

// setupOf is a profile with keys of its own, to check an answer against.
func setupOf(t *testing.T, text string) rig.Setup {
	t.Helper()
	_, setup, _ := prepare(t, text)
	return setup
}

func inLab(t *testing.T) {
	t.Helper()
	t.Parallel()
	need.Root(t)
	stacktest.OpenSSL(t)
}

func cliffOf(t *testing.T, text string) (*Cliff, rig.Setup) {
	t.Helper()
	g := sweeptest.Grid(t, "stack: openssl-3.5.0\n"+text)
	found, err := Find(t.Context(), g, g.Profiles, io.Discard)
	check(t, err)
	return found, setupOf(t, text)
}

// roughly is enough to tell which segment an edge lies in.
const roughly = 256

// edgesOf finds a cliff to within so many bytes, and measures no remedy.
func edgesOf(t *testing.T, text string, within int) *Cliff {
	t.Helper()
	profile, setup, _ := prepare(t, text)
	measured, err := measureFlight(t.Context(), setup, probeRequests)
	check(t, err)
	found := &Cliff{Flight: measured}
	check(t, found.findEdges(t.Context(), setup, profile.InitCwnd*profile.MTU, within))
	return found
}

// cliffMargin covers a new certificate's serial number, which can be a byte shorter.
const cliffMargin = 4

func wantWaits(t *testing.T, setup rig.Setup, padding, want int) {
	t.Helper()
	var err error
	if padding > 0 {
		setup, err = padded(setup, padding)
		check(t, err)
	}
	got, err := measureFlight(t.Context(), setup, probeRequests)
	check(t, err)
	if got.Waits != want {
		t.Errorf("initcwnd %d and %d bytes of padding give %+v, want %d extra round trips", setup.Lab.InitCwnd, padding, got, want)
	}
}

func TestCliffLeavesALoneCertificateRoom(t *testing.T) {
	inLab(t)
	found, setup := edgesOf(t, "tls: fullpqc", 1), setupOf(t, "tls: fullpqc")
	if found.Flight.RoundTrips != 2 || found.Excess != nil || found.Room == nil || found.Room.Bytes < 1000 || found.Room.Fits > 10*1448 {
		t.Fatalf("got %+v with the room %+v, want 2 round trips and room within ten segments", found, found.Room)
	}
	wantWaits(t, setup, found.Room.Bytes-cliffMargin, 0)
	wantWaits(t, setup, found.Room.Bytes+cliffMargin, 1)
}

func TestCliffIsPassedWithAnIntermediate(t *testing.T) {
	inLab(t)
	found, setup := cliffOf(t, "tls: {long: {group: MLKEM768, chain: [mldsa65, mldsa65, mldsa65]}}")
	if found.Flight.Waits != 1 || found.Flight.RoundTrips != 3 || found.Excess == nil || found.Excess.Approximate {
		t.Fatalf("got %+v with the excess %+v, want one extra round trip, measured from its own leaf", found, found.Excess)
	}
	remedy := func(kind string) *variant {
		return found.Remedies[slices.IndexFunc(found.Remedies, func(v *variant) bool { return v.Kind == kind })]
	}
	for _, kind := range []string{"initcwnd", "chain", "algorithm", "resumption"} {
		if v := remedy(kind); v.Flight == nil || v.Flight.RoundTrips != 2 {
			t.Fatalf("%s gives %+v (%s), want 2 round trips", v.Change, v.Flight, v.Unavailable)
		}
	}
	if v := remedy("compression"); v.Flight != nil || v.Unavailable == "" {
		t.Errorf("a stack with no compression gives %+v", v)
	}

	narrower := setup
	narrower.Lab.InitCwnd = remedy("initcwnd").setup.Lab.InitCwnd - 1
	wantWaits(t, narrower, 0, 1)

	setup, err := shortened(setup, 0)
	check(t, err)
	allowed := found.Flight.Bytes - found.Excess.Bytes - remedy("chain").Flight.Bytes
	wantWaits(t, setup, allowed-cliffMargin, 0)
	wantWaits(t, setup, allowed+cliffMargin, 1)
}
