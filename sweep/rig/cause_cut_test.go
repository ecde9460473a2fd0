//go:build linux

package rig

import (
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
)

func TestATimeoutSaysWhatTheResponseWasDoing(t *testing.T) {
	const s = time.Second
	ticket := &capture.TLS{Records: []capture.Record{{At: 2 * s}}}
	for _, c := range []struct {
		firstByte, lastData time.Duration
		want                string
	}{
		{3 * s, 9 * s, "the response was still arriving"},
		{0, 9 * s, "the response was still arriving"},
		{3 * s, 3 * s, "the response began, and then no more of it came"},
		{0, 2 * s, ""},
	} {
		connection := &capture.Connection{RTT: s / 2, Secured: s, FirstByte: c.firstByte, LastData: c.lastData, TLS: ticket}
		if got := cutShort(connection, 10*s); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
