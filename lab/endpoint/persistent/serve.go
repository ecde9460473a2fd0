//go:build linux

package persistent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Library is a TLS implementation, configured and ready to connect.
type Library interface{ NewClient() Client }

// Client makes one session's connections, one at a time, and holds the latest
// ticket that any of them was given.
type Client interface {
	// Handshake starts TLS on a connected socket, and writes its secrets to keyLog.
	// It returns a Conn to be closed even with an error, and whether the server
	// took the request's payload as early data.
	Handshake(socket *Socket, request Request, keyLog io.Writer) (conn Conn, delivered bool, err error)
	// Close drops the ticket.
	Close()
}

// rester is a Client with work to do between requests. A kept socket's Await fails when the next one comes.
type rester interface{ Rest() }

// Conn is a TLS connection. Close says goodbye and leaves the socket open.
type Conn interface{ io.ReadWriteCloser }

// Serve is the worker: it takes sessions until its standard input closes.
func Serve(library Library, server netip.AddrPort) error {
	// A thread back from a blocking call must never wait for the Go scheduler.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(max(8, 2*runtime.NumCPU()))
	}
	buffer := make([]byte, maxMessage)
	for {
		session, err := receive(unix.Stdin, buffer, new(struct{}))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		go func() {
			// Never unlocked, so the thread ends with its session.
			runtime.LockOSThread()
			if err := serveSession(session, library.NewClient(), server); !errors.Is(err, io.EOF) && !errors.Is(err, unix.EPIPE) {
				fmt.Fprintln(os.Stderr, err)
			}
			_ = unix.Close(session) // the lane sees the end either way
		}()
	}
}

func serveSession(session int, client Client, server netip.AddrPort) error {
	defer client.Close()
	c := &caller{client: client, server: server, session: session, buffer: make([]byte, 16<<10)}
	defer c.hangUp(false)
	var answer any = greeting{Thread: unix.Gettid()}
	for {
		message, err := json.Marshal(answer)
		if err == nil {
			err = unix.Sendmsg(session, message, nil, nil, unix.MSG_NOSIGNAL)
		}
		if err != nil {
			return err
		}
		if resting, ok := client.(rester); ok {
			if c.socket != nil {
				c.socket.deadline = never
			}
			resting.Rest()
		}
		var request Request
		fd, err := receive(session, c.buffer, &request)
		if err != nil {
			return err
		}
		answer = c.exchange(fd, request)
	}
}
