//go:build !linux

package gotls

import "syscall"

// Only a lab binds the same port again, and labs need Linux.
var reuseAddress func(network, address string, socket syscall.RawConn) error
