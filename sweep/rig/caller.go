//go:build linux

package rig

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/lab/endpoint/persistent"
	"github.com/pqlab/pqlab/lab/stack"
)

// caller makes one request at a time. A rig has one, and more under load.
type caller struct {
	// A persistent client has a session, and a spawned one has spools.
	session        *persistent.Session
	meter          *meter
	keyLog, errors *spool
	// own is set, alone, for a user's command.
	own *ownCommand
}

// order is what sets one request apart from another.
type order struct {
	session string
	// port is the client's, or 0 for any.
	port uint16
}

func (r *Rig) newCaller(ctx context.Context) (c *caller, err error) {
	c = new(caller)
	if r.setup.ClientCommand != nil {
		c.own, err = r.newOwnCommand(r.setup.ClientCommand, r.setup.ClientStack)
		return c, err
	}
	if r.setup.Persistent == nil {
		dir, err := os.MkdirTemp(r.dir, "client-")
		if err == nil {
			c.keyLog, err = newSpool(filepath.Join(dir, "keys.log"))
		}
		if err == nil {
			c.errors, err = newSpool(filepath.Join(dir, "client.err"))
		}
		if err == nil {
			err = errors.Join(r.Account.Lend(dir), r.Account.LendToWrite(c.keyLog.Name()))
		}
		if err != nil {
			return nil, errors.Join(err, c.close())
		}
		return c, nil
	}
	if c.session, err = r.setup.Persistent.Open(ctx, r.Account, r.ClientCommand.Argv, r.ClientCommand.Env); err != nil {
		return nil, err
	}
	thread := tasks{c.session.Process, c.session.Thread}
	if r.setup.Isolate {
		tasks{process: c.session.Process}.prefer(talkingPriority)
	}
	if err := pin(c.session.Thread, r.setup.ClientCPUs); err != nil {
		return nil, errors.Join(err, c.close())
	}
	c.meter = thread.meter()
	c.meter.lap()
	return c, nil
}

func (c *caller) close() (err error) {
	if c == nil {
		return nil
	}
	if c.meter.close(); c.session != nil {
		err = c.session.Close()
	}
	return errors.Join(err, c.keyLog.close(), c.errors.close(), c.own.close())
}

func (r *Rig) call(ctx context.Context, c *caller, o order) (a attempt, err error) {
	switch {
	case c.own != nil:
		a, err = r.runOwnClient(ctx, c.own)
	case c.session == nil:
		a, err = r.spawnClient(ctx, c, o)
	default:
		a, err = r.dispatch(ctx, c, o)
	}
	a.session = o.session
	return a, err
}

// spawnedCommand is the command line of one request's client process.
func (r *Rig) spawnedCommand(c *caller, o order) (stack.Command, error) {
	endpoint := r.endpoint
	if endpoint.KeyLog = c.keyLog.Name(); o.port != 0 {
		endpoint.Bind = netip.AddrPortFrom(r.lab.Client.Addr, o.port)
	}
	return r.setup.ClientStack.Client(endpoint)
}

// dispatch makes a request through the persistent client.
func (r *Rig) dispatch(ctx context.Context, c *caller, o order) (a attempt, err error) {
	socket := -1
	if o.session != stack.KeptAlive {
		if socket, err = r.clientSocket(o.port); err != nil {
			return a, err
		}
	}
	sent, now := time.Now(), persistent.Now()
	reply, err := c.session.Do(ctx, socket, persistent.Request{
		Payload: []byte(r.httpRequest), Deadline: now + r.setup.Timeout,
		Resume: o.session == stack.Resumed || o.session == stack.ZeroRTT, Early: o.session == stack.ZeroRTT, KeepOpen: r.endpoint.Session == stack.KeptAlive,
	})
	if err != nil {
		return a, err
	}
	a.client, a.keyLog, a.errors = c.meter.lap(), reply.KeyLog, []byte(reply.Failure)
	// The clock starts in the worker, where the guard can see what holds it up.
	a.launched, a.answered, a.ended = sent.Add(reply.Began-now), sent.Add(reply.Answered-now), sent.Add(reply.Ended-now)
	if reply.FirstByte != 0 {
		a.firstByte = sent.Add(reply.FirstByte - now)
	}
	r.judge(&a, reply.TimedOut, reply.Failure, reply.Response)
	return a, nil
}

func (r *Rig) clientSocket(port uint16) (socket int, err error) {
	family, address := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: int(port)})
	if r.lab.Client.Addr.Is4() {
		family, address = unix.AF_INET, &unix.SockaddrInet4{Port: int(port)}
	}
	err = r.lab.Client.Do(func() (err error) {
		socket, err = unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		return err
	})
	if err == nil && port != 0 {
		if err = unix.Bind(socket, address); err != nil {
			err = errors.Join(err, unix.Close(socket))
		}
	}
	return socket, os.NewSyscallError("open a client socket", err)
}
