package grid

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/axis/value"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

func mustParse(t *testing.T, text string, overrides ...Override) *Grid {
	t.Helper()
	g, err := parse("g.yaml", []byte(text), overrides)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func mustLoad(t *testing.T, name string, overrides ...Override) *Grid {
	t.Helper()
	g, err := Load(name, overrides...)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func wantError(t *testing.T, err error, prefix, words string) {
	t.Helper()
	if _, ok := errors.AsType[*Error](err); !ok {
		t.Fatalf("got %v, want a *grid.Error", err)
	}
	if text := err.Error(); !strings.HasPrefix(text, prefix+": ") || !strings.Contains(text, words) {
		t.Errorf("got %q, want it at %s and holding %q", text, prefix, words)
	}
}

// mistake is a grid, and the line and words of its error.
type mistake struct {
	text  string
	line  int
	words string
}

func wantMistakes(t *testing.T, mistakes []mistake) {
	t.Helper()
	for _, m := range mistakes {
		t.Run(m.text[:min(len(m.text), 40)], func(t *testing.T) {
			_, err := parse("g.yaml", []byte(m.text), nil)
			wantError(t, err, tree.Place{Source: "g.yaml", Line: m.line}.String(), m.words)
		})
	}
}

func TestPaperGrid(t *testing.T) {
	g := mustLoad(t, "paper.yaml")
	ids, cells := map[string]bool{}, map[string]int{}
	for _, p := range g.Profiles {
		ids[p.ID] = true
		cells[p.Cell()]++
		if !regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`).MatchString(p.ID) {
			t.Errorf("unsafe ID %q", p.ID)
		}
	}
	if len(g.Profiles) != 720 || len(ids) != 720 || len(cells) != 120 {
		t.Errorf("%d profiles, %d IDs, %d cells; want 720, 720, 120", len(g.Profiles), len(ids), len(cells))
	}
	if g.Name != "paper" || g.Warmup != 100 || g.Requests != 1000 || g.Batches() != 20 || g.Timeout != 5*time.Second {
		t.Errorf("settings are %v", g.Manifest().Settings)
	}
	want := map[string]string{
		"stack": "openssl-3.5.0", "tls": "fullpqc", "mtu": "1280", "rtt_ms": "100", "loss_pct": "2", "repeat": "2",
		"link": "auto", "layout": "routed", "client": "s_client", "group": "MLKEM768", "cert": "mldsa65",
		"drop": "none", "initcwnd": "10", "isolate": "true", "verify": "true", "transport": "tcp", "retry": "false",
		"client_stack": "same", "response": "page", "session": "fresh", "workers": "none", "rate": "none", "primitive": "none",
		"mutual": "false", "hrr": "false", "compression": "false", "client_cpus": "any", "server_cpus": "any",
		"network": "none", "path_mtu": "same", "icmp": "on", "clamp": "false", "mtu_probing": "false", "middlebox": "none", "ip": "4",
		"congestion": "cubic", "bandwidth_mbit": "none", "queue": "100", "jitter_ms": "0", "reorder_pct": "0", "burst": "1",
		"uplink_loss_pct": "same", "uplink_bandwidth_mbit": "same", "uplink_delay_ms": "same", "client_command": "none", "server_command": "none",
		"tls_version": "1.3", "offer": "same", "accept": "same", "fallback": "none", "reissue": "none",
	}
	if got := g.Manifest().Profiles[719].Axes; !reflect.DeepEqual(got, want) {
		t.Errorf("last profile is %v", got)
	}
	if got := g.Profiles[719].String(); got != "openssl-3.5.0 fullpqc, mtu 1280, rtt 100ms, loss 2%, repeat 2" {
		t.Errorf("last profile reads %q", got)
	}
}

func TestOtherBuiltins(t *testing.T) {
	exact := mustLoad(t, "paper-exact")
	if p := exact.Profiles[0]; len(exact.Profiles) != 720 || p.Link != "netem" || p.Layout != "direct" || p.Isolate || p.Verify || exact.Lanes != 1 || exact.Batches() != 1 {
		t.Errorf("paper-exact is %v", exact.Manifest().Settings)
	}
	demo := mustLoad(t, "demo", Override{"stack", "go"})
	if len(demo.Profiles) != 3 || demo.Profiles[2].Stack != "go" {
		t.Errorf("demo is %v", demo.Profiles)
	}
}

func TestFileComesBeforeBuiltin(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("paper.yaml", []byte("requests: 7"), 0o600), os.Mkdir("demo", 0o700)); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]int{"paper.yaml": 7, "paper": 7, "demo": 30} {
		if got := mustLoad(t, name).Requests; got != want {
			t.Errorf("%s has %d requests, want %d", name, got, want)
		}
	}
	_, err := Load("dmeo.yaml")
	wantError(t, err, "dmeo.yaml", "did you mean demo.yaml?")
	missing := filepath.Join("grids", "demo.yaml")
	_, err = Load(missing)
	wantError(t, err, missing, "no such file")
}

// Archives are resumed by ID, so a release may never change one.
func TestIDSurvivesNewAxis(t *testing.T) {
	const text, want = "{stack: openssl-3.5.0, tls: fullpqc, rtt: 50ms, loss: 1%}", "openssl-3.5.0_fullpqc_mtu1500_rtt50_loss1_r1_bc3fcf12d600"
	if got := mustParse(t, text).Profiles[0].ID; got != want {
		t.Errorf("ID is %s", got)
	}
	before := axes
	t.Cleanup(func() { axes = before })
	axes = append(slices.Clone(axes), axis.Axis{Key: "later", Default: "true", Field: value.At(func(v *axis.Values) *bool { return &v.Verify }, value.Switch)})
	if got := mustParse(t, text).Profiles[0].ID; got != want {
		t.Errorf("with a new axis, ID is %s", got)
	}
}

func TestSettingsHoldOnlyWhatChangesThePlan(t *testing.T) {
	g := mustParse(t, "stack: GO\ntls: [hybrid, classical]\nmtu: 1500\nrtt: [100, 0.02s]\nloss: 7%\nrepeats: 3\ntimeout: 5000ms\nlanes: 4\nseed: 9")
	want := map[string]string{"rtt": "20ms, 100ms", "loss": "7%", "repeats": "3", "seed": "9", "paired": "true"}
	if got := g.Manifest().Settings; !reflect.DeepEqual(got, want) {
		t.Errorf("settings are %v", got)
	}
}

func TestFlags(t *testing.T) {
	for want, flags := range map[string][]Override{
		"classical X25519 rsa2048; hybrid X25519MLKEM768 rsa2048":       nil,
		"fullpqc MLKEM768 mldsa65":                                      {{"group", "ml-kem-768"}, {"cert", "ML-DSA-65"}},
		"classical X25519 rsa2048":                                      {{"group", "x25519"}},
		"x25519mlkem768-mldsa65+mldsa87 X25519MLKEM768 mldsa65+mldsa87": {{"chain", "mldsa65,mldsa87"}},
	} {
		g, err := FromFlags("run", flags...)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, p := range g.Profiles {
			got = append(got, p.TLS+" "+p.Group+" "+p.Columns()["cert"])
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%v gives %q, want %q", flags, got, want)
		}
	}
	own := mustParse(t, "tls: {hybrid: {group: X25519MLKEM768, cert: mldsa44}}\nrtt: 5", Override{"tls", "hybrid"}, Override{"rtt", "20,50"})
	if p := own.Profiles; len(p) != 2 || p[1].Chain[0] != "mldsa44" || p[1].RTT != 50*time.Millisecond {
		t.Errorf("flags over a file give %v", p)
	}
	for words, flags := range map[string][]Override{
		"write 1% or 100%":  {{"loss", "1"}},
		"decimal comma":     {{"loss", "0,5%"}},
		"either --tls":      {{"tls", "hybrid"}, {"group", "X25519"}},
		"only one":          {{"chain", "rsa2048"}, {"cert", "rsa2048"}},
		"twice":             {{"rtt", "1"}, {"rtt", "2"}},
		"three round trips": {{"timeout", "100ms"}},
		"out of range":      {{"requests", "0"}},
	} {
		_, err := Load("paper", flags...)
		wantError(t, err, "--"+flags[0].Key, words)
	}
}

func TestOnly(t *testing.T) {
	g := mustLoad(t, "paper")
	for filters, want := range map[string]int{
		"":                          720,
		"RTT=0.05s":                 180,
		"rtt=20,50 mtu=1500":        120,
		"rtt=20 50":                 360,
		"rtt=20,mtu=1500":           60,
		"rtt=20 rtt_ms=50":          360,
		"loss_pct=0.1 repeat=2":     72,
		"loss=0%,1% tls=Full-PQC":   96,
		"group=ml-kem-768":          240,
		"cert=rsa:2048":             480,
		"stack=OpenSSL-3.4.1+OQS":   360,
		"chain=mldsa65 isolate=yes": 240,
	} {
		if got, err := g.Only(strings.Fields(filters)); err != nil || len(got) != want {
			t.Errorf("%q gives %d profiles and %v, want %d", filters, len(got), err, want)
		}
	}
	for filter, words := range map[string]string{
		"rtt=30":    "it has 0ms, 20ms, 50ms, 100ms",
		"tls=hybrd": "it has classical, hybrid, fullpqc",
		"loss=1":    "write 1% or 100%",
		"mut=1500":  "did you mean mtu?",
		"hybrid":    "AXIS=VALUE",
	} {
		_, err := g.Only([]string{filter})
		wantError(t, err, "--only "+filter, words)
	}
	_, err := g.Only([]string{"tls=hybrid", "cert=mldsa65"})
	wantError(t, err, "--only", "no profile")
}

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

func TestManualCoversEveryKeyAndItsGridsLoad(t *testing.T) {
	page, err := os.ReadFile("../../docs/grids.md")
	if err != nil {
		t.Fatal(err)
	}
	paperPage, err := os.ReadFile("../../docs/paper.md")
	if err != nil {
		t.Fatal(err)
	}
	firstCells := strings.Join(regexp.MustCompile(`(?m)^\|[^|]*`).FindAllString(string(page)+string(paperPage), -1), "")
	for _, key := range slices.Concat(fileKeys(), Builtins()) {
		if !strings.Contains(firstCells, "`"+strings.TrimSuffix(key, ".yaml")+"`") {
			t.Errorf("the manual has no row for %s", key)
		}
	}
	for name, values := range axis.Networks {
		if row := "| `" + name + "` | " + strings.Join(values, " | ") + " |"; !strings.Contains(string(page), row) {
			t.Errorf("docs/grids.md has no row %s", row)
		}
	}
	t.Chdir(t.TempDir())
	writeFiles(t, "", "fullchain.pem", "key.pem", "nginx.conf")
	for _, block := range yamlBlock.FindAllSubmatch(page, -1) {
		mustParse(t, string(block[1]))
	}
}
