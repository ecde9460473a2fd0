//go:build linux

package rig

import (
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/capture"
)

// A client that writes its request in two parts meets Nagle's algorithm, and
// then the server's delayed ACK.
func TestASplitRequestWaitsForAnACK(t *testing.T) {
	for want, quickACK := range map[string]int{"Nagle": 1, "delayed an ACK": 0} {
		// The analyser rightly withholds this cause when a stalled machine parts a packet from its ACK.
		var waits []capture.Wait
		explains := func(wait capture.Wait) bool {
			return wait.Cause == capture.CauseDelayedACK && strings.Contains(wait.Text, want)
		}
		for tries := 0; tries < 3 && !slices.ContainsFunc(waits, explains); tries++ {
			waits = splitRequest(t, quickACK)
		}
		if !slices.ContainsFunc(waits, explains) {
			t.Errorf("no wait mentions %q: %+v", want, waits)
		}
	}
}

func splitRequest(t *testing.T, quickACK int) []capture.Wait {
	t.Helper()
	r := fullPQC(t)
	taps := r.startTapping(0)
	var listener net.Listener
	var client net.Conn
	check(t, r.lab.Server.Do(func() (err error) { listener, err = net.Listen("tcp4", ":80"); return err }))
	check(t, r.lab.Client.Do(func() (err error) { client, err = net.Dial("tcp4", r.lab.Server.Addr.String()+":80"); return err }))
	server, err := listener.Accept()
	check(t, err)
	raw, err := server.(*net.TCPConn).SyscallConn()
	check(t, err)
	check(t, raw.Control(func(fd uintptr) { check(t, unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, quickACK)) }))
	check(t, client.(*net.TCPConn).SetNoDelay(false))
	check(t, client.SetDeadline(time.Now().Add(10*time.Second)))

	for _, step := range []struct {
		from, to net.Conn
		parts    []string
	}{{client, server, []string{"pi", "ng"}}, {server, client, []string{"pong"}}} {
		for _, part := range step.parts {
			_, err = io.WriteString(step.from, part)
			check(t, err)
		}
		_, err = io.ReadFull(step.to, make([]byte, 4))
		check(t, err)
	}
	check(t, taps.stop())
	_, err = taps.drain()
	check(t, err)
	atClient, atServer := taps.packets(0)
	for _, closer := range []io.Closer{client, server, listener} {
		check(t, closer.Close())
	}
	return capture.PairStreams(atClient, atServer, nil)[0].Breakdown.Waits
}
