//go:build linux

package rig

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/realtime"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
)

// persistentClient is a thread in a worker that stays alive.
type persistentClient struct {
	stackClient
	session *persistent.Session
	meter   *meter
	// whole, if set, is metered in place of the session's thread.
	whole *wholeWorker
}

// wholeWorker is a process for a client that spreads a request over its threads.
type wholeWorker struct {
	pool  persistent.Pool
	mutex sync.Mutex
	last  usage
}

// mostWholeWorkers bounds a load's memory. Further clients share the workers,
// so their CPU times are right only in sum.
const mostWholeWorkers = 64

func (w *wholeWorker) lap(process int) usage {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	earlier := w.last
	w.last = served(process)
	return w.last.since(earlier)
}

func (c *persistentClient) lap() usage {
	if c.whole != nil {
		return c.whole.lap(c.session.Process)
	}
	return c.meter.lap()
}

func (r *Rig) newPersistentClient(ctx context.Context) (client, error) {
	line, err := r.setup.ClientStack.PersistentClient(ctx, r.endpoint)
	if err != nil {
		return nil, err
	}
	c, pool := &persistentClient{stackClient: stackClient{r, line}}, r.setup.Persistent
	if line.Unshared {
		c.whole = &r.wholeWorkers[r.wholeClients%mostWholeWorkers]
		pool = &c.whole.pool
		r.wholeClients++
	} else {
		line.Env = append(slices.Clip(line.Env), persistent.QuietRuntime)
	}
	if c.session, err = pool.Open(ctx, r.Account, line.Argv, line.Env); err != nil {
		return nil, err
	}
	process, threads := c.session.Process, []int{c.session.Thread}
	if line.Unshared {
		threads = realtime.Threads(process)
	}
	r.prefer(process, realtime.Asking)
	for _, thread := range threads {
		if err := pin(thread, r.setup.ClientCPUs); err != nil {
			return nil, errors.Join(err, c.session.Close())
		}
	}
	c.meter = newMeter(process, c.session.Thread)
	c.lap()
	return c, nil
}

func (*persistentClient) prepare() error { return nil }

func (c *persistentClient) Close() error {
	c.meter.close()
	return c.session.Close()
}

func (c *persistentClient) call(ctx context.Context, o order) (a attempt, err error) {
	r, socket := c.rig, -1
	a.session = o.session
	if o.session != endpoint.KeptAlive {
		if socket, err = openSocket(r.lab.Client, r.transport.SocketType(), o.port); err != nil {
			return a, err
		}
	}
	sent, now := time.Now(), persistent.Now()
	start := now + max(o.start.Sub(sent), 0)
	reply, err := c.session.Do(ctx, socket, persistent.Request{
		Payload: []byte(r.httpRequest), Start: start, Deadline: start + r.setup.Timeout,
		Resume: o.session == endpoint.Resumed || o.session == endpoint.ZeroRTT, Early: o.session == endpoint.ZeroRTT, KeepOpen: r.endpoint.Session == endpoint.KeptAlive,
	})
	if err != nil {
		return a, err
	}
	a.client, a.keyLog, a.errors = c.lap(), reply.KeyLog, []byte(reply.Failure)
	// The clock starts in the worker, where the guard can see what holds it up.
	a.launched, a.answered, a.ended = sent.Add(reply.Began-now), sent.Add(reply.Answered-now), sent.Add(reply.Ended-now)
	if reply.FirstByte != 0 {
		a.firstByte = sent.Add(reply.FirstByte - now)
	}
	r.judge(&a, reply.TimedOut, reply.Failure, reply.Response)
	return a, nil
}

// openSocket opens an unconnected socket that does not block, bound to the port unless that is 0.
func openSocket(client *lab.Host, kind int, port uint16) (socket int, err error) {
	family, address := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: int(port)})
	if client.Addr.Is4() {
		family, address = unix.AF_INET, &unix.SockaddrInet4{Port: int(port)}
	}
	err = client.Do(func() (err error) {
		socket, err = unix.Socket(family, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		return err
	})
	if err == nil && port != 0 {
		if err = unix.Bind(socket, address); err != nil {
			err = errors.Join(err, unix.Close(socket))
		}
	}
	return socket, os.NewSyscallError("open a client socket", err)
}
