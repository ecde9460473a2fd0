//go:build linux

package rig

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/persistent"
)

func (r *Rig) openSession(ctx context.Context) (err error) {
	if r.session, err = r.setup.Persistent.Open(ctx, r.ClientCommand.Argv, r.ClientCommand.Env); err != nil {
		return err
	}
	thread := tasks{r.session.Process, r.session.Thread}
	if r.setup.Isolate {
		tasks{process: r.session.Process}.prefer(talkingPriority)
	}
	r.sessionMeter = thread.meter()
	r.sessionMeter.lap()
	return nil
}

// dispatch makes a request through the persistent client.
func (r *Rig) dispatch(ctx context.Context) (a attempt, err error) {
	var socket int
	err = r.lab.Client.Do(func() (err error) {
		socket, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		return os.NewSyscallError("open a client socket", err)
	})
	if err != nil {
		return a, err
	}
	a.launched = time.Now()
	now := persistent.Now()
	reply, err := r.session.Do(ctx, socket, persistent.Request{Payload: []byte(httpRequest), Deadline: now + r.setup.Timeout})
	if err != nil {
		return a, err
	}
	a.client, a.keyLog, a.errors = r.sessionMeter.lap(), reply.KeyLog, []byte(reply.Failure)
	a.ended = a.launched.Add(reply.Ended - now)
	if reply.FirstByte != 0 {
		a.firstByte = a.launched.Add(reply.FirstByte - now)
	}
	a.judge(reply.TimedOut, reply.Failure, reply.Start)
	return a, nil
}
