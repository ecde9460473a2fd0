package quic_test

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/internal/quic"
	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/internal/quictest"
)

// A script is a list of steps, each a mode, a pause, a length and so many bytes. The bytes are
// frames, which play seals: no mutation of a sealed packet would get past its tag.
const (
	fromServer = 1 << iota
	_          // with the next, the packet's type
	_
	raw // the bytes are the packet itself
	coalesced
	missedNear
	missedFar
	odd // cut short after an even pause, and from another port after an odd one
)

func step(mode byte, kind quiclog.Type, pause byte, parts ...[]byte) []byte {
	data := slices.Concat(parts...)
	return append(binary.BigEndian.AppendUint16([]byte{mode | byte(kind)<<1, pause}, uint16(len(data))), data...)
}

func play(script []byte) (near, far []capture.Packet) {
	var numbers [2][quiclog.Spaces]uint16
	var payload []byte
	now := epoch
	for steps := 0; len(script) >= 4 && steps < 64; steps++ {
		mode, pause, size := script[0], time.Duration(script[1]), min(int(binary.BigEndian.Uint16(script[2:])%2048), len(script)-4)
		side, kind, data := mode&fromServer, quiclog.Type(mode>>1&3), script[4:4+size]
		if script = script[4+size:]; mode&raw == 0 {
			data = quic.Seal(side, kind, numbers[side][kind.Space()], data)
			numbers[side][kind.Space()]++
		}
		if payload = append(payload, data...); mode&coalesced != 0 && len(payload) < 8000 {
			continue
		}
		now = now.Add(pause * pause * pause * time.Microsecond)
		ends := [2]netip.AddrPort{clientEnd, quictest.ServerEnd}
		if mode&odd != 0 && pause%2 == 1 {
			ends[0] = netip.AddrPortFrom(clientEnd.Addr(), uint16(pause))
		}
		packet := packetOf(quictest.Datagram{At: now, From: ends[side], To: ends[1-side], Payload: payload})
		if payload = nil; mode&odd != 0 && pause%2 == 0 {
			packet.Data = packet.Data[:min(len(packet.Data), 42+2*int(pause))]
		}
		if mode&missedNear == 0 {
			near = append(near, packet)
		}
		if packet.Time = now.Add(time.Duration(1-2*int(side)) * 10 * time.Millisecond); mode&missedFar == 0 {
			far = append(far, packet)
		}
	}
	return near, far
}

// cleanSteps go on from the RFC's sample hellos to a response of HTTP/3 with status 200.
func cleanSteps(t testing.TB) (steps [][]byte, keyLog []byte) {
	hello, ack := quic.SampleFrames(t, quiclog.Client), []byte{2, 0, 0, 0, 0}
	for _, label := range []string{"CLIENT_EARLY_TRAFFIC_SECRET", "CLIENT_HANDSHAKE_TRAFFIC_SECRET", "SERVER_HANDSHAKE_TRAFFIC_SECRET", "CLIENT_TRAFFIC_SECRET_0", "SERVER_TRAFFIC_SECRET_0"} {
		keyLog = fmt.Appendf(keyLog, "%s %x %x\n", label, hello[10:42], make([]byte, 32))
	}
	finished := append([]byte{20, 0, 0, 32}, make([]byte, 32)...)
	extensions := []byte{8, 0, 0, 18, 0, 16, 0, 16, 0, 5, 0, 3, 2, 'h', '3', 0, 57, 0, 3, 0x0b, 1, 20}
	return [][]byte{
		step(0, quiclog.Initial, 1, hello),
		step(fromServer|coalesced, quiclog.Initial, 0, quic.SampleFrames(t, quiclog.Server)),
		step(fromServer, quiclog.Handshake, 28, []byte{6, 0, 22}, extensions),
		step(fromServer, quiclog.Handshake, 3, []byte{6, 22, 36}, finished),
		step(coalesced, quiclog.Initial, 0, ack),
		step(0, quiclog.Handshake, 5, []byte{2, 1, 0, 0, 1, 6, 0, 36}, finished),
		step(0, quiclog.OneRTT, 3, []byte{0x0b, 0, 32, 1, 30}, make([]byte, 30)),
		step(fromServer, quiclog.OneRTT, 28, ack, []byte{0x1e, 0x18, 1, 0, 8}, make([]byte, 24), []byte{0x0b, 0, 5, 1, 3, 0, 0, 0xd9}),
		step(0, quiclog.OneRTT, 3, ack, []byte{0x1d, 0x41, 0, 0}),
	}, keyLog
}

