package analysis

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis/experiment"
	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/experiment/record"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/archivetest"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/table"
)

func timedAt(axes string, startup, ttfb float64, more ...func(*archive.Request)) archivetest.Profile {
	r := archive.Request{Startup: archive.Known(startup), TTFB: archive.Known(ttfb), Total: archive.Known(ttfb + 1), Cause: "none"}
	for _, change := range more {
		change(&r)
	}
	return archivetest.Profile{Axes: axes, Batch: archivetest.Like(r)}
}

func underLoad(axes string, seconds float64, load archive.Load) archivetest.Profile {
	p := timedAt(axes, 2, 30, func(r *archive.Request) { r.WireRTT, r.RunQueueWait = archive.Known(9.0), archive.Known(20.0) })
	load.SteadySeconds, load.SteadySuccesses = seconds, len(p.Batch.Requests)
	p.Batch.Seconds, p.Batch.Load = 2*seconds, &load
	return p
}

func timings(axes, algorithm, operation string, micros ...float64) archivetest.Profile {
	return archivetest.Profile{Axes: axes, Batch: archive.Batch{Operations: []archive.Operation{{Algorithm: algorithm, Name: operation, Micros: micros}}}}
}

func handshakeAlone(axes string, segments int) archivetest.Profile {
	return archivetest.Profile{Axes: "response=none," + axes,
		Batch: archivetest.Like(archive.Request{Total: archive.Known(8.0), ServerPayloadSegments: archive.Known(segments)})}
}

func onWire(session, unconfirmed string) func(*archive.Request) {
	return func(r *archive.Request) { r.WireSession, r.Unconfirmed = session, unconfirmed }
}

