package audit

import (
	"cmp"
	"maps"
	"math"
	"net/netip"
	"slices"

	"github.com/pqlab/pqlab/analysis/pcapview"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/stats"
)

// Hellos counts ClientHellos that spanned packets and those that fit one, and how many of each went unanswered.
type Hellos struct {
	Split       int `json:"split"`
	SplitFailed int `json:"split_failed"`
	Whole       int `json:"whole"`
	WholeFailed int `json:"whole_failed"`
}

func (h *Hellos) add(other Hellos) {
	*h = Hellos{h.Split + other.Split, h.SplitFailed + other.SplitFailed, h.Whole + other.Whole, h.WholeFailed + other.WholeFailed}
}

// chance is how likely so many of the failures would fall on split hellos if splitting made no difference.
// It is the binomial bound on Fisher's exact test, which errs towards seeing nothing.
func (h Hellos) chance() float64 {
	failures := h.SplitFailed + h.WholeFailed
	if h.SplitFailed == 0 || h.Whole == 0 {
		return 1
	}
	splitShare, failedShare := float64(h.Split)/float64(h.Split+h.Whole), float64(failures)/float64(h.Split+h.Whole)
	return min(stats.AtLeast(h.SplitFailed, failures, splitShare), stats.AtLeast(h.SplitFailed, h.Split, failedShare))
}

// route is the client's network and the server's. Transports stay apart, or a network that blocks UDP would seem to break split hellos.
type route struct {
	ends [2]netip.Prefix
	quic bool
}

type paths struct{ bounded[route, Hellos] }

func networkOf(address netip.Addr) netip.Prefix {
	bits := 48
	if address = address.Unmap(); address.Is4() {
		bits = 24
	}
	network, _ := address.Prefix(bits) // the length fits the address
	return network
}

// spans reports whether the first hello took several packets. An offload may have merged them ahead of the tap.
func spans(e pcapview.Entry) (split, known bool) {
	if at := slices.IndexFunc(e.TLS.Messages, func(m capture.Message) bool { return m.FromClient }); at >= 0 {
		hello := &e.TLS.Messages[at]
		return hello.Segments > 1 || e.QUIC == nil && hello.End-hello.Start > int64(e.Flight.SegmentBytes), hello.Name == "ClientHello"
	}
	return true, e.Ending.Hello.Missing > 0
}

func (p *paths) add(e pcapview.Entry, m marks) {
	split, known := spans(e)
	// These alerts answer what the hello said, so it was read.
	if refused := e.Ending.Alert == "handshake_failure" || e.Ending.Alert == "protocol_version"; !known || refused || slices.Contains([]string{"", fact.Unfinished, fact.Abandoned}, e.Ending.How) {
		return
	}
	var one Hellos
	hellos, failures := &one.Whole, &one.WholeFailed
	if split {
		hellos, failures = &one.Split, &one.SplitFailed
	}
	if *hellos = 1; m.has(failed) && e.TLS.Version == "" {
		*failures = 1
	}
	p.at(route{[2]netip.Prefix{networkOf(e.Client.Addr()), networkOf(e.Server.Addr())}, e.QUIC != nil}).add(one)
}

// network is the hellos from some clients' network, or to some servers'.
type network struct {
	prefix        netip.Prefix
	servers, quic bool
	Hellos
	suspect bool
}

// networks lists those where split hellos failed, the suspects first. A suspect's hellos count for no other network.
func (p *paths) networks() (all Hellos, found []network) {
	const falseAlarms, mostSuspects = 0.01, 20
	left := maps.Clone(p.values)
	for _, h := range left {
		all.add(*h)
	}
	for delete(left, route{}); ; {
		sums := map[network]Hellos{}
		for r, h := range left {
			for end, prefix := range r.ends {
				key := network{prefix: prefix, servers: end == 1, quic: r.quic}
				sum := sums[key]
				sum.add(*h)
				sums[key] = sum
			}
		}
		var failing []network
		for n, sum := range sums {
			if n.Hellos = sum; sum.SplitFailed > 0 {
				failing = append(failing, n)
			}
		}
		chances := map[network]float64{}
		for _, n := range failing {
			chances[n] = math.Log(n.chance())
		}
		slices.SortFunc(failing, func(a, b network) int {
			return cmp.Or(cmp.Compare(chances[a], chances[b]), a.Split-a.SplitFailed-b.Split+b.SplitFailed, b.SplitFailed-a.SplitFailed, order(a.servers)-order(b.servers), a.prefix.Compare(b.prefix), order(a.quic)-order(b.quic))
		})
		if len(failing) == 0 || len(found) == mostSuspects || failing[0].chance() > falseAlarms/float64(len(failing)) {
			return all, append(found, slices.DeleteFunc(failing, func(n network) bool { return n.servers })...)
		}
		worst := failing[0]
		worst.suspect = true
		found = append(found, worst)
		maps.DeleteFunc(left, func(r route, _ *Hellos) bool {
			return r.quic == worst.quic && r.ends[order(worst.servers)] == worst.prefix
		})
	}
}

func order(later bool) int {
	if later {
		return 1
	}
	return 0
}
