package grid

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/lab"
)

func TestPathSpellings(t *testing.T) {
	for line, want := range map[string]string{
		"bandwidth: [none, 10Mbit, 500 kbit/s, 1.5Mbps, 2 Mb/s, 1GBIT]": "none | 10 | 0.5 | 1.5 | 2 | 1000",
		"uplink_bandwidth: [same, none, 9600bps]":                       "same | none | 0.0096",
		"uplink_loss: [Same, 0, 0.07%]":                                 "same | 0 | 0.07",
		"uplink_delay: [same, 0ms, 30]":                                 "same | 0 | 30",
		"path_mtu: [same, 1280 bytes]":                                  "same | 1280",
		"icmp: [true, OFF]":                                             "on | off",
		"ip: [v4, IPv6]":                                                "4 | 6",
		"burst: [1, 2.5]":                                               "1 | 2.5",
		"congestion: [Cubic, BBR]":                                      "cubic | bbr",
		"network: [none, Mobile 3G]":                                    "none | mobile-3g",
	} {
		key, _, _ := strings.Cut(line, ":")
		a, err := axisNamed(key)
		if err != nil {
			t.Fatal(err)
		}
		g := mustParse(t, "tls: hybrid\nrtt: 40\n"+line)
		if got := column(g, a.Column()); got != want {
			t.Errorf("%s gives %s, want %s", line, got, want)
		}
		for _, p := range g.Profiles {
			filter := a.Column() + "=" + a.Text(&p.Values)
			if ids, err := Archived(g.Manifest(), []string{filter}); err != nil || !slices.Equal(ids, []string{p.ID}) {
				t.Errorf("%s selects %v, %v", filter, ids, err)
			}
		}
	}
}

func TestLabConfig(t *testing.T) {
	p := mustParse(t, `{tls: hybrid, rtt: 50, loss: 2%, mtu: 1400, path_mtu: 1280, icmp: off, clamp: on, mtu_probing: on, middlebox: reset,
 ip: 6, congestion: reno, bandwidth: 10Mbit, queue: 20, jitter: 5ms, reorder: 1%, burst: 3, uplink_loss: 1%, uplink_bandwidth: none, uplink_delay: 40ms}`).Profiles[0]
	want := lab.Config{
		Link: "auto", Layout: "routed", MTU: 1400, InitCwnd: 10, Congestion: "reno",
		PathMTU: 1280, NoICMP: true, ClampMSS: true, MTUProbing: true, Middlebox: "reset", IPv6: true,
		ToServer: lab.Impairment{Delay: 40 * time.Millisecond, Loss: 0.01, Jitter: 5 * time.Millisecond, Reorder: 0.01, Burst: 3, Queue: 20},
		ToClient: lab.Impairment{Delay: 10 * time.Millisecond, Loss: 0.02, Jitter: 5 * time.Millisecond, Reorder: 0.01, Burst: 3, Queue: 20, Rate: 10e6},
	}
	if got := p.LabConfig(); got != want {
		t.Errorf("got %+v", got)
	}
	mapped := p.ForMap("").LabConfig()
	if err := mapped.Validate(); err != nil || mapped.ToServer.Loss != 0 || mapped.ToClient.Loss != 0 || mapped.ToServer.Burst != 1 {
		t.Errorf("a map runs on %+v, %v", mapped, err)
	}
}

func TestPresetFillsOnlyWhatTheGridLeavesUnset(t *testing.T) {
	g := mustParse(t, "tls: hybrid\nnetwork: [mobile-3g, none, satellite]\nbandwidth: 1Mbit")
	for name, want := range map[string]string{"rtt_ms": "300 | 0 | 650", "bandwidth_mbit": "1 | 1 | 1", "uplink_bandwidth_mbit": "0.768 | same | 10"} {
		if got := column(g, name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	preset, pinned := mustParse(t, "network: cable"), mustParse(t, "network: cable\nrtt: 0")
	if pinned.Profiles[0].RTT != 0 || maps.Equal(preset.Manifest().Settings, pinned.Manifest().Settings) {
		t.Errorf("rtt 0 over a preset gives %v and the settings %v", pinned.Profiles[0], pinned.Manifest().Settings)
	}
	mustParse(t, "network: "+strings.Join(slices.Sorted(maps.Keys(axis.Networks)), ", "))
}

func TestPathMistakes(t *testing.T) {
	wantMistakes(t, []mistake{
		{"bandwidth: 10", 1, "with its unit"},
		{"bandwidth: 10MB/s", 1, "bytes or bits"},
		{"bandwidth: 10MBps", 1, "bytes or bits"},
		{"bandwidth: 1,5Mbit", 1, "decimal comma"},
		{"bandwidth: 1.000kbit", 1, "1 or 1000"},
		{"queue: 1,500 packets", 1, "grouped thousands"},
		{"bandwidth: 0Mbit", 1, "or none"},
		{"burst: 0.5", 1, "1 to 1000"},
		{"ip: 5", 1, "4 or 6"},
		{"congestion: ../x", 1, "such as cubic"},
		{"network: 4g", 1, "did you mean mobile-4g?"},
		{"mtu: 1400\npath_mtu:\n- 1280\n- 1500", 4, "above the hosts' mtu"},
		{"ip: 6\npath_mtu: 1000", 2, "at least 1280"},
		{"ip: 6\nmtu: 1000", 2, "at least 1280"},
		{"rtt: 20\nuplink_delay: 30", 2, "part of rtt"},
		{"rtt: 20\njitter: 11", 2, "one-way delay"},
		{"reorder: 1%", 1, "raise rtt"},
		{"loss: 90%\nburst: 2", 2, "raise burst"},
		{"middlebox: drop\nlink: netem", 2, "use link builtin"},
		{"middlebox: drop\nlayout: direct", 2, "use layout routed"},
		{"path_mtu: 1280\nlayout: direct", 2, "use layout routed"},
		{"timeout: 1s\nnetwork: satellite", 2, "raise timeout"},
	})
}

func TestPathsGrid(t *testing.T) {
	g := mustLoad(t, "paths", Override{"tls", "hybrid"})
	var got []string
	for _, p := range g.Profiles {
		got = append(got, strings.Replace(strings.TrimPrefix(p.String(), "openssl-3.5.0 hybrid"), ", rtt 20ms, loss 0%", "", 1))
	}
	want := []string{
		"",
		", path_mtu 1280",
		", path_mtu 1280, icmp off",
		", path_mtu 1280, icmp off, mtu_probing true",
		", path_mtu 1280, icmp off, clamp true",
		", hrr true, path_mtu 1280, icmp off",
		", mtu 1400, middlebox drop",
		", mtu 1400, middlebox reset",
		", mtu 1400, hrr true, middlebox drop",
		", mtu 1400, hrr true, middlebox reset",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
