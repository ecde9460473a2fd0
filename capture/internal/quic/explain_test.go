package quic

import (
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
)

// scene scripts the logs of both taps, on a path of 100 ms.
type scene struct {
	near, far quiclog.Log
	numbers   [2][quiclog.Spaces]int64
	sent      [2]uint16
}

// newScene knows of a hello of two datagrams, and a server's flight of some more.
func newScene(flight int64) *scene {
	tls := &tlsmsg.Summary{}
	tls.KeyShares = []string{"X25519MLKEM768"}
	tls.Messages = []fact.Message{{Name: tlsmsg.ClientHello, FromClient: true, End: 2000, Segments: 2}}
	if flight > 0 {
		tls.Messages = append(tls.Messages, fact.Message{Name: tlsmsg.ServerHello, End: 1000}, fact.Message{Name: tlsmsg.Finished, Start: 1000, End: 1000 + flight*1000})
	}
	s := &scene{near: quiclog.Log{TLS: tls}}
	s.near.Base[server][quiclog.HandshakeSpace] = 1000
	return s
}

func (s *scene) send(ms int, side uint8, arrives bool, kind quiclog.Type, frames ...quiclog.Frame) *scene {
	p := quiclog.Packet{Type: kind, Opened: kind < quiclog.Retry, Number: s.numbers[side][kind.Space()], Frames: frames, Size: fullDatagram}
	s.numbers[side][kind.Space()]++
	s.sent[side]++
	d := quiclog.Datagram{At: time.Duration(ms) * time.Millisecond, Side: side, Size: fullDatagram, Data: true, Number: s.sent[side], Packets: []quiclog.Packet{p}}
	if d.Mark = uint64(2*d.Number) + uint64(side); !p.Elicits() {
		d.Size = 60
	}
	logs := [2]*quiclog.Log{&s.near, &s.far}
	if logs[side].Datagrams = append(logs[side].Datagrams, d); arrives {
		d.At += 50 * time.Millisecond
		logs[1-side].Datagrams = append(logs[1-side].Datagrams, d)
	}
	return s
}

func thousandFrom(n int64) quiclog.Frame {
	return quiclog.Frame{Type: quiclog.Crypto, Start: n * 1000, End: (n + 1) * 1000}
}

func (s *scene) hello(ms int, first, second bool) *scene {
	return s.send(ms, client, first, quiclog.Initial, thousandFrom(0)).send(ms, client, second, quiclog.Initial, thousandFrom(1))
}

func TestScenesAreExplained(t *testing.T) {
	closing := func(code int64) *scene {
		return newScene(0).hello(0, true, true).send(50, server, true, quiclog.Initial, quiclog.Frame{Type: quiclog.ConnectionClose, Value: code})
	}
	ack := quiclog.Frame{Type: quiclog.ACK, End: 1}
	hole := newScene(1).hello(0, true, true).send(50, server, true, quiclog.Initial, ack)
	for _, ms := range []int{50, 1050, 3050} {
		hole.send(ms, server, false, quiclog.Initial, thousandFrom(0))
	}
	paced := newScene(4).hello(0, true, true).send(50, server, true, quiclog.Initial, ack, thousandFrom(0))
	for n := range 4 {
		paced.send(58+8*n, server, true, quiclog.Handshake, thousandFrom(int64(n)))
	}
	for words, s := range map[string]*scene{
		"unknown: the server gave up with the alert handshake_failure after a post-quantum ClientHello that spans 2 datagrams": closing(0x128),
		"connection-refused: the server refused the connection":                                                                closing(2),
		"connection-closed: (PROTOCOL_VIOLATION)":                                                                              closing(10),
		"connection-refused: it does not speak the client's version":                                                           newScene(0).hello(0, true, true).send(50, server, true, quiclog.VersionNegotiation),
		"client-data-lost: none of the client's 6 datagrams":                                                                   newScene(0).hello(0, false, false).hello(1000, false, false).hello(3000, false, false).hello(7000, false, false),
		"client-data-lost: spans 2 datagrams, and part of it vanished 3 times":                                                 newScene(0).hello(0, true, false).hello(1000, true, false).hello(3000, true, false).hello(7000, true, false),
		"mtu-black-hole: while datagrams of up to 60 bytes got through":                                                        hole.send(7000, client, true, quiclog.Initial, ack),
		"pacing: the server paced its datagrams; that cost 32 ms":                                                              paced,
	} {
		var c fact.Connection
		explain(&c, &s.near, &s.far, new(exchange), false)
		got := c.Breakdown.Ending
		if got.Cause == "" {
			got = c.Breakdown.Largest()
		}
		if cause, words, _ := strings.Cut(words, ": "); got.Cause != cause || !strings.Contains(got.Text, words) {
			t.Errorf("got %s: %s\nwant %s: %s", got.Cause, got.Text, cause, words)
		}
	}
}
