package pcapview

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/stats"
)

// lossy holds five hybrid handshakes from a sweep at 20 ms and 2% loss.
const lossy = "../../cmd/pqlab/testdata/lossy.pcapng"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func render(t *testing.T, newView func(io.Writer) View, entries ...Entry) string {
	t.Helper()
	var out bytes.Buffer
	view := newView(&out)
	for _, e := range entries {
		if err := view.Add(e); err != nil {
			t.Fatal(err)
		}
	}
	totals := capture.Totals{Connections: len(entries)}
	if err := view.Close(&Outcome{Files: []FileTotals{{File: entries[0].File}}, Totals: totals, Matched: len(entries)}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func newPlainText(w io.Writer) View { return NewText(w, TextOptions{Top: 5}) }

func csvRows(text string) (rows []map[string]string) {
	records := must(csv.NewReader(strings.NewReader(text)).ReadAll())
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func bare(tls *capture.TLS) Entry {
	return Entry{"a.pcap", &capture.Connection{
		Client: netip.MustParseAddrPort("10.0.0.1:50000"), Server: netip.MustParseAddrPort("[2001:db8::1]:443"), TLS: tls,
	}}
}

func lossyEntries() (entries []Entry) {
	analyzer := capture.NewAnalyzer(func(c *capture.Connection) { entries = append(entries, Entry{lossy, c}) })
	reader := must(capture.NewReader(bytes.NewReader(must(os.ReadFile(lossy)))))
	for packet, err := reader.Next(); err == nil; packet, err = reader.Next() {
		analyzer.Add(packet)
	}
	analyzer.Finish()
	return entries
}

func TestUnknownIsNeverZero(t *testing.T) {
	entries := []Entry{bare(nil), bare(&capture.TLS{})}
	for _, row := range csvRows(render(t, NewCSV, entries...)) {
		for _, name := range []string{"start", "rtt_ms", "handshake_ms", "first_byte_ms", "total_ms", "cause", "group_id", "server_flight_bytes"} {
			if value, ok := row[name]; !ok || value != "" {
				t.Errorf("CSV has %s = %q", name, value)
			}
		}
	}
	text := render(t, NewJSON, entries...)
	for _, name := range []string{"start", "rtt_ms", "handshake_ms", "breakdown", "cause", "tls", "group_id", "server_flight_bytes"} {
		if !strings.Contains(text, `"`+name+`":null`) {
			t.Errorf("JSON has no null %s: %s", name, text)
		}
	}
}

func TestCSVAndJSONAgreeAndAddUp(t *testing.T) {
	entries := lossyEntries()
	var document struct{ Connections []map[string]any }
	if err := json.Unmarshal([]byte(render(t, NewJSON, entries...)), &document); err != nil {
		t.Fatal(err)
	}
	rows := csvRows(render(t, NewCSV, entries...))
	if len(rows) != 5 {
		t.Fatalf("%d rows, want 5", len(rows))
	}
	for i, row := range rows {
		c, compared := document.Connections[i], 0
		for object, prefix := range map[string]string{"": "", "breakdown": "", "tls": "", "c2s": "c2s_", "s2c": "s2c_"} {
			fields := c
			if object != "" {
				fields = c[object].(map[string]any)
			}
			for name, value := range fields {
				cell, shared := row[prefix+name]
				want := strings.Trim(string(must(json.Marshal(value))), `"`)
				if !shared || want[0] == '[' || want[0] == '{' {
					continue
				}
				if compared++; cell != want && (cell != "" || value != nil) {
					t.Errorf("stream %d: %s is %q in CSV and %s in JSON", i, prefix+name, cell, want)
				}
			}
		}
		if compared < 45 {
			t.Errorf("only %d columns are in both formats", compared)
		}
		get := func(name string) time.Duration { return must(time.ParseDuration(row[name] + "ms")) }
		if get("connect_ms")+get("handshake_ms")+get("response_ms") != get("first_byte_ms") ||
			get("network_ms")+get("processing_ms")+get("wait_ms") != get("total_ms") {
			t.Errorf("the parts do not add up: %v", row)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1": "'=1+1", " @SUM(1,2)": "' @SUM(1,2)", `-"a"`: `'-"a"`, "a;=1": `a\x3b=1`, "a\x1b[2J\n\u202e": `a\x1b[2J\n\u202e`,
	} {
		e := bare(&capture.TLS{SNI: name})
		e.File = "+\x1b.pcap"
		if row := csvRows(render(t, NewCSV, e))[0]; row["sni"] != want || row["file"] != `'+\x1b.pcap` {
			t.Errorf("%q became %q, in file %q", name, row["sni"], row["file"])
		}
		for _, text := range []string{render(t, NewJSON, e), render(t, newPlainText, e, e, e, e)} {
			if strings.ContainsAny(text, "\x1b\u202e") {
				t.Errorf("a control character got through: %q", text)
			}
		}
	}
}

func TestTextIsBoundedAndFindsTheSlowest(t *testing.T) {
	entries := slices.Repeat(lossyEntries(), 2000)
	slow := bare(nil)
	slow.Stream, slow.Breakdown = 7777, capture.Breakdown{Total: time.Minute, Until: "stall", Network: time.Minute}
	text := render(t, newPlainText, slices.Insert(entries, 5000, slow)...)
	if lines := strings.Count(text, "\n"); lines > 60 {
		t.Errorf("%d lines", lines)
	}
	for _, want := range []string{"X25519MLKEM768 (10,000)", "1 connection stalled", "Slowest connections\n 60000.0 ms to stall: stream 7777"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestPercentilesOfALargeSample(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var s sample
	var all []float64
	for range 2 * exactSamples {
		d := time.Duration(math.Exp(17 + 2*random.NormFloat64()))
		s.add(d)
		all = append(all, ms(d))
	}
	slices.Sort(all)
	for _, p := range []float64{0.5, 0.95, 0.99, 1} {
		if got, want := s.percentile(p), stats.Percentile(all, p); math.Abs(got/want-1) > 0.001 {
			t.Errorf("percentile %g is %g, want %g", p, got, want)
		}
	}
	if len(s.values) > 0 {
		t.Errorf("%d values are still held", len(s.values))
	}
}

func TestCutFileGivesValidJSON(t *testing.T) {
	whole := must(os.ReadFile(lossy))
	var out, warnings bytes.Buffer
	scan := Scan{View: NewJSON(&out), Stdin: bytes.NewReader(whole[:len(whole)/2|1]), Stderr: &warnings}
	outcome := must(scan.Run(t.Context(), []string{"-"}))
	var document struct {
		Connections []any
		Files       []FileTotals
		Warnings    []string
	}
	if err := json.Unmarshal(out.Bytes(), &document); err != nil {
		t.Fatal(err)
	}
	if len(outcome.Errors) > 0 || len(document.Connections) != 3 || document.Files[0].Complete ||
		len(document.Warnings) != 1 || !strings.Contains(warnings.String(), document.Warnings[0]) {
		t.Errorf("errors %q, warnings %q, %d connections", outcome.Errors, &warnings, len(document.Connections))
	}
}

func TestInterruptEndsASilentPipe(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	reader, writer := io.Pipe()
	defer func() { _ = writer.Close() }()
	go func() {
		_, _ = writer.Write(must(os.ReadFile(lossy)))
		interrupt()
	}()
	var out bytes.Buffer
	scan := Scan{View: NewJSON(&out), Stdin: reader, Stderr: io.Discard}
	if _, err := scan.Run(ctx, []string{"-"}); !errors.Is(err, context.Canceled) || !json.Valid(out.Bytes()) {
		t.Errorf("error %v, output %q", err, &out)
	}
}

func TestWriteErrorIsReported(t *testing.T) {
	for _, newView := range []func(io.Writer) View{NewCSV, NewJSON, newPlainText} {
		_, closed := io.Pipe()
		_ = closed.Close()
		scan := Scan{View: newView(closed), Stderr: io.Discard}
		if _, err := scan.Run(t.Context(), []string{lossy}); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%T: %v", scan.View, err)
		}
	}
}

func TestKeyLogInUTF16(t *testing.T) {
	line := "CLIENT_RANDOM " + strings.Repeat("00", 32) + " 11\r\n"
	path := filepath.Join(t.TempDir(), "keys")
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, mark := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			if err := os.WriteFile(path, must(unicode.UTF16(order, mark).NewEncoder().Bytes([]byte(line))), 0o600); err != nil {
				t.Fatal(err)
			}
			if got := must(ReadKeyLog(path)).Text; capture.NewAnalyzer(nil).AddKeys(got) != 1 {
				t.Errorf("order %v, mark %v: %q", order, mark, got)
			}
		}
	}
}

func TestLongKeyLogIsRefused(t *testing.T) {
	file := must(os.Create(filepath.Join(t.TempDir(), "keys")))
	if err := errors.Join(file.Truncate(maxKeyLog+1), file.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadKeyLog(file.Name()); err == nil || !strings.Contains(err.Error(), "limit of 256 MiB") {
		t.Error(err)
	}
}

func TestFileThatExpandsTooFarIsAnError(t *testing.T) {
	whole := must(os.ReadFile(lossy))
	var out bytes.Buffer
	emptyBlocks := bytes.Repeat([]byte("\xad\x0b\x00\x00\x0c\x00\x00\x00\x0c\x00\x00\x00"), 100_000)
	file := append(zstd.EncodeTo(nil, whole), bytes.Repeat(zstd.EncodeTo(nil, emptyBlocks), 100)...)
	scan := Scan{View: NewCSV(&out), Stdin: bytes.NewReader(file), Stderr: io.Discard}
	outcome := must(scan.Run(t.Context(), []string{"-"}))
	if len(outcome.Errors) != 1 || !strings.Contains(outcome.Errors[0], "over the limit") || outcome.Files[0].Complete || len(csvRows(out.String())) != 5 {
		t.Errorf("outcome %+v, output %q", outcome, &out)
	}
}

func BenchmarkCSVRow(b *testing.B) {
	view, entry := NewCSV(io.Discard), lossyEntries()[2]
	for b.Loop() {
		_ = view.Add(entry)
	}
}
