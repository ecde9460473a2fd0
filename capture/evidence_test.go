package capture_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/cause"
	"github.com/pqlab/pqlab/internal/need"
)

// listed names each wait's cause, or all that it may be.
func listed(waits []capture.Wait) string {
	var names []string
	for _, wait := range waits {
		if wait.Cause == capture.CauseUnknown && wait.Alternatives != nil {
			wait.Cause = strings.Join(wait.Alternatives, "/")
		}
		names = append(names, wait.Cause)
	}
	return strings.Join(names, " ")
}

func TestSavedCapturesGetTheRightWaits(t *testing.T) {
	for name, want := range map[string]struct {
		waits           string
		total           time.Duration
		retransmissions int
	}{
		"shared-ip-id.pcap":       {"server-busy", 421 * ms, 0},
		"syn-cookies.pcapng":      {"syn-lost/synack-lost server-busy", 1169 * ms, 3},
		"nagle.pcap":              {"delayed-ack delayed-ack", 200 * ms, 0},
		"one-ticket.pcapng":       {"server-busy delayed-ack server-busy", 1057 * ms, 0},
		"connect-then-stall.pcap": {"server-busy", 10160 * ms, 0},
		"overtaken.pcapng":        {"server-busy path-delay path-delay path-delay", 812 * ms, 9},
		"late-duplicates.pcap.gz": {"", 63 * ms, 1},
	} {
		connections, _ := analyseFile(t, readFile(t, "testdata/"+name), nil)
		retransmissions := 0
		for _, c := range connections {
			checkBreakdown(t, c)
			retransmissions += c.C2S.Retransmissions + c.S2C.Retransmissions
		}
		b := connections[0].Breakdown
		equal(t, name, []any{listed(b.Waits), b.Total.Truncate(ms), retransmissions}, []any{want.waits, want.total, want.retransmissions})
	}
}

// A retransmission overtook the first flight, which the client then discarded as too old. Nothing was lost.
func TestADiscardedFlightIsNoLossFromEitherTap(t *testing.T) {
	for _, name := range []string{"discarded-at-client.pcap", "discarded-seen-from-server.pcap"} {
		c := onlyIn(t, "testdata/"+name, nil)
		if requireNoSureLoss(t, name, c); !strings.Contains(fmt.Sprint(c.Breakdown.Waits), cause.PathDelay) {
			t.Errorf("%s: the waits are %+v", name, c.Breakdown.Waits)
		}
	}
}

func requireNoSureLoss(t *testing.T, what string, c *capture.Connection) {
	t.Helper()
	isHarmless := func(name string) bool { return !cause.Is(name, cause.Loss) }
	for _, wait := range slices.Concat(c.Breakdown.Waits, c.Breakdown.Later) {
		if !isHarmless(wait.Cause) && !slices.ContainsFunc(wait.Alternatives, isHarmless) {
			t.Errorf("%s: at %v, %s", what, wait.Start, wait.Text)
		}
	}
}

// The second SYN-ACK of this stream comes 5 ms after the client's hello, and does not answer it.
func TestARepeatedSYNACKGivesNoRoundTrip(t *testing.T) {
	connections, _ := analyseFile(t, readFile(t, "../cmd/pqlab/testdata/lossy.pcapng"), nil)
	c := connections[3]
	equal(t, "stream 3", []any{c.RTT.Round(ms), listed(c.Breakdown.Waits)}, []any{20 * ms, "synack-lost congestion-window congestion-window"})
}

// In this capture of 2011, the client numbers all its connections' packets together, and the server predates tail-loss probes.
func TestOlderSystemsAreNotReadAsTodaysLinux(t *testing.T) {
	connections, _ := analyseFile(t, readFile(t, need.Shared(t, "captures")+"/syn-retransmit.pcap"), nil)
	slow, lossy := connections[0], connections[1]
	equal(t, "stream 0", []any{listed(slow.Breakdown.Waits), slow.C2S.Retransmissions}, []any{"host server-busy", 0})
	for _, wait := range lossy.Breakdown.Later {
		equal(t, wait.Packet, wait.Recovery, capture.RecoveryFastRetransmit)
	}
	equal(t, "losses", len(lossy.Breakdown.Later), 16)
}

func TestASkippedIdentificationIsALossOnlyFromLinux(t *testing.T) {
	for _, test := range []struct {
		linux    bool
		pause    time.Duration
		want     string
		inferred int
	}{
		{true, 260 * ms, "server-data-lost", 1},
		{true, 5 * time.Second, "server-data-lost/server-busy", 0}, // no timer takes so long
		{false, 260 * ms, "server-data-lost/server-busy", 0},
	} {
		talk := &talk{first: [2]uint32{1, 2}, options: []byte{2, 4, 5, 180}}
		talk.put(client, syn, -1, nil)
		if talk.wait(20*ms).put(server, syn|ack, -1, nil); test.linux {
			clear(talk.packets[1].Data[4:6])
		}
		talk.options = nil
		talk.say(client, nil, []byte("ask"))
		talk.wait(20*ms).say(server, nil)
		talk.ids[server]++
		talk.wait(test.pause).say(server, []byte("answer"))
		talk.close()
		c := talk.only(t)
		equal(t, fmt.Sprint(test), []any{listed(c.Breakdown.Waits), c.S2C.InferredRetransmissions}, []any{test.want, test.inferred})
	}
}

// unruly plays TCP's two ends over a path that reorders, duplicates and delays, and loses nothing.
// Each end retransmits on a timer and on duplicate ACKs, so many retransmissions are needless.
type unruly struct {
	talk
	random                     *rand.Rand
	sack, timestamps, numbered bool
	agenda                     []errand
	taps                       [2][]capture.Packet
	ends                       [2]struct {
		got                map[int]bool
		next, acked, dupes int
		echo               uint32
	}
}

