//go:build linux

package rig

import (
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab"
)

// Transport is what carries TLS between a lab's hosts.
type Transport interface {
	// Ready reports whether a server waits on a port. It sends no packet.
	Ready(server *lab.Host, port int) (bool, error)
	// Held counts what a server's host holds open. It is idle when that is back to what it was at the start.
	Held(server *lab.Host) (int, error)
	// Retransmissions counts what a host has sent again, for where no tap can see that.
	Retransmissions(*lab.Host) (int, error)
	// Socket opens an unconnected socket for a persistent client, bound to the port unless that is 0.
	Socket(client *lab.Host, port uint16) (int, error)

	// Opened reports whether a request's packets show the client open the connection.
	Opened(*capture.Connection) bool
	// Kept reports whether they hold no try at that, as when it was kept from an earlier request.
	Kept(*capture.Connection) bool
	// Count records how many packets and bytes each end sent.
	Count(*capture.Connection, *archive.Request)
}
