package audit

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pqlab/pqlab/analysis/pcapview"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/cause"
	"github.com/pqlab/pqlab/internal/stats"
)

const (
	mostServers = 10_000
	// mostShapes bounds what is kept of all servers' flights.
	mostShapes = 200_000
	// usualWindow is the initial congestion window in segments (RFC 6928), and quicWindow in bytes (RFC 9002).
	usualWindow = 10
	quicWindow  = 12_000
	// grain is how finely flights are told apart, in bytes.
	grain = 32
)

// target is an algorithm that a chain may move to, with the sizes of FIPS 204.
type target struct {
	name           string
	scheme         fact.Signatures
	key, signature int
}

var targets = [...]target{{"mldsa44", fact.MLDSA44, 1312, 2420}, {"mldsa65", fact.MLDSA65, 1952, 3309}}

// shape is what decides a full handshake's round trips.
type shape struct {
	// bytes is the flight, and sealed its part after the ServerHello.
	bytes, sealed int32
	// segment is 0 over QUIC, whose limit is allowed.
	segment, allowed int32
	offers           fact.Signatures
}

// chain is what another algorithm would replace.
type chain struct {
	certificates, scts int
	// replaced is the present keys and signatures, with the one that signs the handshake.
	replaced int
}

type server struct {
	handshakes, resumed int
	shapes              map[shape]int
	// windows counts the initial windows that a wait showed, and widest is the most segments that went without one.
	windows map[int]int
	widest  int
	// seen is the last chain that could be read, and postQuantum says that a signature was.
	seen        chain
	postQuantum bool
	rtt         time.Duration
}

type servers struct {
	bounded[site, server]
	shapes int
}

func (all *servers) add(e pcapview.Entry, asked site, m marks) {
	t := e.TLS
	if !t.Complete {
		return
	}
	s := all.at(asked)
	if t.Resumed {
		s.handshakes, s.resumed = s.handshakes+1, s.resumed+1
		return
	}
	now, known := shapeOf(e)
	if _, has := s.shapes[now]; !known || !has && all.shapes == mostShapes {
		return
	} else if s.shapes == nil {
		s.shapes, s.windows = map[shape]int{}, map[int]int{}
	}
	if s.shapes[now]++; s.shapes[now] == 1 {
		all.shapes++
	}
	s.handshakes, s.rtt = s.handshakes+1, s.rtt+e.RTT
	if len(t.Chain) > 0 && t.Chain[0].KeyBytes > 0 {
		s.seen = chain{certificates: len(t.Chain), replaced: t.Chain[0].KeyBytes}
		for _, c := range t.Chain {
			s.seen.scts, s.seen.replaced = s.seen.scts+c.SCTs, s.seen.replaced+c.KeyBytes+c.SignatureBytes
		}
		s.postQuantum = strings.Contains(t.Chain[0].Key, "-DSA-")
	}
	waits := e.HandshakeWaits()
	if at := slices.IndexFunc(waits, func(w capture.Wait) bool { return costOf(w) == waitedForWindow && !w.FromClient }); e.QUIC == nil && at >= 0 {
		s.windows[waits[at].Evidence.Count]++
	} else if e.QUIC == nil && len(waits) == 0 && !m.has(retried) && e.RTT >= 5*time.Millisecond {
		s.widest = max(s.widest, int((now.bytes+now.segment-1)/now.segment))
	}
}

func shapeOf(e pcapview.Entry) (s shape, known bool) {
	f, bytes := e.Flight, e.TLS.ServerFlightBytes
	if e.QUIC != nil {
		// Without keys, a datagram that was sent again would count twice.
		if slices.ContainsFunc(e.HandshakeWaits(), func(w capture.Wait) bool { return cause.Is(w.Cause, cause.Loss) }) {
			return s, false
		}
		bytes, s.allowed = f.DatagramBytes, int32(f.Allowed)
	} else if at := slices.IndexFunc(e.TLS.Messages, func(m capture.Message) bool { return m.Name == "ServerHello" }); at >= 0 {
		f.SealedBytes = bytes - e.TLS.Messages[at].Length
	}
	s.bytes, s.sealed, s.segment, s.offers = int32(bytes+grain/2)/grain*grain, int32(f.SealedBytes/grain*grain), int32(f.SegmentBytes), e.TLS.Offer.Signatures
	return s, bytes > 0 && s.sealed > 0 && (e.QUIC != nil || s.segment > 0)
}

// largestClassical is more than a classical chain takes, so a longer encrypted one may be post-quantum already.
const largestClassical = 6500

