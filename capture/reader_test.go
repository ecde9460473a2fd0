package capture_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/pqlab/pqlab/capture"
)

// encoder writes capture files in one byte order.
type encoder struct{ binary.ByteOrder }

var little, big = encoder{binary.LittleEndian}, encoder{binary.BigEndian}

func (e encoder) fields(values ...any) (out []byte) {
	for _, value := range values {
		if number, isInt := value.(int); isInt {
			value = uint32(number)
		}
		out, _ = binary.Append(out, e.ByteOrder, value)
	}
	return out
}

func (e encoder) pcap(tick time.Duration, packets []capture.Packet) []byte {
	magic := map[time.Duration]uint32{time.Microsecond: 0xa1b2c3d4, time.Nanosecond: 0xa1b23c4d}[tick]
	file := e.fields(magic, uint16(2), uint16(4), 0, 0, 65535, rawIP)
	for _, p := range packets {
		file = append(file, e.fields(int(p.Time.Unix()), p.Time.Nanosecond()/int(tick), len(p.Data), p.Length, p.Data)...)
	}
	return file
}

func (e encoder) block(kind int, values ...any) []byte {
	body := e.fields(values...)
	body = append(body, make([]byte, -len(body)&3)...)
	return e.fields(kind, len(body)+12, body, len(body)+12)
}

func (e encoder) section() []byte {
	return e.block(0x0a0d0d0a, 0x1a2b3c4d, uint16(1), uint16(0), int64(-1))
}

func (e encoder) secrets(log string) []byte { return e.block(10, 0x544c534b, len(log), []byte(log)) }

func (e encoder) pcapng(packets []capture.Packet) []byte {
	file := append(e.section(), e.block(1, uint16(rawIP), uint16(0), 0)...)
	for _, p := range packets {
		ticks := uint64(p.Time.UnixMicro())
		file = append(file, e.block(6, 0, uint32(ticks>>32), uint32(ticks), len(p.Data), p.Length, p.Data)...)
	}
	return file
}

func gzipped(file []byte) []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write(file)
	_ = writer.Close()
	return out.Bytes()
}

func zstded(file []byte) []byte { return zstd.EncodeTo(nil, file) }

// readAll returns a stream's packets and key lines, and the error that ended it.
func readAll(in io.Reader) (packets []capture.Packet, keys string, err error) {
	reader, err := capture.NewReader(in)
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = reader.Close() }()
	reader.OnKeys = func(log []byte) { keys += string(log) }
	for {
		packet, err := reader.Next()
		if err != nil {
			return packets, keys, err
		}
		packet.Data = bytes.Clone(packet.Data)
		packets = append(packets, packet)
	}
}

func everyFormat(packets []capture.Packet) map[string][]byte {
	classic, half := little.pcap(time.Microsecond, packets), len(packets)/2
	return map[string][]byte{
		"pcap": classic, "big-endian pcap": big.pcap(time.Microsecond, packets),
		"nanosecond pcap": little.pcap(time.Nanosecond, packets), "big-endian nanosecond pcap": big.pcap(time.Nanosecond, packets),
		"pcapng": little.pcapng(packets), "two sections": append(big.pcapng(packets[:half]), little.pcapng(packets[half:])...),
		"gzip": gzipped(classic), "two gzip members": append(gzipped(classic[:50]), gzipped(classic[50:])...),
		"zstd": zstded(big.pcapng(packets)), "zstd behind a skippable frame": append(little.fields(0x184d2a50, 4, 0), zstded(classic)...),
	}
}

func TestEveryFormatGivesTheSamePackets(t *testing.T) {
	want := connect(1, 2).exchange().packets
	want = append(want, capture.Packet{Time: epoch, Link: rawIP, Data: make([]byte, 300<<10), Length: 400 << 10})
	for name, file := range everyFormat(want) {
		got, _, err := readAll(iotest.HalfReader(bytes.NewReader(file)))
		equal(t, name, []any{got, err}, []any{want, io.EOF})
	}
}

func TestPcapngInterfacesAndBlocks(t *testing.T) {
	for _, e := range []encoder{little, big} {
		data, keys := []byte("abcdef"), strings.Repeat("a line of a long key log\n", 20000)
		got, gotKeys, err := readAll(bytes.NewReader(slices.Concat(e.section(),
			e.block(1, uint16(276), uint16(0), 5, uint16(9), uint16(1), []byte{9, 0, 0, 0}),
			e.block(1, uint16(1), uint16(0), 0, uint16(9), uint16(1), []byte{0x80 | 10, 0, 0, 0}, uint16(14), uint16(8), int64(100)),
			e.secrets(keys), e.block(10, 0x57474b4c, 6, data), e.block(0xbad, make([]byte, 5<<20)),
			e.block(6, 0, 0, 2_000_000_007, 6, 60, data),
			e.block(2, uint16(1), uint16(9), 0, 1024+512, 6, 6, data),
			e.block(3, 6, data[:5]),
		)))
		equal(t, "packets", []any{got, gotKeys == keys, err}, []any{[]capture.Packet{
			{Time: time.Unix(2, 7), Link: 276, Data: data, Length: 60},
			{Time: time.Unix(101, 5e8), Link: 1, Data: data, Length: 6, Interface: 1},
			{Time: time.Unix(101, 5e8), Link: 276, Data: data[:5], Length: 6, Untimed: true},
		}, true, io.EOF})
	}
}

