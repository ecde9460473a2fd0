package stack_test

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/confine"
	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
	"github.com/pqlab/pqlab/lab/pki"
	"github.com/pqlab/pqlab/lab/stack"
)

// witness is a server that tells what each request's connection was like.
type witness struct {
	endpoint.Config
	seen chan sighting
}

type sighting struct {
	port                int
	resumed, hrr, asked bool
	clientCerts         int
}

func newWitness(t *testing.T, e endpoint.Config) witness {
	e.Credentials, e.Verify = must(must(stack.Find("go")).MakeCredentials(t.Context(), t.TempDir(), []string{"ed25519"})), true
	listener := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates:     []tls.Certificate{must(tls.LoadX509KeyPair(e.Credentials.Cert, e.Credentials.Key))},
		CurvePreferences: []tls.CurveID{map[string]tls.CurveID{"X25519": tls.X25519, "P-384": tls.CurveP384, "SecP256r1MLKEM768": tls.SecP256r1MLKEM768}[e.Group]},
		ClientAuth:       tls.RequestClientCert,
	}))
	t.Cleanup(func() { _ = listener.Close() })
	e.Addr = netip.MustParseAddrPort(listener.Addr().String())
	w := witness{e, make(chan sighting, 10000)}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go w.answer(conn.(*tls.Conn))
		}
	}()
	return w
}

// answer reads requests of one line: the length to announce, the length to send, and whether to go on.
func (w witness) answer(conn *tls.Conn) {
	defer func() { _ = conn.Close() }()
	for lines, more := bufio.NewReader(conn), true; more; {
		var announced, sent int
		line, err := lines.ReadString('\n')
		state := conn.ConnectionState()
		w.seen <- sighting{conn.RemoteAddr().(*net.TCPAddr).Port, state.DidResume, state.HelloRetryRequest, line != "", len(state.PeerCertificates)}
		if _, _ = fmt.Sscan(line, &announced, &sent, &more); err != nil {
			return
		}
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 ok\r\ncontent-length: %d\r\n\r\n%s", announced, make([]byte, sent))
	}
}

func eachClientStack(t *testing.T, test func(*testing.T, *stack.Stack)) {
	t.Run("go", func(t *testing.T) { test(t, must(stack.Find("go"))) })
	t.Run("openssl", func(t *testing.T) { test(t, stacktest.OpenSSL(t)) })
}

func openSession(t *testing.T, pool *persistent.Pool, s *stack.Stack, e endpoint.Config) *persistent.Session {
	command := must(s.PersistentClient(t.Context(), e))
	session := must(pool.Open(t.Context(), confine.Account{}, command.Argv, command.Env))
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func newSocket() int {
	return must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0))
}

func exchange(t *testing.T, session *persistent.Session, socket int, payload string, request persistent.Request) persistent.Reply {
	if request.Payload = []byte(payload); request.Deadline == 0 {
		request.Deadline = persistent.Now() + time.Minute
	}
	return must(session.Do(t.Context(), socket, request))
}

func TestASessionResumesOnlyWhenAsked(t *testing.T) {
	eachClientStack(t, func(t *testing.T, s *stack.Stack) {
		w := newWitness(t, endpoint.Config{Group: "X25519", Session: endpoint.Resumed})
		session := openSession(t, new(persistent.Pool), s, w.Config)
		for i, resume := range []bool{true, true, true, false, true, false, false, true} {
			// This server takes no early data, so the payload must follow the handshake.
			reply := exchange(t, session, newSocket(), "1 1 false\n", persistent.Request{Resume: resume, Early: resume && i > 3})
			if seen := <-w.seen; reply.Failure != "" || reply.FirstByte == 0 || seen.resumed != (resume && i > 0) {
				t.Errorf("request %d: %+v, %q", i, seen, reply.Failure)
			}
		}
		reply := exchange(t, session, newSocket(), "1 1 true\n", persistent.Request{Resume: true, Deadline: persistent.Now() + 300*time.Millisecond})
		<-w.seen
		<-w.seen
		exchange(t, session, newSocket(), "1 1 false\n", persistent.Request{Resume: true})
		if seen := <-w.seen; !reply.TimedOut || !seen.resumed {
			t.Errorf("after a timeout (%v): %+v", reply.TimedOut, seen)
		}
	})
}

