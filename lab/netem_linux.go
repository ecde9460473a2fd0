package lab

import (
	"errors"

	"github.com/pqlab/pqlab/lab/internal/model"
	"github.com/pqlab/pqlab/lab/internal/namespace"
	"github.com/pqlab/pqlab/lab/internal/netem"
)

// netemLink holds a qdisc for each direction.
type netemLink struct {
	qdiscs  [2]*netem.Qdisc
	atBegin [2]netem.Counters
}

// startNetem impairs the port by which each direction leaves.
func (l *Lab) startNetem(config Config, toServer, toClient *namespace.Port) error {
	link := new(netemLink)
	for d, port := range [2]*namespace.Port{model.ToServer: toServer, model.ToClient: toClient} {
		err := port.In.Do(func() (err error) {
			link.qdiscs[d], err = netem.Attach(port.Index, config.impairments()[d])
			return err
		})
		if err != nil {
			return err
		}
		l.onClose(link.qdiscs[d].Close)
	}
	l.link = link
	return nil
}

func (n *netemLink) begin(trial Trial) (err error) {
	if len(trial.Drops)+len(trial.Places) > 0 {
		return errors.New("netem cannot drop a chosen packet: use the builtin link")
	}
	for d, qdisc := range n.qdiscs {
		if err := qdisc.Seed(model.StreamSeed(trial.Seeds()[d], model.Direction(d))); err != nil {
			return err
		}
		if n.atBegin[d], err = qdisc.Counters(); err != nil {
			return err
		}
	}
	return nil
}

func (n *netemLink) end() (LinkLog, error) {
	var log LinkLog
	for d, qdisc := range n.qdiscs {
		now, err := qdisc.Counters()
		if err != nil {
			return LinkLog{}, err
		}
		log.Packets += int(now.Offered - n.atBegin[d].Offered)
		// The two qdiscs are not read at one instant, so an overflow in between can look like negative loss.
		log.Lost += max(0, int(int32(now.Lost-n.atBegin[d].Lost)))
		log.Overflowed += int(now.Overflowed - n.atBegin[d].Overflowed)
	}
	return log, nil
}
