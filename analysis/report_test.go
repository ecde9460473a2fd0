package analysis_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/tap"
)

const markupName = `</td><i>a&b</i>"'</script>{{.}}$x_1%` + "very-long-name-very-long-name-very-long-name-very-long-name"

// reportGrid is a synthetic archive: every combination of its axes.
type reportGrid struct {
	axes     map[string][]string
	requests int
	// unmeasured is how many profiles, at the end of the plan, have no request.
	unmeasured int
	failing    bool
}

func (g reportGrid) write(t testing.TB, dir string) string {
	t.Helper()
	names := []string{"stack", "tls", "mtu", "rtt_ms", "loss_pct", "repeat", "layout"}
	defaults := []string{"go", "hybrid", "1500", "50", "1", "1", "routed"}
	points := [][]string{nil}
	for i, name := range names {
		values := g.axes[name]
		if values == nil {
			values = defaults[i : i+1]
		}
		var grown [][]string
		for _, point := range points {
			for _, value := range values {
				grown = append(grown, append(slices.Clone(point), value))
			}
		}
		points = grown
	}
	manifest := archive.Manifest{Name: "synthetic", Axes: names}
	for i, point := range points {
		p := archive.Profile{ID: fmt.Sprint("p", i), Axes: map[string]string{}, Requests: g.requests, Batches: 1}
		for j, name := range names {
			p.Axes[name] = point[j]
		}
		manifest.Profiles = append(manifest.Profiles, p)
	}
	w, err := archive.Create(dir, manifest)
	if err != nil {
		t.Fatal(err)
	}
	err = w.AddRun(archive.Run{ID: "r", Host: archive.Host{Name: "host"}, Command: []string{"/home/someone/bin/pqlab", "sweep", "--out=/home/someone/out"}})
	random := rand.New(rand.NewPCG(1, 2))
	for _, p := range manifest.Profiles[:len(points)-g.unmeasured] {
		err = errors.Join(err, w.AddBatch(archive.Batch{Profile: p.ID, Run: "r", Link: "builtin", Requests: g.measure(p, random)}, archive.Captures{}))
	}
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return dir
}

func (g reportGrid) measure(p archive.Profile, random *rand.Rand) []archive.Request {
	var rtt, loss float64
	_, _ = fmt.Sscan(p.Axes["rtt_ms"]+" "+p.Axes["loss_pct"], &rtt, &loss)
	requests := make([]archive.Request, g.requests)
	for i := range requests {
		ttfb, cause := 10+3*rtt+random.ExpFloat64(), capture.CauseNone
		if draw := 100 * random.Float64(); draw < 2*loss {
			ttfb, cause = ttfb+1010, capture.CauseSYNLost
		} else if draw < 7*loss {
			ttfb, cause = ttfb+rtt+200*float64(random.IntN(2)), capture.CauseServerDataLost
		}
		requests[i] = archive.Request{Index: i, OK: true, TTFB: archive.Known(ttfb), Cause: cause}
		if g.failing {
			requests[i] = archive.Request{Index: i, Error: "timeout"}
		}
	}
	return requests
}

var smallGrid = reportGrid{requests: 100, axes: map[string][]string{"tls": {"classical", "hybrid"}, "rtt_ms": {"100", "20"}, "loss_pct": {"0", "2"}}}

func reportCases(t *testing.T) map[string][]string {
	root := t.TempDir()
	write := func(name string, g reportGrid) []string { return []string{g.write(t, filepath.Join(root, name))} }
	partial, failing := smallGrid, smallGrid
	partial.unmeasured, failing.failing = 3, true
	return map[string][]string{
		"grid":     write("grid", smallGrid),
		"partial":  write("partial", partial),
		"failures": write("failures", failing),
		"one":      write("one", reportGrid{requests: 1}),
		"empty":    write("empty", reportGrid{requests: 1, unmeasured: 1}),
		"several":  append(write("laptop/paper", smallGrid), write("server/paper", partial)...),
		"markup":   write("markup", reportGrid{requests: 50, axes: map[string][]string{"tls": {"classical", markupName}, "stack": {markupName}, "loss_pct": {"0", "2"}}}),
	}
}

func reportOf(t *testing.T, dirs ...string) string {
	t.Helper()
	s, err := analysis.Load(dirs...)
	must(t, err)
	var page strings.Builder
	must(t, s.WriteReport(&page))
	return page.String()
}

var embeddedImage = regexp.MustCompile(`src(set)?="data:[^"]*"`)

