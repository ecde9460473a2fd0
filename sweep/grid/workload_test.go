package grid

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func column(g *Grid, name string) string {
	var texts []string
	for _, p := range g.Profiles {
		texts = append(texts, p.Columns()[name])
	}
	return strings.Join(texts, " | ")
}

func TestWorkloadSpellings(t *testing.T) {
	for line, want := range map[string]string{
		"response: [Page, none, 3, 100 B, 10K, 1.5kB, 1KiB, 1MB]":  "page | none | 3 | 100 | 10000 | 1500 | 1024 | 1000000",
		"session: [0-RTT, keep-alive, 80 % Resumed, 0.5%-resumed]": "0rtt | kept-alive | 80% resumed | 0.5% resumed",
		"session: [0% resumed, 100% resumed]":                      "fresh | resumed",
		"rate: [none, 0.5, 300/s, 400 rps, 1e3 req/s]":             "none | 0.5 | 300 | 400 | 1000",
		"rate: [100,300]":                       "100 | 300",
		"workers: [1,10,100]":                   "1 | 10 | 100",
		"initcwnd: 10,20":                       "10 | 20",
		"initcwnd: [010, 020]":                  "10 | 20",
		"workers: [None, 10]":                   "none | 10",
		"client_cpus: 3,0,2":                    "0+2-3",
		`server_cpus: [any, 0, 1, 0+1, "2, 4"]`: "any | 0 | 1 | 0-1 | 2+4",
		"client_stack: [Same, OpenSSL 3.5.0]":   "same | openssl-3.5.0",
		"primitive: [none, Group, cert]":        "none | group | cert",
		"hrr: [off, yes]":                       "false | true",
	} {
		key, _, _ := strings.Cut(line, ":")
		if got := column(mustParse(t, "tls: hybrid\nclient: persistent\n"+line), key); got != want {
			t.Errorf("%s gives %s, want %s", line, got, want)
		}
	}
}

func TestWorkloadFields(t *testing.T) {
	g := mustParse(t, "tls: hybrid\nclient: persistent\nsession: [80% resumed, fresh]\nrate: 300\nresponse: 10kB\nmutual: true\nserver_cpus: 2-3",
		Override{"client-stack", "system"})
	mix, fresh := g.Profiles[0], g.Profiles[1]
	if mix.Session != "resumed" || mix.ResumedShare != 0.8 || fresh.ResumedShare != 1 || mix.Rate != 300 || mix.Response != 10_000 ||
		!mix.Mutual || mix.HRR || mix.ClientCPUs != nil || !slices.Equal(mix.ServerCPUs, []int{2, 3}) || mix.ClientStack != "system" {
		t.Errorf("got %#v and %#v", mix, fresh)
	}
	if g.Connections != 2000 || g.Timings != 10 {
		t.Errorf("%d connections and %d timings by default", g.Connections, g.Timings)
	}
	if p := mustParse(t, "tls: hybrid\nclient_stack: [same, system]").Profiles; p[0].Cell() != p[1].Cell() || p[0].ID == p[1].ID {
		t.Errorf("client stacks are not compared side by side: %v", p)
	}
}