// guess is the chain that so many encrypted bytes usually are, with RSA-2048 throughout, and without SCTs or with two.
func guess(sealed int32) (least, most chain) {
	const rsaKey, rsaSignature, sctSignature = 270, 256, 71
	count := 1
	for _, longer := range []int32{1250, 3600, 5200} {
		if sealed >= longer {
			count++
		}
	}
	least = chain{certificates: count, replaced: min(count*(rsaKey+rsaSignature)+rsaSignature, int(sealed)*2/3)}
	if most = least; count > 1 {
		most.scts, most.replaced = 2, least.replaced+2*sctSignature
	}
	return least, most
}

func (c chain) growth(to target) int {
	return c.certificates*(to.key+to.signature) + (c.scts+1)*to.signature - c.replaced
}

// firstCliff is the longest flight that needs no wait.
func (s shape) firstCliff(window int) int {
	if s.segment == 0 {
		return cmp.Or(int(s.allowed), quicWindow)
	}
	// Most servers end a write or two in a short segment.
	return window*int(s.segment) - int(s.segment)*3/4
}

// waits counts the round trips that a flight would spend behind the limit and then a window that doubles.
func (s shape) waits(bytes, window int) (waits int) {
	sent := s.firstCliff(window)
	next := 2 * sent
	if s.allowed > 0 {
		next = quicWindow + sent
	}
	for ; bytes > sent; sent, next = sent+next, 2*next {
		waits++
	}
	return waits
}

// Projection is what ML-DSA would do to one server's connections.
type Projection struct {
	Server     string `json:"server"`
	Handshakes int    `json:"handshakes"`
	// FlightBytes and RoomBytes are of its commonest full handshake.
	FlightBytes int     `json:"flight_bytes"`
	RoomBytes   int     `json:"room_bytes"`
	RTTMS       float64 `json:"mean_rtt_ms"`
	Window      int     `json:"initial_window"`
	// WindowSeen and ChainSeen are false where that is assumed.
	WindowSeen   bool `json:"initial_window_seen"`
	ChainSeen    bool `json:"chain_seen"`
	Certificates int  `json:"certificates"`
	// Targets is nil for a chain that is, or is long enough to be, post-quantum already.
	Targets map[string]*Outlook `json:"with"`
}

// Outlook counts connections. Paying ones would take another round trip, if their clients could take the chain.
type Outlook struct {
	// The least is for a chain without SCTs, and differs only where the chain is assumed.
	Paying      int `json:"would_pay_round_trip"`
	LeastPaying int `json:"would_pay_round_trip_at_least"`
	// Unable ones are full handshakes that did not offer the algorithm, and AblePaying the rest that would pay.
	Unable     int `json:"did_not_offer_it"`
	AblePaying int `json:"offered_it_and_would_pay"`
}

func (s *server) project(name string) (p Projection, known bool) {
	if len(s.shapes) == 0 {
		return p, false
	}
	var usual shape
	for one, count := range s.shapes {
		if cmp.Or(count-s.shapes[usual], int(one.bytes-usual.bytes), int(one.segment-usual.segment), int(one.allowed-usual.allowed)) > 0 {
			usual = one
		}
	}
	p = Projection{Server: name, Handshakes: s.handshakes, FlightBytes: int(usual.bytes), ChainSeen: s.seen.certificates > 0}
	if p.Window, p.WindowSeen = stats.Mode(s.windows); !p.WindowSeen {
		p.Window = max(usualWindow, s.widest)
	}
	p.RoomBytes, p.RTTMS = usual.firstCliff(p.Window)-p.FlightBytes, float64(s.rtt.Microseconds()/int64(s.handshakes-s.resumed))/1000
	least, most := guess(usual.sealed)
	if p.ChainSeen {
		least, most = s.seen, s.seen
	}
	if s.postQuantum || !p.ChainSeen && usual.sealed > largestClassical {
		return p, true
	}
	p.Certificates, p.Targets = most.certificates, map[string]*Outlook{}
	for _, to := range targets {
		o := new(Outlook)
		for one, count := range s.shapes {
			pays := func(c chain) int {
				return count * order(one.waits(int(one.bytes)+c.growth(to), p.Window) > one.waits(int(one.bytes), p.Window))
			}
			able := order(one.offers&to.scheme != 0)
			*o = Outlook{o.Paying + pays(most), o.LeastPaying + pays(least), o.Unable + count*(1-able), o.AblePaying + able*pays(most)}
		}
		p.Targets[to.name] = o
	}
	return p, true
}
