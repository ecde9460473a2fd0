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
type Library interface {
	// Handshake starts TLS on a connected socket, and writes its secrets to keyLog.
	// It returns a Conn to be closed even with an error.
	Handshake(socket *Socket, keyLog io.Writer) (Conn, error)
}

// Conn is a TLS connection. Close says goodbye and leaves the socket open.
type Conn interface{ io.ReadWriteCloser }

// Serve is the worker: it takes sessions until its standard input closes.
func Serve(library Library, server netip.AddrPort) error {
	// A thread back from a blocking call must never wait for the Go scheduler.
	runtime.GOMAXPROCS(8)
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
			if err := serveSession(session, library, server); !errors.Is(err, io.EOF) && !errors.Is(err, unix.EPIPE) {
				fmt.Fprintln(os.Stderr, err)
			}
			_ = unix.Close(session) // the lane sees the end either way
		}()
	}
}

func serveSession(session int, library Library, server netip.AddrPort) error {
	buffer := make([]byte, 16<<10)
	var answer any = greeting{Thread: unix.Gettid()}
	for {
		message, err := json.Marshal(answer)
		if err == nil {
			err = unix.Sendmsg(session, message, nil, nil, unix.MSG_NOSIGNAL)
		}
		if err != nil {
			return err
		}
		var request Request
		fd, err := receive(session, buffer, &request)
		if err != nil {
			return err
		}
		answer = exchange(library, &Socket{FD: fd, session: session, deadline: request.Deadline}, server, request, buffer)
	}
}

// exchange makes one request as openssl s_client would.
func exchange(library Library, socket *Socket, server netip.AddrPort, request Request, buffer []byte) (reply Reply) {
	keyLog := &appender{&reply.KeyLog}
	err := socket.connect(server)
	if err == nil {
		var conn Conn
		if conn, err = library.Handshake(socket, keyLog); err == nil {
			err = fetch(conn, request.Payload, buffer, &reply)
		}
		_ = conn.Close() // the server may have closed first, which fails nothing
		if err == nil {
			socket.linger(buffer)
		}
	}
	_ = unix.Close(socket.FD)
	if reply.Ended = Now(); err != nil {
		reply.Failure = err.Error()
	}
	reply.TimedOut = reply.Ended >= request.Deadline
	return reply
}

func fetch(conn Conn, payload, buffer []byte, reply *Reply) error {
	if _, err := conn.Write(payload); err != nil {
		return err
	}
	for {
		count, err := conn.Read(buffer)
		if count > 0 && reply.FirstByte == 0 {
			reply.FirstByte, reply.Start = Now(), append(reply.Start, buffer[:min(count, 16)]...)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

type appender struct{ to *[]byte }

func (a *appender) Write(data []byte) (int, error) {
	*a.to = append(*a.to, data...)
	return len(data), nil
}
