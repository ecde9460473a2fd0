package lab

import (
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"gonum.org/v1/gonum/stat/distuv"
)

// TestConformance holds every link to the same behaviour, measured from the hosts.
func TestConformance(t *testing.T) {
	for _, config := range []Config{{Link: Builtin, Layout: Routed}, {Link: Netem, Layout: Routed}, {Link: Netem, Layout: Direct}} {
		for _, c := range []struct {
			name string
			run  func(*testing.T, Config)
		}{
			{"delay", conformDelay}, {"loss and order", conformLoss}, {"loss in TCP bursts", conformSegmentLoss},
			{"MTU", conformMTU}, {"TCP settings", conformTCP}, {"silence", conformSilence},
			{"rate and queue", conformRate}, {"jitter", conformJitter}, {"reordering", conformReorder}, {"runs of loss", conformLossRuns},
			{"UDP bursts", conformDatagrams}, {"IPv6", conformIPv6}, {"path MTU", overBothIPs(conformPathMTU)}, {"black hole", overBothIPs(conformBlackHole)},
			{"clamping", overBothIPs(conformClamp)}, {"MTU probing", conformProbing}, {"middlebox", overBothIPs(conformMiddlebox)},
		} {
			t.Run(config.Link+"-"+config.Layout+"/"+c.name, func(t *testing.T) { c.run(t, config) })
		}
	}
}

func conformDelay(t *testing.T, config Config) {
	config.ToServer.Delay, config.ToClient.Delay = 14*time.Millisecond, 6*time.Millisecond
	client, server := udpPair(t, open(t, config))
	var there, back, both []time.Duration
	cross := func(from, to net.Conn) time.Duration {
		start := time.Now()
		_, err := from.Write([]byte{1})
		check(t, err)
		_, err = to.Read(make([]byte, 1))
		check(t, err)
		return time.Since(start)
	}
	for i := range 40 {
		there, back = append(there, cross(client, server)), append(back, cross(server, client))
		both = append(both, there[i]+back[i])
	}
	// A busy machine can only add, so the minimum shows the link itself.
	for asked, measured := range map[time.Duration][]time.Duration{config.ToServer.Delay: there, config.ToClient.Delay: back} {
		if least := slices.Min(measured); least < asked || least > asked+2*time.Millisecond {
			t.Errorf("asked for %v one way, measured a minimum of %v", asked, least)
		}
	}
	slices.Sort(both)
	t.Logf("RTT 20ms: minimum %v, median %v", both[0], both[len(both)/2])
}

// checkShare fails unless lost is within the central 99.9% of its binomial distribution.
func checkShare(t *testing.T, lost, sent int, asked float64) {
	t.Helper()
	t.Logf("asked for %.0f%%: hit %d of %d, %.2f%%", 100*asked, lost, sent, 100*float64(lost)/float64(sent))
	b := distuv.Binomial{N: float64(sent), P: asked}
	if b.CDF(float64(lost)) < 0.0005 || b.Survival(float64(lost-1)) < 0.0005 {
		t.Error("that is outside the 99.9% interval")
	}
}

const datagrams = 5000

// sendNumbered runs a trial of numbered datagrams in one direction, and returns
// the numbers that arrive. It reads for as many as the link says it passed.
func sendNumbered(t *testing.T, l *Lab, trial Trial, from, to *net.UDPConn) (arrived []int) {
	t.Helper()
	raw, err := to.SyscallConn()
	check(t, err)
	check(t, raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 16<<20) }))
	check(t, errors.Join(err, l.Begin(trial)))
	for i := range datagrams {
		_, err := from.Write(binary.BigEndian.AppendUint32(nil, uint32(i)))
		check(t, err)
		if i%100 == 99 {
			time.Sleep(time.Millisecond) // leave the link time to keep up
		}
	}
	log := endOnceCounted(t, l, datagrams)
	for number := make([]byte, 4); len(arrived) < datagrams-log.Lost; {
		_, err := to.Read(number)
		check(t, err)
		arrived = append(arrived, int(binary.BigEndian.Uint32(number)))
	}
	check(t, to.SetReadDeadline(time.Now().Add(20*time.Millisecond)))
	if _, err := to.Read(make([]byte, 4)); err == nil {
		t.Fatalf("the link says that it lost %d packets, but lost fewer", log.Lost)
	}
	check(t, to.SetReadDeadline(time.Now().Add(patience)))
	return arrived
}

