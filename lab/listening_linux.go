package lab

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

const stateListen = 10

// Listening reports whether a TCP socket listens on the port. It sends no packet.
func (h *Host) Listening(port int) (found bool, err error) {
	err = h.Do(func() (err error) {
		if found, err = listeningByNetlink(port); err != nil { // a kernel without tcp_diag
			found, err = listeningByProc(port)
		}
		return err
	})
	return found, err
}

// listeningByNetlink asks for listeners only. Any wider question makes the
// kernel walk the whole machine's connection table, which takes milliseconds.
func listeningByNetlink(port int) (bool, error) {
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		query := make([]byte, 56) // struct inet_diag_req_v2
		query[0], query[1] = family, unix.IPPROTO_TCP
		binary.NativeEndian.PutUint32(query[4:], 1<<stateListen)
		request := nl.NewNetlinkRequest(nl.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP)
		request.AddRawData(query)
		listeners, err := request.Execute(unix.NETLINK_SOCK_DIAG, nl.SOCK_DIAG_BY_FAMILY)
		if err != nil {
			return false, err
		}
		for _, listener := range listeners { // struct inet_diag_msg
			if len(listener) >= 6 && int(binary.BigEndian.Uint16(listener[4:])) == port {
				return true, nil
			}
		}
	}
	return false, nil
}

func listeningByProc(port int) (bool, error) {
	local, state := fmt.Sprintf(":%04X", port), fmt.Sprintf("%02X", stateListen)
	for _, name := range []string{"tcp", "tcp6"} {
		table, err := os.ReadFile(procNet + name)
		if err != nil && (name == "tcp" || !errors.Is(err, fs.ErrNotExist)) {
			return false, err
		}
		for line := range strings.Lines(string(table)) {
			if f := strings.Fields(line); len(f) > 3 && f[3] == state && strings.HasSuffix(f[1], local) {
				return true, nil
			}
		}
	}
	return false, nil
}
