package audit

import (
	"fmt"

	"github.com/pqlab/pqlab/analysis/pcapview"
	"github.com/pqlab/pqlab/analysis/report"
)

// KeepsPackets chooses the streams that a page can draw. Keeping all would take the memory of a large capture.
func KeepsPackets(stream int) bool { return stream < 1000 || stream%250 == 0 }

// stories are the kinds of handshake that a page shows one of.
var stories = [...]struct {
	title string
	tells func(pcapview.Entry, marks) bool
}{
	{"A hello of several packets that went unanswered", func(e pcapview.Entry, m marks) bool {
		split, _ := spans(e)
		return m.has(failed) && e.TLS.Version == "" && split && e.Ending.Alert == ""
	}},
	{"A refused handshake", func(e pcapview.Entry, m marks) bool { return m.has(failed) && e.Ending.Alert != "" }},
	{"A second hello", func(_ pcapview.Entry, m marks) bool { return m.has(retried) }},
	{"A wait for the congestion window", func(_ pcapview.Entry, m marks) bool { return m.has(waitedForWindow) }},
	{"A wait for the amplification limit", func(_ pcapview.Entry, m marks) bool { return m.has(waitedForLimit) }},
	{"A server that passed ML-KEM over", func(_ pcapview.Entry, m marks) bool { return m.has(serverPassedOver) && !m.has(retried) }},
	{"A post-quantum handshake with no wait", func(e pcapview.Entry, m marks) bool {
		return m.has(negotiated) && !m.has(retried) && e.Secured > 0 && len(e.HandshakeWaits()) == 0
	}},
}

// telling holds the first connection of each story whose packets were kept.
type telling [len(stories)]pcapview.Entry

func (t *telling) offer(e pcapview.Entry, h handshake) {
	for i, story := range stories {
		if t[i].Connection == nil && KeepsPackets(e.Stream) && story.tells(e, h.marks) && len(e.Ladder()) > 0 {
			t[i] = e
			return
		}
	}
}

func (t *telling) ladders(names *names) (ladders []report.Ladder) {
	for i, e := range t {
		if e.Connection == nil {
			continue
		}
		shown := new(*e.Connection)
		if names.anonymous {
			shown.Client, shown.Server = anonymousClient, anonymousServer
			shown.TLS = new(*e.TLS)
			shown.TLS.SNI, shown.TLS.Chain, shown.TLS.ALPN = "", nil, nil
		}
		name := fmt.Sprintf("%s, stream %d, to %s", names.file(e.File), e.Stream, names.site(siteOf(e)))
		ladders = append(ladders, report.Ladder{Outcome: stories[i].title, Name: name, Connection: shown})
	}
	return ladders
}
