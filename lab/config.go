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
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/pqlab/pqlab/lab/internal/model"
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
	IPv6       bool   // in place of IPv4

	PathMTU    int    // of a hop between the hosts; 0, or MTU and above, is no limit
	NoICMP     bool   // that hop discards what is too big without telling the sender
	ClampMSS   bool   // SYNs and SYN-ACKs arrive with an MSS that fits the path MTU
	MTUProbing bool   // tcp_mtu_probing=1 on both hosts
	Middlebox  string // "drop" or "reset" breaks a connection whose first ClientHello spans segments

	ToServer, ToClient Impairment
}

// Impairment is what the link does to packets in one direction.
type Impairment = model.Impairment

const (
	defaultMTU     = 1500
	minMTU, maxMTU = 576, 65535
	minIPv6MTU     = 1280
)

// Validate reports the first setting that no lab could have. It needs no privilege.
func (c Config) Validate() error {
	switch {
	case c.Link != Builtin && c.Link != Netem:
		return fmt.Errorf("unknown link %q: use %s or %s", c.Link, Builtin, Netem)
	case c.Layout != "" && c.Layout != Routed && c.Layout != Direct:
		return fmt.Errorf("unknown layout %q: use %s or %s", c.Layout, Routed, Direct)
	case c.Layout == Direct && c.Link != Netem:
		return errors.New("the direct layout needs the netem link: use link netem or layout routed")
	case c.MTU != 0 && (c.MTU < minMTU || c.MTU > maxMTU):
		return fmt.Errorf("MTU %d is out of range: use %d to %d", c.MTU, minMTU, maxMTU)
	case c.PathMTU != 0 && (c.PathMTU < minMTU || c.PathMTU > maxMTU):
		return fmt.Errorf("path MTU %d is out of range: use %d to %d", c.PathMTU, minMTU, maxMTU)
	case c.IPv6 && c.smallestMTU() < minIPv6MTU:
		return fmt.Errorf("IPv6 cannot cross an MTU of %d: use %d or more, or IPv4", c.smallestMTU(), minIPv6MTU)
	case c.InitCwnd < 0:
		return fmt.Errorf("initcwnd %d is negative: give a number of segments, such as 10", c.InitCwnd)
	case c.Middlebox != "" && c.Middlebox != model.MiddleboxDrop && c.Middlebox != model.MiddleboxReset:
		return fmt.Errorf("unknown middlebox %q: use drop or reset", c.Middlebox)
	case c.Layout == Direct && (c.PathMTU != 0 || c.ClampMSS || c.Middlebox != ""):
		return errors.New("the direct layout has no hop for a path MTU, MSS clamping or a middlebox: use layout routed")
	}
	if err := cmp.Or(validateImpairment(c.ToServer), validateImpairment(c.ToClient)); err != nil {
		return err
	}
	if reason := c.NeedsBuiltin(); reason != "" && c.Link == Netem {
		return fmt.Errorf("%s: use link %s", reason, Builtin)
	}
	return nil
}

// The ranges are written so that NaN fails.
func validateImpairment(i Impairment) error {
	const maxBurst, minRate, maxRate, maxQueue = 1000, 1e3, 1e11, 10000
	switch {
	case i.Delay < 0 || i.Delay > time.Hour:
		return fmt.Errorf("delay %v is out of range: use 0 to 1h", i.Delay)
	case !(i.Loss >= 0 && i.Loss <= 1):
		return fmt.Errorf("loss %v is out of range: use a fraction from 0 to 1", i.Loss)
	case i.Jitter < 0 || i.Jitter > i.Delay:
		return fmt.Errorf("jitter %v is out of range: use 0 to the one-way delay, here %v", i.Jitter, i.Delay)
	case !(i.Reorder >= 0 && i.Reorder <= 1):
		return fmt.Errorf("reorder %v is out of range: use a fraction from 0 to 1", i.Reorder)
	case i.Reorder > 0 && i.Delay == 0:
		return errors.New("a reordered packet skips the delay, and there is none: give a delay, or no reordering")
	case i.Burst != 0 && !(i.Burst >= 1 && i.Burst <= maxBurst):
		return fmt.Errorf("burst %v is out of range: use a mean run of 1 to %d losses", i.Burst, maxBurst)
	case i.Burst > 1 && i.Loss > i.Burst/(i.Burst+1):
		return fmt.Errorf("bursts of %v cannot lose more than %.3g%% of the packets: use less loss or longer bursts", i.Burst, 100*i.Burst/(i.Burst+1))
	case i.Rate != 0 && !(i.Rate >= minRate && i.Rate <= maxRate):
		return fmt.Errorf("rate %v bit/s is out of range: use 1 kbit/s to 100 Gbit/s", i.Rate)
	case i.Queue < 0 || i.Queue > maxQueue:
		return fmt.Errorf("queue %d is out of range: use 1 to %d packets", i.Queue, maxQueue)
	}
	return nil
}

// NeedsBuiltin says why netem cannot make this path, or returns "" if it can.
func (c Config) NeedsBuiltin() (reason string) {
	if c.Middlebox != "" {
		return "netem cannot read a ClientHello, as a middlebox must"
	}
	for _, i := range []Impairment{c.ToServer, c.ToClient} {
		switch {
		case i.Burst > 1 && i.Loss > 0:
			return "pqlab cannot set netem's model of burst loss"
		case i.Reorder > 0 && i.Rate > 0:
			return "netem would let reordered packets exceed the rate"
		case i.Jitter > 2*time.Second:
			return "netem cannot add more than 2s of jitter"
		}
	}
	return ""
}

// smallestMTU is the largest packet that gets from host to host.
func (c Config) smallestMTU() int { return min(cmp.Or(c.MTU, defaultMTU), cmp.Or(c.PathMTU, maxMTU)) }
