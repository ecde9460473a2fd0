// Package namespace makes anonymous network namespaces and configures what is in them.
package namespace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/thread"
)

// ErrClosed is returned by Do after Close.
var ErrClosed = errors.New("the lab is closed")

// Namespace is a network namespace with a thread of its own. Nothing names it
// in the file system, so it ends with this process at the latest.
type Namespace struct {
	handle  netns.NsHandle
	netlink *netlink.Handle
	calls   chan func()
	closed  chan struct{}
	once    sync.Once
}

// New makes a namespace whose interfaces will send nothing unasked.
func New() (*Namespace, error) {
	n := &Namespace{handle: netns.None(), calls: make(chan func()), closed: make(chan struct{})}
	entered := make(chan error)
	thread.Disposable(func() {
		err := n.enter()
		entered <- err
		for err == nil {
			select {
			case call := <-n.calls:
				call()
			case <-n.closed:
				return
			}
		}
	})
	if err := <-entered; err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Namespace) enter() (err error) {
	if n.handle, err = netns.New(); err != nil {
		return fmt.Errorf("make a network namespace: %w", err)
	}
	if n.netlink, err = netlink.NewHandle(unix.NETLINK_ROUTE); err != nil {
		return fmt.Errorf("open netlink in a new namespace: %w", err)
	}
	// Router solicitations and MLD reports would use up draws of the loss stream.
	if err := setSysctl("ipv6/conf/default/disable_ipv6", "1"); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil // a kernel without IPv6
}

// Do runs f on the namespace's thread. Goroutines that f starts run outside the
// namespace, and f must not call Do.
func (n *Namespace) Do(f func() error) error {
	result := make(chan error, 1)
	select {
	case <-n.closed:
		return ErrClosed
	default:
	}
	select {
	case n.calls <- func() { result <- f() }:
		return <-result
	case <-n.closed:
		return ErrClosed
	}
}

// Set writes sysctls, named by their paths under /proc/sys/net.
func (n *Namespace) Set(sysctls map[string]string) error {
	return n.Do(func() error {
		for name, value := range sysctls {
			if err := setSysctl(name, value); err != nil {
				return err
			}
		}
		return nil
	})
}

func setSysctl(name, value string) error {
	err := os.WriteFile("/proc/sys/net/"+name, []byte(value), 0)
	if errors.Is(err, unix.EROFS) {
		return fmt.Errorf("a lab needs a writable /proc/sys; run its container with --privileged: %w", err)
	}
	return err
}

// Hold returns a file that keeps the namespace, without its thread, after Close.
func (n *Namespace) Hold() (*os.File, error) {
	fd, err := unix.FcntlInt(uintptr(n.handle), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("hold a network namespace", err)
	}
	return os.NewFile(uintptr(fd), "namespace"), nil
}

// Close ends the thread. The kernel frees the namespace once no socket or process is in it.
func (n *Namespace) Close() (err error) {
	n.once.Do(func() {
		close(n.closed)
		if n.netlink != nil {
			n.netlink.Close()
		}
		if n.handle.IsOpen() {
			err = n.handle.Close()
		}
	})
	return err
}
