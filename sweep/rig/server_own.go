//go:build linux

package rig

import (
	"errors"
	"os"
	"strconv"
	"time"

	"github.com/pqlab/pqlab/lab/endpoint/command"
)

// ownServer is a user's command. Its process is the command's supervisor.
type ownServer struct{ *command.Command }

func (r *Rig) newOwnServer() (*server, error) {
	own, err := r.newCommand(r.setup.ServerCommand, r.setup.Stack, command.Place{Groups: r.endpoint.Accept})
	if err != nil {
		return nil, err
	}
	cmd, err := own.Process()
	if err != nil {
		return nil, errors.Join(err, own.Close())
	}
	cmd.Stdout = own.Errors.File
	return &server{serving: ownServer{own}, line: own.Line(), cmd: cmd, errors: own.Errors, limit: max(startLimit, r.setup.Timeout)}, nil
}

// settle lets a server that forks its workers after it listens get ready. Its
// meter reads nothing, since it would miss whatever the command forks.
func (ownServer) settle(int) *meter {
	time.Sleep(100 * time.Millisecond)
	return new(meter)
}

func (s ownServer) ending(supervisor *os.ProcessState) string {
	switch state, _ := s.Outcome(); { // without a report, the supervisor's own end tells
	case state.Status != "":
		return state.Status
	case state.Forked:
		return "it forked into the background and was ended; keep it in the foreground, as nginx's `daemon off;` does"
	}
	return supervisor.String()
}

func (ownServer) failure(state, words string) StartError {
	return StartError{Reason: state, said: words}
}

// cpu is the time that a process and its descendants have run, to a tick of 10 ms.
func (ownServer) cpu(root int) time.Duration {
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