func conformLoss(t *testing.T, config Config) {
	config.ToServer, config.ToClient = Impairment{Delay: time.Millisecond, Loss: 0.02}, Impairment{Delay: time.Millisecond, Loss: 0.10}
	l := open(t, config)
	client, server := udpPair(t, l)
	trial := Trial{SeedToServer: 1, SeedToClient: 2}
	there := sendNumbered(t, l, trial, client, server)
	back := sendNumbered(t, l, trial, server, client)
	checkShare(t, datagrams-len(there), datagrams, config.ToServer.Loss)
	checkShare(t, datagrams-len(back), datagrams, config.ToClient.Loss)
	if !slices.IsSorted(there) || !slices.IsSorted(back) {
		t.Error("the link reordered packets")
	}

	repeats := slices.Equal(back, sendNumbered(t, l, trial, server, client))
	t.Logf("the same seed loses the same packets: %v", repeats)
	if !repeats && config.Link == Builtin { // netem takes a seed only on newer kernels
		t.Error("the same seed lost other packets")
	}
	trial.SeedToClient++
	if slices.Equal(back, sendNumbered(t, l, trial, server, client)) {
		t.Error("another seed lost the same packets")
	}
}

func interfaceCounters(t *testing.T, h *Host) (stats *netlink.LinkStatistics) {
	check(t, h.Do(func() error {
		link, err := netlink.LinkByName(h.Interface)
		if err == nil {
			stats = link.Attrs().Statistics
		}
		return err
	}))
	return stats
}

// conformSegmentLoss fails if the link sees TCP's super-packets: it would then
// count fewer packets than cross the wire, and lose several at a stroke.
func conformSegmentLoss(t *testing.T, config Config) {
	if config.Layout == Direct {
		t.Skip("the direct layout loses bursts whole, as the paper's set-up did")
	}
	const size = 6 << 20
	config.ToClient.Loss = 0.02
	l := open(t, config)
	check(t, l.Begin(Trial{SeedToClient: 3}))
	client, server := connect(t, l, listen(t, l))
	transfer(t, server, client, size)
	check(t, errors.Join(server.Close(), client.Close()))
	eventually(t, "the connection is over", func() bool { return sockets(t, l.Client) == 0 && sockets(t, l.Server) == 1 })
	eventually(t, "the link has dealt with every packet", func() bool {
		log, c, s := end(t, l), interfaceCounters(t, l.Client), interfaceCounters(t, l.Server)
		return log.Packets >= int(c.TxPackets+s.TxPackets) && int(c.RxPackets+s.RxPackets)+log.Lost >= log.Packets
	})

	log, c, s := end(t, l), interfaceCounters(t, l.Client), interfaceCounters(t, l.Server)
	if s.TxPackets < size/1460 {
		t.Errorf("%d bytes left in only %d packets", size, s.TxPackets)
	}
	lost := int(s.TxPackets - c.RxPackets)
	if sent := int(s.TxPackets + c.TxPackets); log.Packets != sent || log.Lost != lost {
		t.Errorf("the hosts lost %d of %d packets, and the link says %d of %d", lost, sent, log.Lost, log.Packets)
	}
	checkShare(t, lost, int(s.TxPackets), config.ToClient.Loss)
	if again, err := l.Server.Retransmissions(); err != nil || again < lost/2 {
		t.Errorf("%d retransmissions (%v) for %d losses", again, err, lost)
	}
}

func conformMTU(t *testing.T, config Config) {
	const headers = 20 + 8
	for _, config.MTU = range []int{1280, 1500, 9000} {
		l := open(t, config)
		client, server := udpPair(t, l)
		for from, to := range map[net.Conn]net.Conn{client: server, server: client} {
			for extra, fragments := range []int{1, 2} {
				size := config.MTU - headers + extra
				check(t, l.Begin(Trial{}))
				_, err := from.Write(make([]byte, size))
				check(t, err)
				n, err := to.Read(make([]byte, 2*size))
				check(t, err)
				if packets := end(t, l).Packets; n != size || packets != fragments {
					t.Errorf("MTU %d: %d of %d bytes arrived in %d packets, want %d", config.MTU, n, size, packets, fragments)
				}
			}
		}
	}
}

func conformTCP(t *testing.T, config Config) {
	for _, want := range []struct {
		asked, congestion string
		window            int
	}{{"", "cubic", 10}, {"reno", "reno", 20}} {
		config.Congestion, config.InitCwnd = want.asked, want.window
		l := open(t, config)
		client, server := connect(t, l, listen(t, l))
		for _, conn := range []net.Conn{client, server} {
			raw, err := conn.(*net.TCPConn).SyscallConn()
			check(t, err)
			check(t, raw.Control(func(fd uintptr) {
				info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
				check(t, err)
				congestion, err := unix.GetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION)
				check(t, err)
				if strings.TrimRight(congestion, "\x00") != want.congestion || int(info.Snd_cwnd) != want.window {
					t.Errorf("the socket has %s and a window of %d, want %+v", congestion, info.Snd_cwnd, want)
				}
			}))
		}
	}
}

func conformSilence(t *testing.T, config Config) {
	l := open(t, config)
	time.Sleep(100 * time.Millisecond) // IPv6 would announce itself within this
	for _, h := range []*Host{l.Client, l.Server} {
		if stats := interfaceCounters(t, h); stats.TxPackets+stats.RxPackets != 0 {
			t.Errorf("idle %s sent %d packets and received %d", h.Addr, stats.TxPackets, stats.RxPackets)
		}
	}
}
