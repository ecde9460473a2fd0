package lab

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"golang.org/x/sys/unix"
)

// conformDatagrams holds the link to single datagrams, although their sender hands the kernel a burst.
func conformDatagrams(t *testing.T, config Config) {
	if config.Layout == Direct {
		return // netem then sits ahead of the segmentation, so grids refuse QUIC there
	}
	const size, burst, bursts = 1200, 10, 40
	config.ToServer.Loss = 0.3
	l := open(t, config)
	client, _ := udpPair(t, l)
	raw, err := client.SyscallConn()
	check(t, err)
	check(t, raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.IPPROTO_UDP, unix.UDP_SEGMENT, size) }))
	check(t, errors.Join(err, l.Begin(Trial{SeedToServer: 1})))
	for range bursts {
		_, err := client.Write(make([]byte, burst*size))
		check(t, err)
	}
	log := endOnceCounted(t, l, burst*bursts)
	if sent := interfaceCounters(t, l.Client).TxPackets; sent != burst*bursts {
		t.Errorf("of %d datagrams the host sent %d", burst*bursts, sent)
	}
	checkShare(t, log.Lost, log.Packets, config.ToServer.Loss)
}

// quicHello returns the datagrams in which quic-go sends its ClientHello.
func quicHello(t *testing.T, group tls.CurveID, version quic.Version, count int) (datagrams [][]byte) {
	sink, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	defer func() { check(t, sink.Close()) }()
	check(t, sink.SetDeadline(time.Now().Add(patience)))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		config := &tls.Config{ServerName: "a.test", NextProtos: []string{"h3"}, CurvePreferences: []tls.CurveID{group}}
		_, _ = quic.DialAddr(ctx, sink.LocalAddr().String(), config, &quic.Config{Versions: []quic.Version{version}})
	}()
	for range count {
		datagram := make([]byte, 1500)
		n, _, err := sink.ReadFrom(datagram)
		check(t, err)
		datagrams = append(datagrams, datagram[:n])
	}
	return datagrams
}

func sendAll(t *testing.T, from net.Conn, datagrams ...[]byte) {
	t.Helper()
	for _, datagram := range datagrams {
		// An ICMP error fails the next write, which then sends nothing.
		if _, err := from.Write(datagram); err != nil {
			_, err = from.Write(datagram)
			check(t, err)
		}
	}
}

func TestTheMiddleboxStopsAQUICHelloThatSpansDatagrams(t *testing.T) {
	overBothIPs(func(t *testing.T, config Config) {
		for config.Middlebox = range map[string]bool{"drop": true, "reset": true} {
			l := open(t, config)
			client, server := udpPair(t, l)
			check(t, l.Begin(Trial{Isolated: true}))
			sendAll(t, client, quicHello(t, tls.X25519, quic.Version1, 1)...)
			_, err := server.Read(make([]byte, 1))
			check(t, err)
			split := quicHello(t, tls.X25519MLKEM768, quic.Version2, 2)
			sendAll(t, client, split...)
			if config.Middlebox == "reset" {
				if _, err := client.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNREFUSED) {
					t.Errorf("the client read %v, want a refusal", err)
				}
			}
			if log := end(t, l); log.Blocked != 2 || log.Drops[0].Packet != "client-data:1" || log.Drops[1].Packet != "client-data:2" || log.Drops[1].Reason != "middlebox" {
				t.Errorf("%s stopped %+v", config.Middlebox, log.Drops)
			}
		}
	})(t, Config{Link: Builtin})
}

func TestAQUICConnectionIsNamedAndOutlivesItsTrialUncounted(t *testing.T) {
	l := open(t, Config{Link: Builtin})
	client, server := udpPair(t, l)
	drops, err := ParseDrops("client-data:2,client-ack:2")
	check(t, errors.Join(err, l.Begin(Trial{Isolated: true, Drops: drops})))
	hello, ack := quicHello(t, tls.X25519MLKEM768, quic.Version1, 2), append([]byte{0x40}, make([]byte, 24)...)
	sendAll(t, client, hello[0], ack, hello[1], ack, ack)
	if log := end(t, l); log.Packets != 5 || log.Lost != 2 || log.Drops[0].Packet != "client-data:2" || log.Drops[1].Packet != "client-ack:2" {
		t.Errorf("of %d datagrams the link dropped %+v", log.Packets, log.Drops)
	}
	// The server goes on probing a client that has gone, whose host answers with ICMP.
	check(t, errors.Join(client.Close(), l.Begin(Trial{Isolated: true, Places: []int{1, 2}})))
	sendAll(t, server, ack)
	eventually(t, "the server is refused", func() bool {
		_, err := server.Read(make([]byte, 1))
		return errors.Is(err, syscall.ECONNREFUSED)
	})
	if log := end(t, l); log.Packets != 0 {
		t.Errorf("the next trial counts %d packets", log.Packets)
	}
}
