package pcapview

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"

	"github.com/pqlab/pqlab/capture"
)

const saved = "../../capture/testdata/saved/"

// whole has six handshakes, and the last of them loses a segment. Most files beside it were made from it.
const whole = saved + "lossy.pcap.gz"

// result has a scan's CSV rows in order of start, without the cells that name files.
type result struct {
	rows     []map[string]string
	warnings string
}

func scanned(t *testing.T, paths ...string) result {
	t.Helper()
	var out bytes.Buffer
	outcome := must((&Scan{View: NewCSV(&out), Stderr: io.Discard}).Run(t.Context(), paths))
	if len(outcome.Errors) > 0 {
		t.Fatal(outcome.Errors)
	}
	rows := csvRows(out.String())
	for _, row := range rows {
		delete(row, "file")
		delete(row, "stream")
	}
	slices.SortStableFunc(rows, func(a, b map[string]string) int { return cmp.Compare(a["start"], b["start"]) })
	return result{rows, strings.Join(outcome.Warnings, "\n")}
}

func (r result) mustEqual(t *testing.T, what string, want result) {
	t.Helper()
	if len(r.rows) != len(want.rows) || r.warnings != want.warnings {
		t.Fatalf("%s: %d connections, want %d; warnings: %s", what, len(r.rows), len(want.rows), r.warnings)
	}
	for i, row := range r.rows {
		for name, cell := range row {
			if cell != want.rows[i][name] {
				t.Fatalf("%s: connection %d has %s %q, want %q", what, i, name, cell, want.rows[i][name])
			}
		}
	}
}

func (r result) mustWarn(t *testing.T, what, words string) {
	t.Helper()
	if !strings.Contains(r.warnings, words) {
		t.Fatalf("%s: no warning of %q in %q", what, words, r.warnings)
	}
}

func wholePackets() (packets []capture.Packet) {
	reader := must(capture.NewReader(bytes.NewReader(must(os.ReadFile(whole)))))
	for p, err := reader.Next(); err == nil; p, err = reader.Next() {
		p.Data = bytes.Clone(p.Data)
		packets = append(packets, p)
	}
	return packets
}

