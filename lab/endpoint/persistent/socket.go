//go:build linux

package persistent

import (
	"errors"
	"io"
	"math"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// never is the deadline of what has none.
const never time.Duration = math.MaxInt64

// udpBuffer is asked for, as quic-go does, so that a burst is not lost at the socket. The kernel may give less.
const udpBuffer = 7 << 20

// Socket is a non-blocking TCP or UDP socket that waits on the calling thread, not
// in Go's poller, so that the thread's own run-queue wait tells how it was served.
type Socket struct {
	// Conn is nil: a TLS library needs only Read, Write and the methods below.
	net.Conn
	FD       int
	udp      bool
	session  int
	deadline time.Duration
}

func newSocket(fd, session int, deadline time.Duration) *Socket {
	kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE) // a bad socket fails when it is used
	if kind == unix.SOCK_DGRAM {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, udpBuffer)
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, udpBuffer)
	}
	return &Socket{FD: fd, udp: kind == unix.SOCK_DGRAM, session: session, deadline: deadline}
}

// Left is the time until the deadline.
func (s *Socket) Left() time.Duration { return s.deadline - Now() }

// Await blocks until the socket is ready for a poll event. It fails when the
// deadline passes, or the lane goes away or sends its next request.
func (s *Socket) Await(event int16) error { return s.AwaitFor(event, never) }

// AwaitFor is Await that also returns, without an error, after a time.
func (s *Socket) AwaitFor(event int16, limit time.Duration) error { return s.poll(s.FD, event, limit) }

// Expire waits for the deadline. A QUIC connection that the server's idle timeout
// has ended in silence is a request without an answer, and ends as one.
func (s *Socket) Expire() error { return s.poll(noSocket, 0, never) }

func (s *Socket) poll(fd int, event int16, limit time.Duration) error {
	for began := Now(); ; {
		left := s.Left()
		if left <= 0 {
			return os.ErrDeadlineExceeded
		}
		timeout := unix.NsecToTimespec(int64(max(min(left, limit-(Now()-began)), 0)))
		fds := [2]unix.PollFd{{Fd: int32(fd), Events: event}, {Fd: int32(s.session), Events: unix.POLLIN}}
		switch errno := block(&fds, &timeout); {
		case errno != 0 && errno != unix.EINTR:
			return os.NewSyscallError("ppoll", errno)
		case fds[1].Revents != 0:
			return net.ErrClosed
		case fds[0].Revents != 0 || Now()-began >= limit:
			return nil
		}
	}
}

func sockaddr(a netip.AddrPort) unix.Sockaddr {
	if a.Addr().Is4() {
		return &unix.SockaddrInet4{Port: int(a.Port()), Addr: a.Addr().As4()}
	}
	return &unix.SockaddrInet6{Port: int(a.Port()), Addr: a.Addr().As16()}
}

func (s *Socket) connect(server netip.AddrPort) (err error) {
	if !s.udp {
		err = unix.SetsockoptInt(s.FD, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	}
	if err == nil {
		err = unix.Connect(s.FD, sockaddr(server))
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