func TestFileCutAtAnyByte(t *testing.T) {
	want := connect(1, 2).exchange().packets
	for name, encode := range map[string]func([]capture.Packet) []byte{
		"pcap": func(p []capture.Packet) []byte { return big.pcap(time.Nanosecond, p) }, "pcapng": little.pcapng,
	} {
		file, whole := encode(want), 0
		for size := 4; size < len(file) && !t.Failed(); size++ {
			if size == len(encode(want[:whole+1])) {
				whole++
			}
			got, _, err := readAll(bytes.NewReader(file[:size]))
			equal(t, name, got, append([]capture.Packet(nil), want[:whole]...))
			cut, isCut := errors.AsType[*capture.CutError](err)
			clean := size == len(encode(want[:whole])) || name == "pcapng" && size == len(little.section())
			if clean != errors.Is(err, io.EOF) || clean == isCut || isCut && cut.Packets != whole {
				t.Errorf("%s cut to %d bytes: %v", name, size, err)
			}
		}
	}
}

func TestDamageKeepsWhatCameBefore(t *testing.T) {
	want := slices.Repeat(connect(1, 2).exchange().packets, 300)
	classic, next := little.pcap(time.Microsecond, want), little.pcapng(want)
	packed, squeezed := gzipped(classic), zstded(classic)
	for reason, file := range map[string][]byte{
		"hold 2147483647 bytes, over the limit of 4 MiB": slices.Concat(classic, little.fields(1, 1, 1<<31-1, 60)),
		"zeros":                                  slices.Concat(classic, make([]byte, 4096)),
		"claims a length of 0 bytes":             slices.Concat(next, make([]byte, 4096)),
		"two lengths differ":                     slices.Concat(next, little.fields(5, 12, 16)),
		"names interface 7":                      slices.Concat(next, little.block(6, 7, 0, 0, 0, 0)),
		"claims to hold 99 bytes":                slices.Concat(next, little.block(6, 0, 0, 0, 99, 99)),
		"time resolution":                        slices.Concat(next, little.block(1, 1, 0, uint16(9), uint16(1), byte(0xff))),
		"gzip stream ends early":                 packed[:len(packed)-3],
		"gzip stream is corrupt":                 slices.Concat(packed, []byte("trailing rubbish")),
		"zstd stream is corrupt":                 slices.Concat(squeezed, []byte("trailing rubbish")),
		"5242892 bytes, over the limit of 4 MiB": slices.Concat(next, little.fields(6, 5<<20+12, 0)),
		"zstd stream ends early":                 slices.Concat(squeezed, squeezed[:20]),
		"limit of 128 MiB":                       slices.Concat(squeezed, []byte("\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00")), // a 1 GiB window
	} {
		got, _, err := readAll(bytes.NewReader(file))
		if _, isCut := errors.AsType[*capture.CutError](err); !isCut || !strings.Contains(err.Error(), reason) || len(got) != len(want) {
			t.Errorf("%s: %d packets and %v", reason, len(got), err)
		}
	}
}

func TestWhatIsNoCapture(t *testing.T) {
	for hint, file := range map[string][]byte{
		"empty": nil, "tcpdump -w": gzipped([]byte("hello")), "key log": []byte("CLIENT_RANDOM 00 11\n"),
		"unpack it": []byte("\xfd7zXZ\x00"), "gzip stream cannot be read": []byte("\x1f\x8b"),
	} {
		if _, err := capture.NewReader(bytes.NewReader(file)); !errors.Is(err, capture.ErrNotCapture) || !strings.Contains(err.Error(), hint) {
			t.Errorf("%s: %v", hint, err)
		}
	}
}

func TestReadErrorsAreNotCuts(t *testing.T) {
	broken := errors.New("input/output error")
	for name, file := range everyFormat(connect(1, 2).exchange().packets) {
		if _, _, err := readAll(io.MultiReader(bytes.NewReader(file[:len(file)/2]), iotest.ErrReader(broken))); !errors.Is(err, broken) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestReadStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := capture.NewAnalyzer(func(*capture.Connection) {}).Read(ctx, bytes.NewReader(little.pcapng(connect(1, 2).packets)))
	equal(t, "error", err, context.Canceled)
}

func TestNextAllocatesNothing(t *testing.T) {
	reader, err := capture.NewReader(bytes.NewReader(little.pcapng(slices.Repeat(connect(1, 2).packets, 2000))))
	if err != nil {
		t.Fatal(err)
	}
	allocations := testing.AllocsPerRun(5000, func() { _, err = reader.Next() })
	equal(t, "allocations and error", []any{allocations, err}, []any{0.0, nil})
}
