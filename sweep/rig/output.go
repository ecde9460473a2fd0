//go:build linux

package rig

import (
	"encoding/binary"
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// output is a client's standard output. It is a socket and not a pipe because
// the kernel then stamps each write, so the first byte's time does not depend
// on how soon a busy pqlab reads it.
type output struct {
	*net.UnixConn
	childEnd *os.File
	// A write must be read at once, or its rest is lost. unread is that rest.
	message, unread []byte
}

// largestWrite is twice the most that a TLS record holds.
const largestWrite = 32 << 10

func newOutput() (*output, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "output"), os.NewFile(uintptr(pair[1]), "output")
	stampErr := unix.SetsockoptInt(pair[0], unix.SOL_SOCKET, unix.SO_TIMESTAMPNS_NEW, 1)
	conn, err := net.FileConn(ours)
	if err = errors.Join(err, stampErr, ours.Close()); err != nil {
		return nil, errors.Join(err, theirs.Close())
	}
	return &output{UnixConn: conn.(*net.UnixConn), childEnd: theirs, message: make([]byte, largestWrite)}, nil
}

// first waits for the output to begin, and returns when that was written, or zero.
func (o *output) first(launched time.Time) time.Time {
	control := make([]byte, unix.CmsgSpace(16))
	size, controlSize, _, _, _ := o.ReadMsgUnix(o.message, control) // a failed read is no response
	now := time.Now()
	if size <= 0 {
		return time.Time{}
	}
	// The stamp is the wall clock's. Only its age is used, and only if that clock held.
	if controlSize == len(control) && clockHeld(launched, now) {
		stamp := control[unix.CmsgLen(0):]
		age := now.Sub(time.Unix(int64(binary.NativeEndian.Uint64(stamp)), int64(binary.NativeEndian.Uint64(stamp[8:]))))
		now = now.Add(-max(age, 0))
	}
	o.unread = o.message[:size]
	return now
}

func (o *output) Read(buffer []byte) (int, error) {
	if len(o.unread) == 0 {
		size, err := o.UnixConn.Read(o.message)
		if err != nil {
			return 0, err
		}
		o.unread = o.message[:size]
	}
	count := copy(buffer, o.unread)
	o.unread = o.unread[count:]
	return count, nil
}
