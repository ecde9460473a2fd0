package namespace

import (
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/safchain/ethtool"
	"golang.org/x/sys/unix"
)

// offloads would let a frame cross unsegmented, merged or without its checksum.
var offloads = []string{
	"tx-checksum-ip-generic", "tx-generic-segmentation", "tx-udp-segmentation", "tx-gso-list",
	"tx-tcp-segmentation", "tx-tcp6-segmentation", "tx-tcp-ecn-segmentation", "tx-tcp-mangleid-segmentation",
	"rx-gro", "rx-lro",
}

// featureBits is the kernel's numbering of features. The library would fetch it again
// for each call, into two megabytes, which was half of a sweep's garbage.
var featureBits atomic.Pointer[map[string]uint]

func (p *Port) featureBits() (map[string]uint, error) {
	if known := featureBits.Load(); known != nil {
		return *known, nil
	}
	tool, err := ethtool.NewEthtool()
	if err != nil {
		return nil, err
	}
	defer tool.Close()
	bits, err := tool.FeatureNames(p.Name)
	if err == nil {
		featureBits.Store(&bits)
	}
	return bits, err
}

// features is struct ethtool_gfeatures or ethtool_sfeatures, whose blocks have 32 features each.
type features[Block any] struct {
	command, size uint32
	blocks        [8]Block
}

func (p *Port) disableOffloads() error {
	bits, err := p.featureBits()
	if err != nil {
		return err
	}
	size := uint32(len(bits)+31) / 32
	change := features[struct{ valid, requested uint32 }]{command: unix.ETHTOOL_SFEATURES, size: size}
	state := features[struct{ available, requested, active, fixed uint32 }]{command: unix.ETHTOOL_GFEATURES, size: size}
	for _, name := range offloads {
		if bit, known := bits[name]; known {
			change.blocks[bit/32].valid |= 1 << (bit % 32)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket) //nolint:errcheck // nothing was sent
	for _, data := range []unsafe.Pointer{unsafe.Pointer(&change), unsafe.Pointer(&state)} {
		request := struct { // struct ifreq
			name [unix.IFNAMSIZ]byte
			data unsafe.Pointer
			_    [16]byte
		}{data: data}
		copy(request.name[:], p.Name)
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); errno != 0 {
			return os.NewSyscallError("ethtool", errno)
		}
	}
	for _, name := range offloads {
		if bit, known := bits[name]; known && state.blocks[bit/32].active&(1<<(bit%32)) != 0 {
			return fmt.Errorf("%s is still on", name)
		}
	}
	return nil
}
