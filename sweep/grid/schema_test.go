package grid

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/axis/value"
)

const docs = "../../docs"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// published compiles docs/grid.schema.json, which also checks it against its draft.
func published(t *testing.T) *jsonschema.Schema {
	t.Helper()
	s, err := jsonschema.NewCompiler().Compile(filepath.Join(docs, "grid.schema.json"))
	check(t, err)
	return s
}

// validate reads a grid as an editor does, with YAML's own types.
func validate(t *testing.T, s *jsonschema.Schema, text string) error {
	t.Helper()
	var typed any
	check(t, yaml.Unmarshal([]byte(text), &typed))
	encoded, err := json.Marshal(typed)
	check(t, err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
	check(t, err)
	return s.Validate(value)
}

func TestPublishedSchemaIsCurrent(t *testing.T) {
	want, err := Schema()
	check(t, err)
	got, err := os.ReadFile(filepath.Join(docs, "grid.schema.json"))
	check(t, err)
	if !bytes.Equal(got, want) {
		t.Error("run `go run ./cmd/pqlab grids --schema > docs/grid.schema.json`")
	}
}

// level is a place in a grid that has keys of its own.
type level struct {
	schema *jsonschema.Schema
	// template is a grid with a key and its value there.
	template string
}

func levels(root *jsonschema.Schema) map[string]level {
	configuration := root.Properties["tls"].AdditionalProperties.(*jsonschema.Schema)
	return map[string]level{
		"top":           {root, `{%q: %s}`},
		"configuration": {configuration, `tls: {a: {%q: %s}}`},
		"files":         {configuration.Properties["files"], `tls: {a: {group: X25519, files: {%q: %s}}}`},
		"exclude":       {root.Properties["exclude"], `exclude: [{%q: %s}]`},
		"expect":        {root.Properties["expect"], `expect: [{%q: %s}]`},
		"where":         {root.Properties["expect"].Properties["where"], `expect: {failures: 0, where: {%q: %s}}`},
	}
}

func TestSchemaHasTheParsersKeysAtEveryLevel(t *testing.T) {
	root := published(t)
	candidates := slices.Concat(fileKeys(), configurationKeys, fileParts, expectKeys, []string{"p90", "p50_ms", "p95_ms", "p99_ms", "failures_pct"})
	for _, a := range axes {
		candidates = append(candidates, a.Column())
	}
	for _, l := range levels(root) {
		candidates = slices.AppendSeq(candidates, maps.Keys(l.schema.Properties))
	}
	slices.Sort(candidates)
	unknown := regexp.MustCompile(`unknown (key|axis)|belongs to a TLS configuration|is an axis, not a limit`)
	for name, l := range levels(root) {
		for _, key := range slices.Compact(slices.Clone(candidates)) {
			for _, typed := range []string{key, strings.ToUpper(key), strings.ReplaceAll(key, "_", "-")} {
				text := fmt.Sprintf(l.template, typed, "0")
				_, err := parse("g.yaml", []byte(text), nil)
				parsed := err == nil || !unknown.MatchString(err.Error())
				err = validate(t, root, text)
				if allowed := err == nil || !strings.Contains(err.Error(), "additional properties"); allowed != parsed {
					t.Errorf("%s: the parser knows %s: %t; the schema: %t", name, typed, parsed, allowed)
				}
				if typed == key && parsed != (l.schema.Properties[key] != nil) {
					t.Errorf("%s: the parser knows %s: %t, and the schema's properties differ", name, key, parsed)
				}
			}
		}
	}
}

func TestEveryKeyHasADescriptionAndExamplesThatParse(t *testing.T) {
	root := published(t)
	t.Chdir(t.TempDir())
	writeFiles(t, "", "fullchain.pem", "key.pem", "root.pem", "nginx.conf")
	// Each example goes into a grid that has what it needs.
	grids := map[string]func(key string, value any) keyed{
		"top": func(key string, value any) keyed {
			g := keyed{"rtt": "100ms", key: value}
			if key == "session" {
				g["client"] = "persistent"
			}
			if key == "retry" {
				g["transport"] = "quic"
			}
			return g
		},
		"configuration": func(key string, value any) keyed {
			c := keyed{"group": "X25519", key: value}
			if !slices.Contains([]string{"cert", "chain", filesKey}, key) {
				c["cert"] = "rsa2048"
			}
			return keyed{"tls": keyed{"a": c}}
		},
		"files": func(key string, value any) keyed {
			return keyed{"tls": keyed{"a": keyed{"group": "X25519", "files": keyed{"chain": "fullchain.pem", "key": "key.pem", key: value}}}}
		},
		"expect":  func(key string, value any) keyed { return keyed{"expect": keyed{"round_trips": 3, key: value}} },
		"exclude": func(key string, value any) keyed { return keyed{"exclude": keyed{key: value}} },
		"where": func(key string, value any) keyed {
			return keyed{"expect": keyed{"failures": 0, "where": keyed{key: value}}}
		},
	}
	// A rule has been read by the time that it is held against the grid's profiles.
	read := regexp.MustCompile(`matches nothing|leaves no profile`)
	for name, l := range levels(root) {
		for key, s := range l.schema.Properties {
			for s.Ref != nil {
				s = s.Ref
			}
			if s.Description == "" || len(s.Examples) == 0 {
				t.Errorf("%s: %s lacks a description or examples", name, key)
			}
			for _, value := range s.Examples {
				text, err := json.Marshal(grids[name](key, value))
				check(t, err)
				_, err = parse("g.json", text, nil)
				if isRule := name == "exclude" || name == "where"; err != nil && (!isRule || !read.MatchString(err.Error())) {
					t.Errorf("%s: %v", text, err)
				}
				if err := validate(t, root, string(text)); err != nil {
					t.Errorf("%s: %v", text, err)
				}
			}
		}
	}
}

func TestSchemaAcceptsGoodGrids(t *testing.T) {
	root := published(t)
	examples, _ := filepath.Glob("../../examples/*/*.yaml")
	builtins, _ := filepath.Glob("builtin/*.yaml")
	if len(examples) == 0 || len(builtins) == 0 {
		t.Fatal("found no grids")
	}
	texts := map[string]string{"no rules": "exclude:", "one value in a list": "requests: [5]", "no command": "client_command: {none: , mine: [x, 1, true]}"}
	for _, file := range slices.Concat(examples, builtins) {
		text, err := os.ReadFile(file)
		check(t, err)
		texts[file] = string(text)
	}
	page, err := os.ReadFile(filepath.Join(docs, "grids.md"))
	check(t, err)
	for i, block := range yamlBlock.FindAllSubmatch(page, -1) {
		texts[fmt.Sprint("block ", i)] = string(block[1])
	}
	typed := spellings(t)
	for _, name := range []string{"upper case", "units", "seconds", "bare", "no brackets", "block list", "algorithms", "preset in list", "JSON", "leading zeros"} {
		texts[name] = typed[name]
	}
	texts["notes"] = "x-a: &a {rtt: 5}\n$schema: grid.schema.json\n<<: *a"
	for name, text := range texts {
		if err := validate(t, root, text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// Every value is tried on every key, so a word or a range that only one side knows shows up.
func TestSchemaAcceptsEveryValueThatAKeyParses(t *testing.T) {
	root := published(t)
	parses, forms := map[string]func(string) error{}, map[string]value.Form{}
	for _, a := range axes {
		if !a.Has(axis.TLS | axis.Command) {
			forms[a.Key] = a.Form
			parses[a.Key] = func(text string) error { _, err := a.Parse(text); return err }
		}
	}
	for _, s := range settings {
		forms[s.key] = s.Form
		parses[s.key] = func(text string) error { _, err := s.Parse(text); return err }
	}
	values := strings.Split("0.0|+5|.5|2.5|1e3|1_000|0x1F|50 ms|0.05s|1m30s|0.5 %|1 pct|2 percent|yes|No|off|IPv6|v4|Full-PQC|0-RTT|keep alive|"+
		"80 % Resumed|0.5%-resumed|built-in|s client|Mobile 3G|10 Mbit/s|1.5Mbps|2 Mb/s|9600bps|1GBIT|unlimited|300 rps|1e3 req/s|5 per second|10 Hz|"+
		"3 packets|5 workers|10 segments|0+2|2-3|syn@2|client-ack:1+syn|server-fin|OpenSSL 3.5.0|3.5.0", "|")
	for _, unit := range strings.Split(",b,byte,bytes,k,kb,kib,m,mb,mib,g,gb,gib,us,µs,μs,usec,microseconds,ms,msec,millisecond,milliseconds,s,sec,secs,second,seconds,min,minute,minutes", ",") {
		values = append(values, "2 "+unit, "1500"+unit)
	}
	var numbers []string
	for key, parse := range parses {
		// A key that takes words lists them when it meets another.
		if err := parse("???"); err != nil {
			if words := regexp.MustCompile(`use one of ([^(]*)`).FindStringSubmatch(err.Error()); words != nil {
				values = append(values, strings.Split(strings.TrimSpace(words[1]), ", ")...)
			}
		}
		for _, value := range forms[key].Examples {
			values = append(values, fmt.Sprint(value))
		}
		for _, bound := range []*float64{forms[key].Minimum, forms[key].Maximum} {
			if bound != nil {
				numbers = append(numbers, value.Packets.Format(*bound-1), value.Packets.Format(*bound), value.Packets.Format(*bound+1))
			}
		}
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	for key, parse := range parses {
		s := root.Properties[key]
		for _, value := range slices.Concat(values, numbers) {
			for _, typed := range []string{value, strings.ToUpper(value)} {
				if parse(typed) == nil && s.Validate(typed) != nil {
					t.Errorf("the schema refuses %s: %q", key, typed)
				}
			}
		}
		// On bare numbers the two agree both ways, but for what only the parser can know.
		unchecked := slices.Contains([]string{"stack", "client_stack", "congestion", "ip", "response", "rtt", "jitter", "uplink_delay"}, key)
		for _, number := range numbers {
			if parsed, valid := parse(number) == nil, s.Validate(json.Number(number)) == nil; parsed != valid && (parsed || !unchecked) {
				t.Errorf("%s: %s parses: %t; is valid: %t", key, number, parsed, valid)
			}
		}
	}
}

func TestSchemaAndParserRefuseTheSameMistakes(t *testing.T) {
	root := published(t)
	for _, text := range []string{
		"- rtt: 50ms", "los: 1%", "client-stack: go", "group: X25519",
		"loss: 1", "loss: [0%, 0.01]", "loss: some", "rtt: fast", "rtt: -5", "rtt: 5 furlongs", "rtt:", "rtt: []", "rtt: {a: 1}", "rtt: [50ms, 50ms]",
		"timeout: 5", "mtu: 100", "mtu: 1400.5", "requests: 0", "requests: [1, 2]", "repeats: [1, 2]", "lanes: many", "seed: -1",
		"link: wifi", "icmp: maybe", "capture: true", "network: 4g", "session: resume", "bandwidth: 10", "bandwidth: 10 MB", "drop: hello", "client_cpus: all",
		"tls: hybird", "tls: {}", "tls: {group: X25519, cert: rsa2048}", "tls: {a: {gruop: X25519}}", "tls: [{a: {group: [X25519, P-256], cert: rsa2048}}]",
		"tls: {a: {group: X25519, files: {chain: a, key: b, ca: c}}}", "tls: {a: {group: X25519, chain: [" + strings.Repeat("rsa2048, ", maxChain+1) + "]}}",
		"client_command: curl -s", "client_command: []", "client_command: [[a], [b]]", "server_command: {a: nginx}", "client_command: [nc, {port: 1}]",
		"exclude: hybrid", "exclude: [{}]", "exclude: [{requests: 5}]", "exclude: {loss: 1}",
		"expect:", "expect: []", "expect: {p99: 300}", "expect: {p90: 1s}", "expect: [{failures: 0.5}]", "expect: {failures: 0, where: {mut: 1500}}",
	} {
		if _, err := parse("g.yaml", []byte(text), nil); err == nil {
			t.Errorf("the parser accepts %s", text)
		}
		if validate(t, root, text) == nil {
			t.Errorf("the schema accepts %s", text)
		}
	}
}
