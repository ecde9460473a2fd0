package stack_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/stack"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// serve starts a server on loopback and returns what a verifying client needs.
func serve(t *testing.T, s *stack.Stack, group string, chain ...string) endpoint.Config {
	t.Helper()
	credentials, err := s.MakeCredentials(t.Context(), t.TempDir(), chain)
	if err != nil {
		t.Fatal(err)
	}
	return listen(t, s, endpoint.Config{Group: group, Credentials: credentials})
}

func unusedPort() netip.AddrPort {
	probe := must(net.Listen("tcp", "127.0.0.1:0"))
	_ = probe.Close()
	return netip.MustParseAddrPort(probe.Addr().String())
}

// listen completes an endpoint and starts its server.
func listen(t *testing.T, s *stack.Stack, e endpoint.Config) endpoint.Config {
	t.Helper()
	// The folder's name would break a configuration file that held it.
	e.Addr, e.Dir = unusedPort(), filepath.Join(t.TempDir(), `a "$b; c`)
	e.KeyLog, e.Verify = filepath.Join(t.TempDir(), "keys"), true
	command := must(s.Server(e))
	server := exec.CommandContext(t.Context(), command.Argv[0], command.Argv[1:]...)
	var stdout, stderr bytes.Buffer
	server.Env, server.Stdout, server.Stderr = command.Env, &stdout, &stderr
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Wait()
		if t.Failed() {
			t.Logf("the server wrote %q and, as errors, %q", &stdout, &stderr)
		}
	})
	for range 1000 {
		if conn, err := net.Dial("tcp", e.Addr.String()); err == nil {
			_ = conn.Close()
			return e
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatal("the server does not listen")
	return e
}

func request(t *testing.T, s *stack.Stack, e endpoint.Config) (string, error) {
	return send(t, must(s.Client(e)), s.HTTPRequest(e))
}

func send(t *testing.T, command endpoint.Command, input string) (string, error) {
	client := exec.CommandContext(t.Context(), command.Argv[0], command.Argv[1:]...)
	var stderr bytes.Buffer
	client.Env, client.Stderr = command.Env, &stderr
	client.Stdin = strings.NewReader(input)
	out, err := client.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(out), err
}

func checkPage(t *testing.T, s *stack.Stack, e endpoint.Config) string {
	t.Helper()
	page, err := request(t, s, e)
	if err != nil || !strings.HasPrefix(page, "HTTP/1.0 200 ok\r\n") || len(page) < 3000 || len(page) > 7000 {
		t.Fatalf("%s got %d bytes, %.40q: %v", s.Name, len(page), page, err)
	}
	return page
}

func checkPaperConfigurations(t *testing.T, s *stack.Stack) {
	for _, c := range []struct {
		group, cert string
		certBytes   int
	}{{"X25519", "rsa2048", 731}, {"X25519MLKEM768", "rsa2048", 731}, {"MLKEM768", "mldsa65", 5460}} {
		t.Run(c.group, func(t *testing.T) {
			e := serve(t, s, c.group, c.cert)
			page := checkPage(t, s, e)
			for _, want := range []string{"Cipher is TLS_AES_256_GCM_SHA384", "Shared groups: " + c.group + "\n"} {
				if !strings.Contains(strings.ToLower(page), strings.ToLower(want)) {
					t.Errorf("the page lacks %q:\n%s", want, page)
				}
			}
			// The random serial number is sometimes a byte or two shorter.
			block, _ := pem.Decode(must(os.ReadFile(e.Credentials.Cert)))
			if size := len(block.Bytes); size > c.certBytes || size < c.certBytes-2 {
				t.Errorf("the certificate has %d bytes, want %d", size, c.certBytes)
			}
		})
	}
}

func TestPaperConfigurations(t *testing.T) {
	// None of these may reach the stack.
	t.Setenv("OPENSSL_CONF", "/")
	t.Setenv("LD_LIBRARY_PATH", "/usr/lib/x86_64-linux-gnu")
	checkPaperConfigurations(t, stacktest.OpenSSL(t))
}

func TestPaperConfigurationsWithProvider(t *testing.T) {
	provider := os.Getenv("PQLAB_TEST_PROVIDER")
	if provider == "" {
		t.Skip("set PQLAB_TEST_PROVIDER to an oqsprovider.so")
	}
	for _, release := range []string{"openssl-3.4.1", "openssl-3.5.0"} {
		t.Run(release, func(t *testing.T) {
			base, err := stack.Find(release)
			if err != nil {
				need.Missing(t, "%v", err)
			}
			program := must(base.Client(endpoint.Config{Addr: netip.MustParseAddrPort("127.0.0.1:1"), Group: "X25519"})).Argv[0]
			t.Setenv("PQLAB_HOME", t.TempDir())
			s := must(stack.Add(t.Context(), release+"+oqs", program, provider))
			checkPaperConfigurations(t, s)
			checkPage(t, s, serve(t, s, "SecP384r1MLKEM1024", "mldsa44", "mldsa65", "mldsa87"))
			if info := must(s.Describe(t.Context())); info.ProviderVersion == "" || info.LiboqsVersion == "" || info.SHA256["provider"] == "" {
				t.Errorf("Describe gives %+v", info)
			}
		})
	}
}

func TestClientContract(t *testing.T) {
	for name, find := range map[string]func(testing.TB) *stack.Stack{
		"go":      func(testing.TB) *stack.Stack { return must(stack.Find("go")) },
		"openssl": stacktest.OpenSSL,
	} {
		t.Run(name, func(t *testing.T) {
			s := find(t)
			e := serve(t, s, "X25519MLKEM768", "ecdsa-p256", "ed25519", "ecdsa-p384", "ecdsa-p256")
			checkPage(t, s, e)
			checkPage(t, s, e)
			if n := bytes.Count(must(os.ReadFile(e.KeyLog)), []byte("CLIENT_TRAFFIC_SECRET_0")); n != 2 {
				t.Errorf("the key log holds %d connections, want 2", n)
			}
			if n := bytes.Count(must(os.ReadFile(e.Credentials.Intermediates)), []byte("BEGIN CERTIFICATE")); n != 2 {
				t.Errorf("%d certificates follow the leaf, want 2", n)
			}

			otherGroup, otherRoot := e, e
			otherGroup.Group = "X25519"
			otherRoot.Credentials = must(s.MakeCredentials(t.Context(), t.TempDir(), []string{"ed25519"}))
			for reason, wrong := range map[string]endpoint.Config{"handshake failure": otherGroup, "certificate verify failed": otherRoot} {
				if page, err := request(t, s, wrong); page != "" || err == nil || !strings.Contains(err.Error(), reason) {
					t.Errorf("got %.40q, %v; want only %q", page, err, reason)
				}
			}
			otherRoot.Verify = false
			checkPage(t, s, otherRoot)
		})
	}
}

func TestStacksInteroperate(t *testing.T) {
	embedded, openssl := must(stack.Find("go")), stacktest.OpenSSL(t)
	for _, group := range []string{"X25519", "P-521", "SecP256r1MLKEM768", "SecP384r1MLKEM1024"} {
		checkPage(t, embedded, serve(t, openssl, group, "ecdsa-p256"))
		checkPage(t, openssl, serve(t, embedded, group, "ed25519"))
	}
}

func TestSLHDSAIssuer(t *testing.T) {
	s := stacktest.OpenSSL(t)
	e := serve(t, s, "MLKEM768", "mldsa65", "slhdsa-sha2-128f")
	checkPage(t, s, e)
	if block, _ := pem.Decode(must(os.ReadFile(e.Credentials.Cert))); len(block.Bytes) < 17088 || e.Credentials.Intermediates != "" {
		t.Errorf("the leaf has %d bytes and is followed by %q", len(block.Bytes), e.Credentials.Intermediates)
	}
}

func TestDescribeHashesTheLibrariesThatLoad(t *testing.T) {
	s := stacktest.OpenSSL(t)
	program := must(s.MakeCredentials(t.Context(), t.TempDir(), []string{"ed25519"})).Commands[0][0]
	info := must(s.Describe(t.Context()))
	if info.Version != "3.5.0" {
		t.Errorf("version %q", info.Version)
	}
	for part, file := range map[string]string{"binary": "openssl", "libssl": "../lib/libssl.so", "libcrypto": "../lib/libcrypto.so"} {
		want := fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile(filepath.Join(filepath.Dir(program), file)))))
		if info.SHA256[part] != want {
			t.Errorf("%s: got %q, want %s", part, info.SHA256[part], want)
		}
	}
}