var experimentCases = []struct {
	table    string
	profiles []archivetest.Profile
	// rows holds each row's values in columns, and then its flags but few-samples.
	columns, rows          []string
	finding, figure        string
	inSummary, notAnywhere []string
}{
	{
		table:    "stacks",
		profiles: []archivetest.Profile{timedAt("stack=old", 30, 40), timedAt("stack=new", 12, 20)},
		columns:  []string{"baseline", "measure", "difference_ms", "share_of_gap_pct"},
		rows:     []string{"old ttfb -20 100", "old startup -18 90"},
		finding:  "90% of the gap", notAnywhere: []string{"~1 s", "hrr", "client_cpus", "initcwnd"},
	},
	{
		table: "matched",
		profiles: []archivetest.Profile{timedAt("tls=both,group=MLKEM768,cert=mldsa65", 5, 17),
			timedAt("tls=kem,group=MLKEM768", 5, 12), timedAt("", 5, 10)},
		columns: []string{"compared", "algorithm", "baseline", "difference_ms"},
		rows:    []string{"group MLKEM768 X25519 2", "cert mldsa65 rsa2048 5"},
		finding: "from rsa2048 to mldsa65, changed the median by +5.00 ms",
	},
	{
		table: "load",
		profiles: []archivetest.Profile{underLoad("workers=1", 1, archive.Load{Saturated: "none", ServerCores: 0.25}),
			underLoad("workers=50", 0.5, archive.Load{Saturated: "client", ServerCores: 0.5, Generator: "no CPU"}),
			{Axes: "stack=imported,workers=10", Batch: archive.Batch{Seconds: 2, Requests: timedAt("", 1, 30).Batch.Requests}}},
		columns: []string{"workers", "successes_per_second", "server_cores", "saturated"},
		rows:    []string{"1 41 0.25 none", "50 82 0.5 client generator-limited", "10 20.5  "},
		finding: "82 successes a second with 50 workers", figure: "load-workers",
		inSummary: []string{"82 successes", "82.0", "saturated"}, notAnywhere: []string{"rtt-mismatch", "The guard trusts this"},
	},
	{
		table: "sessions",
		profiles: []archivetest.Profile{timedAt("loss_pct=1", 1, 150, onWire("fresh", "")),
			timedAt("loss_pct=1,session=0rtt", 1, 150, onWire("resumed", "0rtt")), timedAt("loss_pct=1,session=kept-alive", 1, 50, onWire("kept-alive", ""))},
		columns: []string{"session", "wire_resumed", "wire_0rtt", "wire_kept_alive", "unconfirmed"},
		rows:    []string{"fresh 0 0 0 0 p99-straddles", "0rtt 41 0 0 41 unconfirmed p99-straddles", "kept-alive 0 0 41 0"},
		figure:  "sessions", inSummary: []string{"late %"},
	},
	{
		table:    "payload",
		profiles: []archivetest.Profile{timedAt("response=1000000", 5, 10, func(r *archive.Request) { r.Total.Value = 90 }), timedAt("response=100", 5, 10), timedAt("", 5, 10)},
		columns:  []string{"response", "ttfb_ms", "total_ms"},
		rows:     []string{"1000000 10 90", "100 10 11"},
		finding:  "whole request from 11.0 to 90.0 ms", figure: "payload", inSummary: []string{"11.0 to 90.0"},
	},
	{
		table: "chains",
		profiles: []archivetest.Profile{timedAt("rtt_ms=50,tls=deep,cert=mldsa65+mldsa65+mldsa87", 10, 210, func(r *archive.Request) { r.Cause = "congestion-window" }),
			timedAt("rtt_ms=50,tls=deep,cert=mldsa65+mldsa65+mldsa87,initcwnd=20", 10, 160)},
		columns: []string{"initcwnd", "round_trips", "cause"},
		rows:    []string{"10 4 congestion-window", "20 3 none"},
		finding: "deep waited for the congestion window, and took 4.0 round trips", figure: "chains", inSummary: []string{"takes 50 ms off"},
	},
	{
		table: "chains",
		profiles: []archivetest.Profile{timedAt("transport=quic,rtt_ms=50,tls=deep,cert=mldsa44+mldsa44", 10, 160, func(r *archive.Request) { r.Cause = "amplification-limit" }),
			timedAt("transport=quic,rtt_ms=50", 10, 110)},
		columns: []string{"round_trips", "cause"},
		rows:    []string{"3 amplification-limit", "2 none"},
		finding: "with QUIC, deep waited for the amplification limit, and took 3.0 round trips", figure: "chains",
		inSummary: []string{"deep adds 50 ms"}, notAnywhere: []string{"first SYN", "TCP segments", "initcwnd", "TCP connect"},
	},
	{
		table: "transports",
		profiles: []archivetest.Profile{timedAt("transport=tcp,rtt_ms=50", 1, 151), timedAt("transport=quic,rtt_ms=50", 1, 101),
			timedAt("transport=tcp,rtt_ms=50,tls=big", 1, 153), timedAt("transport=quic,rtt_ms=50,tls=big", 1, 154)},
		columns: []string{"tls", "p50_difference_ms", "shorter_tail"},
		rows:    []string{"classical -50 cannot tell", "big 1 cannot tell"},
		finding: "big cost +2.00 ms (+1.55 to +2.45) on TCP and +53.00 ms (+52.55 to +53.45) on QUIC", figure: "transports", inSummary: []string{"quic"},
	},
	{
		table: "primitives",
		profiles: []archivetest.Profile{timedAt("", 5, 10), handshakeAlone("", 4), timedAt("stack=other", 5, 99),
			timings("primitive=group", "X25519", "keygen", 30, 31, 90), timings("primitive=cert", "rsa2048", "sign", 469)},
		columns: []string{"algorithm", "median_us", "connection_ms", "ttfb_ms"},
		rows:    []string{"X25519 31 8 10", "rsa2048 469 8 10"},
		finding: "Once each, that is 0.50 ms", inSummary: []string{"469", "conn."},
	},
	{
		table:    "packetization",
		profiles: []archivetest.Profile{handshakeAlone("", 4), handshakeAlone("mtu=1280", 5)},
		columns:  []string{"mtu", "server_payload_segments"},
		rows:     []string{"1500 4", "1280 5"},
		finding:  "4/5 for classical", figure: "packetization", inSummary: []string{"segments", "8.0"}, notAnywhere: []string{"p95\n"},
	},
}

