package lab

import (
	"errors"
	"io"
	"math"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// openUnlessRefused returns nil for a link that must refuse the path, once it has said why.
func openUnlessRefused(t *testing.T, config Config, mustRefuse bool, reason string) *Lab {
	t.Helper()
	if !mustRefuse {
		return open(t, config)
	}
	if _, err := New(config); err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want a refusal that says %q", err, reason)
	}
	return nil
}

func overBothIPs(run func(*testing.T, Config)) func(*testing.T, Config) {
	return func(t *testing.T, config Config) {
		t.Run("IPv4", func(t *testing.T) { run(t, config) })
		config.IPv6 = true
		t.Run("IPv6", func(t *testing.T) { run(t, config) })
	}
}

func conformRate(t *testing.T, config Config) {
	// Each frame is 1,000 bytes and takes 20 ms. Packets being delayed must not count against the queue.
	const sent, queue, payload, each, delay = 30, 5, 1000 - 42, 20 * time.Millisecond, 50 * time.Millisecond
	config.ToClient = Impairment{Delay: delay, Rate: 400e3, Queue: queue}
	l := open(t, config)
	client, server := udpPair(t, l)
	check(t, l.Begin(Trial{}))
	start := time.Now()
	for range sent {
		_, err := server.Write(make([]byte, payload))
		check(t, err)
	}
	most := queue + int(time.Since(start)/each) + 1
	for i := range queue {
		_, err := client.Read(make([]byte, payload))
		check(t, err)
		if took, least := time.Since(start), delay+time.Duration(i+1)*each; took < least {
			t.Errorf("packet %d came after %v, and the rate allows %v", i+1, took, least)
		}
	}
	log, err := l.End()
	check(t, err)
	if passed := sent - log.Overflowed; log.Packets != sent || log.Lost != 0 || passed < queue || passed > most {
		t.Errorf("a queue of %d passed %d of %d packets, and lost %d", queue, passed, log.Packets, log.Lost)
	}
}

func conformJitter(t *testing.T, config Config) {
	const delay, jitter = 6 * time.Millisecond, 5 * time.Millisecond
	config.ToServer = Impairment{Delay: delay, Jitter: jitter}
	l := open(t, config)
	client, server := udpPair(t, l)
	if arrived := sendNumbered(t, l, Trial{}, client, server); len(arrived) != datagrams || !slices.IsSorted(arrived) {
		t.Errorf("%d packets arrived; in order: %v", len(arrived), slices.IsSorted(arrived))
	}
	var took []time.Duration
	for range 50 {
		start := time.Now()
		_, err := client.Write([]byte{1})
		check(t, err)
		_, err = server.Read(make([]byte, 1))
		check(t, err)
		took = append(took, time.Since(start))
	}
	if least, most := slices.Min(took), slices.Max(took); least < delay-jitter || most < delay+jitter/2 || most-least < jitter {
		t.Errorf("delays of %v ± %v ran from %v to %v", delay, jitter, least, most)
	}
}

func conformReorder(t *testing.T, config Config) {
	config.ToServer = Impairment{Delay: 20 * time.Millisecond, Reorder: 0.1}
	l := open(t, config)
	client, server := udpPair(t, l)
	arrived := sendNumbered(t, l, Trial{SeedToServer: 1}, client, server)
	overtook, least := 0, datagrams
	for _, number := range slices.Backward(arrived) {
		if number > least {
			overtook++
		}
		least = min(least, number)
	}
	if len(arrived) != datagrams {
		t.Errorf("%d of %d packets arrived", len(arrived), datagrams)
	}
	checkShare(t, overtook, datagrams, config.ToServer.Reorder)
}

