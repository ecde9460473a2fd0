package lab

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// CheckCongestion reports whether the kernel has a congestion control. Only root
// can load one that is a module, so for other users an unlisted name is an error.
func CheckCongestion(name string) error {
	listed, err := os.ReadFile("/proc/sys/net/ipv4/tcp_available_congestion_control")
	available := strings.Fields(string(listed))
	if name == "" || slices.Contains(available, name) {
		return nil
	}
	fd, socketErr := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if socketErr != nil {
		return fmt.Errorf("look for the congestion control %q: %w", name, socketErr)
	}
	defer unix.Close(fd) //nolint:errcheck // it was never connected
	// Asking for it loads its module. EPERM means that it exists, for root alone.
	if err := unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, name); err == nil || errors.Is(err, unix.EPERM) {
		return nil
	}
	if err != nil { // older kernels list them in the first namespace only
		available = []string{"cubic", "reno"}
	}
	return fmt.Errorf("this kernel has no congestion control %q: use %s, or load its module with `sudo modprobe tcp_%[1]s`",
		name, strings.Join(available, ", "))
}
