package capture_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
)

// lossyTalk is a talk with SACK, of which each tap misses the other side's lost packets.
type lossyTalk struct {
	talk
	missed [2][]int
}

// connectNearby opens a connection whose packets take at least 100 µs to be
// answered, until the hosts are warm and answer in 10.
func connectNearby() *lossyTalk {
	const cold = 100 * time.Microsecond
	t := &lossyTalk{talk: talk{first: [2]uint32{1, 5000}, options: []byte{1, 1, 4, 2}}}
	t.put(client, syn, -1, nil)
	t.wait(cold).put(server, syn|ack, -1, nil)
	t.options = nil
	t.wait(cold).put(client, ack, 0, nil)
	t.say(client, record(22, clientHello("example.test")))
	t.wait(cold).say(server, nil)
	return t
}

// lose makes a side's next segment vanish, and returns its offset.
func (t *lossyTalk) lose(side int, payload []byte) int {
	offset := t.sent[side]
	t.missed[1-side] = append(t.missed[1-side], len(t.packets))
	t.say(side, payload)
	return offset
}

// acknowledge sends an ACK that stops at a hole, with a SACK of the bytes from one offset to another if they are given.
func (t *lossyTalk) acknowledge(side, hole int, sacked ...int) {
	if sacked != nil {
		t.options = []byte{1, 1, 5, 10}
	}
	for _, offset := range sacked {
		t.options = binary.BigEndian.AppendUint32(t.options, t.first[1-side]+1+uint32(offset))
	}
	sent := t.sent[1-side]
	t.sent[1-side] = hole
	t.say(side, nil)
	t.sent[1-side], t.options = sent, nil
}

func (t *lossyTalk) finish() {
	t.wait(time.Millisecond).say(client, sealed(53), sealed(40))
	t.wait(time.Millisecond).say(server, sealed(200))
	t.wait(time.Millisecond).say(client, nil)
}

func (t *lossyTalk) breakdown(tb testing.TB) capture.Breakdown {
	tb.Helper()
	var taps [2][]capture.Packet
	for side := range taps {
		for i, packet := range t.packets {
			if !slices.Contains(t.missed[side], i) {
				taps[side] = append(taps[side], packet)
			}
		}
	}
	connection := capture.Pair(taps[client], taps[server], nil)[0]
	checkBreakdown(tb, connection)
	return connection.Breakdown
}

func TestRecoveriesOnAPathOfMicroseconds(t *testing.T) {
	hello, middle, last := append(record(22, serverHello()), sealed(23)...), sealed(420), sealed(90, 53)
	for name, c := range map[string]struct {
		script       func(*lossyTalk)
		packet, want string
	}{
		"the rest of the flight waited for a signature": {func(c *lossyTalk) {
			c.lose(server, hello)
			c.wait(3*time.Millisecond).say(server, slices.Concat(middle, last))
			c.acknowledge(client, 0, len(hello), c.sent[server])
			c.put(server, ack, 0, hello)
		}, "server-data:1", capture.RecoveryFastRetransmit},
		"the rest of the flight was lost too": {func(c *lossyTalk) {
			c.lose(server, hello)
			c.lose(server, slices.Concat(middle, last))
			c.wait(3*time.Millisecond).put(server, ack, len(hello), slices.Concat(middle, last))
			c.acknowledge(client, 0, len(hello), c.sent[server])
			c.put(server, ack, 0, hello)
		}, "server-data:1", capture.RecoveryTailLossProbe},
		"only the ACK of an earlier repair shows the hole": {func(c *lossyTalk) {
			c.lose(server, hello)
			c.say(server, middle)
			hole := c.lose(server, last)
			c.acknowledge(client, 0, len(hello), hole)
			c.wait(3*time.Millisecond).put(server, ack, 0, hello)
			c.acknowledge(client, hole)
			c.wait(3*time.Millisecond).put(server, ack, hole, last)
		}, "server-data:3", capture.RecoveryFastRetransmit},
	} {
		talk := connectNearby()
		c.script(talk)
		talk.finish()
		waits := talk.breakdown(t).Waits
		if !slices.ContainsFunc(waits, func(w capture.Wait) bool { return w.Packet == c.packet && w.Recovery == c.want }) {
			t.Errorf("%s: want a %s of %s in %+v", name, c.want, c.packet, waits)
		}
	}
}

