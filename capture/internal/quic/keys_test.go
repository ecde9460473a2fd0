package quic

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
)

// Vector returns one of the RFCs' sample packets.
func Vector(t testing.TB, name string) []byte {
	t.Helper()
	text, err := os.ReadFile("testdata/vectors.txt")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(text), "\n"+name+" ")
	return unhex(t, strings.Fields(rest)[0])
}

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// The samples' connection IDs.
const sampleID, sampleServerID = "\x83\x94\xc8\xf0\x3e\x51\x57\x08", "\xf0\x67\xa5\x50\x2a\x42\x62\xb5"

// SampleFrames returns the frames of a side's sample Initial.
func SampleFrames(t testing.TB, side uint8) []byte {
	packet := Vector(t, [2]string{"client-1", "server-1"}[side])
	h, _ := readLong(packet, len(packet))
	o, _ := version1.initialKeys([]byte(sampleID), side).open(packet, &h, 0, new(scratch))
	return o.frames
}

// Seal makes a packet of the samples' connection. Every secret after the Initial's is 32 zeros.
func Seal(side uint8, kind quiclog.Type, number uint16, frames []byte) []byte {
	keys, ids := version1.keys(tls.TLS_AES_128_GCM_SHA256, make([]byte, 32)), [2]string{"", sampleServerID}
	if kind == quiclog.Initial || kind == quiclog.ZeroRTT {
		ids[quiclog.Server] = [2]string{sampleID, sampleServerID}[side]
	}
	frames = append(slices.Clip(frames), 0, 0)
	packet, hidden := append([]byte{fixedBit | 1}, ids[1-side]...), byte(0x1f)
	if kind != quiclog.OneRTT {
		first := longForm | fixedBit | byte(slices.Index(version1.types[:], kind))<<4 | 1
		packet, hidden = slices.Concat([]byte{first, 0, 0, 0, 1, byte(len(ids[1-side]))}, []byte(ids[1-side]), []byte{byte(len(ids[side]))}, []byte(ids[side])), 0x0f
		if kind == quiclog.Initial {
			keys, packet = version1.initialKeys([]byte(sampleID), side), append(packet, 0)
		}
		packet = binary.BigEndian.AppendUint16(packet, 0x4000|uint16(2+len(frames)+16))
	}
	at, nonce, room := len(packet), keys.payload.Nonce(uint64(number)), new(scratch)
	packet = binary.BigEndian.AppendUint16(packet, number)
	packet = keys.payload.Seal(packet, nonce[:], frames, slices.Clone(packet))
	keys.setMask(packet[at+4:], room)
	packet[0], packet[at], packet[at+1] = packet[0]^room.mask[0]&hidden, packet[at]^room.mask[1], packet[at+1]^room.mask[2]
	return packet
}

func TestSamplePacketsOfTheRFCs(t *testing.T) {
	for _, v := range []*version{version1, version2} {
		sample := func(name string) []byte { return Vector(t, name+"-"+strconv.Itoa(v.name)) }
		for side, want := range []struct {
			name    string
			number  int64
			frames  []quiclog.Frame
			padding int
		}{
			{"client", 2, []quiclog.Frame{{Type: quiclog.Crypto, End: 241}}, 917},
			{"server", 1, []quiclog.Frame{{Type: quiclog.ACK, End: 1}, {Type: quiclog.Crypto, End: 90}}, 0},
		} {
			packet := sample(want.name)
			h, _ := readLong(packet, len(packet))
			o, ok := v.initialKeys([]byte(sampleID), uint8(side)).open(packet, &h, 0, new(scratch))
			frames, padding := readFrames(nil, o)
			if !ok || h.kind != quiclog.Initial || o.number != want.number || padding != want.padding || !slices.Equal(logged(frames), want.frames) {
				t.Errorf("version %d, %s: opened %v, number %d, padding %d, frames %+v", v.name, want.name, ok, o.number, padding, logged(frames))
			}
		}
		retry := sample("retry")
		if h, ok := readLong(retry, len(retry)); !ok || h.kind != quiclog.Retry || !v.isRetryFor([]byte(sampleID), retry) || v.isRetryFor([]byte(sampleServerID), retry) {
			t.Errorf("version %d: the Retry is not tied to its Initial", v.name)
		}
		keys := v.keys(tls.TLS_CHACHA20_POLY1305_SHA256, unhex(t, "9ac312a7f877468ebe69422748ad00a15443f18203a07d6060f688f30f21632b"))
		o, ok := keys.open(sample("chacha"), &header{kind: quiclog.OneRTT, numberAt: 1, size: leastPacket}, 654360560, new(scratch))
		if !ok || o.number != 654360564 || !bytes.Equal(o.frames, []byte{byte(quiclog.Ping)}) || !bytes.Equal(keys.nextSecret(), sample("updated")) {
			t.Errorf("version %d, ChaCha20: opened %v, %+v, next secret %x", v.name, ok, o, keys.nextSecret())
		}
	}
}

func logged(frames []frame) (list []quiclog.Frame) {
	for _, f := range frames {
		list = append(list, f.Frame)
	}
	return list
}

func TestSampleNumbersOfRFC9000(t *testing.T) {
	for text, want := range map[string]int64{"c2197c5eff14e88c": 151288809941952652, "9d7f3e7d": 494878333, "7bbd": 15293, "25": 37, "4025": 37} {
		if got := (&cursor{rest: unhex(t, text)}).number(); got != want {
			t.Errorf("%s is %d, want %d", text, got, want)
		}
	}
	if got := fullNumber(0x9b32, 2, 0xa82f30ea+1); got != 0xa82f9b32 {
		t.Errorf("the packet number is %#x", got)
	}
}

func TestFramesAfterEveryKindAreRead(t *testing.T) {
	others := "01" + "04000102" + "050001" + "0702aaaa" + "1001" + "110001" + "1201" + "1301" + "1401" + "150001" + "1601" + "1701" +
		"18010004aaaaaaaa" + strings.Repeat("bb", 16) + "1901" + "1a" + strings.Repeat("cc", 8) + "1c0000016e" + "1d0000" + "1e" + "3101aa" + "40af00010203"
	frames, _ := readFrames(nil, opened{frames: unhex(t, others+"030a0501020103000000"+"0d0410aabb"), missing: 3})
	want := []quiclog.Frame{
		{Type: quiclog.ACK, Start: 8, End: 11, Value: 5}, {Type: quiclog.ACK, Start: 2, End: 6, Value: 5},
		{Type: quiclog.Stream, Value: 4, Start: 16, End: 21, Fin: true},
	}
	if got := logged(frames); len(got) != 23 || !slices.Equal(got[20:], want) {
		t.Errorf("got %+v", got)
	}
}
