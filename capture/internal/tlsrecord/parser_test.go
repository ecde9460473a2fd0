package tlsrecord

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture/internal/tlskeys"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
)

// recorder notes what one end of a pipe writes.
type recorder struct {
	net.Conn
	side   int
	writes chan<- tlsmsg.Chunk
}

func (r recorder) Write(data []byte) (int, error) {
	r.writes <- tlsmsg.Chunk{Side: r.side, Data: bytes.Clone(data)}
	return r.Conn.Write(data)
}

// handshake runs crypto/tls against itself, and returns the writes and the key log.
func handshake(t testing.TB, version uint16, clientGroups ...tls.CurveID) (chunks []tlsmsg.Chunk, keyLog []byte) {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "leaf\x1b"}}
	leaf, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	writes, served := make(chan tlsmsg.Chunk, 64), make(chan error, 1)
	go func() {
		far, err := listener.Accept()
		if err == nil {
			defer func() { _ = far.Close() }()
			err = tls.Server(recorder{far, 1, writes}, &tls.Config{
				Certificates:     []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}},
				CurvePreferences: clientGroups[len(clientGroups)-1:],
			}).Handshake()
		}
		served <- err
	}()
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = near.Close() }()
	var log bytes.Buffer
	config := &tls.Config{ServerName: "example.test", InsecureSkipVerify: true, MaxVersion: version, CurvePreferences: clientGroups, KeyLogWriter: &log}
	if err := tls.Client(recorder{near, 0, writes}, config).Handshake(); err != nil {
		t.Fatal(err)
	}
	if err := <-served; err != nil {
		t.Fatal(err)
	}
	for len(writes) > 0 {
		chunks = append(chunks, <-writes)
	}
	return chunks, log.Bytes()
}

// parse feeds chunks in pieces of at most the given size.
func parse(chunks []tlsmsg.Chunk, keys *tlskeys.Keys, size int) *tlsmsg.Summary {
	parser := Parser{Keys: keys}
	var sent [2]int64
	for i, chunk := range chunks {
		chunk.At, chunk.Acked = time.Duration(i), sent[1-chunk.Side]
		for piece := range slices.Chunk(chunk.Data, size) {
			chunk.Offset, chunk.Data = sent[chunk.Side], piece
			parser.Feed(chunk)
			sent[chunk.Side] += int64(len(piece) + chunk.Missing)
		}
	}
	return parser.Finish()
}

func keysOf(log []byte) *tlskeys.Keys {
	keys := new(tlskeys.Keys)
	keys.Add(log)
	return keys
}

func TestRealHandshakes(t *testing.T) {
	const flight = "EncryptedExtensions Certificate CertificateVerify Finished Finished"
	for _, test := range []struct {
		version uint16
		groups  []tls.CurveID
		want    string
	}{
		{tls.VersionTLS13, []tls.CurveID{tls.X25519MLKEM768}, "X25519MLKEM768 false ClientHello ServerHello " + flight},
		{tls.VersionTLS13, []tls.CurveID{tls.X25519, tls.CurveP384}, "P-384 true ClientHello HelloRetryRequest ClientHello ServerHello " + flight},
		{tls.VersionTLS12, []tls.CurveID{tls.X25519}, "X25519 false ClientHello ServerHello Certificate ServerKeyExchange ServerHelloDone ClientKeyExchange Finished Finished"},
	} {
		chunks, log := handshake(t, test.version, test.groups...)
		for _, keys := range []*tlskeys.Keys{nil, keysOf(log)} {
			for _, size := range []int{1, 7, 1 << 16} {
				summary := parse(chunks, keys, size)
				got := fmt.Sprint(summary.Group, " ", summary.HRR)
				for _, m := range summary.Messages {
					if m.Name != tlsmsg.ChangeCipherSpec {
						got += " " + m.Name
					}
				}
				if got != test.want || !summary.Complete {
					t.Errorf("keys %t, pieces of %d:\n got %s\nwant %s", keys != nil, size, got, test.want)
				}
				if keys != nil && (summary.Signature != "ed25519" || len(summary.Chain) != 1 || summary.Chain[0].Subject != `CN=leaf\x1b`) {
					t.Errorf("signature %q, chain %+v", summary.Signature, summary.Chain)
				}
			}
		}
	}
}

func TestKeyLogsAsEditorsSaveThem(t *testing.T) {
	chunks, log := handshake(t, tls.VersionTLS13, tls.X25519)
	text := string(log)
	for name, variant := range map[string]string{
		"CRLF and a mark": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(text, "\n", "\r"),
		"tabs, comments":  "# secrets\n\n " + strings.ReplaceAll(strings.ToUpper(text), " ", " \t"),
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
	} {
		keys := new(tlskeys.Keys)
		if lines := keys.Add([]byte(variant)); lines != 4 || !parse(chunks, keys, 1500).Decrypted {
			t.Errorf("%s: %d lines, or nothing decrypted", name, lines)
		}
	}
}

// FuzzTLS plays two turns of each side, with keys that open the seeds' records.
func FuzzTLS(f *testing.F) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		chunks, log := handshake(f, version, tls.X25519)
		chunks = append(chunks, tlsmsg.Chunk{})
		f.Add(chunks[0].Data, chunks[1].Data, chunks[2].Data, chunks[3].Data, log, uint16(1400), uint8(0))
	}
	chunks, log := handshake(f, tls.VersionTLS12, tls.X25519)
	tds := func(i int) []byte {
		size := tdsHeader + len(chunks[i].Data)
		return append([]byte{tdsPrelogin, 1, byte(size >> 8), byte(size), 0, 0, 1, 0}, chunks[i].Data...)
	}
	f.Add(tds(0), tds(1), tds(2), tds(3), log, uint16(100), uint8(0))
	f.Fuzz(func(t *testing.T, hello, flight, answer, last, log []byte, size uint16, missing uint8) {
		chunks := []tlsmsg.Chunk{{Data: hello}, {Side: 1, Data: flight}, {Data: answer}, {Side: 1, Data: last}}
		chunks[missing%4].Missing = int(missing / 4)
		summary := parse(chunks, keysOf(log), int(size)+1)
		if summary == nil {
			return
		}
		for _, m := range summary.Messages {
			if m.Start < 0 || m.End <= m.Start || m.Length < 0 || int64(m.Length) > m.End-m.Start {
				t.Errorf("a message is out of place: %+v", m)
			}
		}
		if summary.ServerFlightBytes < 0 {
			t.Errorf("the flight is %d bytes", summary.ServerFlightBytes)
		}
		// Mutation cannot forge a record's tag, so the TLS 1.3 readers get the bytes directly.
		bare := tlsmsg.Handshake{Found: true, Hello: tlsmsg.Hello{TLS13: true}}
		size24 := []byte{byte(len(flight) >> 16), byte(len(flight) >> 8), byte(len(flight))}
		bare.Feed(new(tlsmsg.Stream), tlsmsg.Chunk{Side: 1, Data: slices.Concat([]byte{11}, size24, flight)}, 0)
	})
}