func TestAKeptConnectionServesUntilItFails(t *testing.T) {
	eachClientStack(t, func(t *testing.T, s *stack.Stack) {
		w := newWitness(t, endpoint.Config{Group: "X25519", Session: endpoint.KeptAlive})
		session, keep := openSession(t, new(persistent.Pool), s, w.Config), persistent.Request{KeepOpen: true}
		exchange(t, session, newSocket(), "1 1 true\n", keep)
		first := <-w.seen
		for _, size := range []int{0, 1000000, 100, 16384, 1} {
			reply := exchange(t, session, -1, fmt.Sprintln(size, size, true), keep)
			if seen := <-w.seen; reply.Failure != "" || reply.Response != (persistent.Response{Status: 200, Whole: true}) || seen != first {
				t.Errorf("%d bytes: %+v, %+v, %q", size, seen, reply.Response, reply.Failure)
			}
		}
		for payload, reason := range map[string]string{"9 5 false\n": "has 5 bytes", "5 9 true\n": "runs past", "-1 0 true\n": "malformed"} {
			if reply := exchange(t, session, newSocket(), payload, keep); !strings.Contains(reply.Response.Fault, reason) {
				t.Errorf("%q failed with %q, want %q", payload, reply.Response.Fault, reason)
			}
			if reply := exchange(t, session, -1, "1 1 true\n", keep); !strings.Contains(reply.Failure, "no connection was kept") {
				t.Errorf("after %q: %q", payload, reply.Failure)
			}
		}
		if _, err := session.Do(t.Context(), -1, persistent.Request{Payload: make([]byte, 1<<20)}); err == nil {
			t.Error("a request too long for a message was taken")
		}
	})
}

func TestBothClientsShakeHandsAsAsked(t *testing.T) {
	mutual := must(must(stack.Find("go")).MakeCredentials(t.Context(), t.TempDir(), []string{"ed25519", "ecdsa-p256", "ed25519"}))
	eachClientStack(t, func(t *testing.T, s *stack.Stack) {
		for _, group := range []string{"X25519", "P-384", "SecP256r1MLKEM768"} {
			w := newWitness(t, endpoint.Config{Group: group, HRR: true, Mutual: mutual, Response: endpoint.NoRequest})
			socket := newSocket()
			if err := unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
				t.Fatal(err)
			}
			want := sighting{port: must(unix.Getsockname(socket)).(*unix.SockaddrInet4).Port, hrr: true, clientCerts: 2}
			reply := exchange(t, openSession(t, new(persistent.Pool), s, w.Config), socket, "", persistent.Request{})
			if seen := <-w.seen; seen != want || reply.Failure != "" || reply.FirstByte != 0 || len(reply.KeyLog) == 0 {
				t.Errorf("%s, persistent: %+v, want %+v: %q", group, seen, want, reply.Failure)
			}

			w.Bind = unusedAddress()
			want.port = int(w.Bind.Port())
			command := must(s.Client(w.Config))
			client := exec.CommandContext(t.Context(), command.Argv[0], command.Argv[1:]...)
			client.Env = command.Env
			if out, err := client.Output(); err != nil || len(out) > 0 {
				t.Fatalf("%s, spawned: %q, %v", group, out, err)
			}
			if seen := <-w.seen; seen != want {
				t.Errorf("%s, spawned: %+v, want %+v", group, seen, want)
			}
		}
	})
}

func unusedAddress() netip.AddrPort {
	probe := must(net.Listen("tcp", "127.0.0.1:0"))
	_ = probe.Close()
	return netip.MustParseAddrPort(probe.Addr().String())
}

