package lab

import (
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"

	"github.com/pqlab/pqlab/lab/internal/model"
	"github.com/pqlab/pqlab/lab/internal/namespace"
)

// Host is the client's or the server's side of a lab.
type Host struct {
	Addr      netip.Addr
	Interface string

	port      *namespace.Port
	route     namespace.Route
	ports     portRange
	sockstats []*os.File
	snmp      *os.File

	mu       sync.Mutex
	children []*os.Process
	closed   bool
}

// pinnedSysctls keep requests independent and the machine's tuning out of the
// results. A new namespace copies the buffer sizes and the congestion control
// from the machine; the route overrides the latter.
var pinnedSysctls = map[string]string{
	"ipv4/tcp_no_metrics_save": "1",
	"ipv4/tcp_rmem":            "4096 131072 6291456",
	"ipv4/tcp_wmem":            "4096 16384 4194304",

	// A host has no route to the hop that sends it ICMP.
	"ipv4/conf/all/rp_filter":     "0",
	"ipv4/conf/default/rp_filter": "0",
}

func newHost(addr netip.Addr, mac net.HardwareAddr) (*Host, error) {
	ns, err := namespace.New()
	if err != nil {
		return nil, err
	}
	h := &Host{Addr: addr, Interface: "eth0"}
	h.port = &namespace.Port{In: ns, Name: h.Interface, MAC: mac, IPv6: addr.Is6()}
	if err = ns.Set(pinnedSysctls); err == nil {
		err = h.Do(h.openProcFiles)
	}
	if err != nil {
		return nil, errors.Join(err, h.close())
	}
	return h, nil
}

// openProcFiles opens files that keep answering for this namespace from any thread.
func (h *Host) openProcFiles() (err error) {
	for _, name := range []string{"sockstat", "sockstat6"} {
		file, err := os.Open(procNet + name)
		if name == "sockstat6" && errors.Is(err, fs.ErrNotExist) {
			continue // a kernel without IPv6
		}
		if err != nil {
			return err
		}
		h.sockstats = append(h.sockstats, file)
	}
	if h.snmp, err = os.Open(procNet + "snmp"); err != nil {
		return err
	}
	h.ports.file, err = os.OpenFile("/proc/sys/net/ipv4/ip_local_port_range", os.O_WRONLY, 0)
	return err
}

// reach gives the host its address and its only route.
func (h *Host) reach(peer *Host, config Config) error {
	if err := h.port.Assign(h.Addr); err != nil {
		return err
	}
	if config.MTUProbing {
		if err := h.port.In.Set(map[string]string{"ipv4/tcp_mtu_probing": "1"}); err != nil {
			return err
		}
	}
	h.route = namespace.Route{To: peer.Addr, MAC: peer.port.MAC, InitCwnd: config.InitCwnd, Congestion: config.Congestion}
	if config.Link == Netem && config.ClampMSS && config.PathMTU > 0 {
		// netem cannot rewrite a SYN, so the host announces the clamped size itself.
		h.route.MSS = model.MSS(config.PathMTU, config.IPv6)
	}
	return h.port.AddRoute(h.route)
}

func (h *Host) forgetPathMTU() error { return h.port.ForgetPathMTU(h.route) }

// Do runs f on the host's own thread, inside its namespace. Sockets that f opens
// stay in the namespace, but goroutines that it starts run outside. Calls take
// turns, so f must not call Do, Start, Listening or TCPSettings on this host.
func (h *Host) Do(f func() error) error { return h.port.In.Do(f) }

// Start starts cmd on the host, in a process group of its own. The process is
// killed when the lab closes or this process dies. The caller calls Wait.
func (h *Host) Start(cmd *exec.Cmd) error {
	var attributes syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attributes = *cmd.SysProcAttr
	}
	// Pdeathsig follows the starting thread, which lives as long as the lab.
	attributes.Pdeathsig = syscall.SIGKILL
	attributes.Setpgid = !attributes.Setsid // a new session is a new group already
	cmd.SysProcAttr = &attributes
	return h.Do(func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.closed {
			return namespace.ErrClosed
		}
		if err := cmd.Start(); err != nil {
			return err
		}
		h.children = append(slices.DeleteFunc(h.children, reaped), cmd.Process)
		return nil
	})
}

// reaped reports whether a child's id may now belong to another process.
func reaped(p *os.Process) bool { return p.Signal(syscall.Signal(0)) != nil }

func (h *Host) close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	for _, child := range slices.DeleteFunc(h.children, reaped) {
		// The group takes in what the child forked. Either may have just exited.
		_ = syscall.Kill(-child.Pid, syscall.SIGKILL)
		_ = child.Kill()
	}
	err := h.port.In.Close()
	for _, file := range append([]*os.File{h.snmp, h.ports.file}, h.sockstats...) {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}
