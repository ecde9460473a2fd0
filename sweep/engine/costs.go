package engine

import (
	"crypto/ecdh"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pqlab/pqlab/internal/invoker"
	"github.com/pqlab/pqlab/lab/stack"
	"github.com/pqlab/pqlab/sweep/grid"
)

// Costs says how much CPU time a request takes its client and server together.
// The zero value knows only what is typical.
type Costs struct {
	// slowness is this machine's time for some work, over that of the machine in docs/benchmarks.md, less one.
	slowness float64
	file     string

	mu sync.Mutex
	// known has each kind of request that this machine has made, in this run or before.
	known map[string]time.Duration
	// seen counts this run's.
	seen map[string]int
}

// MachineCosts times this machine for a moment, and recalls what its earlier runs measured.
func MachineCosts() *Costs {
	c := &Costs{slowness: keyExchangeTime().Seconds()/referenceKeyExchange.Seconds() - 1}
	if home, err := stack.Home(); err == nil {
		c.file = filepath.Join(home, "costs.json")
		c.known = c.stored()
	}
	return c
}

// stored is empty without the file, or with a spoilt one. Estimates then go by the machine's speed.
func (c *Costs) stored() (known map[string]time.Duration) {
	if data, _ := os.ReadFile(c.file); json.Unmarshal(data, &known) != nil {
		return nil
	}
	return known
}

const referenceKeyExchange = 50 * time.Microsecond

// keyExchangeTime is the quickest of some tries, which other work does not lengthen.
func keyExchangeTime() time.Duration {
	quickest, seed := time.Hour, make([]byte, 32)
	for range 200 {
		began := time.Now()
		_, _ = ecdh.X25519().NewPrivateKey(seed) // any 32 bytes are a key
		quickest = min(quickest, time.Since(began))
	}
	return quickest
}

func (c *Costs) scaled(typical time.Duration) time.Duration {
	return time.Duration(float64(typical) * (1 + c.slowness))
}

// Hosts may share a home, and so the file.
var hostName, _ = os.Hostname()

// kindOf is equal for requests that do the same work, whatever their network.
func kindOf(p *grid.Profile) string {
	sum := sha256.Sum256(fmt.Appendln(nil, hostName, p.Stack, p.ClientStack, p.Client, p.ClientCommandName, p.ServerCommandName, p.Transport,
		p.Group, p.Chain, p.Reissue, p.Response, p.Sessions, p.Mutual, p.HRR, p.Verify))
	return fmt.Sprintf("%x", sum[:8])
}

func (c *Costs) of(p *grid.Profile) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cost := c.known[kindOf(p)]; cost > 0 {
		return cost
	}
	return c.scaled(typicalCPU(p))
}

// typicalCPU is a request's cost on the machine in docs/benchmarks.md.
func typicalCPU(p *grid.Profile) time.Duration {
	const handshake, process, perByte = 2600 * time.Microsecond, 6200 * time.Microsecond, 6 * time.Nanosecond
	cost := handshake + time.Duration(max(p.Response, 0))*perByte
	switch persistent := p.Client == "persistent"; {
	case p.OverQUIC() && persistent:
		return cost * 3 / 2
	case p.OverQUIC():
		return cost*3/2 + 3*process // its client is pqlab itself, which is slower to start
	case persistent:
		return cost
	}
	return cost + process
}

// learn keeps a mean of about the last few hundred requests, in which what was known before counts as a few.
func (c *Costs) learn(p *grid.Profile, cpu time.Duration) {
	const before, most = 4, 256
	cost, kind := c.of(p), kindOf(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		c.known = map[string]time.Duration{}
	}
	if c.seen == nil {
		c.seen = map[string]int{}
	}
	c.seen[kind]++
	c.known[kind] = cost + (cpu-cost)/time.Duration(min(before+c.seen[kind], most))
}

// remember stores what is known, where pqlab has a folder for stacks. A few requests
// are mostly first ones, which cost more than those of a sweep.
func (c *Costs) remember() {
	const fewest, mostKinds = 20, 2000
	kept := map[string]time.Duration{}
	for kind, count := range c.seen {
		if count >= fewest {
			kept[kind] = c.known[kind]
		}
	}
	if len(kept) == 0 || c.file == "" {
		return
	}
	for kind, cost := range c.stored() {
		if kept[kind] == 0 && len(kept) < mostKinds {
			kept[kind] = cost
		}
	}
	data, _ := json.Marshal(kept)
	_ = invoker.Current().WriteFile(c.file, data) // only estimates are the worse for it
}

// shareOf is the part of the free CPU that a profile's clients and servers may use.
// Past it, their waits for one another trip the guard. That comes sooner where the transport runs in
// user space, and sooner still where they have no priority over pqlab's own work.
func shareOf(p *grid.Profile, preferred bool) float64 {
	switch {
	case !preferred || p.HasCommand():
		return 0.5
	case p.OverQUIC():
		return 0.64
	}
	return 0.7
}
