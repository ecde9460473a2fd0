package forward

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/worker"
	"github.com/pqlab/pqlab/lab/internal/model"
)

func init() { worker.Register(jobName, serve) }

// serve accepts links from the control socket until pqlab closes it or dies.
func serve([]string) error {
	l, err := startLoop()
	if err != nil {
		return err
	}
	var links sync.WaitGroup
	const descriptorsPerLink = 3
	rights := make([]byte, unix.CmsgSpace(4*descriptorsPerLink))
	for {
		n, rightsLength, _, _, err := unix.Recvmsg(unix.Stdin, make([]byte, 1), rights, unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return err
		}
		if n == 0 {
			// The links close their sockets side by side; exiting would close them in turn, for seconds.
			links.Wait()
			return nil
		}
		messages, err := unix.ParseSocketControlMessage(rights[:rightsLength])
		var fds []int
		if err == nil && len(messages) == 1 {
			fds, err = unix.ParseUnixRights(&messages[0])
		}
		if err != nil || len(fds) != descriptorsPerLink {
			return errors.Join(errors.New("a link's sockets did not arrive: raise the open-file limit (ulimit -n)"), err)
		}
		links.Go(func() {
			stream := os.NewFile(uintptr(fds[0]), "link")
			err := serveLink(l, stream, [2]int{model.ToServer: fds[1], model.ToClient: fds[2]})
			// Closing a packet socket waits for an RCU grace period, so it happens here, off the loop.
			err = errors.Join(err, stream.Close(), unix.Close(fds[1]), unix.Close(fds[2]))
			if err != nil {
				fmt.Fprintf(os.Stderr, "builtin link: %v\n", err)
			}
		})
	}
}

// serveLink answers one lab's requests until the lab closes.
func serveLink(l *loop, stream io.ReadWriter, inlets [2]int) error {
	encoder, decoder := gob.NewEncoder(stream), gob.NewDecoder(stream)
	var path model.Path
	if err := decoder.Decode(&path); err != nil {
		return unlessHungUp(err)
	}
	w := &wire{link: model.New(path, &l.buffers), inlets: inlets, polled: path.LeastDelay() >= leastPolledDelay}
	defer l.remove(w)
	if err := l.add(w); err != nil {
		return err
	}
	for report := (Report{}); ; {
		if err := encoder.Encode(report); err != nil {
			return unlessHungUp(err)
		}
		var r request
		if err := decoder.Decode(&r); err != nil {
			return unlessHungUp(err)
		}
		unreceived, err := takeSocketDrops(inlets)
		if err != nil {
			return err
		}
		report = Report{}
		if r.Begin != nil {
			l.do(func() { w.link.Begin(*r.Begin); l.reschedule(w); w.failures = 0 })
			continue
		}
		l.do(func() {
			report.Log = l.end(w)
			report.Missed = unreceived + w.failures
		})
		now := time.Now()
		report.Origin = now.Round(0).Add(-now.Sub(l.origin))
	}
}

func unlessHungUp(err error) error {
	for _, hangUp := range []error{io.EOF, io.ErrUnexpectedEOF, unix.EPIPE, unix.ECONNRESET} {
		if errors.Is(err, hangUp) {
			return nil
		}
	}
	return err
}
