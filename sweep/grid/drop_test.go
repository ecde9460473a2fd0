package grid

import (
	"slices"
	"testing"
)

func TestDropJoinsRulesAndListsProfiles(t *testing.T) {
	for text, want := range map[string][]string{
		`"synack, syn"`:              {"syn+synack"},
		`SYN@1+synack+syn`:           {"syn+synack"},
		`server-data:3`:              {"server-data:3"},
		`[none, syn, "syn,syn@2"]`:   {"none", "syn", "syn+syn@2"},
		`[client-ack:1+syn, synack]`: {"client-ack:1+syn", "synack"},
	} {
		var got []string
		for _, p := range mustParse(t, "tls: hybrid\ndrop: "+text).Profiles {
			got = append(got, p.Columns()["drop"])
		}
		if !slices.Equal(got, want) {
			t.Errorf("drop: %s gives %q, want %q", text, got, want)
		}
	}
}

func TestArchivedSelectsAsOnlyDoes(t *testing.T) {
	g := mustParse(t, "rtt: [0.5ms, 20ms]\nloss: [0%, 0.1%]\nrepeats: 2\ndrop: [none, syn+synack]")
	ids, err := Archived(g.Manifest(), []string{"rtt=500us", "loss_pct=0.1", "repeat=2", "tls=hybrid", "drop=synack+syn"})
	if last := g.Profiles[len(g.Profiles)-9]; err != nil || !slices.Equal(ids, []string{last.ID}) {
		t.Errorf("got %q, %v; want %s", ids, err, last)
	}
}
