package grid

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/pqlab/pqlab/internal/expect"
)

// writeFiles gives each named file in the current folder the same content.
func writeFiles(t *testing.T, content string, names ...string) {
	t.Helper()
	for _, name := range names {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCommands(t *testing.T) {
	g := mustParse(t, `tls: hybrid
client_command:
  none: none
  Curl: [curl, -w, "%{http_code} ", "", 3.50, off, -d, '{"a": {}}', "a,b", "https://{host}/"]
server_command: [/usr/sbin/nginx, -g, "daemon off;"]`)
	want := []string{"curl", "-w", "%{http_code} ", "", "3.50", "off", "-d", `{"a": {}}`, "a,b", "https://{host}/"}
	if p := g.Profiles; p[0].ClientCommand != nil || !slices.Equal(p[1].ClientCommand, want) || p[0].Cell() != p[1].Cell() || p[1].ForMap("").Client != "command" {
		t.Errorf("got %v with the arguments %q", p, p[1].ClientCommand)
	}
	for name, want := range map[string]string{"client": "s_client | command", "client_command": "none | curl", "server_command": "nginx | nginx"} {
		if got := column(g, name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	if ids, err := Archived(g.Manifest(), []string{"client=command", "client_command=CURL"}); err != nil || !slices.Equal(ids, []string{g.Profiles[1].ID}) {
		t.Errorf("filters select %v, %v", ids, err)
	}
}

func TestArgumentsAndPathsStayAsTyped(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t, "", "Ana’s – key.pem", "cert（prod）.pem")
	g := mustParse(t, `tls: {mine: {group: X25519, files: {chain: cert（prod）.pem, key: 'Ana’s – key.pem'}}}
server_command: {mine: [./server, -listen, localhost:443, /?q=１–２]}
client_command:
  - sh
  - "a`+"\u00a0b\tc"+` “d”"
  - |
    # one

    // two
    `+"\t"+`three – ’
rtt: ５０`)
	p := g.Profiles[0]
	if want := []string{"sh", "a\u00a0b\tc “d”", "# one\n\n// two\n\tthree – ’\n"}; !slices.Equal(p.ClientCommand, want) || column(g, "rtt_ms") != "50" {
		t.Errorf("%s has the arguments %q", p, p.ClientCommand)
	}
	if p.ServerCommand[2] != "localhost:443" || p.ServerCommand[3] != "/?q=１–２" || filepath.Base(p.Files.Chain) != "cert（prod）.pem" || filepath.Base(p.Files.Key) != "Ana’s – key.pem" {
		t.Errorf("got %q and %v", p.ServerCommand, p.Files)
	}
}

func TestArgumentsAndFilesMakeAnotherGrid(t *testing.T) {
	const text = "tls: {mine: {group: X25519, files: {chain: c.pem, key: k.pem}}}\nserver_command: [nginx, -c, '{render:n.conf}'"
	enterFolder := func() {
		t.Chdir(t.TempDir())
		writeFiles(t, "first", "c.pem", "k.pem", "n.conf")
	}
	enterFolder()
	first := mustParse(t, text+"]")
	compare := func(change string, g *Grid, same bool) {
		t.Helper()
		if (g.Profiles[0].ID == first.Profiles[0].ID) != same || maps.Equal(g.Manifest().Settings, first.Manifest().Settings) != same {
			t.Errorf("%s gives the ID %s and the settings %v", change, g.Profiles[0].ID, g.Manifest().Settings)
		}
	}
	compare("another argument", mustParse(t, text+", -q]"), false)
	for _, name := range []string{"c.pem", "n.conf"} {
		enterFolder()
		compare("another folder", mustParse(t, text+"]"), true)
		writeFiles(t, "second", name)
		compare("an edit to "+name, mustParse(t, text+"]"), false)
	}

	writeFiles(t, text+"]", "g.yaml")
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir("..")
	g := mustLoad(t, filepath.Join(filepath.Base(dir), "g.yaml"))
	if want := (Files{Chain: filepath.Join(dir, "c.pem"), Key: filepath.Join(dir, "k.pem")}); g.Dir != dir || g.Profiles[0].Files != want || column(g, "cert") != "files" {
		t.Errorf("in %s, the files are %v", g.Dir, g.Profiles[0].Files)
	}
}

func TestOwnMistakes(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t, "", "c.pem")
	const files = "tls:\n  a:\n    group: X25519\n    files:"
	wantMistakes(t, []mistake{
		{"client_command: curl -s x", 1, "no shell"},
		{"client_command:\n  a: curl -s", 2, "no shell"},
		{"client_command: [curl -s x]", 1, "no shell"},
		{"client_command: [curl, “-s”]", 1, "straight quotes"},
		{"client_command: [curl,\u00a0-s]", 1, "no-break space"},
		{"client_command: [curl, caf\xe9]", 1, "save the file as UTF-8"},
		{"{\"client_command\": [\"curl\", // quiet\n\"-s\"]}", 1, "write #"},
		{"client_command: []", 1, "no value"},
		{"client_command: [[a], [b]]", 1, "name each"},
		{"client_command: {none: [curl]}", 1, "another name"},
		{"client_command: [nc, {port}]", 1, "in quotes"},
		{"client_command: [curl, https://{host}/]", 1, "quotes"},
		{"client_command: [curl, -o, null]", 1, "in quotes"},
		{"client_command:\n- curl\n- x{prot}", 3, "did you mean port?"},
		{"server_command: [nginx, '{rendr:n.conf}']", 1, "did you mean render?"},
		{"server_command: [nginx, '{render:}']", 1, "names no file"},
		{"server_command: [nginx, '{render:n.conf}']", 1, "no such file"},
		{"client: command", 1, "needs a program"},
		{"client_command: [curl]\nclient: [s_client, command]", 2, "follows from"},
		{"client_command: [curl]\nclient: persistent", 2, "client_command replaces"},
		{"server_command: [nginx]\nclient: persistent\nsession: 0rtt", 3, "server_command replaces"},
		{"server_command: [nginx]\nresponse: 1kB", 2, "server_command replaces"},
		{"client_command: [curl]\nhrr: true", 2, "leave hrr out"},
		{files + " c.pem", 4, "a chain and a key"},
		{files + "\n      chain: c.pem\n      key: k.pem", 6, "no such file"},
		{files + " {chain: ., key: c.pem}", 4, "not a plain file"},
		{files + " {chain: c.pem, key: '-----BEGIN PRIVATE KEY-----'}", 4, "save it in a file"},
		{files + " {chain: c.pem, key: c.pem}\n    cert: rsa2048", 4, "keep one"},
		{files + " {chain: c.pem, key: c.pem}\nmutual: true", 5, "has files"},
	})
}

func TestExpect(t *testing.T) {
	const axes = "rtt: [20, 50]\n"
	g := mustParse(t, axes+`expect:
- {failures: 0, round_trips: 3, p99: 0.3s}
- where: {RTT: 0.05s, tls: Hybrid}
  failures: 0.07%
  group: x25519-mlkem768
- {versus: Classical, p50_ms: 2.5}`)
	where := map[string][]string{"rtt_ms": {"50"}, "tls": {"hybrid"}}
	want := []expect.Limit{
		{Measure: expect.Failures, Line: 3},
		{Measure: expect.RoundTrips, Max: 3, Line: 3},
		{Measure: expect.P99, Max: 300, Line: 3},
		{Where: where, Measure: expect.FailuresPct, Max: 0.07, Line: 5},
		{Where: where, Measure: expect.Group, Group: "X25519MLKEM768", Line: 6},
		{Measure: expect.P50, Max: 2.5, Versus: "classical", Line: 7},
	}
	if !reflect.DeepEqual(g.Expect, want) {
		t.Errorf("got %+v", g.Expect)
	}
	if got := g.Manifest().Settings; !maps.Equal(got, mustParse(t, axes).Manifest().Settings) {
		t.Errorf("limits change the settings to %v", got)
	}
	wantMistakes(t, []mistake{
		{"expect:", 1, "sets no limit"},
		{"expect:\n- where: {tls: hybrid}", 2, "sets no limit"},
		{"expect: {p99: 300}", 1, "seconds or milliseconds"},
		{"expect: {p99: 1,5s}", 1, "decimal comma"},
		{"expect: {failures: 0,5%}", 1, "decimal comma"},
		{"expect:\n  p99: 1s\n  p99_ms: 300", 3, "repeats the limit on line 2"},
		{"expect: {failures: 0.5}", 1, "not a count"},
		{"expect: {failure: 0}", 1, "did you mean failures?"},
		{"expect: {tls: hybrid, failures: 0}", 1, "is an axis"},
		{"expect:\n  failures: 0\n  where: {tls: fullpqc}", 3, "no tls fullpqc"},
		{"expect:\n  failures: 0\n  where: {tls: hybrid, group: X25519}", 3, "matches nothing"},
		{"expect: {failures: 0, where: {rtt: 0, rtt_ms: 0}}", 1, "named twice"},
		{"expect: {p99: 1ms, versus: fullpqc}", 1, "no tls fullpqc"},
		{"expect: {p99: 1ms, versus: hybrid, where: {tls: hybrid}}", 1, "only with itself"},
		{"expect: {group: X25519, versus: hybrid}", 1, "entry of its own"},
	})
}
