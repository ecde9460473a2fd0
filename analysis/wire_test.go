package analysis

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis/experiment"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/archivetest"
	"github.com/pqlab/pqlab/internal/table"
)

func loaded(t *testing.T, dirs ...string) *Study {
	t.Helper()
	s, err := Load(dirs...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func studyOf(t *testing.T, profiles ...archivetest.Profile) *Study {
	t.Helper()
	return loaded(t, archivetest.WriteProfiles(t, profiles...))
}

func exported(t *testing.T, s *Study, name, format string) string {
	t.Helper()
	var out strings.Builder
	found, err := s.Table(name)
	if err == nil {
		err = found.Write(&out, format)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func cellsIn(s *Study, name, column string) (cells []string) {
	records, _ := s.computed(name).Records()
	for _, r := range records {
		cells = append(cells, r.Text(column))
	}
	return cells
}

func wantCells(t *testing.T, s *Study, name, column string, want ...string) {
	t.Helper()
	if got := cellsIn(s, name, column); !slices.Equal(got, want) {
		t.Errorf("%s.%s is %q, want %q", name, column, got, want)
	}
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("want %q in\n%s", phrase, text)
		}
	}
}

func wantHeadline(t *testing.T, s *Study, sentence string) {
	t.Helper()
	summary := s.computed("summary").Headlines[1] // after what was compared
	if first := cellsIn(s, "findings", "finding")[0]; !strings.HasPrefix(first, sentence) || !strings.HasPrefix(summary, sentence) {
		t.Errorf("want %q to open\n%s\nand\n%s", sentence, first, summary)
	}
}

func negotiating(group string) func(*archive.Request) {
	return func(r *archive.Request) {
		r.Group, r.Connect, r.Handshake, r.Response = group, r.Startup, r.Startup, r.Startup
	}
}

func TestAnotherWireIsNeverTakenForWhatWasAsked(t *testing.T) {
	const hybrid = "tls=hybrid,group=X25519MLKEM768"
	for instead, change := range map[string]func(*archive.Request){
		"X25519MLKEM768": negotiating("X25519MLKEM768"), // as an older archive has it, with nothing in Unconfirmed
		"TLS 1.2":        func(r *archive.Request) { r.Version, r.Unconfirmed = "TLS 1.2", "version" },
		"fresh session":  onWire("fresh", "resumed"),
		"no hrr":         onWire("fresh", "hrr"),
	} {
		s := studyOf(t, timedAt("", 5, 10, change), timedAt(hybrid, 5, 12, negotiating("X25519MLKEM768")))
		wantHeadline(t, s, "Not measured as asked: classical shows "+instead+" on the wire.")
		wantCells(t, s, "summary", "wire_instead", instead, "none")
		if !slices.Contains(cellsIn(s, "validity", "result"), "fail") {
			t.Errorf("%s: no check fails", instead)
		}
		for _, name := range []string{"differences", "overhead", "matched"} {
			wantCells(t, s, name, "tls")
		}
		for _, name := range TableNames() {
			records, _ := s.computed(name).Records()
			for _, r := range records {
				if r.Has("tls") && r.Text("tls") == "classical" && (r.Text("wire_instead") != instead || name != "requests" && !slices.Contains(r.Flags, sheet.Unconfirmed)) {
					t.Errorf("%s: a row of %s shows %q, with the flags %v", instead, name, r.Text("wire_instead"), r.Flags)
				}
			}
		}
		figures, err := experiment.Figures(s.computed)
		var drawn bytes.Buffer
		for _, f := range figures {
			err = errors.Join(err, f.Write(&drawn, "svg"))
		}
		if err != nil || !strings.Contains(drawn.String(), "classical [wire: "+instead+"]") || strings.Contains(drawn.String(), ">classical<") {
			t.Errorf("%s: the figures call it classical: %v", instead, err)
		}
	}
}

func TestRefusalsLead(t *testing.T) {
	failing := func(axes string, r archive.Request) archivetest.Profile {
		p := archivetest.Profile{Axes: axes}
		for r.Index = range 4 {
			p.Batch.Requests = append(p.Batch.Requests, r)
		}
		return p
	}
	gateway := failing("server_command=nginx", archive.Request{Error: "HTTP status 502", Status: archive.Known(502)})
	old := failing("tls=fullpqc,group=MLKEM768,cert=mldsa65,client_command=curl", archive.Request{Error: "exit 35", Alert: "handshake_failure", AlertFrom: "server"})
	s := studyOf(t, timedAt("tls=fine", 5, 10), gateway, old)
	wantHeadline(t, s, "With fullpqc (MLKEM768, mldsa65), the client curl could not connect to pqlab's server on openssl-3.5.0: "+
		"the server sent the alert handshake_failure, and 4 of 4 requests failed.")
	wantPhrases(t, cellsIn(s, "findings", "finding")[1], "the server nginx answered", "HTTP status 502, and 4 of 4 requests failed")
	wantCells(t, s, "summary", "status", "", "502", "")
	wantCells(t, s, "profiles", "alert_from", "", "", "server")

	stalled := failing("", archive.Request{Error: "timeout", Status: archive.Known(200), Startup: archive.Known(1.0), TTFB: archive.Known(9.0), RoundTrips: archive.Known(3)})
	s = studyOf(t, stalled)
	wantHeadline(t, s, "With classical (X25519, rsa2048), every request of")
	for _, column := range []string{"p50_ms", "mean_ms", "p50_from_syn_ms", "round_trips", "startup_ms"} {
		wantCells(t, s, "profiles", column, "")
	}

	reluctant := timedAt("tls=hybrid,group=X25519MLKEM768,server_command=nginx", 5, 10)
	reluctant.Batch.BrowserGroup = "X25519"
	wantHeadline(t, studyOf(t, reluctant), "With hybrid, the server nginx gives X25519 to a client that offers what browsers offer.")
}

func TestAClientCommandHasPercentilesWithoutItsStartup(t *testing.T) {
	p := timedAt("client=command,client_command=chromium", 5000, 5150)
	s := studyOf(t, p)
	wantCells(t, s, "summary", "p50_from_syn_ms", "150")
	wantCells(t, s, "profiles", "p99_from_syn_ms", "150")
	wantPhrases(t, exported(t, s, "findings", "text"), "5000.0 ms to start", "the median was 150.0 ms")
	p.Batch.Requests[0].TTFB.Known = false
	wantPhrases(t, exported(t, studyOf(t, p), "summary", "text"), "untimed: ")
}

func TestThroughputLeavesOutTheDrain(t *testing.T) {
	steady, older := timedAt("rate=100", 1, 900), timedAt("workers=200", 1, 900)
	steady.Batch.Seconds, steady.Batch.Load = 1.3, &archive.Load{Saturated: "none", SteadySeconds: 0.4, SteadySuccesses: 40}
	older.Batch.Seconds, older.Batch.Load, older.Batch.Priority = 1.3, &archive.Load{Saturated: "none", PeakOpen: 50}, "denied"
	s := studyOf(t, steady, older)
	wantCells(t, s, "load", "successes_per_second", "100", "")
	if flagged := func(f table.Flag) bool { return f.Name == "too-few-workers" }; sheet.Flagged(s.data.Profiles[0]) || !slices.ContainsFunc(sheet.Distrust(s.data.Profiles[1]), flagged) {
		t.Errorf("the flags are %v and %v", sheet.Distrust(s.data.Profiles[0]), sheet.Distrust(s.data.Profiles[1]))
	}
	wantPhrases(t, exported(t, s, "provenance", "csv"), "real-time priority was denied")
}

func TestTheCommonestCauseIsNamedWhateverItIs(t *testing.T) {
	for cause, words := range map[string]string{"path-delay": "were delayed on the path", "unknown": "had a wait that", "yet-to-come": "had the cause yet-to-come"} {
		p := timedAt("", 5, 50)
		for i := range 10 {
			p.Batch.Requests[i].TTFB.Value, p.Batch.Requests[i].Cause = 300, cause
		}
		p.Batch.Requests[0].Cause = "host"
		wantPhrases(t, exported(t, studyOf(t, p), "findings", "text"), "100 to 900 ms late, 90% "+words)
	}
}

func TestNoOutputHasATemporaryPathOrACommandsArguments(t *testing.T) {
	write := func() string {
		dir := t.TempDir()
		w, err := archive.Create(dir, archive.Manifest{
			Name: "name\x1b[2J", Grid: "client_command: [sh, TOKEN]", Settings: map[string]string{"client_command": `sh ["sh" "TOKEN"]`},
			Profiles: []archive.Profile{{ID: "p", Requests: 1, Batches: 1}, {ID: "gap", Requests: 1, Batches: 1}},
		})
		if err != nil {
			t.Fatal(err)
		}
		gap := archive.Gap{Profiles: []string{"gap"}, Reason: "cannot read `/scratch/pqlab-123/HIDDEN/leaf.pem`", Remedy: "see /etc/ssl/openssl.cnf"}
		failure := archive.Request{Error: "curl: (77) file:///var/tmp/HIDDEN/root.pem, CAfile:/tmp/HIDDEN/root.pem"}
		if err := errors.Join(w.AddRun(archive.Run{ID: "run", Command: []string{"/tmp/HIDDEN/pqlab", "--out=/tmp/HIDDEN/out"}, Gaps: []archive.Gap{gap}}),
			w.AddBatch(archive.Batch{Profile: "p", Run: "run", ClientCommand: []string{"sh", "TOKEN"}, Requests: []archive.Request{failure}}, archive.Captures{}), w.Close()); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	first := write()
	s := loaded(t, first, write())
	var all strings.Builder
	if err := s.WriteReport(&all); err != nil {
		t.Fatal(err)
	}
	for _, name := range TableNames() {
		_, _ = io.WriteString(&all, exported(t, s, name, "csv")+exported(t, s, name, "text"))
	}
	for _, unwanted := range []string{"TOKEN", "HIDDEN", first, "\x1b"} {
		if strings.Contains(all.String(), unwanted) {
			t.Errorf("an output holds %q", unwanted)
		}
	}
	wantPhrases(t, exported(t, s, "summary", "text"), "`…/leaf.pem`", "see /etc/ssl/openssl.cnf")
}
