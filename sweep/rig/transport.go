//go:build linux

package rig

import (
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep/rig/quic"
	"github.com/pqlab/pqlab/sweep/rig/tcp"
)

// Transport is what carries TLS between a lab's hosts.
type Transport interface {
	// Ready reports whether a server waits on a port. It sends no packet.
	Ready(server *lab.Host, port int) (bool, error)
	// Held counts what a server's host holds open. It is idle when that is back to what it was at the start.
	Held(server *lab.Host, port int) (int, error)
	// Settling is how long after a client's end Held first means anything.
	Settling(toServer, toClient lab.Impairment) time.Duration
	// SocketType is that of a persistent client's socket.
	SocketType() int

	// Opened reports whether a request's packets show the client open the connection.
	Opened(*capture.Connection) bool
	// Kept reports whether they hold no try at that, as when it was kept from an earlier request.
	Kept(*capture.Connection) bool
	// Lingers reports whether a server that seems idle may still send on the connection.
	Lingers(*capture.Connection, lab.LinkLog) bool
}

// transportOf is what a connection used, which with a user's client need not be what was asked for.
func transportOf(c *capture.Connection) Transport { return transportFor(c.QUIC != nil) }

func transportFor(overQUIC bool) Transport {
	if overQUIC {
		return quic.Transport{}
	}
	return tcp.Transport{}
}
