package cliff

import (
	"strings"
	"testing"
)

func TestTheQUICCliffIsTheAmplificationLimit(t *testing.T) {
	inLab(t)
	found, _ := cliffOf(t, "transport: quic\ntls: {pq: {group: X25519MLKEM768, chain: [mldsa44, mldsa44, mldsa44]}}")
	var text strings.Builder
	check(t, found.WriteText(&text))
	const limit, datagram = 3 * 2 * 1200, 1200
	f, excess := found.Flight, found.Excess
	if f.RoundTrips != 2 || f.Amplification != 1 || f.AmplificationBytes != limit || excess == nil || excess.Amplification != limit || max(excess.DatagramBytes-limit, limit-excess.Fits) > datagram {
		t.Fatalf("want a round trip for a limit of %d bytes, and its edge; got\n%s", limit, &text)
	}
	for change, want := range map[string]int{"ecdsa-p256 throughout": 1, "a resumed session": 1, "TCP": 2} {
		if v := remedyNamed(t, found.Remedies, change); v.Flight == nil || v.Flight.RoundTrips != want {
			t.Errorf("want %d round trips with %s; got\n%s", want, change, &text)
		}
	}
	if v := remedyNamed(t, found.Remedies, "a Retry, which lifts the limit"); v.Flight == nil || v.Flight.Amplification != 0 || v.Flight.RoundTrips < 2 || strings.Contains(text.String(), "initcwnd") {
		t.Errorf("want a Retry to cost a round trip in place of the limit, and no initcwnd; got\n%s", &text)
	}
}
