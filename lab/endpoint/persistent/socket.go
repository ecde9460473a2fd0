//go:build linux

package persistent

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Socket is a non-blocking TCP socket that waits on the calling thread, not in
// Go's poller, so that the thread's own run-queue wait tells how it was served.
type Socket struct {
	// Conn is nil: a TLS library needs only Read, Write and the methods below.
	net.Conn
	FD       int
	session  int
	deadline time.Duration
}

// Await blocks until the socket is ready for a poll event, the deadline passes,
// or the lane goes away.
func (s *Socket) Await(event int16) error {
	for {
		left := s.deadline - Now()
		if left <= 0 {
			return os.ErrDeadlineExceeded
		}
		timeout := unix.NsecToTimespec(int64(left))
		fds := [2]unix.PollFd{{Fd: int32(s.FD), Events: event}, {Fd: int32(s.session)}}
		_, err := unix.Ppoll(fds[:], &timeout, nil)
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return os.NewSyscallError("ppoll", err)
		case fds[1].Revents != 0:
			return net.ErrClosed
		case fds[0].Revents != 0:
			return nil
		}
	}
}

func (s *Socket) connect(server netip.AddrPort) error {
	var address unix.Sockaddr = &unix.SockaddrInet6{Port: int(server.Port()), Addr: server.Addr().As16()}
	if server.Addr().Is4() {
		address = &unix.SockaddrInet4{Port: int(server.Port()), Addr: server.Addr().As4()}
	}
	err := unix.SetsockoptInt(s.FD, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	if err == nil {
		err = unix.Connect(s.FD, address)
	}
	if !errors.Is(err, unix.EINPROGRESS) {
		return os.NewSyscallError("connect", err)
	}
	if err := s.Await(unix.POLLOUT); err != nil {
		return err
	}
	errno, err := unix.GetsockoptInt(s.FD, unix.SOL_SOCKET, unix.SO_ERROR)
	if errno != 0 {
		err = unix.Errno(errno)
	}
	return os.NewSyscallError("connect", err)
}

// linger closes as s_client does: it sends its FIN and gives the server's half a second.
func (s *Socket) linger(buffer []byte) {
	s.deadline = min(s.deadline, Now()+500*time.Millisecond)
	for err := unix.Shutdown(s.FD, unix.SHUT_WR); err == nil; {
		_, err = s.Read(buffer)
	}
}

func (s *Socket) Read(buffer []byte) (int, error) {
	count, err := s.retry(unix.POLLIN, func() (int, error) { return unix.Read(s.FD, buffer) })
	if count == 0 && err == nil {
		err = io.EOF
	}
	return count, err
}

func (s *Socket) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var count int
		count, err = s.retry(unix.POLLOUT, func() (int, error) { return unix.SendmsgN(s.FD, data[written:], nil, nil, unix.MSG_NOSIGNAL) })
		written += count
	}
	return written, err
}

func (s *Socket) retry(event int16, call func() (int, error)) (int, error) {
	for {
		count, err := call()
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return max(count, 0), err
		}
		if err := s.Await(event); err != nil {
			return 0, err
		}
	}
}

// Close does nothing: the socket outlives the TLS connection on it.
func (*Socket) Close() error { return nil }

// SetWriteDeadline does nothing: the request's own deadline holds.
func (*Socket) SetWriteDeadline(time.Time) error { return nil }
