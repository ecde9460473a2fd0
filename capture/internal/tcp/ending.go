package tcp

import (
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
	"github.com/pqlab/pqlab/capture/internal/wire"
	"github.com/pqlab/pqlab/internal/cause"
)

// brokenOff explains a connection that ended before its response by an alert or
// a reset. It has no cause where the packets show neither.
func (t *timeline) brokenOff() fact.Wait {
	if t.tls != nil {
		for _, alert := range t.tls.Alerts {
			if alert.Fatal {
				return fact.Wait{Cause: cause.Unknown, Evidence: fact.Evidence{Sign: fact.GaveUp, Client: alert.FromClient, Alert: alert.Name}}
			}
		}
	}
	e := first(t.log, func(e *event) bool { return e.has(wire.RST | wire.FIN) })
	if e == nil || !e.has(wire.RST) || e.side != t.server || !t.expectsAnswer() {
		return fact.Wait{}
	}
	return fact.Wait{Cause: cause.ConnectionReset, Evidence: fact.Evidence{Sign: fact.Reset, Count: t.helloSegments(), Forged: t.far != nil && e.twin == nil}}
}

// helloSegments is how many segments carried a ClientHello that went unanswered, or 0.
func (t *timeline) helloSegments() int {
	if t.tls == nil || len(t.tls.Messages) == 0 {
		return 0
	}
	last := t.tls.Messages[len(t.tls.Messages)-1]
	if last.Name != tlsmsg.ClientHello {
		return 0
	}
	return last.Segments
}

// noteEnding says how the first exchange ended, once its time is accounted for.
func (t *timeline) noteEnding(*fact.Connection) {}

// noteClose adds what only the end of a flow shows.
func (f *flow) noteClose(*fact.Connection) {}
