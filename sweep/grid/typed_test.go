package grid

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/pqlab/pqlab/internal/axis/value"
)

const clean = `# café
tls:
  classical: {group: X25519, cert: rsa2048}
  deep: {group: MLKEM768, chain: [mldsa65, mldsa65, mldsa87]}
rtt: [0ms, 50ms]
loss: [0%, 0.5%]
verify: false
requests: 1000
`

// spellings are the clean grid, as people type and save it.
func spellings(t *testing.T) map[string]string {
	encode := func(e encoding.Encoding) string {
		text, err := e.NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	return map[string]string{
		"CRLF":           swap("\n", "\r\n"),
		"CR":             swap("\n", "\r"),
		"BOM":            "\ufeff" + clean,
		"UTF-16LE":       encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":       encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"BOM and legacy": "\ufeff" + encode(charmap.Windows1252),
		"Windows-1252":   encode(charmap.Windows1252),
		"upper case":     strings.ToUpper(clean),
		"units":          swap("50ms", "50 ms", "0.5%", ".50 %", "1000", "1e3", "false", "off"),
		"seconds":        swap("50ms", "0.05s", "0%", "0", "1000", "1_000"),
		"bare":           swap("[0ms, 50ms]", "[0,50]"),
		"no brackets":    swap("[0ms, 50ms]", "0ms, 50ms"),
		"block list":     swap(" [0ms, 50ms]", "\n- 0\n- '50ms'", " [0%, 0.5%]", "\n  - 0%\n  - 0.5%"),
		"trailing comma": swap("50ms]", "50ms,]"),
		"algorithms":     swap("MLKEM768", "ML-KEM-768", "rsa2048", "rsa:2048", "mldsa87", "ML-DSA-87"),
		"pasted":         swap("50ms", "“50\u00a0ms”", "verify: ", "verify:\t"),
		"full width":     swap("50ms", "５０ｍｓ", "0.5%", "0.5％"),
		"markers":        "%YAML 1.2\n---\n" + clean + "...\n",
		"empty last doc": "---\n" + clean + "---\n",
		"preset in list": swap("  classical: {group: X25519, cert: rsa2048}", "  - classical", "  deep", "  - deep"),
		"anchors": "x-base: &base {group: MLKEM768, cert: rsa2048}\n" +
			swap("{group: X25519, cert: rsa2048}", "{<<: *base, group: X25519}", "mldsa65, mldsa65", "&leaf mldsa65, *leaf"),
		"JSON": "{\n\t" + `"tls":{"classical":{"group":"X25519","cert":"rsa2048"},"deep":{"group":"MLKEM768","chain":["mldsa65","mldsa65","mldsa87"]}},` +
			"\n\t" + `"rtt":[0,50],"loss":[0,"0.5%"],"verify":false,"requests":1000.0}`,
		"empty first docs": "---\n# a\n---\n" + clean,
		"line separator":   swap("café\n", "café\u2028"),
		"comma in comment": swap("[0ms, 50ms]", "[0, 50ms] # not 0,50ms"),
		"leading zeros":    swap("50ms", "050", "1000", "01000", "false", "NO"),
		"tags":             swap("1000", "!!int 1000", "50ms", "!!str 50ms"),
		"merge at the top": "x-a: &a {verify: false, requests: 5}\nx-b: &b {verify: true}\n<<: [*a, *b]\n" + swap("verify: false\n", ""),
		"colon in a list":  swap("cert: rsa2048", "chain: [rsa:2048]"),
	}
}

func TestSpellingsGiveOnePlan(t *testing.T) {
	want := mustParse(t, clean)
	for name, text := range spellings(t) {
		t.Run(name, func(t *testing.T) {
			got := mustParse(t, text)
			got.Text, got.archivedText = want.Text, want.archivedText
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %v, want %v", got.canonical, want.canonical)
			}
		})
	}
}

