package model

import (
	"slices"
	"testing"
	"time"
)

func TestALongTransferKeepsItsNamesAndWorstLatenessInBoundedMemory(t *testing.T) {
	const segments, worst = 2 * mostLateness, time.Second
	l := New(Path{}, new(Buffers))
	l.Begin(Trial{Drops: []Name{{Kind: Data, Number: segments, Attempt: 1}}})
	play(l, 1000, conversation[:4])
	for i := range segments {
		play(l, 1000, []step{{ToClient, flagAck, 1 + i, 1, 1, ""}, {ToServer, flagAck, 1, 2 + i, 0, ""}})
		for l.Due() != Never {
			l.Release(l.Due() + map[bool]time.Duration{true: worst}[i == 7])
		}
	}
	log := l.End()
	if len(log.Drops) != 1 || log.Drops[0].Offset != segments-1 {
		t.Errorf("dropped %+v, want the last segment", log.Drops)
	}
	if spans := cap(l.namer.find(ports{client: 1000, server: 443}).server.segments); spans > 2048 || len(log.Lateness) != mostLateness || slices.Max(log.Lateness) != worst {
		t.Errorf("%d spans, and %d times of which the worst is %v", spans, len(log.Lateness), slices.Max(log.Lateness))
	}
}

func TestFramesThatFindNoMemoryAreMissedAndNotLost(t *testing.T) {
	l, jumbo := oneWay(Impairment{Delay: time.Second}), make([]byte, 1<<16)
	l.Begin(Trial{})
	for range mostLent/len(jumbo) + 5 {
		l.Arrive(ToServer, jumbo, 0)
	}
	if log := l.End(); log.Missed != 5 || len(log.Drops) != 0 {
		t.Errorf("%d missed, %d dropped", log.Missed, len(log.Drops))
	}
	if l.Close(); l.buffers.lent != 0 {
		t.Errorf("a closed link keeps %d bytes", l.buffers.lent)
	}
}
