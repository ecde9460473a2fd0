package stack_test

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/pki"
	"github.com/pqlab/pqlab/lab/stack"
)

func onBothServers(t *testing.T, test func(*testing.T, *stack.Stack)) {
	t.Run("s_server", func(t *testing.T) { test(t, stacktest.OpenSSL(t)) })
	t.Run("nginx", func(t *testing.T) { test(t, stacktest.Nginx(t)) })
}

func fullPQ(t *testing.T, s *stack.Stack) endpoint.Config {
	chain := must(s.MakeCredentials(t.Context(), t.TempDir(), []string{"mldsa44", "mldsa44", "mldsa44"}))
	return endpoint.Config{Group: "MLKEM768", Credentials: chain}
}

// trace makes a request, and returns the response and s_client's log of the messages.
func trace(t *testing.T, s *stack.Stack, e endpoint.Config, input string, options ...string) (response, messages string) {
	t.Helper()
	log := filepath.Join(t.TempDir(), "messages")
	command := must(s.Client(e))
	command.Argv = slices.Concat(command.Argv, []string{"-msg", "-msgfile", log}, options)
	response, err := send(t, command, input)
	if err != nil {
		t.Fatal(err)
	}
	return response, string(must(os.ReadFile(log)))
}

// lengths returns those of the handshake messages of one name, in hex.
func lengths(messages, name string) (found []string) {
	for line := range strings.Lines(messages) {
		if head, ok := strings.CutSuffix(line, "], "+name+"\n"); ok {
			found = append(found, head[strings.LastIndex(head, " ")+1:])
		}
	}
	return found
}

func TestResponseSizes(t *testing.T) {
	onBothServers(t, func(t *testing.T, s *stack.Stack) {
		e := fullPQ(t, s)
		for _, e.Response = range []int{1, 100, 1_000_000} {
			got := must(request(t, s, listen(t, s, e)))
			response := must(http.ReadResponse(bufio.NewReader(strings.NewReader(got)), nil))
			_ = response.Body.Close()
			_, body, _ := strings.Cut(got, "\r\n\r\n")
			if response.StatusCode != http.StatusOK || int(response.ContentLength) != e.Response || len(body) != e.Response {
				t.Errorf("for %d bytes got %d, after %.200q", e.Response, len(body), got)
			}
		}
	})
}

func TestNoRequest(t *testing.T) {
	onBothServers(t, func(t *testing.T, s *stack.Stack) {
		e := fullPQ(t, s)
		e.Response = endpoint.NoRequest
		response, messages := trace(t, s, listen(t, s, e), s.HTTPRequest(e))
		if response != "" || len(lengths(messages, "Finished")) != 2 || !strings.Contains(messages, "close_notify") {
			t.Errorf("got %q and the messages %.2000s", response, messages)
		}
	})
}

func TestHelloRetryRequest(t *testing.T) {
	onBothServers(t, func(t *testing.T, s *stack.Stack) {
		e := fullPQ(t, s)
		for _, e.Group = range []string{"X25519", "P-256", "X25519MLKEM768", "MLKEM768"} {
			e := listen(t, s, e)
			for want, hrr := range map[int]bool{1: false, 2: true} {
				e.HRR = hrr
				if _, messages := trace(t, s, e, s.HTTPRequest(e)); len(lengths(messages, "ClientHello")) != want {
					t.Errorf("%s with HRR %v has the hellos %v", e.Group, hrr, lengths(messages, "ClientHello"))
				}
			}
		}
	})
}

func TestMutual(t *testing.T) {
	onBothServers(t, func(t *testing.T, s *stack.Stack) {
		e := fullPQ(t, s)
		e.Response = 100
		_, plain := trace(t, s, listen(t, s, e), s.HTTPRequest(e))
		// With one chain at both ends, each could add the root that it trusts.
		e.Mutual = e.Credentials
		e = listen(t, s, e)
		response, messages := trace(t, s, e, s.HTTPRequest(e))
		got, want := lengths(messages, "Certificate"), slices.Repeat(lengths(plain, "Certificate"), 2)
		if !strings.Contains(response, " 200 ") || len(want) != 2 || !slices.Equal(got, want) {
			t.Errorf("got %.40q with chains of %v bytes, want %v", response, got, want)
		}
		for _, e.Mutual = range []pki.Credentials{{}, fullPQ(t, s).Credentials} {
			if response, _ := request(t, s, e); strings.Contains(response, " 200 ") {
				t.Errorf("the client's chain %q was accepted", e.Mutual.Cert)
			}
		}
	})
}

func TestCompression(t *testing.T) {
	name := os.Getenv("PQLAB_TEST_COMPRESSION")
	if name == "" {
		t.Skip("set PQLAB_TEST_COMPRESSION to a stack that compresses certificates")
	}
	s := must(stack.Find(name))
	e := endpoint.Config{Group: "X25519", Credentials: must(s.MakeCredentials(t.Context(), t.TempDir(), []string{"rsa2048"}))}
	e.Mutual = e.Credentials
	for want, on := range map[int]bool{0: false, 2: true} {
		e.Compression = on
		_, messages := trace(t, s, listen(t, s, e), s.HTTPRequest(e))
		if plain := lengths(messages, "Certificate"); len(plain) != 2-want {
			t.Errorf("with compression %v, %d chains were sent plain", on, len(plain))
		}
	}
}

