//go:build linux

package rig

import (
	"errors"
	"iter"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/tap"
)

// The taps' queues are looked at seldom until they are seen to fill, and then often.
const (
	quietTapCheck = 50 * time.Millisecond
	busyTapCheck  = 5 * time.Millisecond
)

// tapping spools what both taps see of one request or load. It reads them
// meanwhile only if they fill, so a small request is left alone.
type tapping struct {
	client, server *tap.Tap
	err            error
	done           chan struct{}
	running        sync.WaitGroup
}

// startTapping discards the last request's packets. The port is as tap.NewSpool takes it.
func (r *Rig) startTapping(port uint16) *tapping {
	t := &tapping{client: r.clientTap, server: r.serverTap, done: make(chan struct{})}
	t.err = errors.Join(t.client.Record(tap.NewSpool(r.dir, port)), t.server.Record(tap.NewSpool(r.dir, port)))
	// A stack's own small response fits a tap's queue a thousand times over.
	if s := &r.setup; port == 0 && t.client.Roomy && s.ClientCommand == nil && s.ServerCommand == nil && s.Endpoint.Response <= 100e3 {
		return t
	}
	t.running.Go(func() {
		var hurried bool
		for pause := quietTapCheck; t.err == nil; {
			select {
			case <-t.done:
				return
			case <-time.After(pause):
			}
			client, clientErr := t.client.Relieve()
			server, serverErr := t.server.Relieve()
			if t.err = errors.Join(clientErr, serverErr); !client && !server {
				pause = min(2*pause, quietTapCheck)
			} else if pause = busyTapCheck; !hurried {
				hurried = true
				defer hurry()()
			}
		}
	})
	return t
}

// hurry gives the calling goroutine a larger share of the CPU, where that is
// allowed, so that the many clients of a load do not crowd it out.
func hurry() (undo func()) {
	const urgent, niceZero = -15, 20 // getpriority(2) counts down from 20
	runtime.LockOSThread()
	before, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	hurried := err == nil && unix.Setpriority(unix.PRIO_PROCESS, 0, urgent) == nil
	return func() {
		if hurried {
			_ = unix.Setpriority(unix.PRIO_PROCESS, 0, niceZero-before) // stepping back is always allowed
		}
		runtime.UnlockOSThread()
	}
}

// stop ends the reading in the background.
func (t *tapping) stop() error {
	close(t.done)
	t.running.Wait()
	return t.err
}

// drain comes after stop. It spools the rest, and counts what the taps missed.
func (t *tapping) drain() (missed int, err error) {
	client, clientErr := t.client.Drain()
	server, serverErr := t.server.Drain()
	return client + server, errors.Join(clientErr, serverErr)
}

func (t *tapping) packets(stream uint16) (client, server iter.Seq[capture.Packet]) {
	return t.client.Spool().Packets(stream), t.server.Spool().Packets(stream)
}

// spoolErr says whether the packets that were handed out so far were whole.
func (t *tapping) spoolErr() error {
	return errors.Join(t.client.Spool().Err(), t.server.Spool().Err())
}
