package experiment

import (
	"bytes"
	"encoding/xml"
	"errors"
	"image/png"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/table"
)

var presets = []string{"classical", "hybrid", "fullpqc"}

func figures(t testing.TB, m made) map[string]figure.Figure {
	t.Helper()
	all, err := Figures(m.table)
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]figure.Figure{}
	for _, f := range all {
		byName[f.Name] = f
	}
	return byName
}

func written(t testing.TB, f figure.Figure, format string) string {
	t.Helper()
	var out strings.Builder
	if err := f.Write(&out, format); err != nil {
		t.Fatalf("%s as %s: %v", f.Name, format, err)
	}
	return out.String()
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.600s", part, text)
		}
	}
}

func TestOnlyFiguresThatTheDataSupports(t *testing.T) {
	full := paperShaped(presets...)
	failures := paperShaped("classical")
	for _, r := range failures["profiles"] {
		r["p99_ms"], r["connect_ms"] = math.NaN(), math.NaN()
	}
	for name, c := range map[string]struct {
		tables made
		want   string
	}{
		"the paper's grid": {full, "p99-vs-loss delay-classes packetization distribution heat-map causes phases"},
		"no loss":          {full.only("loss_pct", 0.0), "p99-vs-loss packetization distribution causes phases"},
		"one path":         {full.only("loss_pct", 0.0).only("rtt_ms", 0.0).only("mtu", 1500.0), "packetization distribution causes phases"},
		"only failures":    {made{"profiles": failures["profiles"]}, ""},
		"no packets":       {made{"causes": {{"tls": "a", "delay_class": "longer", "cause": "unknown", "share_of_class_pct": 100.0}}}, ""},
		"nothing":          {made{}, ""},
	} {
		all, err := Figures(c.tables.table)
		var names []string
		for _, f := range all {
			names = append(names, f.Name)
			if svg := written(t, f, "svg"); len(svg) > 50_000 || strings.Contains(svg, "NaN") || strings.Contains(svg, "Inf") {
				t.Errorf("%s: %s is too large at %d bytes, or has a coordinate that is no number", name, f.Name, len(svg))
			}
		}
		if got := strings.Join(names, " "); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestRowsOffTheStatedConditionsChangeNothing(t *testing.T) {
	m := paperShaped(presets...)
	m["profiles"] = cross(m["profiles"], "initcwnd", 10.0, 20)
	before := figures(t, m)
	for _, r := range m["profiles"] {
		if r["mtu"] != 1500.0 || r["initcwnd"] != 10.0 {
			r["p99_ms"], r["connect_ms"], r["flag"] = 77777.0, 77777.0, table.Flag{Name: "elsewhere"}
		}
	}
	after := figures(t, m)
	for _, name := range []string{"p99-vs-loss", "heat-map", "phases"} {
		if written(t, before[name], "svg") != written(t, after[name], "svg") || before[name].Caption != after[name].Caption {
			t.Errorf("%s draws on rows that it does not state", name)
		}
		wantIn(t, after[name].Caption, "MTU 1500 bytes", "initial window 10 segments")
	}
	wantIn(t, after["heat-map"].Caption, "stack old", "repeat 1")
	// Axes that follow the stack or the configuration cost neither a panel nor a line.
	wantIn(t, written(t, after["p99-vs-loss"], "svg"), ">(a) old<", ">(b) new<", ">classical<", ">hybrid<", ">fullpqc<")
	wantIn(t, written(t, after["heat-map"], "svg"), ">35.0<", ">1335<")
}

func TestNearestPathAndOtherAxes(t *testing.T) {
	m := paperShaped("hybrid", "late")
	m["profiles"] = slices.DeleteFunc(m["profiles"], func(r row) bool { return r["rtt_ms"] == 50.0 || r["tls"] == "late" && r["rtt_ms"] == 20.0 })
	wantIn(t, figures(t, m)["p99-vs-loss"].Caption, "RTT 20 ms", "No value under these conditions: late.")
	f := figures(t, m.only("loss_pct", 1.0))["p99-vs-loss"]
	wantIn(t, f.Title+f.Caption+written(t, f, "svg"), "against RTT", "loss 1%", "Round-trip time (ms)")
}

func TestASetUpWithoutLossDoesNotHideOneWithIt(t *testing.T) {
	m := paperShaped(presets...)
	m["classes"] = slices.Concat(cross(m.only("loss_pct", 0.0)["classes"], "host", "quiet"), cross(m["classes"], "host", "lossy"))
	wantIn(t, figures(t, m)["delay-classes"].Caption, "host lossy")
}

func TestWarningsAndOpenIntervalsShow(t *testing.T) {
	m := paperShaped("classical")
	for _, r := range m["profiles"] {
		r["p99_high_ms"], r["flag"] = math.NaN(), table.Flag{Name: "few-samples", Meaning: "too few."}
	}
	all := figures(t, m)
	wantIn(t, all["p99-vs-loss"].Caption, "few-samples: too few.", "no bound")
	wantIn(t, written(t, all["p99-vs-loss"], "svg"), "stroke-dasharray", "hollow")
	wantIn(t, written(t, all["heat-map"], "svg"), ">1335*<")
}

func TestTheClientsMessagesAreNotTheServers(t *testing.T) {
	svg := written(t, figures(t, paperShaped("classical"))["packetization"], "svg")
	if n := strings.Count(svg, ">3001<"); n != 3 {
		t.Errorf("%d parts have one message's size; want ServerHello, Certificate and Other", n)
	}
}

func TestConfigurationsKeepDistinctStyles(t *testing.T) {
	styles := func(names ...string) (tables *figure.Tables) {
		_, _ = figure.Make(made{"profiles": cross([]row{{}}, "tls", names...)}.table, func(s *figure.Tables) *figure.Figure { tables = s; return nil })
		return tables
	}
	names := strings.Fields("a b fullpqc c d e f g classical h")
	many, seen := styles(names...), map[[2]int]bool{}
	for _, name := range names {
		seen[[2]int{int(many.Style(name).Colour), int(many.Style(name).Marker)}] = true
	}
	if len(seen) != len(names) || many.Style("fullpqc").Colour != styles("fullpqc").Style("fullpqc").Colour {
		t.Errorf("%d styles for %d configurations, or a preset changed colour", len(seen), len(names))
	}
}

var hostile = []string{`</text><script>&"`, `$x^2$ \(%s)`, "a\x00\x1b\n\u202e\xff\uffff", "混合鍵 🔑", strings.Repeat("long", 300) + "end"}

func TestNamesStayText(t *testing.T) {
	for _, f := range figures(t, paperShaped(hostile...).only("stack", "new")) {
		svg := written(t, f, "svg")
		var text strings.Builder
		for decoder := xml.NewDecoder(strings.NewReader(svg)); ; {
			token, err := decoder.Token()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatalf("%s: %v", f.Name, err)
			}
			if data, ok := token.(xml.CharData); ok {
				text.Write(data)
			}
		}
		wantIn(t, text.String(), "</text>", "$x^2$", `a\x00`, "混合鍵", "…")
		if strings.Contains(svg, "<script") || strings.Contains(svg, strings.Repeat("long", 50)) {
			t.Errorf("%s has markup or an overlong name", f.Name)
		}
	}
}

func TestFormatsRepeatAndSuitPrint(t *testing.T) {
	m := paperShaped(hostile...).only("mtu", 1500.0).only("rtt_ms", 50.0)
	f, again := figures(t, m)["delay-classes"], figures(t, m)["delay-classes"]
	for format, mark := range map[string]string{"svg": "viewBox=", "pdf": "/CreationDate (D:19700101", "png": "pHYs\x00\x00\x2e\x23"} {
		out := written(t, f, format)
		if out != written(t, again, format) || !strings.Contains(out, mark) {
			t.Errorf("%s differs between runs, or lacks %q", format, mark)
		}
	}
	if image, err := png.Decode(strings.NewReader(written(t, f, "png"))); err != nil || image.Bounds().Dx() != 7*300 {
		t.Errorf("the PNG is not 7 inches at 300 dpi: %v", err)
	}
	if err := f.Write(new(bytes.Buffer), "gif"); err == nil || !strings.Contains(err.Error(), "svg, pdf, png") {
		t.Errorf("an unknown format gave %v", err)
	}
}

func TestAnUnreadableTableIsAnError(t *testing.T) {
	damaged := errors.New("damaged")
	_, err := Figures(func(string) *table.Table {
		return &table.Table{Rows: func(func(table.Row) error) error { return damaged }}
	})
	if !errors.Is(err, damaged) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkPaperGridAsSVG(b *testing.B) {
	m := paperShaped(presets...) // making its tables counts too
	for b.Loop() {
		for _, f := range figures(b, m) {
			written(b, f, "svg")
		}
	}
}

func TestAMisspeltColumnIsAnError(t *testing.T) {
	tables, read := paperShaped("classical").table, func(column string) figure.Maker {
		return func(s *figure.Tables) *figure.Figure {
			s.View("profiles", column)
			return nil
		}
	}
	if _, err := figure.Make(tables, read("p99_ms"), read("jitter_ms")); err != nil {
		t.Errorf("a column, or an axis that the archive lacks: %v", err)
	}
	if _, err := figure.Make(tables, read("p99ms")); err == nil || !strings.Contains(err.Error(), `profiles named "p99ms"`) {
		t.Errorf("a misspelt column: %v", err)
	}
}

func TestNamesAreNotTakenTwice(t *testing.T) {
	sections := lists.WithoutBlanks(lists.Map(All, func(q question.Question) string { return q.ID }))
	if len(TableNames()) != len(tables()) || len(lists.Distinct(sections)) != len(sections) {
		t.Errorf("a table or a section is declared twice: %v, %v", TableNames(), sections)
	}
}
