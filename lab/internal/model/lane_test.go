package model

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func oneWay(i Impairment) *Link {
	return New(Path{Impairments: [2]Impairment{ToServer: i}}, new(Buffers))
}

// An archive's seeds must go on losing the same packets, whatever else the path does.
func TestIndependentLossTakesOneDrawForEachFrame(t *testing.T) {
	for _, i := range []Impairment{{Loss: 0.3}, {Loss: 0.3, Burst: 1, Delay: 10, Jitter: 5, Reorder: 0.5}} {
		l, seed := oneWay(i), StreamSeed(7, ToServer)
		l.Begin(Trial{SeedToServer: 7})
		stream := rand.NewPCG(seed, scramble(seed))
		for n := range 1000 {
			before := l.log.Lost
			l.Arrive(ToServer, []byte{0}, 0)
			if want := float64(stream.Uint64()>>11)/(1<<53) < 0.3; (l.log.Lost > before) != want {
				t.Fatalf("%+v: frame %d should be lost: %v", i, n, want)
			}
		}
	}
}

func TestBurstsKeepTheShareFromTheFirstFrame(t *testing.T) {
	const trials = 100000
	l := oneWay(Impairment{Loss: 0.1, Burst: 4})
	var first, second, both float64
	for seed := range uint64(trials) {
		l.Begin(Trial{SeedToServer: seed})
		var lost [2]float64
		for i := range lost {
			l.Arrive(ToServer, []byte{0}, 0)
			if _, frame := l.Release(0); frame == nil {
				lost[i] = 1
			}
		}
		first, second, both = first+lost[0], second+lost[1], both+lost[0]*lost[1]
	}
	if math.Abs(first/trials-0.1) > 0.004 || math.Abs(second/trials-0.1) > 0.004 || math.Abs(both/first-0.75) > 0.015 {
		t.Errorf("of %d trials, %v lost the first frame, %v the second and %v both", trials, first, second, both)
	}
}

func TestRateSpacesFramesAndOnlyItsBacklogOverflows(t *testing.T) {
	const ms = time.Millisecond
	l := oneWay(Impairment{Delay: 100 * ms, Rate: 8e6, Queue: 2})
	l.Begin(Trial{})
	for _, at := range []time.Duration{0, 0, 0, ms, ms, 10 * ms} {
		l.Arrive(ToServer, make([]byte, 1000), at)
	}
	var left []time.Duration
	for l.Due() != Never {
		left = append(left, l.Due())
		l.Release(l.Due())
	}
	if log := l.End(); !slices.Equal(left, []time.Duration{101 * ms, 102 * ms, 103 * ms, 111 * ms}) || log.Overflowed != 2 {
		t.Errorf("frames left at %v, and %d overflowed", left, log.Overflowed)
	}
}

func TestJitterFillsItsRange(t *testing.T) {
	l := oneWay(Impairment{Delay: 1000, Jitter: 500})
	l.Begin(Trial{})
	var delays []time.Duration
	for at := time.Duration(0); len(delays) < 10000; at += time.Second {
		l.Arrive(ToServer, []byte{0}, at)
		delays = append(delays, l.Due()-at)
		l.Release(l.Due())
	}
	slices.Sort(delays)
	for place, want := range map[int]time.Duration{0: 500, 2500: 750, 5000: 1000, 9999: 1500} {
		if (delays[place] - want).Abs() > 20 {
			t.Errorf("delay %d of 10,000 is %d, want about %d", place, delays[place], want)
		}
	}
}

func TestICMPDoesNotReachTheNextIsolatedTrial(t *testing.T) {
	l := New(Path{MTU: 1280}, new(Buffers))
	big := step{ToServer, flagAck, 1, 1, 1400, ""}.frame(50000)
	big[20] = 0x40 // don't fragment
	l.Begin(Trial{Isolated: true})
	play(l, 50000, conversation[:1])
	l.Release(0)
	l.Arrive(ToServer, big, 0)
	if l.End().Blocked != 1 || l.Due() == Never {
		t.Fatal("the frame was not answered")
	}
	l.Begin(Trial{Isolated: true})
	l.Arrive(ToServer, big, 0)
	if d, frame := l.Release(0); d != ToServer || len(frame) != len(big) || l.Due() != Never {
		t.Error("the next trial should carry the old connection's frame and no ICMP")
	}
}
