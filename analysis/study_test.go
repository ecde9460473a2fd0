package analysis_test

import (
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/need"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// planned makes a profile from pairs such as "mtu=1280".
func planned(id string, requests int, pairs string) archive.Profile {
	axes := map[string]string{}
	for pair := range strings.FieldsSeq("stack=go tls=hybrid mtu=1500 rtt_ms=50 loss_pct=1 repeat=1 link=auto layout=routed group=g " + pairs) {
		key, value, _ := strings.Cut(pair, "=")
		axes[key] = value
	}
	return archive.Profile{ID: id, Axes: axes, Requests: requests, Batches: 2}
}

func batch(profile string, requests ...archive.Request) archive.Batch {
	return archive.Batch{Profile: profile, Run: "first", Link: "builtin", Requests: requests}
}

func timed(ms ...float64) (requests []archive.Request) {
	for _, ttfb := range ms {
		requests = append(requests, archive.Request{OK: true, TTFB: archive.Known(ttfb)})
	}
	return requests
}

func study(t *testing.T, profiles []archive.Profile, batches ...archive.Batch) *analysis.Study {
	t.Helper()
	dir := t.TempDir()
	w, err := archive.Create(dir, archive.Manifest{Axes: slices.Sorted(maps.Keys(profiles[0].Axes)), Profiles: profiles})
	must(t, err)
	for _, id := range []string{"first", "second"} {
		gap := archive.Gap{Profiles: []string{"gap", "p"}, Reason: id + " reason", Remedy: id + " remedy"}
		must(t, w.AddRun(archive.Run{ID: id, Host: archive.Host{Name: id + "-host"}, Gaps: []archive.Gap{gap}}))
	}
	for _, b := range batches {
		for i := range b.Requests {
			b.Requests[i].Index = b.Index*1000 + i
		}
		must(t, w.AddBatch(b, archive.Captures{}))
	}
	s, err := analysis.Load(dir)
	must(t, errors.Join(err, w.Close()))
	return s
}

func written(t *testing.T, s *analysis.Study, name, format string) string {
	t.Helper()
	table, err := s.Table(name)
	must(t, err)
	var out strings.Builder
	must(t, table.Write(&out, format))
	return out.String()
}

// column returns a column's cells, joined by commas.
func column(t *testing.T, s *analysis.Study, table, name string) string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(written(t, s, table, "csv"))).ReadAll()
	must(t, err)
	at := slices.Index(rows[0], name)
	if at < 0 {
		t.Fatalf("%s has no column %s", table, name)
	}
	var cells []string
	for _, row := range rows[1:] {
		cells = append(cells, row[at])
	}
	return strings.Join(cells, ",")
}

func wantColumns(t *testing.T, s *analysis.Study, table string, want map[string]string) {
	t.Helper()
	for name, cells := range want {
		if got := column(t, s, table, name); got != cells {
			t.Errorf("%s.%s is %q, want %q", table, name, got, cells)
		}
	}
}

// The data and the figures are Dubetskyy and Cano's, under CC BY 4.0.
func TestPublishedFigures(t *testing.T) {
	data, err := os.ReadFile(need.Shared(t, "paper", "ttfb", "lab-server_3.5.0_fullpqc_mtu1500_rtt50_loss1.txt"))
	must(t, err)
	var ms []float64
	for field := range strings.FieldsSeq(string(data)) {
		microseconds, err := strconv.ParseFloat(field, 64)
		must(t, err)
		ms = append(ms, microseconds/1000)
	}
	s := study(t, []archive.Profile{planned("p", 1000, "")}, batch("p", timed(ms...)...))
	wantColumns(t, s, "profiles", map[string]string{"requests": "1000", "failures": "0", "sub_second": "53", "one_second": "25", "longer": "2"})
	for name, want := range map[string]float64{"p50_ms": 166.515, "p95_ms": 379.047, "p99_ms": 1334.57, "p99_low_ms": 1218.78, "p99_high_ms": 1352.81} {
		lastDigit := math.Pow(10, math.Floor(math.Log10(want))-5)
		if got, _ := strconv.ParseFloat(column(t, s, "profiles", name), 64); math.Abs(got-want) > lastDigit {
			t.Errorf("%s is %v, published as %v", name, got, want)
		}
	}
}

