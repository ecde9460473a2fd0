package lab

import (
	"fmt"
	"os"
)

// portRange steers a host's choice of source ports. Left alone, the kernel can
// pick a port again within seconds, and a request then meets the remains of an
// earlier connection.
type portRange struct {
	file     *os.File // ip_local_port_range
	windows  int      // handed out so far
	narrowed bool
}

// advance moves to the next window of ports, or back to the whole range.
func (r *portRange) advance(isolated bool) error {
	const first, count, window = 32768, 32768, 256
	low, size := first, count
	if isolated {
		low, size = first+r.windows*window%count, window
		r.windows++
	} else if !r.narrowed {
		return nil
	}
	r.narrowed = isolated
	if _, err := r.file.WriteAt(fmt.Appendf(nil, "%d %d", low, low+size-1), 0); err != nil {
		return fmt.Errorf("give the client fresh ports: %w", err)
	}
	return nil
}
