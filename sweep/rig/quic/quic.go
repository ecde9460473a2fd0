//go:build linux

// Package quic is the rig's transport for QUIC.
package quic

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab"
)

// Transport goes by sockets' queues and by packets, since QUIC's state is inside the programs.
type Transport struct{}

// Ready looks for a bound socket, which queues datagrams from then on.
func (Transport) Ready(server *lab.Host, port int) (bool, error) {
	bound, _, err := server.UDPSockets(port)
	return bound > 0, err
}

// Held counts the port's sockets with a datagram unread, and the TCP sockets of a client that fell back.
func (Transport) Held(server *lab.Host, port int) (int, error) {
	_, unread, err := server.UDPSockets(port)
	sockets, tcpErr := server.TCPSockets()
	return unread + sockets, errors.Join(err, tcpErr)
}

// Settling lets the client's close arrive, and then whatever the server had sent until that moment.
func (Transport) Settling(toServer, toClient lab.Impairment) time.Duration {
	return toServer.Delay + toServer.Jitter + toClient.Delay + toClient.Jitter
}

// Lingers is true where the client's last datagram may not have arrived. A close is
// never sent again, so the server then probes the old port until its idle timeout.
func (Transport) Lingers(c *capture.Connection, link lab.LinkLog) bool {
	ladder := c.Ladder()
	if len(ladder) < c.C2S.Segments+c.S2C.Segments {
		return link.Lost+link.Overflowed > 0
	}
	for _, datagram := range slices.Backward(ladder) {
		if datagram.FromClient {
			return datagram.Arrived == 0
		}
	}
	return false
}

// SocketType is UDP's.
func (Transport) SocketType() int { return unix.SOCK_DGRAM }

// Opened is true where an Initial told which end is the client.
func (Transport) Opened(c *capture.Connection) bool { return c.ClientBasis == "initial" }

// Kept is false, since a connection is only ever seen from its handshake on.
func (Transport) Kept(*capture.Connection) bool { return false }