func TestScriptReachesTheResponse(t *testing.T) {
	steps, keyLog := cleanSteps(t)
	near, _ := play(slices.Concat(steps...))
	if c := only(t, near, keyLog); c.Status != 200 || !c.TLS.Complete {
		t.Errorf("status %d, with %+v", c.Status, c.TLS)
	}
}

func TestAnExtensionsFrameMayHideTheResponse(t *testing.T) {
	steps, keyLog := cleanSteps(t)
	response := append([]byte{0x0b, 0, 35, 1, 3, 0, 0, 0xd9}, make([]byte, 30)...)
	for frame, unclear := range map[string]bool{"\x42\xf5\x01": false, "\x7a\xbc\x01": true} { // a timestamp, and one that nobody knows
		hidden, repeated := step(fromServer, quiclog.OneRTT, 28, []byte(frame), response), step(fromServer, quiclog.OneRTT, 50, response)
		near, _ := play(slices.Concat(slices.Concat(steps[:7]...), hidden, repeated))
		c := only(t, near, keyLog)
		if c.FirstByteUnclear != unclear || c.FirstByte > 100*time.Millisecond || unclear != (c.FirstByte == 0) {
			t.Errorf("behind %x, the first byte is at %v; unclear: %v", frame, c.FirstByte, c.FirstByteUnclear)
		}
	}
}

func TestPacketsThatTheCaptureLacksAreNoSilence(t *testing.T) {
	steps, keyLog := cleanSteps(t)
	missed, late := slices.Clone(steps[6]), slices.Clone(steps[6])
	missed[0], late[1] = missed[0]|missedNear, 60
	ping := step(0, quiclog.OneRTT, 1, []byte{1, 0, 0, 0})
	near, _ := play(slices.Concat(slices.Concat(steps[:6]...), ping, missed, late, steps[7]))
	equal(t, "cause", only(t, near, keyLog).Breakdown.Largest().Cause, capture.CauseUnknown)
}

func FuzzQUIC(f *testing.F) {
	clean, keyLog := cleanSteps(f)
	f.Add(slices.Concat(clean...))
	for i, once := range clean { // each packet lost once
		lost, again := slices.Clone(once), slices.Clone(once)
		lost[0], again[1] = lost[0]&^coalesced|missedFar>>(lost[0]&fromServer), 70
		f.Add(slices.Concat(slices.Concat(clean[:i], [][]byte{lost, again}, clean[i+1:])...))
	}
	for _, answer := range [][]byte{quic.Vector(f, "retry-1"), quic.Vector(f, "server-2"), negotiation(quic.Vector(f, "client-1"))} {
		f.Add(slices.Concat(clean[0], step(0, quiclog.ZeroRTT, 1, []byte{8, 0, 1}), step(fromServer|raw, 0, 28, answer), slices.Concat(clean...)))
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		near, far := play(script)
		for _, keys := range [][]byte{keyLog, nil} {
			connections, totals := analyse(near, keys)
			if counted := totals.QUICPackets + passedOver(totals); counted != len(near) {
				t.Errorf("%d of %d packets are counted", counted, len(near))
			}
			for _, c := range append(connections, capture.Pair(near, far, keys)...) {
				checkSound(t, c)
			}
		}
	})
}

func checkSound(t *testing.T, c *capture.Connection) {
	b := c.Breakdown
	sum, least := b.Network+b.Processing, min(b.Network, b.Processing, c.RTT, c.Secured, c.FirstByte)
	for _, wait := range b.Waits {
		sum, least = sum+wait.Cost, min(least, wait.Cost, wait.Start)
	}
	if c.Ladder(); sum != b.Total || least < 0 {
		t.Errorf("the parts come to %v and the least is %v, in %+v", sum, least, b)
	}
	if c.TLS == nil {
		return
	}
	if strings.ContainsFunc(c.TLS.SNI+strings.Join(c.TLS.ALPN, ""), func(r rune) bool { return r < ' ' || r > '~' }) {
		t.Errorf("unprintable text in %+v", c.TLS)
	}
	for _, m := range c.TLS.Messages {
		if m.Start < 0 || m.End-m.Start != int64(m.Length) {
			t.Errorf("a message has no sound place: %+v", m)
		}
	}
}
