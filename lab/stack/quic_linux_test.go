package stack_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
	"github.com/pqlab/pqlab/lab/stack"
)

// listenQUIC completes an endpoint and starts its server.
func listenQUIC(t *testing.T, s *stack.Stack, host string, e endpoint.Config) endpoint.Config {
	t.Helper()
	probe := must(net.ListenPacket("udp", host+":0"))
	_ = probe.Close()
	e.Addr, e.QUIC, e.Verify, e.KeyLog = netip.MustParseAddrPort(probe.LocalAddr().String()), true, true, filepath.Join(t.TempDir(), "keys")
	if e.Credentials.Cert == "" {
		e.Credentials = must(must(stack.Find("go")).MakeCredentials(t.Context(), t.TempDir(), []string{"ecdsa-p256", "ecdsa-p256"}))
	}
	server := must(s.Server(e)).Process(t.Context())
	var said bytes.Buffer
	server.Stdout, server.Stderr = &said, &said
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = server.Wait(); said.Len() > 0 {
			t.Errorf("the server wrote %q", &said)
		}
	})
	table := map[bool]string{true: "/proc/net/udp", false: "/proc/net/udp6"}[e.Addr.Addr().Is4()]
	for range 2000 {
		if bytes.Contains(must(os.ReadFile(table)), fmt.Appendf(nil, ":%04X 0000", e.Addr.Port())) {
			return e
		}
		time.Sleep(5 * time.Millisecond)
	}
	t.Fatal("the server does not listen")
	return e
}

func eachPair(t *testing.T, test func(t *testing.T, server, client *stack.Stack)) {
	eachClientStack(t, func(t *testing.T, server *stack.Stack) {
		eachClientStack(t, func(t *testing.T, client *stack.Stack) { test(t, server, client) })
	})
}

func checkBody(t *testing.T, s *stack.Stack, e endpoint.Config) {
	t.Helper()
	text, err := request(t, s, e)
	if err != nil {
		t.Fatal(err)
	}
	response := must(http.ReadResponse(bufio.NewReader(strings.NewReader(text)), nil))
	defer func() { _ = response.Body.Close() }()
	if size := must(io.Copy(io.Discard, response.Body)); response.StatusCode != http.StatusOK || int(size) != e.BodySize() {
		t.Errorf("status %d and %d bytes, want %d", response.StatusCode, size, e.BodySize())
	}
}

func TestQUICClientsFetchFromEitherServer(t *testing.T) {
	mutual := must(must(stack.Find("go")).MakeCredentials(t.Context(), t.TempDir(), []string{"ed25519", "ed25519", "ed25519"}))
	eachPair(t, func(t *testing.T, server, client *stack.Stack) {
		checkBody(t, client, listenQUIC(t, server, "[::1]", endpoint.Config{Group: "X25519MLKEM768", Response: 2_000_000}))
		e := listenQUIC(t, server, "127.0.0.1", endpoint.Config{Group: "P-384", HRR: server.Name == "go", Mutual: mutual})
		checkBody(t, client, e)
		if keys := string(must(os.ReadFile(e.KeyLog))); strings.Count(keys, "_TRAFFIC_SECRET") != 4 {
			t.Errorf("the key log is %q", keys)
		}
		e.Response = endpoint.NoRequest
		if text, err := request(t, client, e); text != "" || err != nil {
			t.Errorf("a handshake alone gave %q, %v", text, err)
		}
		anonymous, distrustful := e, e
		anonymous.Mutual.Cert, distrustful.Credentials.Root = "", mutual.Root
		for want, e := range map[string]endpoint.Config{"certificate required": anonymous, "certificate verify failed": distrustful} {
			if _, err := request(t, client, e); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("want %q, got %v", want, err)
			}
		}
	})
}

// relay stands between one client at a time and a server, and keeps the datagrams.
type relay struct {
	sync.Mutex
	fromClient, fromServer [][]byte
}

