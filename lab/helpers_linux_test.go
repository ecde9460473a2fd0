package lab

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/pqlab/pqlab/internal/need"
)

// patience is far beyond any wait that a passing test makes.
const patience = 30 * time.Second

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, config Config) *Lab {
	t.Helper()
	need.Root(t)
	if config.Link == Netem {
		present, err := HasNetem()
		check(t, err)
		need.Netem(t, present)
	}
	l, err := New(config)
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()) })
	return l
}

func end(t testing.TB, l *Lab) LinkLog {
	t.Helper()
	log, err := l.End()
	check(t, err)
	if log.Missed != 0 || log.Overflowed != 0 {
		t.Fatalf("the link missed %d frames and overflowed by %d", log.Missed, log.Overflowed)
	}
	return log
}

// endOnceCounted waits for the link to count exactly so many packets. The kernel
// reads netem's counters one by one, so a packet that is just leaving can count twice.
func endOnceCounted(t testing.TB, l *Lab, packets int) (log LinkLog) {
	t.Helper()
	eventually(t, "the link counts exactly the packets sent", func() bool {
		log = end(t, l)
		return log.Packets == packets
	})
	return log
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// udpPair connects a socket on each host to the other.
func udpPair(t testing.TB, l *Lab) (client, server *net.UDPConn) {
	towards := func(from, to *Host) (conn *net.UDPConn) {
		at := func(h *Host) *net.UDPAddr { return net.UDPAddrFromAddrPort(netip.AddrPortFrom(h.Addr, 9000)) }
		check(t, from.Do(func() (err error) { conn, err = net.DialUDP("udp", at(from), at(to)); return err }))
		bounded(t, conn)
		return conn
	}
	return towards(l.Client, l.Server), towards(l.Server, l.Client)
}

func listen(t testing.TB, l *Lab) (listener net.Listener) {
	check(t, l.Server.Do(func() (err error) {
		listener, err = net.Listen("tcp", netip.AddrPortFrom(l.Server.Addr, 4433).String())
		return err
	}))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func dial(t testing.TB, l *Lab) (conn net.Conn) {
	check(t, l.Client.Do(func() (err error) {
		conn, err = net.DialTimeout("tcp", net.JoinHostPort(l.Server.Addr.String(), "4433"), patience)
		return err
	}))
	return bounded(t, conn)
}

func accept(t testing.TB, listener net.Listener) net.Conn {
	conn, err := listener.Accept()
	check(t, err)
	return bounded(t, conn)
}

func bounded(t testing.TB, conn net.Conn) net.Conn {
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func connect(t testing.TB, l *Lab, listener net.Listener) (client, server net.Conn) {
	return dial(t, l), accept(t, listener)
}

func transfer(t testing.TB, from, to net.Conn, size int) {
	t.Helper()
	written := make(chan error)
	go func() { _, err := from.Write(make([]byte, size)); written <- err }()
	_, err := io.CopyN(io.Discard, to, int64(size))
	check(t, errors.Join(err, <-written))
}

func sockets(t testing.TB, h *Host) int {
	t.Helper()
	n, err := h.TCPSockets()
	check(t, err)
	return n
}
