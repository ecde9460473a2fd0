package lab

import (
	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/lab/internal/forward"
	"github.com/pqlab/pqlab/lab/internal/model"
	"github.com/pqlab/pqlab/lab/internal/namespace"
)

type builtinLink struct{ worker *forward.Link }

// startBuiltin hands the path's two ports to the worker.
func (l *Lab) startBuiltin(config Config, facingClient, facingServer *namespace.Port) error {
	var sockets [2]int
	for i, port := range []*namespace.Port{facingClient, facingServer} {
		err := port.In.Do(func() (err error) {
			sockets[i], err = forward.Socket(port.Index)
			return err
		})
		if err != nil {
			return err
		}
		defer unix.Close(sockets[i]) //nolint:errcheck // the worker has its own copy
	}
	worker, err := forward.Open(sockets[0], sockets[1], model.Path{
		Impairments: config.impairments(), MTU: config.PathMTU, NoICMP: config.NoICMP, ClampMSS: config.ClampMSS, Middlebox: config.Middlebox,
	})
	if err != nil {
		return err
	}
	l.link = builtinLink{worker}
	l.onClose(worker.Close)
	return nil
}

func (b builtinLink) begin(trial Trial) error { return b.worker.Begin(trial) }

func (b builtinLink) end() (LinkLog, error) {
	report, err := b.worker.End()
	if err != nil {
		return LinkLog{}, err
	}
	log := LinkLog{
		Packets: report.Log.Packets, Lost: report.Log.Lost, Overflowed: report.Log.Overflowed,
		Blocked: report.Log.Blocked, Lateness: report.Log.Lateness, Missed: report.Missed + report.Log.Missed,
	}
	for _, d := range report.Log.Drops {
		log.Drops = append(log.Drops, Drop{
			Time: report.Origin.Add(d.At), ToServer: d.Name.ToServer, ClientPort: d.ClientPort,
			Packet: d.Name.String(), Offset: d.Offset, Length: d.Length, Reason: d.Reason,
		})
	}
	return log, nil
}
