package gotls

import (
	"errors"
	"syscall"
)

// reuseAddress lets a client bind a port whose last connection is still in TIME-WAIT.
func reuseAddress(_, _ string, socket syscall.RawConn) error {
	var refusal error
	err := socket.Control(func(fd uintptr) {
		refusal = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	})
	return errors.Join(err, refusal)
}