func TestEachExperimentIsFoundByItsAxes(t *testing.T) {
	for _, c := range experimentCases {
		t.Run(c.table, func(t *testing.T) {
			s, err := Load(archivetest.WriteProfiles(t, c.profiles...))
			if err != nil {
				t.Fatal(err)
			}
			records, _ := s.computed(c.table).Records()
			var rows []string
			for _, r := range records {
				var cells []string
				for _, column := range c.columns {
					cells = append(cells, r.Text(column))
				}
				for _, flag := range r.Flags {
					if flag != sheet.FewSamples {
						cells = append(cells, flag.Name)
					}
				}
				rows = append(rows, strings.Join(cells, " "))
			}
			if got, want := strings.Join(rows, "\n"), strings.Join(c.rows, "\n"); got != want {
				t.Errorf("the rows are\n%s\nand not\n%s", got, want)
			}
			wantPhrases(t, strings.Join(cellsIn(s, "findings", "finding"), "\n"), c.finding)
			var summary, page bytes.Buffer
			if err := s.computed("summary").Write(&summary, "text"); err != nil {
				t.Fatal(err)
			}
			if err := s.WriteReport(&page); err != nil {
				t.Fatal(err)
			}
			if c.figure != "" && !strings.Contains(page.String(), `id="figure-`+c.figure+`"`) {
				t.Errorf("the report has no figure %s", c.figure)
			}
			if _, after, _ := strings.Cut(page.String(), "</nav>\n"); c.finding != "" && !strings.HasPrefix(after, `<section id="`+c.table+`"`) {
				t.Errorf("the report leads with %.40s", after)
			}
			for _, want := range c.inSummary {
				if !strings.Contains(summary.String(), want) {
					t.Errorf("the summary lacks %q:\n%s", want, &summary)
				}
			}
			words := summary.String() + regexp.MustCompile(`src(set)?="[^"]*"`).ReplaceAllString(page.String(), "")
			for _, unwanted := range c.notAnywhere {
				if strings.Contains(words, unwanted) {
					t.Errorf("the summary or the report mentions %q", unwanted)
				}
			}
		})
	}
}

func TestKeptAliveHasNoSYNPredictionAndNoRTTCheck(t *testing.T) {
	s, err := Load(archivetest.WriteProfiles(t, timedAt("loss_pct=2,rtt_ms=50,session=kept-alive", 1, 51, func(r *archive.Request) { r.WireRTT = archive.Known(90.0) })))
	if err != nil {
		t.Fatal(err)
	}
	records, _ := s.computed("profiles").Records()
	if r := records[0]; r.Text("one_second_predicted_pct")+r.Text("syn_verdict") != "" || sheet.Flagged(s.data.Profiles[0]) {
		t.Errorf("predicted %q, verdict %q, flags %v", r.Text("one_second_predicted_pct"), r.Text("syn_verdict"), r.Flags)
	}
}

func TestAnArchiveWithoutTheFurtherAxesMatchesTheirDefaults(t *testing.T) {
	older := archivetest.Write(t, archivetest.Grid{Stacks: []string{"openssl-3.5.0"}, TLS: []string{"classical"}, MTUs: []int{1500},
		RTTsMS: []float64{0}, LossPcts: []float64{0}, Repeats: 1, Requests: 20})
	s, err := Load(older, archivetest.WriteProfiles(t, timedAt("", 5, 10), timedAt("hrr=true", 5, 10), timedAt("response=100", 5, 10)))
	if err != nil {
		t.Fatal(err)
	}
	if pairs := s.data.MatchArchives(); len(pairs) != 1 || pairs[0].Profile.Planned.ID != "p0000" {
		t.Errorf("%d pairs match, and only the default profile should", len(pairs))
	}
}

func TestANewAxisAtItsDefaultMatchesAnOlderArchive(t *testing.T) {
	// No release declares weather. The first profiles share an ID, as they would at its default.
	newer := []string{"weather=fair"}
	for _, a := range axis.All {
		if axis.Further(a.Column()) && !a.Has(axis.Derived) {
			newer = append(newer, a.Column()+"="+a.Default)
		}
	}
	s := loaded(t, archivetest.WriteProfiles(t, timedAt("", 5, 10)),
		archivetest.WriteProfiles(t, timedAt(strings.Join(newer, ","), 5, 12), timedAt("weather=foul", 5, 30)))
	wantCells(t, s, "comparison", "weather", "fair")
	wantCells(t, s, "comparison", "difference_ms", "2")
}

func TestAMisspeltNameInAQuestionIsAnError(t *testing.T) {
	listed := experiment.All
	t.Cleanup(func() { experiment.All = listed })
	for name, q := range map[string]question.Question{
		"rtt":    {Finding: func(s *study.Study) string { return s.Profiles[0].On("rtt") }},
		"loss":   {Finding: func(s *study.Study) string { return s.AxesBut("loss")[0] }},
		"digest": {Figures: []figure.Maker{func(s *figure.Tables) *figure.Figure { s.Whole("digest"); return nil }}},
		"p99":    {Tables: []question.Table{{Name: "again", Title: "Again", Build: record.Profiles.Tables[0].Build, Lead: []string{"p99"}}}},
	} {
		experiment.All = append(slices.Clip(listed), q)
		var unknown table.UnknownName
		if err := studyOf(t, timedAt("", 5, 10)).WriteReport(io.Discard); !errors.As(err, &unknown) || unknown.Name != name {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
