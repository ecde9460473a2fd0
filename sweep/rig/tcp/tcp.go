//go:build linux

// Package tcp is the rig's transport for TLS over TCP.
package tcp

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab"
)

// Transport asks the kernel, which holds TCP's state.
type Transport struct{}

// Ready looks for a listening socket.
func (Transport) Ready(server *lab.Host, port int) (bool, error) { return server.Listening(port) }

// Held counts sockets.
func (Transport) Held(server *lab.Host, _ int) (int, error) { return server.TCPSockets() }

// Settling lets the client's last packet arrive.
func (Transport) Settling(toServer, _ lab.Impairment) time.Duration { return toServer.Delay }

// Lingers is false, since Held counts every connection that can still send.
func (Transport) Lingers(*capture.Connection, lab.LinkLog) bool { return false }

// SocketType is TCP's.
func (Transport) SocketType() int { return unix.SOCK_STREAM }

// Opened is true where a SYN told which end is the client.
func (Transport) Opened(c *capture.Connection) bool { return c.ClientBasis == "syn" }

// Kept is true where the client sent no SYN.
func (Transport) Kept(c *capture.Connection) bool { return c.C2S.SYNs == 0 }