func TestMistakesNameLineAndCause(t *testing.T) {
	wantMistakes(t, []mistake{
		{"loss: 1", 1, "write 1% or 100%"},
		{"loss:\n  - 0\n  - 0.01", 3, "write 0.01% or 1%"},
		{"loss: [0%, 0,5%]", 1, "decimal comma"},
		{"loss: 0,5 %", 1, "decimal comma"},
		{"rtt: [2,5, 10]", 1, "write 2.5"},
		{"rtt: [2,5ms]", 1, "write 2.5"},
		{"rtt: 2,5", 1, "write 2.5"},
		{"rtt:\n- 2,5", 2, "decimal comma"},
		{"rtt: 0.05", 1, "seconds or milliseconds"},
		{"timeout: 5", 1, "seconds or milliseconds"},
		{"rtt: -5ms", 1, "negative"},
		{"rtt: 5 furlongs", 1, "unknown unit"},
		{"loss: 101%", 1, "out of range"},
		{"requests: 1,000", 1, "digits only"},
		{"requests: 1.000", 1, "1 or 1000"},
		{"timeout: 5.000 ms", 1, "5 or 5000"},
		{"rtt: 1.500", 1, "1.5 or 1500"},
		{"loss: [0,5%, 1%]", 1, "write 0.5%"},
		{"rtt: [0,5ms]", 1, "write 0.5ms"},
		{"rtt: [\n  0,5,\n  10]", 2, "write 0.5"},
		{"rtt: 1,200.5ms", 1, "write 1200.5ms"},
		{"rtt: [20ms50ms]", 1, "not a number"},
		{"timeout: 1:30", 1, "not a number"},
		{"rtt: !seconds 5", 1, "tag"},
		{"rtt: 1\n---\n---\nloss: 5%", 4, "second YAML document"},
		{"rtt: 1\n...\nloss: 5%", 3, "second YAML document"},
		{"x-a: &a {rtt: 1}\nx-b: &b {rtt: 2}\n<<: *a\n<<: *b", 4, "repeated from line 3"},
		{"<<: 5", 1, "merges keys"},
		{"tls:\n  a: {group: X25519:MLKEM768, cert: rsa2048}", 2, "two groups"},
		{"tls:\n\u00a0\ta: {}", 2, "tab"},
		{"requests: [1, 2]", 1, "one value"},
		{"mtu: 1500\nrtt:\nloss: 0", 2, "no value"},
		{"rtt: []", 1, "no value"},
		{"tls: {}", 1, "no value"},
		{"rtt: 1\n\nRTT: 2", 3, "repeated from line 1"},
		{"rtt: 1\nrtt: 2", 2, "repeated from line 1"},
		{"rtt:\n- 50\n- 0.05s", 3, "50ms is repeated"},
		{"tls:\n\ta: {}", 2, "tab"},
		{"# a\n# b\nrtt: 1 # c\n\nrequets: 5", 5, "did you mean requests?"},
		{"latency: 5", 1, "did you mean rtt?"},
		{"tls:\n  a:\n    gruop: X25519", 3, "did you mean group?"},
		{"tls:\n  a:\n    group: X25519\n    cert: mldsa66", 4, "mldsa65"},
		{"tls:\n  a: {group: X25519}", 2, "needs a group and a cert"},
		{"tls: {group: X25519, cert: rsa2048}", 1, "needs a name"},
		{"tls: {../a: {group: X25519, cert: rsa2048}}", 1, "cannot name"},
		{"tls: hybird", 1, "did you mean hybrid?"},
		{"group: X25519", 1, "belongs to a TLS configuration"},
		{"mtu: [1500,\n  100]", 2, "576 to 9000"},
		{"link: builtin\nlayout: direct", 2, "link netem"},
		{"timeout: 1s\nrtt:\n- 50\n- 400", 4, "three round trips"},
		{"rtt: [1, 2\nmtu: 1500", 1, "brackets"},
		{"mtu: 1500\nrtt: \"50", 2, "not valid YAML"},
		{"rtt:50", 1, "space after it"},
		{"rtt: *fast", 1, "unknown anchor"},
		{"rtt: &a [*a]", 1, "aliases"},
		{"rtt: 1\n---\nrtt: 2", 3, "second YAML document"},
		{"exclude:\n\u00a0\u00a0rtt: 50", 2, "no-break space"},
		{"rtt: −5ms", 1, "negative"},
		{"r\x00t\x00t\x00", 1, "UTF-8"},
		{"```yaml\nrtt: 5\n```", 1, "Markdown fence"},
		{"mtu: 1500\nrtt:\u00a05\nloss: 0", 2, `"rtt:\u00a0" is not YAML`},
		{"# nothing", 1, "empty"},
		{"PK\x03\x04", 1, "plain text"},
	})
}

func TestLossColumnIsWhatWasTyped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typed := rapid.StringMatching(`[1-9]?[0-9](\.[0-9]{0,6}[1-9])?`).Draw(t, "percent")
		if loss, err := value.Percent.Parse(typed + "%"); err != nil || value.Percent.Format(loss) != typed {
			t.Fatalf("got %s and %v", value.Percent.Format(loss), err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{clean, "x-a: &a {rtt: !!str 5}\n<<: [*a]\n? mtu\n: |\n  1500\n", "&", "a: *", "? ", "!!map", "---\n...\n---", "{a: [b:c]} // d"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		g, err := parse("g.yaml", data, nil)
		if _, ok := errors.AsType[*Error](err); !ok && (err != nil || len(g.Profiles) == 0) {
			t.Errorf("got neither profiles nor a *grid.Error: %v", err)
		}
	})
}