func TestWorkloadMistakes(t *testing.T) {
	wantMistakes(t, []mistake{
		{"response: 0", 1, "1B to 100MB"},
		{"response: 1GB", 1, "out of range"},
		{"response: 1,5MB", 1, "decimal comma"},
		{"response: 1.000 B", 1, "1 or 1000"},
		{"response: 1.500 kB", 1, "1.5 or 1500"},
		{"response: 1.5", 1, "whole number of bytes"},
		{"response: [1kB, 1000]", 1, "repeated"},
		{"rate: 1,000/s", 1, "decimal comma"},
		{"rate: 1.000", 1, "1 or 1000"},
		{"rate: 2.500 req/s", 1, "2.5 or 2500"},
		{"rate: 1,200.5", 1, "write 1200.5"},
		{"workers: 1,500", 1, "write 1500"},
		{"workers: [10, 1,200]", 1, "write 1200"},
		{"workers: [1,000]", 1, "write 1000"},
		{"session: 12,5% resumed", 1, "write 12.5% resumed"},
		{"rate: 60/min", 1, "requests a second"},
		{"rate: 0", 1, "or none"},
		{"workers: 0", 1, "or none"},
		{"session: 0.8 resumed", 1, "write 0.8% or 80%"},
		{"session: 80%", 1, "80% resumed"},
		{"session: resume", 1, "did you mean resumed?"},
		{"client_cpus: 3-1", 1, "set of CPUs"},
		{"client_cpus: -1", 1, "set of CPUs"},
		{"client-stack: go", 1, "did you mean client_stack?"},
		{"session:\n- fresh\n- resumed", 3, "client persistent"},
		{"client: persistent\nsession: 0rtt\nresponse: none", 2, "needs a request"},
		{"workers: 2\nrate: 5", 2, "keep one"},
		{"client: persistent\nsession: kept-alive\nrate: 5", 3, "fresh or resumed"},
		{"drop: syn\nworkers: 2", 2, "use loss"},
		{"primitive: cert\nworkers: 2", 2, "sends no requests"},
		{"workers: 2\nbatch: 20001", 2, "at most 20000"},
		{"rtt: [0, 20]\nexclude:\n- rtt: [0, 20]\n  rtt_ms: 20", 4, "named twice"},
		{"rtt: [0, 50]\nexclude: {rtt: [50, 0.05s]}", 2, "50ms is repeated"},
		{"rtt: [0, 5]\nexclude: {rtt: 0,5ms}", 2, "decimal comma"},
		{"exclude: hybrid", 1, "a rule names axes"},
		{"exclude:\n- {}", 2, "a rule names axes"},
		{"exclude:\n- tls: hybrid\n  mut: 1500", 3, "did you mean mtu?"},
		{"exclude:\n- requests: 5", 2, "unknown axis"},
		{"exclude:\n- tls:\n  - hybrid\n  - fullpqc", 4, "no tls fullpqc"},
		{"exclude:\n- tls: hybrid\n- {tls: hybrid, group: X25519}", 3, "matches nothing"},
		{"exclude:\n- tls: hybrid\n- tls: classical\n- group: X25519", 3, "leaves no profile"},
		{"exclude:\n" + strings.Repeat("- tls: hybrid\n", maxRules+1), maxRules + 2, "more than 100 rules"},
	})
}

func TestExcludeComesBeforeCombinationRules(t *testing.T) {
	g := mustParse(t, "tls: hybrid\nworkers: [none, 5]\nrate: [none, 9]\nexclude: {workers: 5, rate: 9/s}")
	if workers, rates := column(g, "workers"), column(g, "rate"); workers != "none | none | 5" || rates != "none | 9 | none" {
		t.Errorf("workers %s at rates %s", workers, rates)
	}
}

func TestExcludeIsOneSettingInAnySpelling(t *testing.T) {
	const axes = "rtt: [0, 20, 50]\nloss: [0%, 1%]\n"
	one := mustParse(t, axes+"exclude:\n- {tls: hybrid, rtt: [20, 50]}\n- {loss: 1%, cert: rsa2048}")
	other := mustParse(t, axes+"exclude:\n- {chain: [RSA-2048], loss_pct: 1}\n- RTT: [0.05s, 20ms]\n  tls: Hybrid")
	if len(one.Profiles) != 4 || !reflect.DeepEqual(one.Profiles, other.Profiles) {
		t.Errorf("got %v and %v", one.Profiles, other.Profiles)
	}
	const want = "{cert: rsa2048; loss: 1%}, {rtt: 20ms, 50ms; tls: hybrid}"
	if got := one.Manifest().Settings; got["exclude"] != want || !maps.Equal(got, other.Manifest().Settings) {
		t.Errorf("settings are %v and %v", got, other.Manifest().Settings)
	}
	if got := mustParse(t, "exclude: []\npaired: false").Manifest().Settings; len(got) != 0 {
		t.Errorf("no rules give the settings %v", got)
	}
}

func TestFlagMayLeaveARuleWithNothingToMatch(t *testing.T) {
	g := mustParse(t, "client: [s_client, persistent]\nexclude: {client: s_client, tls: hybrid}", Override{"client", "persistent"})
	if len(g.Profiles) != 2 {
		t.Errorf("got %v", g.Profiles)
	}
}

func TestExperimentGrids(t *testing.T) {
	for name, want := range map[string]int{
		"baseline": 8, "primitives": 16, "packetization": 30, "concurrency": 30, "rate": 6, "resumption": 30, "payload": 20, "chains": 60,
	} {
		g := mustLoad(t, name)
		if len(g.Profiles) != want {
			t.Errorf("%s has %d profiles, want %d", name, len(g.Profiles), want)
		}
		m := g.Manifest()
		for i, p := range g.Profiles {
			if got := m.Profiles[i]; (p.Primitive != "") != (got.Requests == 0) || got.Requests == 0 && got.Batches != 1 {
				t.Errorf("%s has %d requests in %d batches", p, got.Requests, got.Batches)
			}
			// Each column must read back as the value that wrote it.
			var filters []string
			for column, text := range p.Columns() {
				filters = append(filters, column+"="+text)
			}
			if ids, err := Archived(m, filters); err != nil || !slices.Equal(ids, []string{p.ID}) {
				t.Errorf("the columns of %s select %v, %v", p, ids, err)
			}
		}
	}
}
