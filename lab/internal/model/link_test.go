package model

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"pgregory.net/rapid"
)

type step struct {
	direction        Direction
	flags            byte
	seq, ack, length int // from the initial sequence number
	name             string
}

// frame builds a step's packet. Both streams wrap within their first 200 bytes.
func (s step) frame(clientPort layers.TCPPort) []byte {
	const initial = math.MaxUint32 - 150
	tcp := &layers.TCP{
		SrcPort: clientPort, DstPort: 443, Seq: initial + uint32(s.seq), Ack: initial + uint32(s.ack),
		SYN: s.flags&flagSyn != 0, ACK: s.flags&flagAck != 0, FIN: s.flags&flagFin != 0, RST: s.flags&flagRst != 0,
	}
	if s.direction == ToClient {
		tcp.SrcPort, tcp.DstPort = tcp.DstPort, tcp.SrcPort
	}
	buffer := gopacket.NewSerializeBuffer()
	err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true},
		&layers.Ethernet{SrcMAC: make([]byte, 6), DstMAC: make([]byte, 6), EthernetType: layers.EthernetTypeIPv4},
		&layers.IPv4{Version: 4, Protocol: layers.IPProtocolTCP, SrcIP: make([]byte, 4), DstIP: make([]byte, 4)},
		tcp, gopacket.Payload(make([]byte, s.length)))
	if err != nil {
		panic(err)
	}
	return buffer.Bytes()
}

var conversation = []step{
	{ToServer, flagSyn, 0, 0, 0, "syn"},
	{ToServer, flagSyn, 0, 0, 0, "syn@2"},
	{ToClient, flagSyn | flagAck, 0, 1, 0, "synack"},
	{ToServer, flagAck, 1, 1, 0, "client-ack:0"},
	{ToServer, flagAck, 1, 1, 50, "client-data:1"},
	{ToClient, flagAck, 1, 51, 0, "server-ack:50"},
	{ToClient, flagAck, 1, 51, 100, "server-data:1"},
	{ToClient, flagAck, 101, 51, 100, "server-data:2"},
	{ToClient, flagAck, 201, 51, 100, "server-data:3"},
	{ToServer, flagAck, 51, 101, 0, "client-ack:100"},
	{ToServer, flagAck, 51, 101, 0, "client-ack:100@2"},
	{ToClient, flagAck, 101, 51, 200, "server-data:2@2"}, // two segments sent again as one
	{ToClient, flagAck, 201, 51, 100, "server-data:3@3"},
	{ToClient, flagAck | flagFin, 301, 51, 10, "server-data:4"},
	{ToClient, flagAck | flagFin, 311, 51, 0, "server-fin@2"},
	{ToServer, flagAck | flagFin, 51, 312, 0, "client-fin"},
	{ToClient, flagRst, 312, 0, 0, "server-rst"},
}

func lossy(loss float64) *Link {
	return New(Path{Impairments: [2]Impairment{{Loss: loss}, {Loss: loss}}}, new(Buffers))
}

func play(l *Link, port layers.TCPPort, steps []step) {
	for _, s := range steps {
		l.Arrive(s.direction, s.frame(port), 0)
	}
}

func names(log Log) (dropped []string) {
	for _, d := range log.Drops {
		dropped = append(dropped, d.Name.String())
	}
	return dropped
}

func TestLogNamesEachPacket(t *testing.T) {
	l := lossy(1)
	l.Begin(Trial{})
	play(l, 50000, conversation)
	for i, d := range l.End().Drops[:len(conversation)] {
		s := conversation[i]
		if d.Name.String() != s.name || d.ClientPort != 50000 || d.Length != s.length || s.length > 0 && d.Offset != s.seq-1 {
			t.Errorf("%s was logged as %s, %+v", s.name, d.Name, d)
		}
	}
}

func TestEachRuleDropsOnePacketOfEachConnection(t *testing.T) {
	want := map[string]string{"client-ack:60": "client-ack:100", "server-fin": "server-data:4"}
	for _, s := range conversation {
		want[s.name] = s.name
	}
	for text, name := range want {
		rule, err := ParseName(text)
		if err != nil {
			t.Fatal(err)
		}
		l := lossy(0)
		l.Begin(Trial{Drops: []Name{rule}})
		play(l, 50000, conversation)
		play(l, 50001, conversation)
		if got := names(l.End()); !slices.Equal(got, []string{name, name}) {
			t.Errorf("%s dropped %v", text, got)
		}
	}
}

