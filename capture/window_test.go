package capture_test

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
)

// A request of several writes leaves a client under a random window, receive
// window and Nagle setting. The tap is at the client, and nothing is lost.
func TestRoundTripsEqualTimeOverRTT(t *testing.T) {
	const mss, rtt = 1460, 20 * time.Millisecond
	random := rand.New(rand.NewPCG(1, 2))
	seen := map[string]int{}
	for trial := range 300 {
		window, receiveWindow, nagle := 2+random.IntN(12), []int{4, 7, 44}[random.IntN(3)]*mss, random.IntN(2) == 0
		talk := connect(1, 2)
		advertise := func() {
			binary.BigEndian.PutUint16(talk.packets[len(talk.packets)-1].Data[34:], uint16(receiveWindow))
		}
		binary.BigEndian.PutUint16(talk.packets[1].Data[34:], uint16(receiveWindow))
		flying, bytes, small := 0, 0, false
		for range 1 + random.IntN(4) {
			for segment := range slices.Chunk(make([]byte, 1+random.IntN(12000)), mss) {
				if flying == window || bytes+len(segment) > receiveWindow || nagle && small && len(segment) < mss {
					talk.wait(rtt).say(server, nil)
					advertise()
					window, flying, bytes, small = window+flying, 0, 0, false
				}
				talk.say(client, segment)
				flying, bytes, small = flying+1, bytes+len(segment), small || len(segment) < mss
			}
		}
		talk.wait(rtt).say(server, []byte("done"))
		c := talk.only(t)
		if want := int(c.FirstByte / rtt); c.Breakdown.RoundTrips != want {
			t.Errorf("trial %d: %d round trips in the time of %d: %+v", trial, c.Breakdown.RoundTrips, want, c.Breakdown.Waits)
		}
		for _, wait := range c.Breakdown.Waits {
			seen[wait.Cause]++
		}
	}
	if len(seen) != 3 || seen[capture.CauseDelayedACK]*seen[capture.CauseCongestionWindow]*seen[capture.CauseReceiveWindow] == 0 {
		t.Errorf("the causes were %v", seen)
	}
}

func TestAFullSegmentIsJudgedByTheMSS(t *testing.T) {
	for want, lengths := range map[string][][]int{
		capture.CauseDelayedACK:       {{64, 905}, {1460, 1460, 1176, 1460, 1460, 1176}},
		capture.CauseCongestionWindow: {{1460, 1460, 900}, {1460, 1460, 1176, 1460, 1460, 1460, 1460, 1460, 1460, 1460, 300}},
	} {
		for _, lengths := range lengths {
			talk := connect(1, 2)
			for i, length := range lengths {
				if i == len(lengths)-1 {
					talk.wait(20*time.Millisecond).say(server, nil)
				}
				talk.say(client, make([]byte, length))
			}
			talk.wait(20*time.Millisecond).say(server, []byte("done"))
			b := talk.only(t).Breakdown
			equal(t, "cause and round trips", []any{lengths, b.Largest().Cause, b.RoundTrips}, []any{lengths, want, 3})
		}
	}
}
