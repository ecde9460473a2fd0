package audit

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/pqlab/pqlab/analysis/pcapview"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/cause"
)

// mostSampled handshakes of each set are compared. Past that, they are drawn at random.
const mostSampled = 40_000

// record is one handshake, as a comparison needs it.
type record struct {
	site   site
	path   path
	client uint32
	kind   uint32
	marks  marks
	// ms is 0 where the handshake did not end. lostPacket says that a loss held it up.
	ms         float32
	lostPacket bool
}

// path is what a handshake's time depends on, besides the server.
type path struct {
	quic, resumed bool
	// band numbers the round trip on a scale whose steps are a fifth apart.
	band int8
}

// visitor is a kind of client at a site.
type visitor struct {
	site
	kind uint32
}

// visits counts how a visitor's handshakes ended. A refusal is an alert from either end.
type visits struct {
	completed, refused int
	example            netip.Addr
}

type sample struct {
	records  []record
	seen     int
	random   *rand.Rand
	visitors bounded[visitor, visits]
}

func newSample() *sample {
	return &sample{random: rand.New(rand.NewPCG(1, 2)), visitors: bounded[visitor, visits]{most: mostGroups}}
}

func (s *sample) add(e pcapview.Entry, asked site, m marks) {
	switch v := s.visitors.at(visitor{asked, kindKey(e)}); {
	case e.TLS.Complete:
		v.completed++
	case e.Ending.How == fact.Alerted && m.has(failed):
		v.refused, v.example = v.refused+1, e.Client.Addr()
	}
	place := s.seen
	if s.seen++; place >= mostSampled {
		if place = s.random.IntN(s.seen); place >= mostSampled {
			return
		}
	} else {
		s.records = append(s.records, record{})
	}
	address, hash := e.Client.Addr().As16(), fnv.New32a()
	_, _ = hash.Write(address[:]) // it never fails
	const step, shortest = 1.2, 5 * time.Millisecond
	band := math.Round(math.Log(float64(max(e.RTT, shortest))/float64(shortest)) / math.Log(step))
	r := record{site: asked, path: path{e.QUIC != nil, e.TLS.Resumed, int8(band)}, client: hash.Sum32(), kind: kindKey(e), marks: m}
	if e.RTT > 0 {
		r.ms = float32(e.Handshake().Seconds() * 1000)
	}
	for _, wait := range e.HandshakeWaits() {
		r.lostPacket = r.lostPacket || cause.Is(wait.Cause, cause.Loss)
	}
	s.records[place] = r
}
