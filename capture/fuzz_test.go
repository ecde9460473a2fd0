package capture_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
)

// checkConnection holds what must be true whatever the packets were.
func checkConnection(t *testing.T, c *capture.Connection) {
	t.Helper()
	checkBreakdown(t, c)
	if rungs, segments := len(c.Ladder()), c.C2S.Segments+c.S2C.Segments; rungs == 0 || rungs > segments {
		t.Errorf("%d rungs for %d segments", rungs, segments)
	}
	if c.TLS == nil {
		return
	}
	text := append([]string{c.TLS.SNI}, c.TLS.ALPN...)
	for _, certificate := range c.TLS.Chain {
		text = append(text, certificate.Subject, certificate.Key, certificate.Signature)
	}
	if strings.ContainsFunc(strings.Join(text, ""), func(r rune) bool { return r < ' ' || r > '~' }) {
		t.Errorf("unprintable text in %q", text)
	}
}

func FuzzFile(f *testing.F) {
	packets := connect(1, 2).exchange().packets[:5]
	for _, file := range everyFormat(packets) {
		f.Add(file)
	}
	f.Add(slices.Concat(little.pcapng(packets[:3]), little.secrets("SERVER_TRAFFIC_SECRET_0 "+strings.Repeat("00", 32)+" 00\n"),
		little.block(1, 1, 0, uint16(9), uint16(1), 9, uint16(14), uint16(8), int64(1)), little.block(3, 4, 0)))
	f.Fuzz(func(t *testing.T, file []byte) {
		connections, _ := collect(func(a *capture.Analyzer) {
			err := a.Read(t.Context(), io.LimitReader(bytes.NewReader(file), 1<<16))
			_, isCut := errors.AsType[*capture.CutError](err)
			if err != nil && !isCut && !errors.Is(err, capture.ErrNotCapture) && !strings.Contains(err.Error(), "over the limit") {
				t.Errorf("an error of no known kind: %v", err)
			}
		})
		for _, c := range connections {
			checkConnection(t, c)
		}
	})
}

// step is one packet of a fuzzed talk. Its payload is cut from a real handshake,
// so that most mutations lose, delay or repeat something that the explanation follows.
type step struct {
	// Mode holds the side, whether each tap misses the packet, and which options it has.
	Mode, Flags, Pause, Echo uint8
	Offset, Acked            int16
	Length                   uint16
}

func play(script []byte) (near, far []capture.Packet) {
	const missedNear, missedFar, stamped, selective = 2, 4, 8, 16
	var streams [2][]byte
	for _, packet := range connect(1, 2).exchange().packets {
		side := sideOf(packet)
		streams[side] = append(streams[side], packet.Data[40:]...)
	}
	steps := make([]step, min(len(script)/binary.Size(step{}), 64))
	_, _ = binary.Decode(script, binary.BigEndian, steps)
	t := &talk{first: [2]uint32{1<<32 - 50, 2}}
	for _, s := range steps {
		side, pause := int(s.Mode&1), time.Duration(s.Pause)
		t.wait(pause * pause * pause * time.Microsecond)
		t.sent[1-side], t.options = int(s.Acked), nil
		if now := uint32(t.now.Milliseconds()); s.Mode&stamped != 0 {
			t.options = big.fields([]byte{1, 1, 8, 10}, now+256, now+256-uint32(s.Echo))
		}
		if edge := t.first[1-side] + uint32(s.Acked) + uint32(int8(s.Echo))*8; s.Mode&selective != 0 {
			t.options = append(t.options, big.fields([]byte{4, 2, 5, 10}, edge, edge+100)...)
		}
		payload := make([]byte, s.Length%2048)
		copy(payload, streams[side][min(max(int(s.Offset), 0), len(streams[side])):])
		t.put(side, s.Flags, int(s.Offset), payload)
		packet := t.packets[len(t.packets)-1]
		if s.Mode&missedNear == 0 {
			near = append(near, packet)
		}
		if packet.Time = packet.Time.Add(time.Duration(1-2*side) * 10 * time.Millisecond); s.Mode&missedFar == 0 {
			far = append(far, packet)
		}
	}
	return near, far
}

func sideOf(packet capture.Packet) int { return int(packet.Data[15] & 1) }

func FuzzTCP(f *testing.F) {
	talk := connect(0, 0).exchange()
	talk.close()
	var clean []step
	for _, packet := range talk.packets {
		tcp := packet.Data[20:]
		clean = append(clean, step{
			Mode: uint8(sideOf(packet)) | 8, Flags: tcp[13], Pause: uint8(3 + 22*sideOf(packet)), Length: uint16(len(tcp) - 20),
			Offset: int16(binary.BigEndian.Uint32(tcp[4:]) - 1), Acked: int16(binary.BigEndian.Uint32(tcp[8:]) - 1),
		})
	}
	f.Add(big.fields(clean))
	for i, again := range clean { // each packet lost once
		lossy := slices.Clone(clean)
		lossy[i].Mode |= 4 >> (again.Mode & 1)
		again.Pause = 70
		f.Add(big.fields(slices.Insert(lossy, i+1, again)))
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		near, far := play(script)
		for _, c := range analyse(near) {
			checkConnection(t, c)
		}
		for _, c := range capture.Pair(near, far, nil) {
			checkBreakdown(t, c)
			c.Ladder()
		}
	})
}
