package capture

import (
	"fmt"
	"slices"

	"github.com/pqlab/pqlab/capture/internal/tlsflow"
	"github.com/pqlab/pqlab/internal/wire"
)

// brokenOff explains a connection that ended before its response by an alert or
// a reset. It has no cause where the packets show neither.
func (t *timeline) brokenOff() Wait {
	if t.tls != nil {
		for _, alert := range t.tls.Alerts {
			if alert.Fatal {
				return Wait{Cause: CauseUnknown, Text: fmt.Sprintf("the %s gave up with the alert %s", t.name(t.sideOf(alert.FromClient)), alert.Name)}
			}
		}
	}
	at := slices.IndexFunc(t.log, func(e event) bool { return e.has(wire.RST | wire.FIN) })
	if at < 0 || !t.log[at].has(wire.RST) || t.log[at].side != t.server || !t.expectsAnswer() {
		return Wait{}
	}
	text := "the connection was reset"
	if segments := t.helloSegments(); segments > 1 {
		text += fmt.Sprintf(" after a ClientHello that spans %d segments", segments)
	}
	if t.far != nil && t.log[at].twin == nil {
		text += "; the server never sent that reset, so something on the path did"
	}
	return Wait{Cause: CauseConnectionReset, Text: text}
}

// helloSegments is how many segments carried a ClientHello that went unanswered, or 0.
func (t *timeline) helloSegments() int {
	if t.tls == nil || len(t.tls.Messages) == 0 {
		return 0
	}
	last := t.tls.Messages[len(t.tls.Messages)-1]
	if last.Name != tlsflow.ClientHello {
		return 0
	}
	return last.Segments
}
