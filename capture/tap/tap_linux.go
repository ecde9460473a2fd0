package tap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/internal/wire"
	"github.com/pqlab/pqlab/internal/slowfd"
)

// tapQueue bounds what the kernel holds for a tap that is not being read. It is a
// limit, not an allocation. The kernel doubles it, and the largest response then fits whole.
const tapQueue = 128 << 20

// Tap records every frame that crosses one Ethernet interface. The kernel
// stamps and queues them, and nothing reads a small request's until it is over,
// so a tap takes no CPU from the request that it watches.
type Tap struct {
	// Roomy is false where only root could have given it a queue of full size.
	Roomy    bool
	fd       int
	maxFrame int
	// frames is room for one batch, and spool holds what has been read.
	frames []byte
	spool  *Spool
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
	roomy := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, tapQueue) == nil
	if !roomy {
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
	maxFrame := device.MTU + ethernetHeader
	return &Tap{Roomy: roomy, fd: fd, maxFrame: maxFrame, frames: make([]byte, batch*maxFrame)}, nil
}

// Record has the tap fill a spool from now on, and closes the one that it had.
func (t *Tap) Record(spool *Spool) (err error) {
	if t.spool != nil {
		if err = t.spool.Close(); spool != nil {
			spool.inherit(t.spool)
		}
	}
	t.spool = spool
	return err
}

// Spool is the one that Record last gave, or nil.
func (t *Tap) Spool() *Spool { return t.spool }

// Relieve reads from the kernel's queue if much waits there, and reports whether it did.
func (t *Tap) Relieve() (bool, error) {
	var memory struct{ queued, limit uint32 } // how SO_MEMINFO begins
	size := uint32(unsafe.Sizeof(memory))
	if _, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(t.fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
		uintptr(unsafe.Pointer(&memory)), uintptr(unsafe.Pointer(&size)), 0); errno != 0 {
		return false, fmt.Errorf("read tap's queue: %w", errno)
	}
	// Without root, the limit may be far below what was asked for.
	if memory.queued < min(spoolMemory, memory.limit/4) {
		return false, nil
	}
	// A flood on one tap must not keep its reader from the other.
	const mostBatches = 1024
	return true, t.read(mostBatches)
}

// Drain spools all that waits, and returns how many frames the tap has missed
// for want of room since the last call.
func (t *Tap) Drain() (missed int, err error) {
	if err := t.read(math.MaxInt); err != nil {
		return 0, err
	}
	stats, err := unix.GetsockoptTpacketStats(t.fd, unix.SOL_PACKET, unix.PACKET_STATISTICS)
	if err != nil {
		return 0, fmt.Errorf("read tap's counters: %w", err)
	}
	return int(stats.Drops), nil
}

func (t *Tap) read(batches int) (err error) {
	for more := true; more && batches > 0; batches-- {
		if more, err = t.receive(); err != nil {
			return fmt.Errorf("read tap: %w", err)
		}
	}
	return t.spool.Err()
}

const batch = 16

// receive reads up to one batch of frames, and reports whether more may wait.
func (t *Tap) receive() (more bool, err error) {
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
	for i := range headers {
		vectors[i].Base = &t.frames[i*t.maxFrame]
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
		length := int(headers[i].length)
		t.spool.Add(capture.Packet{
			Time: time.Unix(stamps[i].time.Unix()), Link: wire.LinkEthernet, Data: t.frames[i*t.maxFrame:][:min(length, t.maxFrame)], Length: length,
		})
	}
	return count == batch, nil
}

// Close ends the tap.
func (t *Tap) Close() error { return errors.Join(t.Record(nil), slowfd.Close(t.fd)) }