func conformLossRuns(t *testing.T, config Config) {
	config.ToServer = Impairment{Loss: 0.2, Burst: 4}
	l := openUnlessRefused(t, config, config.Link == Netem, "burst loss: use link builtin")
	if l == nil {
		return
	}
	client, server := udpPair(t, l)
	arrived := sendNumbered(t, l, Trial{SeedToServer: 1}, client, server)
	runs, lost := 0, float64(datagrams-len(arrived))
	for i := 1; i < len(arrived); i++ {
		runs += min(1, arrived[i]-arrived[i-1]-1)
	}
	if math.Abs(lost/datagrams-0.2) > 0.04 || math.Abs(lost/float64(runs)-4) > 0.7 {
		t.Errorf("lost %v of %d packets in %d runs, want a fifth in runs of 4", lost, datagrams, runs)
	}
}

func conformIPv6(t *testing.T, config Config) {
	config.IPv6 = true
	conformTCP(t, config)
	l := open(t, config)
	time.Sleep(100 * time.Millisecond)
	if c, s := interfaceCounters(t, l.Client), interfaceCounters(t, l.Server); c.TxPackets+c.RxPackets+s.TxPackets+s.RxPackets != 0 {
		t.Errorf("an idle lab sent packets: %+v, %+v", c, s)
	}
	var trial Trial
	if config.Link == Builtin {
		trial.Drops, _ = ParseDrops("server-data:2")
	}
	check(t, l.Begin(trial))
	client, server := connect(t, l, listen(t, l))
	transfer(t, server, client, 10000)
	const mss = 1500 - 72
	log := end(t, l)
	if !l.Server.Addr.Is6() || log.Lost != len(trial.Drops) || log.Lost > 0 && (log.Drops[0].Offset != mss || log.Drops[0].Length != mss) {
		t.Errorf("towards %s the link dropped %+v", l.Server.Addr, log.Drops)
	}
}

func tcpInfo(t *testing.T, conn net.Conn) (info *unix.TCPInfo) {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	check(t, err)
	check(t, raw.Control(func(fd uintptr) { info, err = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) }))
	check(t, err)
	return info
}

// narrow opens a lab whose path takes 1,280 bytes, and returns the largest payload that fits.
func narrow(t *testing.T, config Config) (l *Lab, fits int) {
	config.PathMTU, fits = 1280, 1280-52
	if config.IPv6 {
		fits -= 20
	}
	return openUnlessRefused(t, config, config.Layout == Direct, "use layout routed"), fits
}

func checkBlocked(t *testing.T, l *Lab, config Config, reason, first string) {
	t.Helper()
	log := end(t, l)
	if log.Lost != 0 {
		t.Errorf("%d packets count as lost", log.Lost)
	}
	if config.Link == Builtin && (log.Blocked == 0 || log.Blocked != len(log.Drops) || log.Drops[0].Reason != reason || log.Drops[0].Packet != first) {
		t.Errorf("blocked %d, want %s for %s: %+v", log.Blocked, first, reason, log.Drops)
	}
}

func checkNothingArrives(t *testing.T, from, to net.Conn, data []byte, wait time.Duration) {
	t.Helper()
	_, err := from.Write(data)
	check(t, errors.Join(err, to.SetReadDeadline(time.Now().Add(wait))))
	if n, err := to.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("read %d bytes (%v) of %d that should have vanished", n, err, len(data))
	}
}

func conformPathMTU(t *testing.T, config Config) {
	l, _ := narrow(t, config)
	if l == nil {
		return
	}
	listener := listen(t, l)
	for trial := range 3 { // each must learn afresh
		check(t, l.Begin(Trial{Isolated: true}))
		client, server := connect(t, l, listener)
		for _, way := range [][2]net.Conn{{client, server}, {server, client}} {
			before := tcpInfo(t, way[0]).Pmtu
			transfer(t, way[0], way[1], 1400)
			if after := tcpInfo(t, way[0]).Pmtu; before != 1500 || after != 1280 {
				t.Errorf("trial %d: the path MTU of %s went from %d to %d", trial, way[0].LocalAddr(), before, after)
			}
		}
		checkBlocked(t, l, config, "mtu", "client-data:1")
	}
}

