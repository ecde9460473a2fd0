//go:build linux

// Package tcp is the rig's transport for TLS over TCP.
package tcp

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab"
)

// Transport asks the kernel, which holds TCP's state.
type Transport struct{}

// Ready looks for a listening socket.
func (Transport) Ready(server *lab.Host, port int) (bool, error) { return server.Listening(port) }

// Held counts sockets.
func (Transport) Held(server *lab.Host) (int, error) { return server.TCPSockets() }

// Retransmissions counts segments.
func (Transport) Retransmissions(host *lab.Host) (int, error) { return host.Retransmissions() }

// Socket is not blocking.
func (Transport) Socket(client *lab.Host, port uint16) (socket int, err error) {
	family, address := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: int(port)})
	if client.Addr.Is4() {
		family, address = unix.AF_INET, &unix.SockaddrInet4{Port: int(port)}
	}
	err = client.Do(func() (err error) {
		socket, err = unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		return err
	})
	if err == nil && port != 0 {
		if err = unix.Bind(socket, address); err != nil {
			err = errors.Join(err, unix.Close(socket))
		}
	}
	return socket, os.NewSyscallError("open a client socket", err)
}

// Opened is true where a SYN told which end is the client.
func (Transport) Opened(c *capture.Connection) bool { return c.ClientBasis == "syn" }

// Kept is true where the client sent no SYN.
func (Transport) Kept(c *capture.Connection) bool { return c.C2S.SYNs == 0 }

// Count counts segments.
func (Transport) Count(c *capture.Connection, record *archive.Request) {
	record.ClientSegments, record.ServerSegments = archive.Known(c.C2S.Segments), archive.Known(c.S2C.Segments)
	record.ClientPayloadSegments, record.ServerPayloadSegments = archive.Known(c.C2S.PayloadSegments), archive.Known(c.S2C.PayloadSegments)
	record.ClientRetransmissions, record.ServerRetransmissions = archive.Known(c.C2S.Retransmissions), archive.Known(c.S2C.Retransmissions)
	record.ServerBytes = archive.Known(int(c.S2C.PayloadBytes))
}
