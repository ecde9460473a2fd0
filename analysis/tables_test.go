package analysis_test

import (
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/archivetest"
)

func synthetic(t *testing.T, grids ...archivetest.Grid) *analysis.Study {
	t.Helper()
	var dirs []string
	for _, g := range grids {
		dirs = append(dirs, archivetest.Write(t, g))
	}
	s, err := analysis.Load(dirs...)
	must(t, err)
	return s
}

// oneCondition is a grid of one profile, until a test widens it.
func oneCondition(lossPct float64) archivetest.Grid {
	return archivetest.Grid{Stacks: []string{"go"}, TLS: []string{"classical"}, MTUs: []int{1500}, RTTsMS: []float64{50}, LossPcts: []float64{lossPct}, Repeats: 1}
}

func numbers(t *testing.T, s *analysis.Study, table, name string) (values []float64) {
	t.Helper()
	for cell := range strings.SplitSeq(column(t, s, table, name), ",") {
		value, err := strconv.ParseFloat(cell, 64)
		must(t, err)
		values = append(values, value)
	}
	return values
}

func wantFindings(t *testing.T, s *analysis.Study, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if got := written(t, s, "findings", "json"); !strings.Contains(got, phrase) {
			t.Errorf("want %q in %s", phrase, got)
		}
	}
}

func TestStraddlingP99WarnsInEveryFormat(t *testing.T) {
	s := synthetic(t, oneCondition(0.5))
	if got := numbers(t, s, "profiles", "p99_in_one_second_probability")[0]; math.Abs(got-0.41) > 0.005 {
		t.Errorf("the probability is %v, published as 0.41", got)
	}
	wantColumns(t, s, "profiles", map[string]string{"flags": "p99-straddles", "requests_to_settle_p99": "210000000"})
	for _, format := range analysis.Formats() {
		if got := strings.Join(strings.Fields(written(t, s, "profiles", format)), " "); !strings.Contains(got, "probability 0.41") || !strings.Contains(got, "p99-straddles") {
			t.Errorf("%s has no warning: %s", format, got)
		}
	}
	wantColumns(t, synthetic(t, oneCondition(0)), "profiles", map[string]string{"flags": "", "requests_to_settle_p99": ""})
}

func TestExtraSegmentsCostRoundTrips(t *testing.T) {
	g := oneCondition(2)
	g.TLS, g.Repeats = []string{"first", "classical", "fullpqc"}, 12
	s := synthetic(t, g)
	wantColumns(t, s, "syn", map[string]string{"basis": "packets,packets,packets", "verdict": "agrees,agrees,agrees", "requests": "12000,12000,12000"})
	wantColumns(t, s, "packetization", map[string]string{"server_payload_segments": "4,5,11"})
	low, high := numbers(t, s, "differences", "difference_low"), numbers(t, s, "differences", "difference_high")
	// The model gives fullpqc six more segments, and every configuration one SYN.
	if roundTrip, oneSecond := 10, 12; low[roundTrip] < 5 || high[roundTrip] > 12 || low[oneSecond] > 0 || high[oneSecond] < 0 {
		t.Error(written(t, s, "differences", "text"))
	}
	wantFindings(t, s, "Against classical, fullpqc at 2% loss delays", "requests by about a round trip", "a second late, 99.9% lost a SYN or SYN-ACK", "With first, the median stays within")

	g.TimingOnly = true
	s = synthetic(t, g)
	wantColumns(t, s, "syn", map[string]string{"basis": "timing,timing,timing", "verdict": "agrees,agrees,agrees"})
	wantColumns(t, s, "causes", map[string]string{"cause": ""})
	if got := column(t, s, "profiles", "connect_ms"); strings.Trim(got, ",") != "" {
		t.Errorf("unmeasured phases are %s", got)
	}
}

func TestClientsAndFurtherAxesStayApart(t *testing.T) {
	var profiles []archive.Profile
	var batches []archive.Batch
	for i, pairs := range []string{"tls=a", "tls=b", "tls=a mtu=1280", "tls=b client=persistent", "tls=b initcwnd=20", "tls=b drop=syn"} {
		id := strconv.Itoa(i)
		profiles = append(profiles, planned(id, 10, "client=s_client initcwnd=10 drop=none "+pairs))
		batches = append(batches, batch(id, timed(slices.Repeat([]float64{float64(100 + 10*i)}, 10)...)...))
	}
	batches[2].Run = "second"
	s := study(t, profiles, batches...)
	wantColumns(t, s, "overhead", map[string]string{"baseline": "a", "difference_ms": "10", "overhead_pct": "10"})
	wantColumns(t, s, "syn", map[string]string{"requests": "20,10,10,10", "flags": "mixed-hosts,,,"})
	wantFindings(t, s, "Against a, b adds 10 ms to the median.", "drop syn adds 40 ms", "initial window 20 segments adds 30 ms")
}