func TestALossRepairedOnlyAfterTheClientGaveUpIsWhyItFailed(t *testing.T) {
	c := connectNearby()
	c.say(server, append(record(22, serverHello()), sealed(23)...), sealed(420), sealed(90, 53))
	hole := c.lose(client, sealed(53))
	c.wait(time.Millisecond).say(client, sealed(40))
	c.wait(4*time.Second).put(client, fin|ack, c.sent[client], nil)
	c.sent[client]++
	c.acknowledge(server, hole, hole+len(sealed(53)), c.sent[client])
	c.put(client, ack, hole, sealed(53))
	c.say(server, nil)

	b := c.breakdown(t)
	if b.Ending.Cause != capture.CauseClientDataLost || b.Ending.Cost < 4*time.Second || !strings.Contains(b.Ending.Text, "given up") {
		t.Errorf("the breakdown is %+v", b)
	}
}

func TestARepairThatASACKPromptedIsFastThoughAQueueHasGrown(t *testing.T) {
	c := &lossyTalk{talk: talk{first: [2]uint32{1, 5000}, options: []byte{1, 1, 4, 2}}}
	c.put(client, syn, -1, nil)
	c.wait(20*ms).put(server, syn|ack, -1, nil)
	stamp := func(value, echo int) {
		c.options = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{1, 1, 8, 10}, uint32(value)), uint32(echo))
	}
	stamp(1, 1)
	c.say(client, []byte("ask"))
	for round := 1; round < 5; round++ {
		stamp(100*round, round)
		if c.wait(100 * ms); round == 4 {
			c.sent[server] += 1000 // lost before the tap
		}
		c.say(server, make([]byte, 1000))
		if stamp(round+1, 100*round); round < 4 {
			c.say(client, nil)
		}
	}
	c.acknowledge(client, 3000, 4000, 5000)
	stamp(500, 5)
	c.wait(100*ms).put(server, ack, 3000, make([]byte, 1000))
	later := c.only(t).Breakdown.Later
	if len(later) != 1 || later[0].Recovery != capture.RecoveryFastRetransmit {
		t.Errorf("the later waits are %+v", later)
	}
}

func TestAStreamCutAnewForANarrowPathLostNothing(t *testing.T) {
	c := &lossyTalk{talk: *connect(1, 2)}
	c.say(client, []byte("ask"))
	c.wait(20*ms).say(server, []byte("go"))
	c.say(client, make([]byte, 1460), make([]byte, 1460), make([]byte, 1460))
	for offset := 3; offset < 3+3*1452; offset += 1452 {
		c.wait(2*ms).put(client, ack, offset, make([]byte, 1452))
		c.wait(20 * ms)
		c.acknowledge(server, offset+1452)
	}
	equal(t, "later waits", listed(c.only(t).Breakdown.Later), "path-mtu path-mtu path-mtu")
}

func TestARetransmissionThatJoinsTwoSegmentsIsNumberedFromOne(t *testing.T) {
	talk := connect(1, 1)
	talk.put(client, ack, 485, make([]byte, 300))
	talk.wait(600*ms).put(client, ack, 0, make([]byte, 785))
	talk.wait(20*ms).say(server, []byte("answer"))
	waits := talk.only(t).Breakdown.Waits
	if len(waits) != 1 {
		t.Fatalf("the waits are %+v", waits)
	}
	equal(t, "the segment, and of how many", []int{waits[0].Evidence.Segment, waits[0].Evidence.Of}, []int{1, 2})
}

// Some servers answer with timestamps of zero.
func TestASYNWithTimestampsIsNotSaidToLackThem(t *testing.T) {
	talk := new(talk)
	send := func(side int, flags, stamp byte) {
		talk.options = []byte{1, 1, 8, 10, 0, 0, stamp, 0, 0, 0, 0, 0}
		talk.put(side, flags, -1, nil)
		talk.options = nil
	}
	send(client, syn, 1)
	talk.wait(time.Second)
	send(client, syn, 5)
	talk.wait(20 * ms)
	send(server, syn|ack, 0)
	talk.say(client, nil, []byte("ask"))
	talk.wait(20*ms).say(server, []byte("answer"))
	waits := talk.only(t).Breakdown.Waits
	if listed(waits) != "syn-lost/synack-lost" || !strings.Contains(waits[0].Text, "echoes no SYN's timestamp") {
		t.Errorf("the waits are %+v", waits)
	}
}