func TestIsolatedTrialDependsOnlyOnItsSeeds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		trial := Trial{Isolated: true, SeedToServer: rapid.Uint64().Draw(t, "up"), SeedToClient: rapid.Uint64().Draw(t, "down")}
		cut := rapid.IntRange(1, len(conversation)).Draw(t, "cut")
		fresh, used := lossy(0.3), lossy(0.3)
		used.Begin(Trial{})
		play(used, 40000, conversation[:cut])
		fresh.Begin(trial)
		used.Begin(trial)
		play(used, 40000, conversation[cut:])
		play(fresh, 50000, conversation)
		play(used, 50000, conversation)
		if a, b := fresh.End(), used.End(); a.Packets != b.Packets || !slices.Equal(a.Drops, b.Drops) {
			t.Fatalf("alone it lost %v, and after another %v", names(a), names(b))
		}
	})
}

// The first draw of each direction decides the handshake, and callers may count their seeds up from 0.
func TestFirstDrawsAreIndependent(t *testing.T) {
	const trials, loss = 200000, 0.02
	l, hit := lossy(loss), 0
	for seed := range uint64(trials) {
		l.Begin(Trial{SeedToServer: seed, SeedToClient: seed})
		for d := range Direction(2) {
			l.Arrive(d, []byte{0}, 0)
			l.Release(0)
		}
		hit += min(1, l.End().Lost)
	}
	p := 1 - (1-loss)*(1-loss)
	if math.Abs(float64(hit)-trials*p) > 3.29*math.Sqrt(trials*p*(1-p)) {
		t.Errorf("%d of %d trials lost a first packet, want about %.0f", hit, trials, trials*p)
	}
}

func TestFramesLeaveIntactInOrderAndNeverEarly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		span := func(label string) time.Duration { return time.Duration(rapid.IntRange(0, 500).Draw(t, label)) }
		impairments := [2]Impairment{{Delay: span("up") * 50, Loss: 0.2}, {Delay: span("down")}}
		l := New(Path{Impairments: impairments}, new(Buffers))
		l.Begin(Trial{})
		var now time.Duration
		var waiting [2][]held
		release := func() {
			for d, frame := l.Release(now); frame != nil; d, frame = l.Release(now) {
				if next := waiting[d][0]; !bytes.Equal(frame, next.frame) || now < next.due || l.log.Lateness[len(l.log.Lateness)-1] != now-next.due {
					t.Fatalf("released %x at %d, want %+v", frame, now, next)
				}
				waiting[d] = waiting[d][1:]
			}
		}
		for i := range rapid.IntRange(0, 200).Draw(t, "frames") {
			now += span("gap")
			d, lost := Direction(rapid.IntRange(0, 1).Draw(t, "direction")), l.log.Lost
			frame := binary.BigEndian.AppendUint16(nil, uint16(i))
			if l.Arrive(d, frame, now); l.log.Lost == lost {
				waiting[d] = append(waiting[d], held{frame: frame, due: now + impairments[d].Delay})
			}
			release()
		}
		for l.Due() != Never {
			now = l.Due()
			release()
		}
		if log := l.End(); len(waiting[0])+len(waiting[1]) != 0 || log.Packets != log.Lost+len(log.Lateness) {
			t.Fatalf("frames went missing: %v, %+v", waiting, log)
		}
	})
}

func TestDamagedFramesStillCross(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := lossy(0)
		l.Begin(Trial{})
		for _, s := range conversation {
			frame := s.frame(50000)
			frame[rapid.IntRange(12, 53).Draw(t, "at")] = rapid.Byte().Draw(t, "value")
			l.Arrive(s.direction, frame, 0)
			if _, got := l.Release(0); !bytes.Equal(got, frame) {
				t.Fatalf("sent %x, got %x", frame, got)
			}
		}
	})
}

func TestOverflowIsNotLoss(t *testing.T) {
	l := lossy(0)
	l.Begin(Trial{})
	for range QueueLimit + 2 {
		l.Arrive(ToClient, []byte{0}, 0)
	}
	if log := l.End(); log.Overflowed != 2 || log.Lost != 0 || log.Drops[0].Reason != ReasonOverflow {
		t.Errorf("overflowed %d, lost %d", log.Overflowed, log.Lost)
	}
}

func TestFramesCostNoAllocation(t *testing.T) {
	rough := Impairment{Delay: time.Millisecond, Jitter: time.Millisecond, Reorder: 0.1, Burst: 2, Rate: 1e9}
	for _, path := range []Path{{}, {Impairments: [2]Impairment{rough, rough}, MTU: 1280, ClampMSS: true, Middlebox: MiddleboxDrop}} {
		l := New(path, new(Buffers))
		l.Begin(Trial{})
		play(l, 50000, conversation)
		frame, now := conversation[4].frame(50000), time.Duration(0)
		if n := testing.AllocsPerRun(1000, func() { l.Arrive(ToServer, frame, now); now += time.Second; l.Release(now) }); n != 0 {
			t.Errorf("%v allocations for each frame on %+v", n, path)
		}
	}
}