func TestReportContents(t *testing.T) {
	cases := reportCases(t)
	for name, test := range map[string]struct{ inOrder, absent []string }{
		"grid": {
			[]string{"8 profiles · 800 requests", `id="findings"`, `id="figure-p99-vs-loss"`, `id="table-classes"`, `id="table-overhead"`, `id="distribution"`, `id="figure-heat-map"`,
				`id="table-causes"`, `id="table-profiles"`, "Too few successes", `id="validity"`, `id="provenance"`},
			[]string{"the paper", `id="comparison"`, `id="repeats"`, `id="further"`, `title="mtu"`, "Not measured"},
		},
		"partial":  {[]string{"Not measured: 3 of 8 profiles", `id="table-profiles"`}, nil},
		"failures": {[]string{"800 failures", `id="table-profiles"`, "Unknown in every row: p50_ms"}, []string{`id="distribution"`, `id="table-overhead"`}},
		"one":      {[]string{"1 profile · 1 request ·", `id="table-profiles"`}, []string{`id="differences"`, `title="tls"`}},
		"empty":    {[]string{"Not measured: 1 of 1 profile"}, []string{`id="profiles"`, "<figure"}},
		"several":  {[]string{"<h1>laptop/paper, server/paper</h1>", "Not measured in server/paper", `id="table-comparison"`}, nil},
		"markup":   {[]string{"&lt;i&gt;a&amp;b"}, []string{"<i>"}},
	} {
		t.Run(name, func(t *testing.T) {
			page := embeddedImage.ReplaceAllString(reportOf(t, cases[name]...), "")
			page = page[strings.Index(page, "<body>"):strings.LastIndex(page, "<script>")]
			rest := page
			for _, want := range test.inOrder {
				if _, after, found := strings.Cut(rest, want); found {
					rest = after
				} else {
					t.Errorf("%q is missing or out of order", want)
				}
			}
			for _, unwanted := range append(test.absent, "NaN", "+Inf", "-Inf", "ZgotmplZ", "/home/someone", filepath.Dir(cases["grid"][0])) {
				if strings.Contains(page, unwanted) {
					t.Errorf("the page holds %q", unwanted)
				}
			}
		})
	}
}

func TestReportIsTheSameAnywhere(t *testing.T) {
	cases := reportCases(t)
	alone, compared := reportOf(t, cases["partial"]...), reportOf(t, cases["several"]...)
	elsewhere := t.TempDir()
	must(t, os.CopyFS(elsewhere, os.DirFS(filepath.Dir(cases["partial"][0]))))
	t.Chdir(elsewhere)
	must(t, os.Rename("partial", "hybrid"))
	if reportOf(t, "hybrid") != alone {
		t.Error("a renamed archive gives another page")
	}
	if reportOf(t, "./laptop/paper/", "server/paper") != compared {
		t.Error("moved archives give another page")
	}
}

func TestReportOutlivesACapture(t *testing.T) {
	const port = 40000
	frame, mac := gopacket.NewSerializeBuffer(), make(net.HardwareAddr, 6)
	must(t, gopacket.SerializeLayers(frame, gopacket.SerializeOptions{FixLengths: true},
		&layers.Ethernet{SrcMAC: mac, DstMAC: mac, EthernetType: layers.EthernetTypeIPv4},
		&layers.IPv4{Version: 4, Protocol: layers.IPProtocolTCP, SrcIP: net.IP{10, 0, 0, 1}, DstIP: net.IP{10, 0, 0, 2}},
		&layers.TCP{SrcPort: port, DstPort: 4433, SYN: true}))
	var pcapng bytes.Buffer
	recording := tap.NewRecording(&pcapng, "both")
	must(t, recording.Add([]capture.Packet{{Time: time.Unix(100, 0), Data: frame.Bytes(), Length: len(frame.Bytes())}}, nil))

	for layout, want := range map[string]string{"routed": `class="account"`, "direct": "no cause is given"} {
		dir, b := t.TempDir(), batch("p", timed(1200)...)
		b.Requests[0].Captured, b.Requests[0].ClientPort = true, archive.Known(port)
		w, err := archive.Create(dir, archive.Manifest{Profiles: []archive.Profile{planned("p", 1, "layout="+layout)}})
		must(t, err)
		tapFile := filepath.Join(t.TempDir(), "tap.pcapng")
		must(t, os.WriteFile(tapFile, pcapng.Bytes(), 0o600))
		must(t, errors.Join(w.AddRun(archive.Run{ID: b.Run}), w.AddBatch(b, archive.Captures{ClientFile: tapFile, ServerFile: tapFile}), w.Close()))
		if page := reportOf(t, dir); !strings.Contains(page, "The packets of request 0") || !strings.Contains(page, want) {
			t.Errorf("%s: no ladder, or no %q", layout, want)
		}
		a, err := archive.Open(dir)
		must(t, err)
		path, _ := a.CapturePaths(b)
		for _, harm := range []func() error{func() error { return os.WriteFile(path, []byte("junk"), 0o644) }, func() error { return os.Remove(path) }} {
			must(t, harm())
			if page := reportOf(t, dir); !strings.Contains(page, "missing or damaged") || strings.Contains(page, dir) {
				t.Errorf("%s: want a remark that names no path", layout)
			}
		}
	}
}

// BenchmarkReport reads and reports an archive of the paper's size.
func BenchmarkReport(b *testing.B) {
	dir := reportGrid{requests: 1000, axes: map[string][]string{
		"stack": {"openssl-3.4.1+oqs", "openssl-3.5.0"}, "tls": {"classical", "hybrid", "fullpqc"}, "mtu": {"1500", "1400", "1280"},
		"rtt_ms": {"0", "20", "50", "100"}, "loss_pct": {"0", "0.1", "0.5", "1", "2"}, "repeat": {"1", "2"},
	}}.write(b, b.TempDir())
	var page strings.Builder
	for b.Loop() {
		page.Reset()
		s, err := analysis.Load(dir)
		if err == nil {
			err = s.WriteReport(&page)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(page.Len())/1e6, "page-MB")
}