type errand struct {
	at time.Duration
	do func()
}

const unrulyRTT, unrulySize = 40 * ms, 1000

// unrulyTurns gives each turn's segments. The client's comes first.
var unrulyTurns = [2]int{3, 6}

func (u *unruly) after(d time.Duration, do func()) {
	u.agenda = append(u.agenda, errand{u.now + d, do})
}

// send puts a packet on the path, with a SACK of one segment unless that is negative.
func (u *unruly) send(side int, flags byte, offset, length, sacked int) {
	be, stamp := binary.BigEndian, uint32(1000+u.now/ms)
	if u.options = nil; flags&syn != 0 {
		u.options = []byte{2, 4, 5, 180}
	}
	if flags&syn != 0 && u.sack {
		u.options = append(u.options, 1, 1, 4, 2)
	}
	if u.timestamps {
		u.options = be.AppendUint32(be.AppendUint32(append(u.options, 1, 1, 8, 10), stamp), u.ends[side].echo)
	}
	if start := u.first[1-side] + 1 + uint32(sacked); u.sack && sacked >= 0 {
		u.options = be.AppendUint32(be.AppendUint32(append(u.options, 1, 1, 5, 10), start), start+unrulySize)
	}
	acked := u.ends[side].next
	u.sent[1-side] = acked
	u.put(side, flags, offset, make([]byte, length))
	packet := u.packets[len(u.packets)-1]
	if be.PutUint16(packet.Data[34:], 44*1460); !u.numbered || flags == syn|ack {
		clear(packet.Data[4:6])
	}
	u.taps[side] = append(u.taps[side], packet)
	for range 1 + u.random.IntN(8)/7 {
		delay := unrulyRTT / 2
		if u.random.IntN(6) == 0 {
			delay = time.Duration(u.random.Int64N(int64(400 * ms)))
		}
		u.after(delay, func() {
			packet.Time = epoch.Add(u.now)
			u.taps[1-side] = append(u.taps[1-side], packet)
			u.receive(1-side, flags, offset, length, acked, stamp)
		})
	}
}

func (u *unruly) receive(side int, flags byte, offset, length, acked int, stamp uint32) {
	end := &u.ends[side]
	if u.timestamps && length > 0 && stamp+1 < end.echo { // too old, so it is answered and not taken (RFC 7323, section 5)
		if offset >= end.next {
			offset = -1
		}
		u.send(side, ack, u.reached(side), 0, offset)
		return
	}
	if offset <= end.next {
		end.echo = max(end.echo, stamp)
	}
	if flags&syn != 0 {
		if opened := end.got != nil; !opened {
			if end.got = map[int]bool{}; side == server {
				u.send(server, syn|ack, -1, 0, -1)
			} else {
				u.speak(client)
			}
		}
		return
	}
	sent := u.reached(side)
	if acked > end.acked {
		end.acked, end.dupes = acked, 0
	} else if length == 0 && acked == end.acked && acked < sent {
		if end.dupes++; end.dupes == 2 {
			u.send(side, ack, acked, unrulySize, -1)
		}
	}
	if length == 0 {
		return
	}
	sacked, before := offset, end.next
	if offset == end.next {
		sacked = -1
	}
	for end.got[offset] = true; end.got[end.next]; {
		end.next += unrulySize
	}
	u.send(side, ack, sent, 0, sacked)
	if side == server && before < end.next && end.next == unrulyTurns[client]*unrulySize {
		u.speak(server)
	}
}

// reached is how far a side has sent.
func (u *unruly) reached(side int) int {
	if side == server && u.ends[server].next < unrulyTurns[client]*unrulySize {
		return 0
	}
	return unrulyTurns[side] * unrulySize
}

func (u *unruly) speak(side int) {
	for i := range unrulyTurns[side] {
		u.send(side, ack, i*unrulySize, unrulySize, -1)
	}
	for _, timer := range []time.Duration{2 * unrulyRTT, 300 * ms} {
		u.after(timer, func() {
			if acked := u.ends[side].acked; acked < u.reached(side) {
				u.send(side, ack, acked, unrulySize, -1)
			}
		})
	}
}

func TestNoLossIsNamedOnAPathThatLosesNothing(t *testing.T) {
	retransmissions := 0
	for seed := range uint64(2000) {
		u := &unruly{random: rand.New(rand.NewPCG(seed, 1)), sack: seed&1 == 0, timestamps: seed&2 == 0, numbered: seed&4 == 0}
		for u.send(client, syn, -1, 0, -1); len(u.agenda) > 0; {
			slices.SortStableFunc(u.agenda, func(a, b errand) int { return cmp.Compare(a.at, b.at) })
			next := u.agenda[0]
			u.agenda, u.now = u.agenda[1:], max(u.now, next.at)
			next.do()
		}
		for view, connections := range map[string][]*capture.Connection{
			"the client's tap": analyse(u.taps[client]), "the server's tap": analyse(u.taps[server]), "both taps": capture.Pair(u.taps[client], u.taps[server], nil),
		} {
			c := connections[0]
			checkBreakdown(t, c)
			retransmissions += c.C2S.Retransmissions + c.S2C.Retransmissions
			requireNoSureLoss(t, fmt.Sprintf("seed %d (%d), %s", seed, seed&7, view), c)
		}
	}
	if retransmissions < 2000 {
		t.Errorf("only %d retransmissions were provoked", retransmissions)
	}
}
