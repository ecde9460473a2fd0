// Package netem drives the kernel's network emulator on one interface.
package netem

import (
	"errors"
	"fmt"
	"math"

	"github.com/florianl/go-tc"
	"github.com/florianl/go-tc/core"
	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/lab/internal/model"
)

// ErrAbsent means that the kernel was built without netem.
var ErrAbsent = errors.New("this kernel has no netem; use the builtin link, or install the sch_netem module")

// Qdisc is netem on an interface's egress.
type Qdisc struct {
	socket     *tc.Tc
	index      uint32
	impairment model.Impairment
}

// Counters count from Attach, and wrap.
type Counters struct{ Offered, Dropped uint32 }

// Attach puts netem on an interface of the calling thread's namespace. Its
// methods may then be called from any thread.
func Attach(interfaceIndex int, impairment model.Impairment) (*Qdisc, error) {
	socket, err := tc.Open(&tc.Config{})
	if err != nil {
		return nil, fmt.Errorf("open traffic control: %w", err)
	}
	q := &Qdisc{socket: socket, index: uint32(interfaceIndex), impairment: impairment}
	if err := socket.Qdisc().Add(q.object(0)); err != nil {
		if errors.Is(err, unix.ENOENT) {
			return nil, errors.Join(ErrAbsent, q.Close())
		}
		return nil, errors.Join(fmt.Errorf("add netem: %w", err), q.Close())
	}
	return q, nil
}

func (q *Qdisc) object(seed uint64) *tc.Object {
	delay := q.impairment.Delay.Nanoseconds()
	return &tc.Object{
		Msg: tc.Msg{Family: unix.AF_UNSPEC, Ifindex: q.index, Handle: core.BuildHandle(1, 0), Parent: tc.HandleRoot},
		Attribute: tc.Attribute{Kind: "netem", Netem: &tc.Netem{
			// The limit counts packets being delayed, so the usual 1000 would turn delay into loss.
			Qopt:      tc.NetemQopt{Limit: model.QueueLimit, Loss: uint32(math.Round(q.impairment.Loss * math.MaxUint32))},
			Latency64: &delay,
			PrngSeed:  &seed,
		}},
	}
}

// Seed restarts the loss stream; older kernels ignore it. The qdisc is changed
// in place, because deleting it would discard the packets in flight.
func (q *Qdisc) Seed(seed uint64) error {
	if err := q.socket.Qdisc().Replace(q.object(seed)); err != nil {
		return fmt.Errorf("seed netem: %w", err)
	}
	return nil
}

// Counters reads the qdisc's counters.
func (q *Qdisc) Counters() (Counters, error) {
	qdiscs, err := q.socket.Qdisc().Get()
	if err != nil {
		return Counters{}, fmt.Errorf("read netem's counters: %w", err)
	}
	for _, found := range qdiscs {
		// go-tc misparses Stats2.
		if s := found.Stats; found.Ifindex == q.index && found.Kind == "netem" && s != nil {
			return Counters{Offered: s.Packets + s.Qlen + s.Drops, Dropped: s.Drops}, nil
		}
	}
	return Counters{}, errors.New("netem is no longer on the lab's interface")
}

// Close releases the socket. The qdisc goes with its namespace.
func (q *Qdisc) Close() error { return q.socket.Close() }