func TestOneWorkerHoldsManyConnections(t *testing.T) {
	const count = 300
	w := newWitness(t, endpoint.Config{Group: "X25519", Session: endpoint.KeptAlive})
	s, pool := stacktest.OpenSSL(t), new(persistent.Pool)
	var sessions []*persistent.Session
	for i := range count {
		w.Dir, w.KeyLog = fmt.Sprint("/lane", i), fmt.Sprint("/keys", i)
		sessions = append(sessions, openSession(t, pool, s, w.Config))
		exchange(t, sessions[i], newSocket(), "1 1 true\n", persistent.Request{KeepOpen: true})
	}
	var all sync.WaitGroup
	for _, session := range sessions {
		all.Go(func() {
			if reply := exchange(t, session, -1, "1 1 false\n", persistent.Request{}); reply.Failure != "" || session.Process != sessions[0].Process {
				t.Errorf("process %d: %q", session.Process, reply.Failure)
			}
		})
	}
	all.Wait()
}

func TestTheGoServerDoesAsAsked(t *testing.T) {
	s := must(stack.Find("go"))
	chain := func() pki.Credentials {
		return must(s.MakeCredentials(t.Context(), t.TempDir(), []string{"ed25519", "ed25519"}))
	}
	e := endpoint.Config{Addr: unusedAddress(), Group: "X25519", Credentials: chain(), Mutual: chain(), Response: 1000000, Session: endpoint.KeptAlive}
	command := must(s.Server(e))
	server := exec.CommandContext(t.Context(), command.Argv[0], command.Argv[1:]...)
	server.Env, server.Stderr = command.Env, os.Stderr
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	fetch := func(tickets tls.ClientSessionCache, identities ...pki.Credentials) (bodies []int, resumed bool) {
		config := &tls.Config{InsecureSkipVerify: true, ClientSessionCache: tickets}
		for _, c := range identities {
			config.Certificates = append(config.Certificates, must(tls.LoadX509KeyPair(c.Cert, c.Key)))
		}
		conn, err := tls.Dial("tcp", e.Addr.String(), config)
		for tries := 0; errors.Is(err, unix.ECONNREFUSED) && tries < 1000; tries++ {
			time.Sleep(10 * time.Millisecond)
			conn, err = tls.Dial("tcp", e.Addr.String(), config)
		}
		defer func() { _ = must(conn, err).Close() }()
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\nConnection: close\r\n\r\n")
		all, _ := io.ReadAll(conn)
		for _, response := range strings.Split(string(all), "HTTP/1.1 200")[1:] {
			_, body, _ := strings.Cut(response, "\r\n\r\n")
			bodies = append(bodies, len(body))
		}
		return bodies, conn.ConnectionState().DidResume
	}
	tickets := tls.NewLRUClientSessionCache(1)
	for _, want := range []bool{false, true} {
		if bodies, resumed := fetch(tickets, e.Mutual); !slices.Equal(bodies, []int{e.Response, e.Response}) || resumed != want {
			t.Errorf("bodies of %v bytes, resumed %v", bodies, resumed)
		}
	}
	for _, stranger := range [][]pki.Credentials{nil, {chain()}} {
		if bodies, _ := fetch(nil, stranger...); bodies != nil {
			t.Errorf("a client with %d untrusted certificates was served", len(stranger))
		}
	}
}

func TestWhatTheGoClientCannotDoIsNamed(t *testing.T) {
	s := must(stack.Find("go"))
	foreign := must(stacktest.OpenSSL(t).MakeCredentials(t.Context(), t.TempDir(), []string{"mldsa44"}))
	for reason, e := range map[string]endpoint.Config{
		"0-RTT": {Session: endpoint.ZeroRTT}, "compression": {Compression: true}, "HelloRetryRequest": {HRR: true}, "algorithm": {Credentials: foreign},
	} {
		e.Addr, e.Group = netip.MustParseAddrPort("127.0.0.1:1"), "X25519MLKEM768"
		_, err := s.PersistentClient(t.Context(), e)
		if _, ok := errors.AsType[*endpoint.UnsupportedError](err); !ok || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: %v", reason, err)
		}
	}
}
