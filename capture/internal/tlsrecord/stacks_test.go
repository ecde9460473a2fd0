package tlsrecord

import (
	"bytes"
	"context"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
	"github.com/pqlab/pqlab/internal/need"
)

// tapped notes both directions at the server.
type tapped struct {
	net.Conn
	chunks []tlsmsg.Chunk
	wrote  func()
}

func (c *tapped) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.chunks = append(c.chunks, tlsmsg.Chunk{Data: bytes.Clone(data[:n])})
	return n, err
}

func (c *tapped) Write(data []byte) (int, error) {
	if c.chunks = append(c.chunks, tlsmsg.Chunk{Side: 1, Data: bytes.Clone(data)}); c.wrote != nil {
		c.wrote()
	}
	return c.Conn.Write(data)
}

// accept returns the server's end of the connection that dial opens.
func accept(t *testing.T, config *tls.Config, dial func(address string)) (*tls.Conn, *tapped) {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	config.Certificates = []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	deadline := time.Now().Add(30 * time.Second)
	_ = listener.SetDeadline(deadline)
	dial(listener.Addr().String())
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(deadline)
	tap := &tapped{Conn: conn}
	return tls.Server(tap, config), tap
}

func TestECHOfCryptoTLS(t *testing.T) {
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	contents := slices.Concat([]byte{1, 0, 0x20, 0, 32}, key.PublicKey().Bytes(), []byte("\x00\x04\x00\x01\x00\x01\x20\x0acover.test\x00\x00"))
	offer := append([]byte{0xfe, 0x0d, 0, byte(len(contents))}, contents...)
	known := []tls.EncryptedClientHelloKey{{Config: offer, PrivateKey: key.Bytes()}}
	_, other := handshake(t, tls.VersionTLS13, tls.X25519)
	for name, test := range map[string]struct {
		server *tls.Config
		want   fact.ECH
	}{
		"accepted":      {&tls.Config{EncryptedClientHelloKeys: known}, fact.ECHAccepted},
		"after a retry": {&tls.Config{EncryptedClientHelloKeys: known, CurvePreferences: []tls.CurveID{tls.CurveP384}}, fact.ECHAccepted},
		"rejected":      {&tls.Config{}, fact.ECHUnused},
	} {
		log := bytes.NewBuffer(slices.Clone(other))
		test.server.KeyLogWriter = log
		server, tap := accept(t, test.server, func(address string) {
			go func() {
				list := append([]byte{0, byte(len(offer))}, offer...)
				if c, err := tls.Dial("tcp", address, &tls.Config{ServerName: "hidden.test", InsecureSkipVerify: true, EncryptedClientHelloConfigList: list}); err == nil {
					_ = c.Close()
				}
			}()
		})
		accepted := test.want == fact.ECHAccepted
		if err := server.Handshake(); accepted && err != nil {
			t.Fatal(name, err)
		}
		keys := keysOf(log.Bytes())
		for range 2 { // as on two interfaces
			if got := parse(tap.chunks, keys, 700); got.ECH != test.want || got.SNI != "cover.test" || got.Signature != "ed25519" || got.Complete != accepted {
				t.Errorf("%s: %+v", name, got.TLS)
			}
		}
		if got := parse(tap.chunks, keysOf(other), 700); got.ECH != fact.ECHOffered || got.Decrypted {
			t.Errorf("%s, with another's keys: %+v", name, got.TLS)
		}
	}
}

func TestKeyUpdateOfOpenSSL(t *testing.T) {
	const request = "GET / HTTP/1.0\r\n\r\n"
	ctx, cancel := context.WithCancel(t.Context())
	client := exec.CommandContext(ctx, need.Tool(t, "openssl"), "s_client", "-alpn", "http/1.1", "-connect")
	defer func() { cancel(); _ = client.Wait() }()
	typed, err := client.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	server, tap := accept(t, &tls.Config{KeyLogWriter: &log, SessionTicketsDisabled: true}, func(address string) {
		client.Args = append(client.Args, address)
		if err := client.Start(); err != nil {
			t.Fatal(err)
		}
	})
	if err := server.Handshake(); err != nil {
		t.Fatal(err)
	}
	// K updates the client's keys and asks for the server's, whose answer is the cue for the request.
	tap.wrote = func() { _, _ = io.WriteString(typed, request) }
	_, _ = io.WriteString(typed, "K\n")
	if _, err := io.ReadFull(server, make([]byte, len(request))); err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(server, "HTTP/1.0 204 No Content\r\n\r\n")
	for _, keyLog := range [][]byte{log.Bytes(), nil} {
		got := parse(tap.chunks, keysOf(keyLog), 1500)
		var last []string
		for _, m := range got.Messages[len(got.Messages)-4:] {
			last = append(last, m.Name)
		}
		if want := []string{tlsmsg.KeyUpdate, tlsmsg.KeyUpdate, tlsmsg.ApplicationData, tlsmsg.ApplicationData}; !slices.Equal(last, want) || keyLog != nil && got.Status != 204 {
			t.Errorf("keys %t: status %d after %v", keyLog != nil, got.Status, last)
		}
	}
}
