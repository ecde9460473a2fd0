package grid

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestRunFlagsPickTheProfileThatWasMapped(t *testing.T) {
	for _, c := range []struct {
		text  string
		flags []Override
	}{
		{text: "transport: [tcp, quic]\nrtt: [10ms, 1s]\nloss: [1%, 2%]\nrepeats: 2\nexclude: {rtt: 1s, tls: hybrid}\nexpect: {hangs: 0, where: {loss: 1%}}"},
		{text: "network: [dsl, cable]\nlink: netem\nisolate: false\nclient_command: {none: none, mine: [/bin/true]}"},
		{text: "tls: {a: {group: X25519, chain: [rsa2048, rsa2048]}, b: {group: X25519, cert: rsa2048}}\nworkers: 4", flags: []Override{{"mtu", "1400,1500"}, {"requests", "7"}}},
		{flags: []Override{{"tls", "classical,fullpqc"}, {"rtt", "20ms,50ms"}, {"timeout", "9s"}}},
		{flags: []Override{{"group", "X25519,MLKEM768"}, {"chain", "mldsa44,mldsa65"}}},
	} {
		file := filepath.Join(t.TempDir(), "g.yaml")
		if err := os.WriteFile(file, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		load := func(flags ...Override) (*Grid, error) {
			if c.text == "" {
				return FromFlags("g", flags...)
			}
			return Load(file, flags...)
		}
		g, err := load(c.flags...)
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range g.Profiles {
			p = p.ForMap("")
			words, flags, only := g.RunFlags(p), []Override{{"drop", "client-data:1"}}, []string(nil)
			for pair := range slices.Chunk(words, 2) {
				if key := strings.TrimPrefix(pair[0], "--"); key == "only" {
					only = append(only, pair[1])
				} else if key != "grid" {
					flags = append(flags, Override{key, pair[1]})
				}
			}
			picked, err := Pick(load, only, flags...)
			if err != nil {
				t.Fatalf("%q: %v", words, err)
			}
			if got := picked.Profiles[0]; got.Drop != "client-data:1" || got.Loss != 0 || got.Client != p.Client || got.ForMap("").ID != p.ID || picked.Requests != 1 {
				t.Errorf("%q picks %s, want %s", words, got, p)
			}
		}
	}
}

func TestPickNamesTheAxisThatIsLeftToChoose(t *testing.T) {
	_, err := Pick(func(flags ...Override) (*Grid, error) { return Load("paper.yaml", flags...) }, []string{"tls=hybrid"})
	if err == nil || !strings.Contains(err.Error(), "--only stack=") {
		t.Errorf("got %v", err)
	}
}
