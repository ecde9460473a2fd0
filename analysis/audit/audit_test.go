package audit

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/pcapview"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/need"
)

const hybrid = "X25519MLKEM768"

// connection is a completed handshake from a client that offers some groups, of which the server took the last.
func connection(client int, groups ...string) pcapview.Entry {
	return pcapview.Entry{File: "/home/sre/edge.pcap", Connection: &capture.Connection{
		Client: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 1, byte(client >> 8), byte(client)}), 4000), Server: netip.MustParseAddrPort("10.9.9.9:443"),
		RTT: 40 * time.Millisecond, Established: 40 * time.Millisecond, Secured: 82 * time.Millisecond,
		Ending: fact.Ending{How: fact.Completed}, Flight: fact.Flight{SegmentBytes: 1448},
		TLS: &capture.TLS{
			SNI: "intranet.test", Version: "TLS 1.3", Group: groups[len(groups)-1], OfferedGroups: groups, KeyShares: groups[:1], Complete: true, ServerFlightBytes: 3200,
			Offer:    fact.Offer{Whole: true, TLS13: true, Kind: uint32(len(groups[0])) << 8},
			Messages: []fact.Message{{Name: "ClientHello", FromClient: true, End: 300, Segments: 1}, {Name: "ServerHello", Length: 122}},
		},
	}}
}

func unanswered(e pcapview.Entry, how string) pcapview.Entry {
	e.TLS.Version, e.TLS.Group, e.TLS.Complete, e.Secured, e.Ending = "", "", false, 0, fact.Ending{How: how, Phase: fact.PhaseHandshake}
	return e
}

func setOf(entries ...pcapview.Entry) *Set {
	s := NewSet(ByClient, true)
	for _, e := range entries {
		_ = s.Add(e) // it never fails
	}
	_ = s.Close(&pcapview.Outcome{Files: []pcapview.FileTotals{{File: "/home/sre/edge.pcap"}}, Warnings: []string{"/home/sre/edge.pcap was cut"}})
	return s
}

func TestWhoseMove(t *testing.T) {
	with := func(e pcapview.Entry, change func(*capture.TLS)) pcapview.Entry { change(e.TLS); return e }
	for name, c := range map[string]struct {
		e    pcapview.Entry
		want count
	}{
		"hybrid":               {connection(1, hybrid), negotiated},
		"passed over":          {connection(1, hybrid, "X25519"), serverPassedOver},
		"not offered":          {connection(1, "X25519"), clientLacksGroup},
		"only a draft offered": {connection(1, "X25519Kyber768Draft00", "X25519"), clientLacksGroup},
		"old client":           {with(connection(1, "X25519"), func(t *capture.TLS) { t.Version, t.Offer.TLS13 = "TLS 1.2", false }), clientTooOld},
		"old server":           {with(connection(1, hybrid, "X25519"), func(t *capture.TLS) { t.Version = "TLS 1.2" }), serverTooOld},
		"resumed with a share": {with(connection(1, hybrid), func(t *capture.TLS) { t.Resumed = true }), negotiated},
		"resumed without":      {with(connection(1, hybrid), func(t *capture.TLS) { t.Resumed, t.Group = true, "" }), resumedOnly},
		"hello cut":            {with(connection(1, "X25519"), func(t *capture.TLS) { t.Offer.Whole = false }), cannotTell},
		"unnamed group":        {connection(1, "group-12345"), cannotTell},
		"no answer":            {unanswered(connection(1, hybrid), fact.WentSilent), noChoice},
	} {
		if total := setOf(c.e).total; total.of(c.want) != 1 || total.of(negotiated, clientLacksGroup, clientTooOld, serverPassedOver, serverTooOld, resumedOnly, noChoice, cannotTell) != 1 {
			t.Errorf("%s: got %v, want only %s", name, total, countNames[c.want])
		}
	}
}

func TestCountsAgreeWithTShark(t *testing.T) {
	tshark := need.Tool(t, "tshark")
	for _, name := range []string{"mlkem-browsing-quic.pcap", "kyber-chrome.pcap", "hrr.pcap", "mlkem-split-hello.pcap", "tls13-resumption.pcapng"} {
		file, s := need.Shared(t, "captures", name), NewSet(ByName, false)
		if _, err := (&pcapview.Scan{View: s, Stderr: io.Discard}).Run(t.Context(), []string{file}); err != nil {
			t.Fatal(err)
		}
		for c, filter := range map[count]string{offered: "type == 1 && tls.handshake.extensions_supported_group", negotiated: "type == 2 && tls.handshake.extensions_key_share_group"} {
			streams, err := exec.Command(tshark, "-r", file, "-Y", "tls.handshake."+filter+" in {4588, 25497}", "-T", "fields", "-e", "tcp.stream", "-e", "quic.connection.number").Output()
			if want := len(lists.Distinct(slices.Collect(strings.Lines(string(streams))))); err != nil || s.total.of(c) != want {
				t.Errorf("%s: %s is %d, and TShark has %d (%v)", name, countNames[c], s.total.of(c), want, err)
			}
		}
	}
}

