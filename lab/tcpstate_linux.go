package lab

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// procNet shows the namespace of the thread that opens a file in it.
const procNet = "/proc/thread-self/net/"

// TCPSockets counts the host's TCP sockets, listeners included and those in
// TIME-WAIT left out. It is cheap enough to poll.
func (h *Host) TCPSockets() (int, error) {
	total := 0
	for _, file := range h.sockstats {
		rows, err := tcpRows(file, make([]byte, 512))
		if err != nil {
			return 0, err
		}
		if len(rows) == 0 || len(rows[0]) < 3 || rows[0][1] != "inuse" {
			return 0, fmt.Errorf("%s has no count of TCP sockets", file.Name())
		}
		n, err := strconv.Atoi(rows[0][2])
		if err != nil {
			return 0, fmt.Errorf("%s: %w", file.Name(), err)
		}
		total += n
	}
	return total, nil
}

// Retransmissions is the kernel's count of segments that this host has sent
// again since the lab was made, SYNs and SYN-ACKs included.
func (h *Host) Retransmissions() (int, error) {
	rows, err := tcpRows(h.snmp, make([]byte, 8192))
	if err != nil {
		return 0, err
	}
	if len(rows) == 2 {
		if i := slices.Index(rows[0], "RetransSegs"); i >= 0 && i < len(rows[1]) {
			return strconv.Atoi(rows[1][i])
		}
	}
	return 0, fmt.Errorf("%s has no RetransSegs counter", h.snmp.Name())
}

// tcpRows reads a counter file afresh and splits its lines about TCP into fields.
func tcpRows(file *os.File, buffer []byte) ([][]string, error) {
	// One pread, since File.ReadAt would go on to a second just to find the end.
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	var n int
	controlErr := raw.Control(func(fd uintptr) { n, err = unix.Pread(int(fd), buffer, 0) })
	if err = errors.Join(controlErr, err); err == nil && n == 0 {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", file.Name(), err)
	}
	var rows [][]string
	for line := range strings.Lines(string(buffer[:n])) {
		if strings.HasPrefix(line, "TCP") || strings.HasPrefix(line, "Tcp:") {
			rows = append(rows, strings.Fields(line))
		}
	}
	return rows, nil
}

// TCPSettings returns the host's net.ipv4.tcp_* sysctls by their full names.
// The congestion control given is the one in force, which the route sets.
func (h *Host) TCPSettings() (map[string]string, error) {
	settings := map[string]string{}
	err := h.Do(func() error {
		paths, err := filepath.Glob("/proc/sys/net/ipv4/tcp_*")
		if err != nil {
			return err
		}
		for _, path := range paths {
			name := filepath.Base(path)
			if name == "tcp_fastopen_key" {
				continue // a secret, not a setting
			}
			value, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			settings["net.ipv4."+name] = strings.Join(strings.Fields(string(value)), " ")
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the lab's TCP settings: %w", err)
	}
	settings["net.ipv4.tcp_congestion_control"] = h.route.Congestion
	return settings, nil
}
