package capture_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/heaptest"
)

// zstdFrame asks for a window of 2^windowLog bytes, and holds blocks of 128 KiB of zeros, at 4 bytes each.
func zstdFrame(windowLog, blocks int) []byte {
	return slices.Concat([]byte("\x28\xb5\x2f\xfd\x00"), []byte{byte(windowLog-10) << 3},
		bytes.Repeat([]byte("\x02\x00\x10\x00"), blocks), []byte("\x01\x00\x00"))
}

// readCost reads a file, and returns its packets, the bytes allocated and the error.
func readCost(t *testing.T, file []byte) (packets int, allocated uint64, err error) {
	var analyzer *capture.Analyzer
	allocated = heaptest.Allocated(func() {
		analyzer = capture.NewAnalyzer(func(*capture.Connection) {})
		err = analyzer.Read(t.Context(), bytes.NewReader(file))
	})
	return analyzer.Finish().Packets, allocated, err
}

func TestSmallFilesThatExpandAreRefused(t *testing.T) {
	sound := connect(1, 2).exchange().packets
	classic, next := little.pcap(time.Microsecond, sound), little.pcapng(sound)
	const huge = 1<<32 - 4
	emptyPackets := bytes.Repeat(little.fields(1, 1, 0, 0), 50_000)
	bigPacket := append(zstded(little.fields(1, 1, 4<<20, 4<<20)), zstdFrame(17, 32)...)
	for name, c := range map[string]struct {
		limit string
		file  []byte
	}{
		"an endless block": {"100 bytes of secrets and other blocks", slices.Concat(zstded(next), zstded(little.fields(0xbad, uint32(huge))), zstdFrame(17, 1<<15))},
		"endless secrets": {"100 bytes of secrets and other blocks", slices.Concat(gzipped(next), gzipped(little.fields(10, uint32(huge), 0x544c534b, uint32(huge))),
			bytes.Repeat(gzipped(bytes.Repeat([]byte("# a comment\n"), 100_000)), 100))},
		"empty packets in gzip": {"4 packets", append(gzipped(classic), bytes.Repeat(gzipped(emptyPackets), 100)...)},
		"empty packets in zstd": {"4 packets", append(zstded(classic), bytes.Repeat(zstded(emptyPackets), 1000)...)},
		"huge packets":          {"10000 bytes", append(zstded(classic), bytes.Repeat(bigPacket, 1000)...)},
	} {
		packets, allocated, err := readCost(t, c.file)
		if _, isCut := errors.AsType[*capture.CutError](err); err == nil || isCut || !strings.Contains(err.Error(), "over the limit of "+c.limit) {
			t.Errorf("%s: %v", name, err)
		}
		if packets < len(sound) || packets > 200_000 || allocated > 48<<20 {
			t.Errorf("%s: %d packets, and %d bytes allocated", name, packets, allocated)
		}
	}
}

func TestLargeWindowIsRefusedBeforeItIsAllocated(t *testing.T) {
	for name, file := range map[string][]byte{
		"a window of 256 MiB":   zstdFrame(28, 1),
		"one segment, of 1 GiB": append([]byte("\x28\xb5\x2f\xfd\xa0"), little.fields(1<<30, 1)...),
	} {
		if _, allocated, err := readCost(t, file); err == nil || !strings.Contains(err.Error(), "limit of 128 MiB") || allocated > 4<<20 {
			t.Errorf("%s: %d bytes allocated, and %v", name, allocated, err)
		}
	}
}

// Bulk transfers of zeros and floods of bare ACKs are the real captures that pack best.
func TestCapturesThatPackWellAreRead(t *testing.T) {
	for name, c := range map[string]struct{ packets, payload int }{"zeros": {2000, 65000}, "ACKs": {150_000, 0}} {
		var file bytes.Buffer
		packer, err := zstd.NewWriter(&file)
		if err != nil {
			t.Fatal(err)
		}
		talk, payload := connect(1, 2), make([]byte, c.payload)
		_, _ = packer.Write(little.pcap(time.Microsecond, nil))
		for range c.packets {
			talk.packets = talk.packets[:0]
			talk.say(server, payload)
			p := talk.packets[0]
			_, _ = packer.Write(little.fields(int(p.Time.Unix()), p.Time.Nanosecond()/1000, len(p.Data), p.Length))
			_, _ = packer.Write(p.Data)
		}
		if err := packer.Close(); err != nil {
			t.Fatal(err)
		}
		t.Logf("%s: %d bytes", name, file.Len())
		if packets, _, err := readCost(t, file.Bytes()); err != nil || packets != c.packets {
			t.Errorf("%s: %d packets, and %v", name, packets, err)
		}
	}
}

func TestConclusionsOfOpenConnectionsAreBounded(t *testing.T) {
	// Each of these 15,000 bytes is shown as four.
	names := bytes.Repeat(sized(1, make([]byte, 250)), 60)
	hello := append([]byte{1}, sized(3, []byte{3, 3}, make([]byte, 33), sized(2, []byte{0x13, 1}), []byte{1, 0},
		sized(2, extension(16, sized(2, names))))...)
	talk := connect(1, 2)
	talk.say(client, record(22, hello))
	const count = 5000
	reported := 0
	analyzer := capture.NewAnalyzer(func(c *capture.Connection) { reported += len(c.TLS.ALPN) / 60 })
	for host := range count {
		addFrom(analyzer, host, talk.packets)
	}
	if live := liveBytes(); live > 256<<20 {
		t.Errorf("%d bytes are live", live)
	}
	if totals := analyzer.Finish(); totals.Abandoned == 0 || reported != count {
		t.Errorf("%d connections were reported, with %+v", reported, totals)
	}
}
