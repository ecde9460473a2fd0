package lab

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pqlab/pqlab/lab/internal/model"
	"github.com/pqlab/pqlab/lab/internal/namespace"
)

// Every lab uses the same addresses, so that captures compare.
var (
	clientIPv4 = netip.MustParseAddr("10.0.0.1")
	serverIPv4 = netip.MustParseAddr("10.0.0.2")
	clientIPv6 = netip.MustParseAddr("fd00::1")
	serverIPv6 = netip.MustParseAddr("fd00::2")
	clientMAC  = net.HardwareAddr{2, 0, 0, 0, 0, 1}
	serverMAC  = net.HardwareAddr{2, 0, 0, 0, 0, 2}
)

// Lab is two hosts and the link between them. Run one trial at a time; Close
// and the hosts' methods may be called from any goroutine.
type Lab struct {
	Client, Server *Host

	link       link
	teachesMTU bool // the path sends ICMP from which the hosts learn its MTU
	cleanups   []func() error
	closing    sync.Once
	closed     atomic.Bool
}

type link interface {
	begin(Trial) error
	end() (LinkLog, error)
}

// New builds a lab. It changes nothing in the machine's own network.
func New(config Config) (*Lab, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if err := CheckPrivilege(); err != nil {
		return nil, err
	}
	config.MTU = cmp.Or(config.MTU, defaultMTU)
	if config.PathMTU >= config.MTU {
		config.PathMTU = 0
	}
	config.InitCwnd = cmp.Or(config.InitCwnd, 10)
	config.Congestion = cmp.Or(config.Congestion, "cubic")
	l := &Lab{teachesMTU: config.PathMTU > 0 && !config.NoICMP}
	if err := l.build(config); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Lab) build(config Config) (err error) {
	clientAddr, serverAddr := clientIPv4, serverIPv4
	if config.IPv6 {
		clientAddr, serverAddr = clientIPv6, serverIPv6
	}
	if l.Client, err = newHost(clientAddr, clientMAC); err != nil {
		return err
	}
	l.onClose(l.Client.close)
	if l.Server, err = newHost(serverAddr, serverMAC); err != nil {
		return err
	}
	l.onClose(l.Server.close)

	if config.Layout == Direct {
		err = l.connectDirectly(config)
	} else {
		err = l.connectThroughPath(config)
	}
	if err != nil {
		return err
	}
	if err := l.Client.reach(l.Server, config); err != nil {
		return err
	}
	return l.Server.reach(l.Client, config)
}

func (l *Lab) connectDirectly(config Config) error {
	// As in the paper, TCP may hand netem a burst, which it then loses whole.
	if err := namespace.Connect(l.Client.port, l.Server.port, config.MTU, false); err != nil {
		return err
	}
	return l.startNetem(config, l.Client.port, l.Server.port)
}

func (l *Lab) connectThroughPath(config Config) error {
	path, err := namespace.New()
	if err != nil {
		return err
	}
	l.onClose(path.Close)
	facingClient := &namespace.Port{In: path, Name: "client", MAC: net.HardwareAddr{2, 0, 0, 0, 1, 1}}
	facingServer := &namespace.Port{In: path, Name: "server", MAC: net.HardwareAddr{2, 0, 0, 0, 1, 2}}
	if config.Link == Netem {
		// The router wears the far host's MAC, so frames look alike on every link.
		facingClient.MAC, facingServer.MAC = serverMAC, clientMAC
		facingClient.IPv6, facingServer.IPv6 = config.IPv6, config.IPv6
	}
	if err := namespace.Connect(l.Client.port, facingClient, config.MTU, true); err != nil {
		return err
	}
	if err := namespace.Connect(l.Server.port, facingServer, config.MTU, true); err != nil {
		return err
	}
	if config.Link == Builtin {
		// Were only the worker to hold the path, its death would take the hosts' interfaces too.
		held, err := path.Hold()
		if err != nil {
			return err
		}
		l.onClose(held.Close)
		// The path's kernel ignores frames for other MACs, which leaves them to the link.
		return errors.Join(l.startBuiltin(config, facingClient, facingServer), path.Close())
	}
	if err := l.route(config, facingClient, facingServer); err != nil {
		return err
	}
	return l.startNetem(config, facingServer, facingClient)
}

// route makes the path's kernel forward between the hosts, and enforce the path MTU.
func (l *Lab) route(config Config, facingClient, facingServer *namespace.Port) error {
	path, addr := facingClient.In, netip.AddrFrom4(model.RouterIPv4)
	forwarding := map[string]string{"ipv4/conf/client/forwarding": "1", "ipv4/conf/server/forwarding": "1"}
	if config.IPv6 {
		addr, forwarding = netip.AddrFrom16(model.RouterIPv6), map[string]string{"ipv6/conf/all/forwarding": "1"}
	}
	err := errors.Join(
		path.Set(forwarding),
		facingClient.AddRoute(namespace.Route{To: l.Client.Addr, MAC: clientMAC, MTU: config.PathMTU}),
		facingServer.AddRoute(namespace.Route{To: l.Server.Addr, MAC: serverMAC, MTU: config.PathMTU}))
	if err != nil || config.PathMTU == 0 {
		return err
	}
	if config.NoICMP {
		return path.SwallowICMP(config.IPv6)
	}
	return facingClient.Assign(addr)
}

func (c Config) impairments() [2]model.Impairment {
	return [2]model.Impairment{model.ToServer: c.ToServer, model.ToClient: c.ToClient}
}

// Begin starts a trial: it reseeds the link and clears its log.
func (l *Lab) Begin(trial Trial) error {
	if l.closed.Load() {
		return namespace.ErrClosed
	}
	if err := l.Client.ports.advance(trial.Isolated); err != nil {
		return err
	}
	if err := l.link.begin(trial); err != nil || !trial.Isolated || !l.teachesMTU {
		return err
	}
	// This comes last, when the link has stopped answering earlier connections.
	return errors.Join(l.Client.forgetPathMTU(), l.Server.forgetPathMTU())
}

// End returns what the link did since Begin. The link keeps forwarding.
func (l *Lab) End() (LinkLog, error) {
	if l.closed.Load() {
		return LinkLog{}, namespace.ErrClosed
	}
	return l.link.end()
}

func (l *Lab) onClose(cleanup func() error) { l.cleanups = append(l.cleanups, cleanup) }

// Close kills the hosts' processes and frees the lab. Later calls do nothing.
func (l *Lab) Close() (err error) {
	l.closing.Do(func() {
		l.closed.Store(true)
		for _, cleanup := range slices.Backward(l.cleanups) {
			err = errors.Join(err, cleanup())
		}
	})
	return err
}