func TestSplitHellosPointAtTheirNetwork(t *testing.T) {
	var entries []pcapview.Entry
	for client := range 5 << 8 {
		e := connection(client, hybrid)
		e.TLS.Messages[0].Segments += client % 2
		// Network 2 breaks split hellos, 3 fails all alike, and 4 blocks QUIC.
		if client>>8 == 4 && client%2 == 1 {
			e.QUIC = &fact.QUIC{}
		}
		if client>>8 == 2 && client%2 == 1 || client>>8 == 3 && client%6 < 2 || e.QUIC != nil {
			e = unanswered(e, fact.WentSilent)
		}
		entries = append(entries, e)
	}
	suspects := lists.Where(New(setOf(entries...), nil, false).Networks, func(n Network) bool { return n.Suspect })
	if len(suspects) != 1 || suspects[0] != (Network{"10.1.2.0/24", "clients", "tcp", Hellos{128, 128, 128, 0}, true}) {
		t.Errorf("got %+v", suspects)
	}
}

// traffic draws handshakes whose clients each come in a burst, at their own round trip.
func traffic(random *rand.Rand, modern float64, extraTrips int) (entries []pcapview.Entry) {
	for len(entries) < 600 {
		client, group, rtt := random.IntN(1<<16), "X25519", time.Duration(10+random.ExpFloat64()*50)*time.Millisecond
		if random.Float64() < modern {
			group = hybrid
		}
		for range 1 + random.IntN(8) {
			e := connection(client, group)
			e.TLS.SNI, e.RTT, e.Established = fmt.Sprint("site", client%3), rtt, rtt
			if e.Secured = time.Duration(2+extraTrips)*rtt + time.Duration(random.ExpFloat64()*3e6); random.Float64() < 0.02 {
				e = unanswered(e, fact.WasReset)
			}
			entries = append(entries, e)
		}
	}
	return entries
}

func changed(before, after []pcapview.Entry) []Change {
	return lists.Where(New(setOf(after...), setOf(before...), false).Comparison.Changes, func(c Change) bool { return c.Changed })
}

func TestComparisons(t *testing.T) {
	random, alarms := rand.New(rand.NewPCG(1, 1)), 0
	const trials = 100
	for range trials {
		alarms += min(len(changed(traffic(random, 0.5, 0), traffic(random, 0.5, 0))), 1)
	}
	if alarms > 3 {
		t.Errorf("like traffic showed a change in %d of %d trials", alarms, trials)
	}
	if slower := changed(traffic(random, 0.5, 0), traffic(random, 0.5, 1)); len(slower) < 2 || slower[0].Measure != "handshake_mean_ms" || slower[0].After < 1.7*slower[0].Before {
		t.Errorf("another round trip gave %+v", slower)
	}
	if upgraded := changed(traffic(random, 0.2, 0), traffic(random, 0.8, 0)); len(upgraded) != 2 || !upgraded[1].ByMix {
		t.Errorf("newer clients gave %+v, want adoption by the mix", upgraded)
	}
	after, before := traffic(random, 0.5, 0), traffic(random, 0.5, 0)
	for _, e := range before {
		e.TLS.Group = "X25519"
	}
	if switched := changed(before, after); len(switched) != 1 || switched[0].ByMix {
		t.Errorf("a server that turned ML-KEM on gave %+v", switched)
	}
}

func TestAnonymousOutputsNameNothing(t *testing.T) {
	refused := unanswered(connection(7, "X25519"), fact.Alerted)
	split := unanswered(connection(8, hybrid), fact.WentSilent)
	split.TLS.Messages[0].Segments, split.TLS.SNI = 2, ""
	before := setOf(slices.Repeat([]pcapview.Entry{connection(7, "X25519")}, 9)...)
	for _, anonymous := range []bool{false, true} {
		a := New(setOf(refused, refused, split, connection(9, hybrid)), before, anonymous)
		var all bytes.Buffer
		for _, format := range Formats {
			if err := a.Write(&all, format); err != nil {
				t.Fatal(err)
			}
		}
		if err := a.WritePage(&all); err != nil || len(a.Comparison.LockedOut) != 1 {
			t.Fatal(err, a.Comparison.LockedOut)
		}
		for _, secret := range []string{"intranet", "10.1.0.", "edge.pcap"} {
			if strings.Contains(all.String(), secret) == anonymous {
				t.Errorf("anonymous is %v, and so is whether the outputs hold %q", anonymous, secret)
			}
		}
	}
}
