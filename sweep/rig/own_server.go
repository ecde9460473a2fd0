//go:build linux

package rig

import (
	"context"
	"errors"
	"os"
	"strconv"
	"time"
)

// settle lets a server that forks its workers after it listens get ready.
const settle = 100 * time.Millisecond

// buildOwnServer starts a user's command as the server. It gets no meter, which
// would miss whatever the command forks.
func (r *Rig) buildOwnServer(ctx context.Context) error {
	own, err := r.newOwnCommand(r.setup.ServerCommand, r.setup.Stack)
	if err != nil {
		return err
	}
	cmd, err := own.process(own.reports)
	if err != nil {
		return errors.Join(err, own.close())
	}
	cmd.Stdout, r.ServerCommand = own.errors.File, own.command()
	s := &server{command: r.ServerCommand, cmd: cmd, errors: own.errors, own: own, meter: new(meter)}
	if err := s.start(ctx, r.lab.Server, max(startLimit, r.setup.Timeout)); err != nil {
		return err
	}
	r.server = s
	time.Sleep(settle)
	r.idleSockets, err = r.lab.Server.TCPSockets()
	return err
}

// ending words how a server that has exited did so.
func (s *server) ending() string {
	if s.own == nil {
		return s.cmd.ProcessState.String()
	}
	switch state, _ := s.own.outcome(); { // without a report, the supervisor's own end tells
	case state.Status != "":
		return state.Status
	case state.Forked:
		return "it forked into the background and was ended; keep it in the foreground, as nginx's `daemon off;` does"
	}
	return s.cmd.ProcessState.String()
}

// familyCPU is the time that a process and its descendants have run, to a tick of 10 ms.
func familyCPU(root int) time.Duration {
	const tick = 10 * time.Millisecond
	children, ticks := map[int][]int{}, map[int]int{}
	entries, _ := os.ReadDir("/proc") // a process that cannot be read is gone
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// After the name come the state, the parent and, from the twelfth, its own and its reaped children's times.
		fields := status(id)
		if len(fields) < 15 {
			continue
		}
		parent, _ := strconv.Atoi(fields[1])
		children[parent] = append(children[parent], id)
		for _, field := range fields[11:15] {
			spent, _ := strconv.Atoi(field)
			ticks[id] += spent
		}
	}
	var total time.Duration
	for family := []int{root}; len(family) > 0; family = append(family[1:], children[family[0]]...) {
		total += time.Duration(ticks[family[0]]) * tick
	}
	return total
}