func newRelay(t *testing.T, e *endpoint.Config) *relay {
	r, server := new(relay), e.Addr
	socket := must(net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	t.Cleanup(func() { _ = socket.Close() })
	e.Addr = netip.MustParseAddrPort(socket.LocalAddr().String())
	go func() {
		var client netip.AddrPort
		for buffer := make([]byte, 1<<16); ; {
			size, from, err := socket.ReadFromUDPAddrPort(buffer)
			if err != nil {
				return
			}
			to, log := client, &r.fromServer
			if from != server {
				client, to, log = from, server, &r.fromClient
			}
			r.Lock()
			*log = append(*log, bytes.Clone(buffer[:size]))
			r.Unlock()
			_, _ = socket.WriteToUDPAddrPort(buffer[:size], to)
		}
	}()
	return r
}

// take returns how many Retry packets and bytes the server has sent since the last time.
func (r *relay) take(t *testing.T) (retries, size int) {
	r.Lock()
	defer r.Unlock()
	for _, datagram := range r.fromServer {
		if size += len(datagram); datagram[0]&0xb0 == 0xb0 {
			retries++
		}
	}
	for _, datagram := range append(r.fromClient, r.fromServer...) {
		if len(datagram) > 1280 {
			t.Errorf("a datagram has %d bytes", len(datagram))
		}
	}
	r.fromClient, r.fromServer = nil, nil
	return retries, size
}

func newUDPSocket() int {
	return must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0))
}

func TestNoTokenSparesAQUICRequestItsRetry(t *testing.T) {
	eachPair(t, func(t *testing.T, server, client *stack.Stack) {
		for _, retry := range []bool{false, true} {
			e := listenQUIC(t, server, "127.0.0.1", endpoint.Config{Group: "X25519", Retry: retry})
			wire := newRelay(t, &e)
			session := openSession(t, new(persistent.Pool), client, e)
			for i := range 3 {
				reply := exchange(t, session, newUDPSocket(), client.HTTPRequest(e), persistent.Request{})
				if retries, _ := wire.take(t); reply.Failure != "" || !reply.Response.Whole || len(reply.KeyLog) == 0 || (retries > 0) != retry {
					t.Errorf("request %d with Retry %v had %d: %+v", i, retry, retries, reply)
				}
			}
		}
	})
}

func TestQUICSessions(t *testing.T) {
	// The chain's bytes show whether a handshake was a full one.
	const chainBytes = 5000
	chain := must(must(stack.Find("go")).MakeCredentials(t.Context(), t.TempDir(), strings.Fields(strings.Repeat("ecdsa-p521 ", 4))))
	links := must(os.ReadFile(chain.Intermediates))
	if err := os.WriteFile(chain.Intermediates, bytes.Repeat(links, 8), 0o600); err != nil {
		t.Fatal(err)
	}
	eachPair(t, func(t *testing.T, server, client *stack.Stack) {
		e := listenQUIC(t, server, "127.0.0.1", endpoint.Config{Group: "X25519", Credentials: chain, Response: 1, Session: endpoint.Resumed})
		wire := newRelay(t, &e)
		session := openSession(t, new(persistent.Pool), client, e)
		for i, resume := range []bool{true, true, false, true} {
			payload := client.HTTPRequest(e)
			if i%3 == 0 {
				payload = ""
			}
			reply := exchange(t, session, newUDPSocket(), payload, persistent.Request{Resume: resume})
			if _, size := wire.take(t); reply.Failure != "" || (size < chainBytes) != (resume && i > 0) {
				t.Errorf("request %d drew %d bytes: %q", i, size, reply.Failure)
			}
		}
		// More than the hundred streams that a server allows at first.
		for i, socket := 0, newUDPSocket(); i < 250; i, socket = i+1, -1 {
			reply := exchange(t, session, socket, client.HTTPRequest(e), persistent.Request{KeepOpen: true})
			if reply.Failure != "" || !reply.Response.Whole || (len(reply.KeyLog) > 0) != (i == 0) {
				t.Fatalf("kept request %d: %+v", i, reply)
			}
		}
	})
}
