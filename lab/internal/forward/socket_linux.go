package forward

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Socket opens a packet socket on an interface of the calling thread's namespace.
func Socket(interfaceIndex int) (int, error) {
	// With protocol 0 it receives nothing until it is bound.
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1, fmt.Errorf("open a packet socket: %w", err)
	}
	const bufferBytes = 8 << 20
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, bufferBytes) != nil {
		// A user namespace may not exceed rmem_max. What does not fit is counted as missed.
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, bufferBytes)
	}
	everyProtocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	err = errors.Join(err,
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: everyProtocol, Ifindex: interfaceIndex}))
	if err != nil {
		return -1, errors.Join(fmt.Errorf("set up a packet socket: %w", err), unix.Close(fd))
	}
	return fd, nil
}

// takeSocketDrops reads and resets the count of frames that found a socket's buffer full.
func takeSocketDrops(sockets [2]int) (int, error) {
	drops := 0
	for _, fd := range sockets {
		stats, err := unix.GetsockoptTpacketStats(fd, unix.SOL_PACKET, unix.PACKET_STATISTICS)
		if err != nil {
			return 0, fmt.Errorf("read a packet socket's counters: %w", err)
		}
		drops += int(stats.Drops)
	}
	return drops, nil
}

const (
	batchSize = 16
	maxFrame  = 14 + 65535
)

// batch receives several frames and their arrival stamps in one system call.
type batch struct {
	messages [batchSize]struct { // struct mmsghdr
		header unix.Msghdr
		length uint32
	}
	vectors [batchSize]unix.Iovec
	stamps  [batchSize]struct {
		header unix.Cmsghdr
		time   unix.Timespec
	}
	frames [batchSize][maxFrame]byte
}

func newBatch() *batch {
	b := new(batch)
	for i := range b.messages {
		b.vectors[i].Base = &b.frames[i][0]
		b.vectors[i].SetLen(maxFrame)
		header := &b.messages[i].header
		header.Iov, header.Iovlen = &b.vectors[i], 1
		header.Control = (*byte)(unsafe.Pointer(&b.stamps[i]))
	}
	return b
}

func (b *batch) receive(fd int) (int, unix.Errno) {
	for i := range b.messages {
		b.messages[i].header.SetControllen(int(unsafe.Sizeof(b.stamps[i])))
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVMMSG, uintptr(fd), uintptr(unsafe.Pointer(&b.messages)), batchSize, 0, 0, 0)
	return int(n), errno
}

// frame returns a received frame and its arrival in Unix nanoseconds.
func (b *batch) frame(i int) ([]byte, int64) {
	return b.frames[i][:b.messages[i].length], b.stamps[i].time.Nano()
}

func rawWrite(fd int, data []byte) unix.Errno {
	_, _, errno := unix.RawSyscall(unix.SYS_WRITE, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
	return errno
}
