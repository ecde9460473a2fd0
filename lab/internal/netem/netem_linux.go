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

// netem's limit counts packets that are being delayed, so a bounded queue for
// the rate needs a second netem beneath the one that delays.
var rootHandle, rateHandle = core.BuildHandle(1, 0), core.BuildHandle(2, 0)

// Counters count from Attach, and wrap.
type Counters struct{ Offered, Lost, Overflowed uint32 }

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
	if impairment.Rate > 0 {
		limiter := &tc.Netem{Qopt: tc.NetemQopt{Limit: uint32(impairment.Backlog())}}
		setRate(limiter, uint64(math.Round(impairment.Rate/8)))
		if err := socket.Qdisc().Add(q.place(limiter, rateHandle, core.BuildHandle(1, 1))); err != nil {
			return nil, errors.Join(fmt.Errorf("limit netem's rate: %w", err), q.Close())
		}
	}
	return q, nil
}

func (q *Qdisc) object(seed uint64) *tc.Object {
	delay, jitter := q.impairment.Delay.Nanoseconds(), q.impairment.Jitter.Nanoseconds()
	settings := &tc.Netem{
		// The usual limit of 1000 would turn delay into loss.
		Qopt:      tc.NetemQopt{Limit: model.QueueLimit, Loss: chance(q.impairment.Loss)},
		Latency64: &delay,
		Jitter64:  &jitter,
		PrngSeed:  &seed,
	}
	if jitter > 0 {
		// With any rate netem keeps packets in order, and at this one they take no time.
		setRate(settings, 1<<50)
	}
	if q.impairment.Reorder > 0 {
		settings.Qopt.Gap = 1 // every packet is a candidate
		settings.Reorder = &tc.NetemReorder{Probability: chance(q.impairment.Reorder)}
	}
	return q.place(settings, rootHandle, tc.HandleRoot)
}

func (q *Qdisc) place(settings *tc.Netem, handle, parent uint32) *tc.Object {
	return &tc.Object{
		Msg:       tc.Msg{Family: unix.AF_UNSPEC, Ifindex: q.index, Handle: handle, Parent: parent},
		Attribute: tc.Attribute{Kind: "netem", Netem: settings},
	}
}

func chance(fraction float64) uint32 { return uint32(math.Round(fraction * math.MaxUint32)) }

func setRate(settings *tc.Netem, bytesPerSecond uint64) {
	settings.Rate, settings.Rate64 = &tc.NetemRate{Rate: uint32(min(bytesPerSecond, math.MaxUint32))}, &bytesPerSecond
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
	var root *tc.Stats // go-tc misparses Stats2
	var overflowed uint32
	for _, found := range qdiscs {
		switch {
		case found.Ifindex != q.index || found.Kind != "netem" || found.Stats == nil:
		case found.Handle == rootHandle:
			root = found.Stats
		case found.Handle == rateHandle:
			overflowed = found.Stats.Drops
		}
	}
	if root == nil {
		return Counters{}, errors.New("netem is no longer on the lab's interface")
	}
	// The root's counts include its child's.
	return Counters{Offered: root.Packets + root.Qlen + root.Drops, Lost: root.Drops - overflowed, Overflowed: overflowed}, nil
}

// Close releases the socket. The qdisc goes with its namespace.
func (q *Qdisc) Close() error { return q.socket.Close() }
