package lab

import (
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/lab/internal/model"
	"github.com/pqlab/pqlab/lab/internal/namespace"
	"github.com/pqlab/pqlab/lab/internal/netem"
)

// CheckPrivilege reports whether this process may build labs.
func CheckPrivilege() error {
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return fmt.Errorf("read this process's capabilities: %w", err)
	}
	const needed = 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_NET_ADMIN | 1<<unix.CAP_NET_RAW
	switch {
	case sets[0].Effective&needed == needed:
		return nil
	case unix.Geteuid() == 0:
		return errors.New("making network namespaces needs CAP_SYS_ADMIN, CAP_NET_ADMIN and CAP_NET_RAW, which root lacks here: " +
			"start the container with --privileged, or use sudo outside it")
	}
	return errors.New("making network namespaces needs root: run the same command with sudo")
}

// HasNetem reports whether the kernel has netem. An error means that it could
// not find out, as without root. It asks the kernel once.
var HasNetem = sync.OnceValues(func() (bool, error) {
	if err := CheckPrivilege(); err != nil {
		return false, err
	}
	scratch, err := namespace.New()
	if err != nil {
		return false, err
	}
	err = scratch.Do(func() error {
		const loopbackIndex = 1
		qdisc, err := netem.Attach(loopbackIndex, model.Impairment{})
		if err != nil {
			return err
		}
		return qdisc.Close()
	})
	if errors.Is(err, netem.ErrAbsent) {
		return false, scratch.Close()
	}
	return err == nil, errors.Join(err, scratch.Close())
})
