// Package audit says who in a capture is not post-quantum yet, what the handshakes cost,
// what ML-DSA would cost, and what changed between two captures. Its memory is bounded.
package audit

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/pcapview"
	"github.com/pqlab/pqlab/capture/fact"
)

// The ways to group handshakes.
const (
	ByClient = "client"
	ByServer = "server"
	ByName   = "sni"
)

// Each tally keeps so many keys, and pools what comes later.
const (
	mostGroups = 100_000
	mostKinds  = 5_000
)

// site is what a client asked for: a name or, without one, an address.
type site struct {
	name    string
	address netip.AddrPort
}

func siteOf(e pcapview.Entry) site {
	if e.TLS.SNI != "" {
		return site{name: strings.ToLower(e.TLS.SNI)}
	}
	return site{address: e.Server}
}

// group is a row of the audit: a site, a server's address, or a client's address with its kind of hello.
type group struct {
	site
	kind uint32
}

// bounded is a map that keeps its first so many keys. The zero key stands for all the others.
type bounded[K comparable, V any] struct {
	most   int
	values map[K]*V
}

func (b *bounded[K, V]) at(key K) *V {
	if b.values == nil {
		b.values = map[K]*V{}
	}
	v := b.values[key]
	if v == nil && len(b.values) >= b.most {
		key = *new(K)
		v = b.values[key]
	}
	if v == nil {
		v = new(V)
		b.values[key] = v
	}
	return v
}

func (b *bounded[K, V]) overflowed() bool { return len(b.values) > b.most }

// kind is the clients whose hellos are alike.
type kind struct {
	counts
	words string
}

// kindKey is never zero.
func kindKey(e pcapview.Entry) uint32 {
	if !e.TLS.Offer.Whole {
		return unreadKind
	}
	return e.TLS.Offer.Kind>>8 | 1<<24
}

const unreadKind = 1

// describe names a kind of hello by what matters here, and by a tag that tells it from the like.
func describe(e pcapview.Entry) string {
	t := e.TLS
	if !t.Offer.Whole {
		return "hello not read"
	}
	words := []string{"TLS 1.2 or older"}
	if e.QUIC != nil {
		words[0] = "QUIC"
	} else if t.Offer.TLS13 {
		words[0] = "TLS 1.3"
	}
	for _, best := range []func(string) bool{fact.IsMLKEM, fact.IsPostQuantum, func(string) bool { return t.Offer.TLS13 }} {
		if at := slices.IndexFunc(t.OfferedGroups, best); at >= 0 {
			words = append(words, t.OfferedGroups[at])
			break
		}
	}
	if t.Offer.Signatures&^fact.SLHDSA != 0 {
		words = append(words, "ML-DSA")
	}
	return fmt.Sprintf("%06x (%s)", t.Offer.Kind>>8, strings.Join(words, ", "))
}

// Set is the audit of some captures. It takes their connections as a pcapview.View.
type Set struct {
	by      string
	outcome *pcapview.Outcome

	total, quic counts
	lostMS      [len(costs)]float64
	groups      bounded[group, counts]
	kinds       bounded[uint32, kind]
	paths       paths
	servers     servers
	telling     telling
	// sample is nil unless the set is to be compared.
	sample *sample
}

// NewSet groups by one of the By constants. Only a set that is comparable can be compared with another.
func NewSet(by string, comparable bool) *Set {
	s := &Set{by: by}
	s.groups.most, s.kinds.most, s.paths.most, s.servers.most = mostGroups, mostKinds, mostGroups, mostServers
	if comparable {
		s.sample = newSample()
	}
	return s
}

// Add counts a connection that has a TLS hello.
func (s *Set) Add(e pcapview.Entry) error {
	if e.TLS == nil {
		return nil
	}
	h, asked := judge(e), siteOf(e)
	if s.total.add(h.marks); e.QUIC != nil {
		s.quic.add(h.marks)
	}
	for i, ms := range h.lostMS {
		s.lostMS[i] += ms
	}
	g := group{site: asked}
	switch s.by {
	case ByServer:
		g.site = site{address: e.Server}
	case ByClient:
		g = group{site{address: netip.AddrPortFrom(e.Client.Addr(), 0)}, kindKey(e)}
	}
	s.groups.at(g).add(h.marks)
	k := s.kinds.at(kindKey(e))
	if k.add(h.marks); k.words == "" {
		k.words = describe(e)
	}
	s.paths.add(e, h.marks)
	s.servers.add(e, asked, h.marks)
	s.telling.offer(e, h)
	if s.sample != nil {
		s.sample.add(e, asked, h.marks)
	}
	return nil
}

// Close notes what reading the files came to.
func (s *Set) Close(o *pcapview.Outcome) error {
	s.outcome = o
	return nil
}

func (s *Set) kindWords(key uint32) string {
	if k := s.kinds.values[key]; k != nil && key != 0 {
		return k.words
	}
	return others
}
