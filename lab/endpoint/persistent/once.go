//go:build linux

package persistent

import (
	"errors"
	"io"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// Once is a whole process's work as a QUIC client: it sends standard input as the
// request and prints the response. It has no deadline, since pqlab ends it.
func Once(library Library, server, source netip.AddrPort, keyLogFile string) error {
	payload, err := io.ReadAll(os.Stdin)
	keyLog := io.Discard
	if err == nil && keyLogFile != "" {
		// Unbuffered, and closed when the process exits.
		keyLog, err = os.OpenFile(keyLogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	}
	if err != nil {
		return err
	}
	socket, err := ListenUDP(source, server.Addr().Is4())
	if err == nil {
		err = socket.connect(server)
	}
	if err != nil {
		return err
	}
	conn, delivered, err := library.NewClient().Handshake(socket, Request{Payload: payload, Deadline: never}, keyLog)
	defer func() { _ = conn.Close() }() // the server may have closed first, which fails nothing
	if err != nil || len(payload) == 0 {
		return err
	}
	if !delivered {
		if _, err := conn.Write(payload); err != nil {
			return err
		}
	}
	received, err := io.Copy(os.Stdout, conn)
	if err == nil && received == 0 {
		return errors.New("the server ended the stream without a response")
	}
	return err
}

// ListenUDP returns a socket without a deadline, which is bound if the address is valid.
func ListenUDP(local netip.AddrPort, ipv4 bool) (*Socket, error) {
	family := unix.AF_INET6
	if ipv4 {
		family = unix.AF_INET
	}
	fd, err := unix.Socket(family, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	socket := newSocket(fd, noSocket, never)
	if local.IsValid() {
		err = os.NewSyscallError("bind", unix.Bind(fd, sockaddr(local)))
	}
	return socket, err
}