func TestOnlyProgramsGetTheAxesThatNoProfileSets(t *testing.T) {
	s := study(t, []archive.Profile{planned("a", 1, "congestion=cubic initcwnd=10"), planned("b", 1, "congestion=cubic initcwnd=20")},
		batch("a", timed(100)...), batch("b", timed(123)...))
	for format, forPrograms := range map[string]bool{"csv": true, "json": true, "text": false, "markdown": false, "latex": false} {
		for _, name := range []string{"profiles", "requests", "classes"} {
			got := written(t, s, name, format)
			if strings.Contains(got, "congestion") != forPrograms || strings.Contains(got, "cubic") != forPrograms || !strings.Contains(got, map[bool]string{true: "window", false: "initcwnd"}[format == "latex"]) {
				t.Errorf("%s as %s: %s", name, format, got)
			}
		}
	}
}

func TestCausesAndRoundTripClass(t *testing.T) {
	r := timed(100, 100, 100, 100, 100, 100, 100, 124.9, 125, 199.9, 1100, 1100, 1100)
	for i, cause := range []string{"syn-lost", "syn-lost", "host"} {
		r[10+i].Cause, r[10+i].Waits = cause, []archive.Wait{{Cause: "client-data-lost", Cost: 5}, {Cause: cause, Cost: float64(1000 + 10*i)}}
	}
	b := batch("p", r...)
	b.Link = "netem"
	s := study(t, []archive.Profile{planned("p", len(r), "")}, b)
	wantColumns(t, s, "profiles", map[string]string{"round_trip": "2", "sub_second": "0"})
	wantColumns(t, s, "causes", map[string]string{"cause": "syn-lost,host", "share_of_class_pct": "66.666667,33.333333", "median_cost_ms": "1005,1020"})
	wantColumns(t, s, "losses", map[string]string{"cause": "client-data-lost,syn-lost", "waits": "3,2"})
	wantColumns(t, s, "distribution", map[string]string{"ttfb_ms": "100,124.9,125,199.9,1100"})
	wantFindings(t, s, "Of the 3 requests that ran about a second late, 67% lost a SYN or SYN-ACK", "The host's own pauses put 1 of 3")
}

func TestArchivesCompareOnMatchedProfiles(t *testing.T) {
	mine, theirs := oneCondition(0), oneCondition(0)
	mine.RTTsMS, theirs.TimingOnly, theirs.Host = []float64{20, 50}, true, "other"
	s := synthetic(t, theirs, mine)
	wantColumns(t, s, "comparison", map[string]string{"rtt_ms": "50", "baseline_host": "other", "flags": "host-differs link-differs layout-differs"})
	across := synthetic(t, mine, oneCondition(1))
	wantColumns(t, across, "comparison", map[string]string{"loss_pct": "1", "baseline_differs": "loss_pct=0"})
	wantFindings(t, across, "Against loss 0%, loss 1% adds 1,016 ms to the slowest 1%", "p99 by +1016.4 ms, over 1 matched pair; the archives differ in loss.")
}

func TestOddArchivesGiveEveryTableTwiceAlike(t *testing.T) {
	failing, single := oneCondition(1), oneCondition(1)
	failing.FailAll, failing.TLS, failing.Repeats, single.Requests = true, nil, 2, 1
	for phrase, g := range map[string]archivetest.Grid{
		"Every request failed":              failing,
		"The median time to first byte was": single,
		"there in 25 of 720 profiles":       {Measured: 25, Requests: 50},
		"under all 18 conditions":           {Stacks: []string{"go"}, RTTsMS: []float64{20, 50}, LossPcts: []float64{0, 2}, Requests: 30},
	} {
		first, second := synthetic(t, g), synthetic(t, g)
		wantFindings(t, first, phrase)
		for _, name := range analysis.TableNames() {
			got := written(t, first, name, "csv")
			if got != written(t, second, name, "csv") {
				t.Errorf("%s: %s differs between two loads", phrase, name)
			}
			if strings.Contains(got, "NaN") || strings.Contains(got, "Inf ") || strings.Contains(got, "%!") {
				t.Errorf("%s: %s", phrase, got)
			}
		}
	}
}

func BenchmarkEveryTableOfThePapersGrid(b *testing.B) {
	dir := archivetest.Write(b, archivetest.Grid{})
	for b.Loop() {
		s, err := analysis.Load(dir)
		for _, name := range slices.DeleteFunc(analysis.TableNames(), func(name string) bool { return name == "requests" }) {
			var table *analysis.Table
			if err == nil {
				table, err = s.Table(name)
			}
			if err == nil {
				err = table.Write(io.Discard, "csv")
			}
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

func TestTheConclusionNamesDelaysThatPercentilesHideAndThePageSaysItOnce(t *testing.T) {
	g := oneCondition(2)
	g.TLS = []string{"classical", "fullpqc"}
	s := synthetic(t, g)
	const delays = "more of every 100 requests by about a round trip."
	if brief := strings.Join(strings.Fields(written(t, s, "brief", "text")), " "); !strings.Contains(brief, delays) {
		t.Error(brief)
	}
	var page strings.Builder
	if err := s.WriteReport(&page); err != nil {
		t.Fatal(err)
	}
	if count := strings.Count(page.String(), delays); count != 1 {
		t.Errorf("the page says it %d times", count)
	}
}
