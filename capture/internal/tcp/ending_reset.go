package tcp

import (
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

// origin weighs whether a reset came from the end whose address it bears, and says who sent it.
func (t *timeline) origin(reset *event) (o fact.Origin, by string) {
	side := reset.side
	o.Client, by = side == t.client, fact.Side(side == t.client)
	if t.far != nil && len(t.far) < maxLog {
		if o.Unsent = side == t.server && reset.twin == nil; o.Unsent {
			by = fact.ByPath
		}
		return o, by
	}
	// A reset answers the payload that it acknowledges. One that acknowledges nothing
	// may answer any packet since the SYN, even the bare ACK before a slow client's hello.
	trigger := first(t.log, func(e *event) bool {
		covered := e.length > 0 && e.start < reset.ack && reset.ack <= e.end()
		return e.side != side && e.at <= reset.at && e.has(wire.ACK) && (covered || !reset.has(wire.ACK))
	})
	reach := t.reach[side]
	if trigger != nil && t.sentUntil(1-side, reset.at) > 0 && (reset.has(wire.ACK) || t.sentUntil(side, reset.at) == 0) {
		delay := reset.at - trigger.at
		o.Early = delay < reach/2 && reach-delay > account.ShortestPause/2
	}
	if o.Client && reach < account.ShortestWait {
		return o, by // no path lies between the tap and the client
	}
	// Routes differ by a hop or two.
	const slack = 2
	compared := false
	for e := range from(side, t.log) {
		if e.has(wire.RST) {
			continue
		}
		compared = true
		if apart := int(e.ttl) - int(reset.ttl); -slack <= apart && apart <= slack {
			o.TTL, o.UsualTTL = 0, 0
			break
		}
		o.TTL, o.UsualTTL = reset.ttl, e.ttl
	}
	if o.Early {
		return o, fact.ByPath
	} else if o.TTL != 0 || !compared {
		return o, ""
	}
	return o, by
}
