//go:build linux

// Package persistent runs a TLS client that stays alive. A worker process holds
// one TLS configuration and gives each lane a thread. The lane hands it a new
// socket for every request, so the worker needs no privilege and no namespace.
package persistent

import (
	"encoding/json"
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

// Request is what to do with one connection.
type Request struct {
	// Payload is the HTTP request. Without one, the connection ends after its handshake.
	Payload []byte
	// Resume offers the session's latest ticket, if it has one.
	Resume bool
	// Early also sends Payload as 0-RTT data, and again if the server rejects that.
	Early bool
	// KeepOpen reads one response to its announced end, and keeps the connection.
	KeepOpen bool
	// Start and Deadline, like every time here, are readings of Now.
	Start, Deadline time.Duration
}

// Reply is how a request went.
type Reply struct {
	// Began is when the worker took the request up.
	Began time.Duration
	// FirstByte is 0 where no response came, and Answered where none became whole.
	FirstByte, Answered, Ended time.Duration
	Response                   Response
	TimedOut                   bool
	// Failure is the TLS library's reason, or empty.
	Failure string
	KeyLog  []byte
}

// greeting is a session's first message.
type greeting struct{ Thread int }

// Now reads the monotonic clock, which all processes share.
func Now() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // this clock always exists
	return time.Duration(now.Nano())
}

// A message holds the longest of each part, even after JSON has escaped it.
const (
	maxMessage = 8 << 10
	maxPayload = 4 << 10
	maxKeyLog  = 3 << 10
	maxFailure = 512
)

// noSocket stands for the connection that a session has kept.
const noSocket = -1

// receive blocks the calling thread for a message and the descriptor that comes with it, or noSocket.
func receive(from int, buffer []byte, message any) (fd int, err error) {
	rights := make([]byte, unix.CmsgSpace(4))
	_ = block(&[2]unix.PollFd{{Fd: int32(from), Events: unix.POLLIN}, {Fd: noSocket}}, nil) // the read below waits too
	size, rightsSize, flags, _, err := unix.Recvmsg(from, buffer, rights, unix.MSG_CMSG_CLOEXEC)
	switch {
	case errors.Is(err, unix.EINTR):
		return receive(from, buffer, message)
	case size <= 0:
		return noSocket, io.EOF
	case rightsSize == 0 && flags&unix.MSG_CTRUNC == 0:
		return noSocket, json.Unmarshal(buffer[:size], message)
	}
	var fds []int
	if controls, _ := unix.ParseSocketControlMessage(rights[:rightsSize]); len(controls) == 1 {
		fds, _ = unix.ParseUnixRights(&controls[0])
	}
	if len(fds) != 1 {
		return noSocket, errors.New("a socket did not arrive: raise the open-file limit (ulimit -n)")
	}
	return fds[0], json.Unmarshal(buffer[:size], message)
}
