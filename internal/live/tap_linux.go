package live

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/slowfd"
	"github.com/pqlab/pqlab/internal/wire"
)

// tapQueue bounds what the kernel holds for a tap between two drains. It is a
// limit, not an allocation.
const tapQueue = 64 << 20

// Tap records every frame that crosses one Ethernet interface. The kernel
// stamps and queues them, and nothing reads until Drain, so a tap takes no CPU
// from the request that it watches.
type Tap struct {
	fd       int
	maxFrame int
	arena    []byte
	packets  []capture.Packet
}

// OpenTap starts a tap on an interface in the calling thread's namespace.
func OpenTap(name string) (*Tap, error) {
	device, err := net.InterfaceByName(name)
	if err != nil {
		return nil, fmt.Errorf("tap %s: %w", name, err)
	}
	// Protocol 0 receives nothing until the socket is set up and bound.
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("tap %s: %w", name, err)
	}
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, tapQueue) != nil {
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, tapQueue)
	}
	allProtocols := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	err = errors.Join(err,
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: allProtocols, Ifindex: device.Index}))
	if err != nil {
		return nil, fmt.Errorf("tap %s: %w", name, errors.Join(err, unix.Close(fd)))
	}
	const ethernetHeader = 14
	return &Tap{fd: fd, maxFrame: device.MTU + ethernetHeader}, nil
}

// Drain returns the frames seen since the last call, which stay valid until
// the next, and how many more the tap missed for want of room.
func (t *Tap) Drain() (packets []capture.Packet, missed int, err error) {
	t.packets, t.arena = t.packets[:0], t.arena[:0]
	for more := true; more; {
		if more, err = t.receive(); err != nil {
			return nil, 0, fmt.Errorf("read tap: %w", err)
		}
	}
	stats, err := unix.GetsockoptTpacketStats(t.fd, unix.SOL_PACKET, unix.PACKET_STATISTICS)
	if err != nil {
		return nil, 0, fmt.Errorf("read tap's counters: %w", err)
	}
	return t.packets, int(stats.Drops), nil
}

// receive reads up to one batch of frames, and reports whether more may wait.
func (t *Tap) receive() (more bool, err error) {
	const batch = 16
	type stamp struct {
		header unix.Cmsghdr
		time   unix.Timespec
	}
	var (
		headers [batch]struct {
			message unix.Msghdr
			length  uint32
		}
		vectors [batch]unix.Iovec
		stamps  [batch]stamp
	)
	if room := batch * t.maxFrame; cap(t.arena)-len(t.arena) < room {
		t.arena = make([]byte, 0, 2*room) // frames already returned keep the old arena
	}
	free := t.arena[len(t.arena):cap(t.arena)]
	for i := range headers {
		vectors[i].Base = &free[i*t.maxFrame]
		vectors[i].SetLen(t.maxFrame)
		headers[i].message = unix.Msghdr{Iov: &vectors[i], Iovlen: 1, Control: (*byte)(unsafe.Pointer(&stamps[i]))}
		headers[i].message.SetControllen(int(unsafe.Sizeof(stamp{})))
	}
	count, _, errno := unix.Syscall6(unix.SYS_RECVMMSG, uintptr(t.fd), uintptr(unsafe.Pointer(&headers)), batch, unix.MSG_TRUNC, 0, 0)
	switch errno {
	case 0:
	case unix.EAGAIN, unix.EINTR:
		return errno == unix.EINTR, nil
	default:
		return false, errno
	}
	for i := range int(count) {
		length, start := int(headers[i].length), len(t.arena)
		t.arena = append(t.arena, free[i*t.maxFrame:][:min(length, t.maxFrame)]...)
		t.packets = append(t.packets, capture.Packet{
			Time: time.Unix(stamps[i].time.Unix()), Link: wire.LinkEthernet, Data: t.arena[start:], Length: length,
		})
	}
	return count == batch, nil
}

// Close ends the tap.
func (t *Tap) Close() error { return slowfd.Close(t.fd) }