func TestBind(t *testing.T) {
	s := stacktest.OpenSSL(t)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	from := make(chan string, 1)
	go func() {
		defer close(from)
		if conn, err := listener.Accept(); err == nil {
			from <- conn.RemoteAddr().String()
			_ = conn.Close()
		}
	}()
	e := endpoint.Config{Addr: netip.MustParseAddrPort(listener.Addr().String()), Group: "X25519", Bind: unusedPort()}
	_, err := request(t, s, e)
	_ = listener.Close()
	if got := <-from; got != e.Bind.String() {
		t.Errorf("the client came from %q, want %s: %v", got, e.Bind, err)
	}
}

func TestNginxTakesOneTicketManyTimes(t *testing.T) {
	s := stacktest.Nginx(t)
	e := fullPQ(t, s)
	e.Session = endpoint.ZeroRTT
	e = listen(t, s, e)
	e.Session = endpoint.Fresh
	ticket, early := filepath.Join(e.Dir, "ticket"), filepath.Join(e.Dir, "early")
	if err := os.WriteFile(early, []byte(s.HTTPRequest(e)), 0o600); err != nil {
		t.Fatal(err)
	}
	trace(t, s, e, s.HTTPRequest(e), "-sess_out", ticket)
	for range 3 {
		response, messages := trace(t, s, e, "", "-sess_in", ticket, "-early_data", early)
		if len(response) < 5000 || lengths(messages, "EndOfEarlyData") == nil || lengths(messages, "Certificate") != nil {
			t.Fatalf("got %d bytes and the messages %.2000s", len(response), messages)
		}
	}
}

func TestNginxKeepsAConnection(t *testing.T) {
	const requests = 1100 // nginx's own limit is 1,000
	s := stacktest.Nginx(t)
	e := fullPQ(t, s)
	e.Session, e.Response = endpoint.KeptAlive, 10
	e = listen(t, s, e)
	input := strings.Repeat(s.HTTPRequest(e), requests-1)
	e.Session = endpoint.Fresh
	got := must(send(t, must(s.Client(e)), input+s.HTTPRequest(e)))
	if n := strings.Count(got, "HTTP/1.1 200 OK"); n != requests {
		t.Errorf("got %d responses, want %d", n, requests)
	}
}

func TestNginxServesPastIdleConnections(t *testing.T) {
	s := stacktest.Nginx(t)
	e := listen(t, s, fullPQ(t, s))
	var idle []io.Closer
	for range 2100 {
		idle = append(idle, must(net.Dial("tcp", e.Addr.String())))
	}
	if page, err := request(t, s, e); err != nil || len(page) < 5000 {
		t.Errorf("got %d bytes: %v", len(page), err)
	}
	for _, conn := range idle {
		_ = conn.Close()
	}
	if info := must(s.Describe(t.Context())); info.SHA256["nginx"] == "" || !strings.Contains(info.Version, "(nginx 1.") {
		t.Errorf("Describe gives %+v", info)
	}
}

func TestServerRefusals(t *testing.T) {
	s := stacktest.OpenSSL(t)
	for want, e := range map[string]endpoint.Config{
		"0-RTT data while it serves HTTP; use stack: nginx": {Session: endpoint.ZeroRTT},
		"after each response; use stack: nginx":             {Session: endpoint.KeptAlive},
		"no compression library":                            {Compression: true},
	} {
		e.Addr, e.Group = unusedPort(), "X25519"
		if _, err := s.Server(e); !errors.As(err, new(*endpoint.UnsupportedError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSupportIsFoundByTrying(t *testing.T) {
	for _, c := range []struct {
		stack *stack.Stack
		want  map[string]string
	}{
		{must(stack.Find("go")), map[string]string{"X25519MLKEM768": "built-in yes  yes", "MLKEM768": "   no", "mldsa65": " no no no", "ed25519": "built-in yes yes yes"}},
		{stacktest.OpenSSL(t), map[string]string{"MLKEM768": "default yes  yes", "mldsa65": "default yes yes yes", "slhdsa-sha2-128f": "default yes yes no"}},
	} {
		dir := t.TempDir()
		for _, row := range must(c.stack.Support(t.Context(), dir)) {
			got := strings.Join([]string{row.Provider, row.Keygen, row.X509, row.Handshake}, " ")
			if want, ok := c.want[row.Algorithm]; ok && got != want || (row.Reason == "") != (row.Handshake == "yes") {
				t.Errorf("%s: got %+v, want %q", c.stack.Name, row, want)
			}
			delete(c.want, row.Algorithm)
		}
		if left := must(os.ReadDir(dir)); len(c.want) > 0 || len(left) > 0 {
			t.Errorf("%s: no rows for %v; files left: %v", c.stack.Name, c.want, left)
		}
	}
}

func TestSpeed(t *testing.T) {
	timings, command, err := stacktest.OpenSSL(t).Speed(t.Context(), "X25519MLKEM768")
	if err != nil || len(timings) != 3 || timings[1].Operation != "encaps" || timings[1].Micros <= 0 || !slices.Contains(command, "speed") {
		t.Errorf("got %v from %v: %v", timings, command, err)
	}
}
