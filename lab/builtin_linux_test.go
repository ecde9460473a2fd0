package lab

import (
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"
)

func TestChosenDrops(t *testing.T) {
	const mss = 1500 - 52
	for _, c := range []struct {
		rules          string
		offset, length int // of the last drop
	}{
		{"syn", 0, 0}, {"synack", 0, 0}, {"client-ack:0", 0, 0},
		{"client-data:1", 0, 300},
		{"server-data:3", 2 * mss, mss},
		{"server-data:3,server-data:3@2", 2 * mss, mss},
		{"server-fin", 8 * mss, 0}, {"client-fin", 300, 0},
	} {
		t.Run(c.rules, func(t *testing.T) {
			t.Parallel()
			hop := Impairment{Delay: 2 * time.Millisecond}
			l := open(t, Config{Link: Builtin, ToServer: hop, ToClient: hop})
			rules, err := ParseDrops(c.rules)
			check(t, errors.Join(err, l.Begin(Trial{Drops: rules, Isolated: true})))
			start := time.Now()
			listener := listen(t, l)
			client := dial(t, l)
			_, err = client.Write(make([]byte, 300)) // before accepting, in case the handshake's ACK is lost
			check(t, err)
			server := accept(t, listener)
			_, err = io.CopyN(io.Discard, server, 300)
			check(t, err)
			transfer(t, server, client, 8*mss)
			check(t, server.Close())
			_, err = io.ReadAll(client)
			check(t, errors.Join(err, client.Close()))
			eventually(t, "the connection is over", func() bool { return sockets(t, l.Client) == 0 })

			log := end(t, l)
			if len(log.Drops) != len(rules) || log.Lost != len(rules) {
				t.Fatalf("lost %d: %+v", log.Lost, log.Drops)
			}
			port := uint16(client.LocalAddr().(*net.TCPAddr).Port)
			for i, d := range log.Drops {
				if d.Packet != rules[i].String() || d.Reason != "chosen" || d.ClientPort != port || d.Offset != c.offset || d.Length != c.length {
					t.Errorf("logged %+v", d)
				}
				if d.Time.Before(start.Add(-time.Millisecond)) || d.Time.After(time.Now()) {
					t.Errorf("a drop at %v is outside the trial", d.Time)
				}
			}
		})
	}
}

func TestIsolatedTrialIgnoresEarlierConnections(t *testing.T) {
	l := open(t, Config{Link: Builtin, ToServer: Impairment{Loss: 1}, ToClient: Impairment{Loss: 1}})
	client, server := connect(t, l, listen(t, l)) // nothing is lost before the first trial
	check(t, l.Begin(Trial{Isolated: true}))
	transfer(t, server, client, 10000)
	if log := end(t, l); log.Packets != 0 || len(log.Lateness) != 0 {
		t.Errorf("an earlier connection was logged: %+v", log)
	}
}

func TestIsolatedTrialsGetFreshPorts(t *testing.T) {
	l := open(t, Config{Link: Builtin})
	listener, used := listen(t, l), map[string]bool{}
	for range 128 {
		check(t, l.Begin(Trial{Isolated: true}))
		client, server := connect(t, l, listener)
		used[client.LocalAddr().String()] = true
		check(t, errors.Join(server.Close(), client.Close()))
	}
	if len(used) != 128 {
		t.Errorf("128 trials used %d ports", len(used))
	}
}

// BenchmarkLateness reports how late the builtin link releases packets, with
// each lab exchanging flights of ten packets over a 20 ms round trip.
func BenchmarkLateness(b *testing.B) {
	for _, c := range []struct {
		name string
		labs int
	}{{"labs=1", 1}, {"labs=32", 32}} {
		b.Run(c.name, func(b *testing.B) {
			hop := Impairment{Delay: 10 * time.Millisecond}
			labs, ends := make([]*Lab, c.labs), make([][2]net.Conn, c.labs)
			for i := range labs {
				labs[i] = open(b, Config{Link: Builtin, ToServer: hop, ToClient: hop})
				ends[i][0], ends[i][1] = connect(b, labs[i], listen(b, labs[i]))
				check(b, labs[i].Begin(Trial{}))
			}
			for b.Loop() {
				var wg sync.WaitGroup
				for i, pair := range ends {
					wg.Go(func() {
						time.Sleep(time.Duration(i) * hop.Delay / time.Duration(c.labs))
						check(b, errors.Join(pair[0].SetDeadline(time.Time{}), pair[1].SetDeadline(time.Time{})))
						transfer(b, pair[0], pair[1], 1400)
						transfer(b, pair[1], pair[0], 14000)
					})
				}
				wg.Wait()
			}
			var late []time.Duration
			for _, l := range labs {
				late = append(late, end(b, l).Lateness...)
			}
			slices.Sort(late)
			for unit, share := range map[string]float64{"p50-ms": 0.5, "p99-ms": 0.99, "max-ms": 1} {
				b.ReportMetric(late[int(share*float64(len(late)-1))].Seconds()*1000, unit)
			}
			b.ReportMetric(float64(len(late)), "packets")
		})
	}
}

func BenchmarkNewAndClose(b *testing.B) {
	for b.Loop() {
		check(b, open(b, Config{Link: Builtin}).Close())
	}
}

func BenchmarkBeginAndEnd(b *testing.B) {
	l := open(b, Config{Link: Builtin})
	for b.Loop() {
		check(b, l.Begin(Trial{Isolated: true}))
		end(b, l)
	}
}

func BenchmarkListening(b *testing.B) {
	l := open(b, Config{Link: Builtin})
	listen(b, l)
	for b.Loop() {
		_, err := l.Server.Listening(4433)
		check(b, err)
	}
}
