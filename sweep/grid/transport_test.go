package grid

import (
	"slices"
	"strings"
	"testing"
)

func TestAnAxisMultipliesOnlyTheTransportThatItActsOn(t *testing.T) {
	g := mustParse(t, "tls: hybrid\ntransport: [TCP, QUIC]\ninitcwnd: [20, 30]\nretry: [false, true]\ncongestion: bbr")
	for name, want := range map[string]string{
		"transport": "tcp | tcp | quic | quic", "initcwnd": "20 | 30 | n/a | n/a", "congestion": "bbr | bbr | n/a | n/a", "retry": "false | false | false | true",
	} {
		if got := column(g, name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	alone := []string{mustParse(t, "tls: hybrid\ninitcwnd: 20\ncongestion: bbr").Profiles[0].ID, mustParse(t, "tls: hybrid\ntransport: quic").Profiles[0].ID}
	if got := []string{g.Profiles[0].ID, g.Profiles[2].ID}; !slices.Equal(got, alone) || !strings.Contains(got[1], "_quic_") {
		t.Errorf("the IDs are %v, and in grids of their own %v", got, alone)
	}
	if picked, err := g.Only([]string{"initcwnd=10"}); err == nil {
		t.Errorf("a window that no profile has selects %v", picked)
	}
	if chains := mustLoad(t, "chains", Override{"transport", "quic"}); len(chains.Profiles) != 30 {
		t.Errorf("chains.yaml has %d profiles over QUIC", len(chains.Profiles))
	}
}

func TestWhatATransportCannotDoIsRefused(t *testing.T) {
	const quic = "transport: quic\n"
	wantMistakes(t, []mistake{
		{quic + "initcwnd: 10", 2, "does nothing to QUIC"},
		{quic + "congestion: bbr", 2, "does nothing to QUIC"},
		{quic + "mtu_probing: [false, true]", 2, "does nothing to QUIC"},
		{"retry: true", 1, "does nothing over TCP"},
		{"transport: [tcp, quic]\ndrop: syn", 2, "QUIC has no syn"},
		{quic + "mtu: 1227", 2, "at least 1228"},
		{quic + "path_mtu: 1200", 2, "at least 1228"},
		{quic + "layout: direct", 2, "layout routed"},
		{quic + "session: kept-alive\nclient: persistent", 2, "cannot be confirmed"},
		{quic + "rtt: 2500ms", 2, "two round trips"},
	})
	mustParse(t, quic+"mtu: 1228\nrtt: 2s\nclamp: false\ndrop: server-data:2")
}
