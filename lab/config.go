// Package lab builds a client and a server, each in a network namespace of its
// own, and a link between them that delays and loses packets.
//
//	client ns            path ns             server ns
//	 eth0 ----veth---- [ impairment ] ----veth---- eth0
//
// The direct layout has no path namespace: one veth pair, with netem on each
// end. Labs need Linux and root; their configuration can be checked anywhere.
package lab

import (
	"errors"
	"fmt"
	"time"
)

// The links.
const (
	Builtin = "builtin" // pqlab holds and drops the frames itself
	Netem   = "netem"   // the kernel's network emulator
)

// The layouts.
const (
	Routed = "routed" // the impairment sits between the hosts
	Direct = "direct" // netem sits on each sender
)

// Config describes a lab.
type Config struct {
	Link       string // Builtin or Netem
	Layout     string // Routed or Direct; "" is Routed
	MTU        int    // 0 is 1500
	InitCwnd   int    // in segments; 0 is 10
	Congestion string // "" is cubic

	ToServer, ToClient Impairment
}

// Impairment is what the link does to packets in one direction.
type Impairment struct {
	Delay time.Duration
	Loss  float64 // a fraction, independent for each packet
}

// Validate reports the first setting that no lab could have. It needs no privilege.
func (c Config) Validate() error {
	const minMTU, maxMTU = 576, 65535
	switch {
	case c.Link != Builtin && c.Link != Netem:
		return fmt.Errorf("unknown link %q: use %s or %s", c.Link, Builtin, Netem)
	case c.Layout != "" && c.Layout != Routed && c.Layout != Direct:
		return fmt.Errorf("unknown layout %q: use %s or %s", c.Layout, Routed, Direct)
	case c.Layout == Direct && c.Link != Netem:
		return errors.New("the direct layout needs the netem link: use link netem or layout routed")
	case c.MTU != 0 && (c.MTU < minMTU || c.MTU > maxMTU):
		return fmt.Errorf("MTU %d is out of range: use %d to %d", c.MTU, minMTU, maxMTU)
	case c.InitCwnd < 0:
		return fmt.Errorf("initcwnd %d is negative: give a number of segments, such as 10", c.InitCwnd)
	}
	for _, i := range []Impairment{c.ToServer, c.ToClient} {
		if i.Delay < 0 || i.Delay > time.Hour {
			return fmt.Errorf("delay %v is out of range: use 0 to 1h", i.Delay)
		}
		if !(i.Loss >= 0 && i.Loss <= 1) { // written so that NaN fails
			return fmt.Errorf("loss %v is out of range: use a fraction from 0 to 1", i.Loss)
		}
	}
	return nil
}
