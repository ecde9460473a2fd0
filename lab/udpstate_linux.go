package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// UDPSockets counts the host's UDP sockets on a port, and those of them with a
// datagram that waits to be read. It sends no packet.
func (h *Host) UDPSockets(port int) (bound, unread int, err error) {
	const localAddress, queues = 1, 4
	local := fmt.Sprintf(":%04X", port)
	err = h.Do(func() error {
		for _, name := range []string{"udp", "udp6"} {
			table, err := os.ReadFile(procNet + name)
			if err != nil && (name == "udp" || !errors.Is(err, fs.ErrNotExist)) {
				return err
			}
			for line := range strings.Lines(string(table)) {
				if f := strings.Fields(line); len(f) > queues && strings.HasSuffix(f[localAddress], local) {
					if bound++; !strings.HasSuffix(f[queues], ":00000000") {
						unread++
					}
				}
			}
		}
		return nil
	})
	return bound, unread, err
}
