package negotiated

import (
	"testing"

	"github.com/pqlab/pqlab/archive"
)

func TestAnotherTransportOrRetryIsNamed(t *testing.T) {
	for _, c := range []struct {
		asked, instead string
		untested       bool
		request        archive.Request
	}{
		{"quic", "", false, archive.Request{OK: true, WireTransport: "quic", WireFeatures: "retry"}},
		{"quic", "tcp", true, archive.Request{OK: true, WireTransport: "tcp", Unconfirmed: "transport"}},
		{"quic", "tcp", true, archive.Request{WireTransport: "tcp"}},
		{"tcp", "quic", true, archive.Request{OK: true, WireTransport: "quic", Unconfirmed: "transport"}},
		{"quic", "no retry", true, archive.Request{OK: true, WireTransport: "quic", Unconfirmed: "retry"}},
		{"quic", "retry", false, archive.Request{OK: true, WireTransport: "quic", WireFeatures: "retry", Unconfirmed: "retry"}},
		// An older archive has neither column.
		{"", "", false, archive.Request{OK: true, Group: "X25519MLKEM768"}},
	} {
		profile := archive.Profile{Axes: map[string]string{"transport": c.asked, "group": "X25519MLKEM768"}}
		if got := Count(profile, []archive.Batch{{Requests: []archive.Request{c.request}}}); got.Instead() != c.instead || got.Untested != c.untested {
			t.Errorf("%+v gives %q, untested %v", c, got.Instead(), got.Untested)
		}
	}
}