func conformBlackHole(t *testing.T, config Config) {
	config.NoICMP = true
	l, fits := narrow(t, config)
	if l == nil {
		return
	}
	check(t, l.Begin(Trial{Isolated: true}))
	client, server := connect(t, l, listen(t, l))
	transfer(t, client, server, fits)
	transfer(t, server, client, fits)
	checkNothingArrives(t, server, client, make([]byte, fits+1), 50*time.Millisecond)
	checkNothingArrives(t, client, server, make([]byte, fits+1), 50*time.Millisecond)
	checkBlocked(t, l, config, "mtu", "server-data:2")
}

func conformClamp(t *testing.T, config Config) {
	config.NoICMP, config.ClampMSS = true, true
	l, fits := narrow(t, config)
	if l == nil {
		return
	}
	check(t, l.Begin(Trial{Isolated: true}))
	client, server := connect(t, l, listen(t, l))
	for from, to := range map[net.Conn]net.Conn{client: server, server: client} {
		transfer(t, from, to, 10000)
		if mss := int(tcpInfo(t, from).Snd_mss); mss != fits {
			t.Errorf("%s sends segments of %d bytes, want %d", from.LocalAddr(), mss, fits)
		}
	}
	if log := end(t, l); log.Blocked+log.Lost != 0 {
		t.Errorf("dropped %+v", log.Drops)
	}
}

func conformProbing(t *testing.T, config Config) {
	config.NoICMP, config.MTUProbing = true, true
	l, fits := narrow(t, config)
	if l == nil {
		return
	}
	// TCP takes seconds to suspect a black hole, unless told to give up sooner.
	check(t, l.Client.port.In.Set(map[string]string{"ipv4/tcp_retries1": "0"}))
	check(t, l.Begin(Trial{Isolated: true}))
	client, server := connect(t, l, listen(t, l))
	transfer(t, client, server, 1400)
	settings, err := l.Server.TCPSettings()
	check(t, err)
	if info := tcpInfo(t, client); int(info.Snd_mss) > fits || info.Total_retrans == 0 || settings["net.ipv4.tcp_mtu_probing"] != "1" {
		t.Errorf("segments of %d bytes after %d retransmissions; the server has %v", info.Snd_mss, info.Total_retrans, settings)
	}
	checkBlocked(t, l, config, "mtu", "client-data:1")
}

// hello is a record of the given size that starts as a ClientHello does.
func hello(size int) []byte {
	record, message := size-5, size-9
	return append([]byte{22, 3, 1, byte(record >> 8), byte(record), 1, 0, byte(message >> 8), byte(message)}, make([]byte, message)...)
}

func conformMiddlebox(t *testing.T, config Config) {
	reason := "middlebox must: use link builtin"
	if config.Layout == Direct {
		reason = "use layout routed"
	}
	config.ToServer.Delay, config.ToClient.Delay = time.Millisecond, time.Millisecond
	for _, config.Middlebox = range []string{"drop", "reset"} {
		l := openUnlessRefused(t, config, config.Link == Netem, reason)
		if l == nil {
			continue
		}
		check(t, l.Begin(Trial{Isolated: true}))
		listener := listen(t, l)
		client, server := connect(t, l, listener)
		mss := int(tcpInfo(t, client).Snd_mss)
		_, err := client.Write(slices.Concat(hello(mss), hello(mss+1))) // only a connection's first hello is read
		check(t, err)
		_, err = io.CopyN(io.Discard, server, int64(2*mss+1))
		check(t, err)

		client, server = connect(t, l, listener)
		if config.Middlebox == "drop" {
			checkNothingArrives(t, client, server, hello(mss+1), 50*time.Millisecond)
			eventually(t, "the hello is sent again twice", func() bool { return tcpInfo(t, client).Total_retrans > 1 })
			if got := tcpInfo(t, server).Data_segs_in; got != 0 {
				t.Errorf("%d segments of the hello arrived", got)
			}
		} else {
			_, err := client.Write(hello(mss + 1))
			check(t, err)
			for _, conn := range []net.Conn{client, server} {
				if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
					t.Errorf("%s read %v, want a reset", conn.LocalAddr(), err)
				}
			}
		}
		checkBlocked(t, l, config, "middlebox", "client-data:1")
	}
}