func TestClassesAndTypicalValues(t *testing.T) {
	r := timed(28.2, 28.2, 28.2, 28.2, 28.2, 28.2, 128.1, 128.2, 928.2, 1628.1, 1628.2, 5000)
	r[11].OK = false
	for i := range 5 {
		r[i].ServerPayloadSegments = archive.Known(12)
		r[i].ClientRetransmissions, r[i].ServerRetransmissions = archive.Known(1), archive.Known(2)
	}
	r[5].ServerPayloadSegments, r[5].Group, r[5].ServerRetransmissions = archive.Known(11), "X25519", archive.Known(0)
	r[7].Drops = []archive.Drop{{Packet: "synack@2"}}
	r[8].Drops = []archive.Drop{{Packet: "syn"}, {Packet: "synack"}}
	s := study(t, []archive.Profile{planned("p", 12, "loss_pct=2 group=X25519"), planned("dead", 1, "")}, batch("p", r...), batch("dead", archive.Request{}))
	wantColumns(t, s, "requests", map[string]string{
		"delay_class":     "none,none,none,none,none,none,none,sub_second,one_second,one_second,longer,failed,failed",
		"retransmissions": "3,3,3,3,3,,,,,,,,",
	})
	wantColumns(t, s, "profiles", map[string]string{
		"requests": "12,1", "failures": "1,1", "p50_ms": "28.2,", "p99_high_ms": ",", "one_second_pct": "16.666667,0",
		"one_second_predicted_pct": "3.96,1.99", "syn_lost": "1,0", "server_payload_segments": "11,", "negotiated_group": "X25519,",
		"server_flight_bytes": ",", "measured_loss_pct": ",", "link": "builtin,builtin", "host": "first-host,first-host", "flags": "few-samples p99-straddles,few-samples",
	})
}

func TestFlagsAndGaps(t *testing.T) {
	sound := archive.Request{LinkPackets: archive.Known(1000), LinkDrops: archive.Known(16), WireRTT: archive.Known(50.4)}
	broken := archive.Request{
		LinkPackets: archive.Known(1000), LinkDrops: archive.Known(40), WireRTT: archive.Known(100.0),
		TapMissed: archive.Known(1), ServerRestarted: true,
	}
	elsewhere := archive.Batch{Profile: "p", Index: 1, Run: "second", Link: "netem", Requests: timed(1)}
	profiles := []archive.Profile{planned("p", 3, ""), planned("sound", 1, ""), planned("gap", 1, "tls=fullpqc"), planned("later", 1, "")}
	s := study(t, profiles, batch("p", broken), elsewhere, batch("sound", sound))
	wantColumns(t, s, "profiles", map[string]string{
		"flags":    "incomplete tap-missed server-restarted mixed-links mixed-hosts loss-mismatch rtt-mismatch few-samples,few-samples",
		"syn_lost": ",0", "link": "builtin+netem,builtin", "measured_loss_pct": "4,1.6", "wire_rtt_ms": "100,50.4",
	})
	wantColumns(t, s, "requests", map[string]string{"host": "first-host,second-host,first-host", "link": "builtin,netem,builtin", "drops": "[],,[]"})
	for _, name := range analysis.TableNames() {
		for _, want := range []string{"1 of 4 profiles (tls=fullpqc): second reason. Remedy: second remedy", "1 of 4 profiles that no run has reached"} {
			if got := written(t, s, name, "json"); !strings.Contains(got, want) {
				t.Errorf("%s: want %q in %q", name, want, got)
			}
		}
	}
}

func TestSummaryOfThePapersAxesFitsATerminal(t *testing.T) {
	s := study(t, []archive.Profile{
		planned("a", 2000, ""),
		planned("b", 1000, "stack=openssl-3.4.1+oqs tls=classical group=other mtu=1280 rtt_ms=100 loss_pct=0.5 repeat=2"),
	}, batch("a", timed(slices.Repeat([]float64{1234.5}, 1000)...)...), batch("b", timed(300)...))
	out := written(t, s, "summary", "text")
	t.Log("\n" + out)
	_, header, _ := strings.Cut(out, "\n\n")
	header, _, _ = strings.Cut(header, "\n")
	if got := fmt.Sprint(strings.Fields(header)); got != "[stack tls mtu rtt loss rep requests median p95 p99 failed 1 s flags]" {
		t.Errorf("the header is %s", got)
	}
	for line := range strings.SplitSeq(out, "\n") {
		if len(line) > 110 {
			t.Errorf("%d columns: %s", len(line), line)
		}
	}
}
