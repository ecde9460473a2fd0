package tlsmsg

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"slices"
	"testing"
)

// crypto/tls's QUIC mode writes what CRYPTO frames carry: no records, and a stream for each level.
func TestAHandshakeWithoutRecords(t *testing.T) {
	key, template := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), new(x509.Certificate)
	leaf, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	config := &tls.QUICConfig{TLSConfig: &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: "example.test", InsecureSkipVerify: true, NextProtos: []string{"h3"},
		CurvePreferences: []tls.CurveID{tls.X25519MLKEM768}, Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}},
	}}
	ends := [2]*tls.QUICConn{tls.QUICClient(config), tls.QUICServer(config)}
	for _, end := range ends {
		end.SetTransportParameters(nil)
		if err := end.Start(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	var h Handshake
	var streams [2][4]Stream
	var sent [2][4]int64
	for _, side := range []int{0, 1, 0} {
		for e := ends[side].NextEvent(); e.Kind != tls.QUICNoEvent; e = ends[side].NextEvent() {
			if e.Kind != tls.QUICWriteData {
				continue
			}
			for piece := range slices.Chunk(e.Data, 7) {
				if !h.Feed(&streams[side][e.Level], Chunk{Side: side, Offset: sent[side][e.Level], Data: piece}, 0) {
					t.Fatal("the stream was taken for no TLS")
				}
				sent[side][e.Level] += int64(len(piece))
			}
			if err := ends[1-side].HandleData(e.Level, e.Data); err != nil {
				t.Fatal(err)
			}
		}
	}
	var names []string
	var unnamed int64
	for _, m := range h.Summary.Messages {
		names, unnamed = append(names, m.Name), unnamed-int64(m.Length)
	}
	for _, size := range slices.Concat(sent[0][:], sent[1][:]) {
		unnamed += size
	}
	want := []string{ClientHello, ServerHello, EncryptedExtensions, CertificateMessage, CertificateVerify, Finished, Finished}
	if !slices.Equal(names, want) || unnamed != 0 {
		t.Errorf("messages %v, with %d bytes left over", names, unnamed)
	}
	s := h.Conclude()
	if !s.Complete || s.SNI != "example.test" || s.Group != "X25519MLKEM768" || s.Signature != "ed25519" || len(s.Chain) != 1 || !slices.Equal(s.Protocols, []string{"h3"}) {
		t.Errorf("%+v", s)
	}
}
