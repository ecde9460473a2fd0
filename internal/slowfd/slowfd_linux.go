// Package slowfd closes packet sockets, whose last close sleeps for tens of
// milliseconds in the kernel.
package slowfd

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// limbo holds sockets that no process has a descriptor for.
var limbo = sync.OnceValues(func() ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
})

// Close closes a descriptor now and its socket soon. A child between fork and
// exec holds a copy of every descriptor, and if that copy were the last, the
// sleep would count as the child's start-up.
func Close(fd int) error {
	pair, err := limbo()
	if err != nil || unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(fd), nil, 0) != nil {
		return unix.Close(fd)
	}
	time.AfterFunc(100*time.Millisecond, func() {
		// Reading with no room for the descriptor discards it.
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			_, err = unix.Read(pair[1], make([]byte, 1))
		}
	})
	return unix.Close(fd)
}