func save(t *testing.T, path string, packets []capture.Packet) string {
	t.Helper()
	var file bytes.Buffer
	w := pcapgo.NewWriterNanos(&file)
	err := w.WriteFileHeader(1<<18, layers.LinkTypeEthernet)
	for _, p := range packets {
		err = cmp.Or(err, w.WritePacket(gopacket.CaptureInfo{Timestamp: p.Time, CaptureLength: len(p.Data), Length: p.Length}, p.Data))
	}
	if err = cmp.Or(err, os.WriteFile(path, file.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func shifted(packets []capture.Packet, by time.Duration) []capture.Packet {
	packets = slices.Clone(packets)
	for i := range packets {
		packets[i].Time = packets[i].Time.Add(by)
	}
	return packets
}

func TestSavedOtherwiseGivesTheSameAnswer(t *testing.T) {
	want := scanned(t, whole)
	if len(want.rows) != 6 || want.rows[5]["cause"] != "server-data-lost" || want.warnings != "" {
		t.Fatalf("the whole file gives %+v", want)
	}
	scanned(t, saved+"written-in-blocks.pcap.gz").mustEqual(t, "in blocks", want)
	const a, b, c = saved + "rotated/prod.pcap", saved + "rotated/prod.pcap1", saved + "rotated/prod.pcap2"
	for _, paths := range [][]string{{a, b, c}, {a, c, b}, {b, a, c}, {b, c, a}, {c, a, b}, {c, b, a}} {
		scanned(t, paths...).mustEqual(t, fmt.Sprint(paths), want)
	}
	scanned(t, c, a).mustWarn(t, "without a part", "missing between")
}

func TestFilesJoinWhereverTheyWereCut(t *testing.T) {
	want, packets, random := scanned(t, whole), wholePackets(), rand.New(rand.NewPCG(1, 2))
	for _, name := range []func(i, of int) string{
		func(i, of int) string { return fmt.Sprintf("ring.pcap%03d", (i+3)%of) },
		func(i, _ int) string { return fmt.Sprintf("eth0_%05d_202601021504%02d.pcap", i+1, i/4) },
		func(i, _ int) string { return fmt.Sprintf("web1-15-%02d-%02d.pcap", i/12, i%12*5) },
		func(i, _ int) string { return strings.Repeat("x", i+1) },
	} {
		for _, size := range []int{2, 3, 7, 20, 50} {
			dir, parts := t.TempDir(), slices.Collect(slices.Chunk(packets, size))
			var paths []string
			for i, part := range parts {
				paths = append(paths, save(t, filepath.Join(dir, name(i, len(parts))), part))
			}
			random.Shuffle(len(paths), reflect.Swapper(paths))
			scanned(t, paths...).mustEqual(t, fmt.Sprint(size, " packets each in files like ", name(0, 9)), want)
		}
	}
}

func TestUnrelatedFilesStayApart(t *testing.T) {
	packets, dir := wholePackets(), t.TempDir()
	for _, later := range []time.Duration{0, time.Millisecond, 5 * time.Second, time.Hour} {
		a, b := save(t, filepath.Join(dir, "run1.pcap"), packets), save(t, filepath.Join(dir, "run2.pcap"), shifted(packets, later))
		causes := map[string]int{}
		for _, row := range scanned(t, b, a).rows {
			causes[row["cause"]]++
		}
		if causes["none"] != 10 || causes["server-data-lost"] != 2 || len(causes) != 2 {
			t.Errorf("a copy %v later gives %v", later, causes)
		}
	}
}

// The capture is several times as long as what the sorter holds.
func TestDisorderGivesTheSortedAnswer(t *testing.T) {
	var packets []capture.Packet
	for i, one := 0, wholePackets(); i < 120; i++ {
		packets = append(packets, shifted(one, time.Duration(i)*5*time.Second)...)
	}
	path := filepath.Join(t.TempDir(), "a.pcap")
	want := scanned(t, save(t, path, packets))
	for seed, most := range []time.Duration{500 * time.Microsecond, 5 * time.Millisecond, 900 * time.Millisecond} {
		random, written := rand.New(rand.NewPCG(uint64(seed), 0)), map[time.Time]time.Time{}
		for _, p := range packets {
			written[p.Time] = p.Time.Add(time.Duration(random.Int64N(int64(most))))
		}
		mixed := slices.Clone(packets)
		slices.SortStableFunc(mixed, func(a, b capture.Packet) int { return written[a.Time].Compare(written[b.Time]) })
		scanned(t, save(t, path, mixed)).mustEqual(t, fmt.Sprint("written up to ", most, " late"), want)
	}
}

func TestTwoInterfacesShowEachPacketOnce(t *testing.T) {
	got := scanned(t, saved+"two-interfaces.pcapng.gz")
	if len(got.rows) != 5 || got.warnings != "" {
		t.Fatalf("%d connections, and warnings %q", len(got.rows), got.warnings)
	}
	for _, row := range got.rows {
		if row["cause"] != "none" || row["c2s_retransmissions"] != "0" || row["s2c_retransmissions"] != "0" || row["handshake_complete"] != "true" {
			t.Error(row)
		}
	}
}

func TestTheSummaryNamesWhatWasPassedOver(t *testing.T) {
	const protocol = 14 + 9
	packets := wholePackets()
	for _, number := range []byte{50, 253, 50} {
		p := packets[len(packets)-1]
		p.Data = bytes.Clone(p.Data)
		p.Data[protocol] = number
		packets = append(packets, p)
	}
	for path, want := range map[string]string{
		whole:                              "",
		saved + "two-interfaces.pcapng.gz": "copies from another interface (189)",
		save(t, filepath.Join(t.TempDir(), "a.pcap"), packets): "ESP (2), IP protocol 253 (1)",
	} {
		var text bytes.Buffer
		must((&Scan{View: newPlainText(&text), Stderr: io.Discard}).Run(t.Context(), []string{path}))
		_, rest, found := strings.Cut(text.String(), "\nPassed over")
		if got, _, _ := strings.Cut(rest, "\n"); found != (want != "") || strings.TrimSpace(got) != want {
			t.Errorf("%s: want %q passed over in:\n%s", path, want, &text)
		}
	}
}

func TestWhatACaptureHidesIsUnknown(t *testing.T) {
	for file, want := range map[string]struct{ warning, hidden string }{
		"snaplen.pcap":          {"snap length of 256 bytes", "snap-length"},
		"lossy-cut-256.pcap.gz": {"snap length of 256 bytes", "snap-length"},
		"one-direction.pcap.gz": {"one direction is missing", "no-server-packets"},
		"stray-timestamp.pcap":  {"clock", "clock-step"},
	} {
		got := scanned(t, saved+file)
		got.mustWarn(t, file, want.warning)
		for _, row := range got.rows {
			if row["hidden"] != want.hidden || row["first_byte_ms"] != "" || row["handshake_complete"] == "false" ||
				row["version"] == "TLS 1.2" || row["cause"] != "" && row["cause"] != "unknown" && row["cause"] != "server-data-lost" {
				t.Errorf("%s: %v", file, row)
			}
		}
		var text bytes.Buffer
		must((&Scan{View: newPlainText(&text), Stderr: io.Discard}).Run(t.Context(), []string{saved + file}))
		for _, claim := range []string{"incomplete", "stalled", "never answered", "not seen to finish"} {
			if strings.Contains(strings.ToLower(text.String()), claim) {
				t.Errorf("%s says %q:\n%s", file, claim, &text)
			}
		}
	}
}

// mustNotMislead requires each conclusion to be the whole file's, or unknown.
func (r result) mustNotMislead(t *testing.T, what string, want result) {
	t.Helper()
	if len(r.rows) != len(want.rows) {
		t.Fatalf("%s: %d connections", what, len(r.rows))
	}
	for _, row := range r.rows {
		truth := want.rows[slices.IndexFunc(want.rows, func(w map[string]string) bool { return w["client"] == row["client"] })]
		for _, name := range []string{"cause", "version", "group", "handshake_complete", "handshake_ms", "first_byte_ms", "ending"} {
			if cell := row[name]; cell != "" && cell != "unknown" && cell != truth[name] {
				t.Errorf("%s: %s has %s %q, want %q", what, row["client"], name, cell, truth[name])
			}
		}
	}
}

func TestNoSnapLengthMisleads(t *testing.T) {
	want, path := scanned(t, whole), filepath.Join(t.TempDir(), "a.pcap")
	for _, snap := range []int{54, 60, 66, 68, 72, 80, 96, 112, 128, 140, 150, 160, 200, 512, 1024, 1300, 1400, 1500} {
		packets := wholePackets()
		for i, p := range packets {
			packets[i].Data = p.Data[:min(snap, len(p.Data))]
		}
		got, what := scanned(t, save(t, path, packets)), fmt.Sprint("snap length of ", number(snap))
		got.mustWarn(t, what, what)
		got.mustNotMislead(t, what, want)
	}
}

func TestNoFaultOfTheClockMisleads(t *testing.T) {
	want, packets, path := scanned(t, whole), wholePackets(), filepath.Join(t.TempDir(), "a.pcap")
	for _, step := range []time.Duration{-time.Hour, -2 * time.Second, -500 * time.Millisecond, -100 * time.Millisecond, 500 * time.Millisecond, 2 * time.Second, time.Hour} {
		for at := 37; at < 72; at++ { // through the second connection
			stepped := slices.Concat(packets[:at], shifted(packets[at:], step))
			scanned(t, save(t, path, stepped)).mustNotMislead(t, fmt.Sprint("a step of ", step, " at ", at), want)
			stray := slices.Concat(packets[:at], shifted(packets[at:at+1], step), packets[at+1:])
			scanned(t, save(t, path, stray)).mustNotMislead(t, fmt.Sprint("a stray of ", step, " at ", at), want)
		}
	}
	for what, spoil := range map[string]func(time.Time) time.Time{
		"zero":          func(time.Time) time.Time { return time.Unix(0, 0) },
		"equal":         func(time.Time) time.Time { return packets[0].Time },
		"whole seconds": func(at time.Time) time.Time { return at.Truncate(time.Second) },
	} {
		spoilt := slices.Clone(packets)
		for i := range spoilt {
			spoilt[i].Time = spoil(spoilt[i].Time)
		}
		got := scanned(t, save(t, path, spoilt))
		got.mustWarn(t, what, "timestamps are missing")
		got.mustNotMislead(t, what, want)
	}
}

// A router shows each packet as it comes in and as it goes out, and a retransmission is still one.
func TestARoutersSecondInterfaceChangesNothing(t *testing.T) {
	var file bytes.Buffer
	w := must(pcapgo.NewNgWriter(&file, layers.LinkTypeEthernet))
	must(w.AddInterface(pcapgo.NgInterface{LinkType: layers.LinkTypeEthernet}))
	packets := wholePackets()
	var err error
	for burst := range slices.Chunk(packets, 25) {
		for _, leaving := range []int{1, 0} {
			for _, p := range shifted(burst, time.Duration(leaving)*300*time.Microsecond) {
				const sourceHost = 14 + 15
				info := gopacket.CaptureInfo{Timestamp: p.Time, CaptureLength: len(p.Data), Length: p.Length, InterfaceIndex: int(p.Data[sourceHost])%2 ^ leaving}
				err = cmp.Or(err, w.WritePacket(info, p.Data))
			}
		}
	}
	path := filepath.Join(t.TempDir(), "a.pcapng")
	if err = cmp.Or(err, w.Flush(), os.WriteFile(path, file.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	scanned(t, path).mustEqual(t, "on two interfaces", scanned(t, whole))
}

func TestTwoTapsThatRotateTogetherStayApart(t *testing.T) {
	packets, dir := wholePackets(), t.TempDir()
	var paths []string
	for tap := range 2 {
		for i, part := range slices.Collect(slices.Chunk(shifted(packets, time.Duration(tap)*time.Microsecond), 50)) {
			paths = append(paths, save(t, filepath.Join(dir, fmt.Sprintf("eth%d_%05d_2026010215040%d.pcap", tap, i+1, i)), part))
		}
	}
	got := scanned(t, paths...)
	if got.mustWarn(t, "two taps", "overlap in time"); len(got.rows) != 12 {
		t.Errorf("%d connections, want 6 from each tap", len(got.rows))
	}
}

func TestAPacketTooLateToSortHidesItsTimes(t *testing.T) {
	one := wholePackets()
	var packets []capture.Packet
	for i := range 60 { // 7 MB of other hosts' traffic, in the same moments
		for _, p := range shifted(one, time.Duration(i+1)*time.Microsecond) {
			p.Data = bytes.Clone(p.Data)
			p.Data[14+13], p.Data[14+17] = byte(i+1), byte(i+1)
			packets = append(packets, p)
		}
	}
	slices.SortStableFunc(packets, func(a, b capture.Packet) int { return a.Time.Compare(b.Time) })
	got := scanned(t, save(t, filepath.Join(t.TempDir(), "a.pcap"), slices.Concat(one[:1], packets, one[1:])))
	got.mustWarn(t, "late", "out of time order")
	if first := got.rows[0]; len(got.rows) != 61*6 || first["hidden"] != "clock-step" || first["first_byte_ms"] != "" {
		t.Errorf("%d connections, and the first is %v", len(got.rows), first)
	}
}
