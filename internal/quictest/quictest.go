// Package quictest records real connections of quic-go on a path that exists only in memory.
package quictest

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/testutils/simnet"
)

// The server's name, and the path's round trip.
const (
	Name = "quic.test"
	RTT  = 20 * time.Millisecond
)

// ServerEnd is where the server listens.
var ServerEnd = netip.MustParseAddrPort("10.0.0.1:4433")

// Datagram is one as the client's tap saw it.
type Datagram struct {
	At       time.Time
	From, To netip.AddrPort
	Payload  []byte
}

// Frame wraps it in Ethernet, IPv4 and UDP, without UDP's checksum.
func (d Datagram) Frame() []byte {
	out, mac := gopacket.NewSerializeBuffer(), make(net.HardwareAddr, 6)
	_ = gopacket.SerializeLayers(out, gopacket.SerializeOptions{FixLengths: true}, // it fails only on addresses of other sizes
		&layers.Ethernet{SrcMAC: mac, DstMAC: mac, EthernetType: layers.EthernetTypeIPv4},
		&layers.IPv4{Version: 4, TTL: 64, Protocol: layers.IPProtocolUDP, SrcIP: d.From.Addr().AsSlice(), DstIP: d.To.Addr().AsSlice()},
		&layers.UDP{SrcPort: layers.UDPPort(d.From.Port()), DstPort: layers.UDPPort(d.To.Port())}, gopacket.Payload(d.Payload))
	return out.Bytes()
}

var certificate = sync.OnceValues(func() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	model := &x509.Certificate{Subject: pkix.Name{CommonName: Name}, DNSNames: []string{Name}, NotAfter: time.Now().AddDate(100, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, model, model, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
})

// Setup says how the ends behave. The zero value is a hybrid handshake in version 1.
type Setup struct {
	ClientVersions, ServerVersions []quic.Version
	ServerGroups                   []tls.CurveID
	Retry                          bool
	// Response is how many bytes the server answers with, beyond a first hundred.
	Response int
}

// Path joins one server to its clients.
type Path struct {
	setup     Setup
	router    simnet.PerfectRouter
	clientTLS *tls.Config
	closers   []io.Closer

	mu        sync.Mutex
	datagrams []Datagram
	underway  []simnet.Packet
	keyLog    bytes.Buffer
}

// Serve starts a server.
func Serve(setup Setup) (*Path, error) {
	own, err := certificate()
	if err != nil {
		return nil, err
	}
	p, protocols := &Path{setup: setup}, []string{"hq-interop"}
	p.clientTLS = &tls.Config{
		ServerName: Name, NextProtos: protocols, RootCAs: x509.NewCertPool(), KeyLogWriter: &p.keyLog, ClientSessionCache: tls.NewLRUClientSessionCache(1),
	}
	p.clientTLS.RootCAs.AddCert(own.Leaf)
	server := p.end(ServerEnd)
	server.VerifySourceAddress = func(net.Addr) bool { return setup.Retry }
	listener, err := server.ListenEarly(&tls.Config{Certificates: []tls.Certificate{own}, NextProtos: protocols, CurvePreferences: setup.ServerGroups},
		&quic.Config{Versions: setup.ServerVersions, Allow0RTT: true, DisablePathMTUDiscovery: true})
	if err != nil {
		return nil, err
	}
	go func() {
		for conn, err := listener.Accept(context.Background()); err == nil; conn, err = listener.Accept(context.Background()) {
			go p.answer(conn)
		}
	}()
	return p, nil
}

// answer leaves it to the client to notice a failure.
func (p *Path) answer(conn *quic.Conn) {
	for stream, err := conn.AcceptStream(conn.Context()); err == nil; stream, err = conn.AcceptStream(conn.Context()) {
		_, _ = io.Copy(io.Discard, stream)
		_, _ = stream.Write(make([]byte, 100+p.setup.Response))
		_ = stream.Close()
	}
}

func (p *Path) end(address netip.AddrPort) *quic.Transport {
	t := &quic.Transport{Conn: simnet.NewBlockingSimConn(net.UDPAddrFromAddrPort(address), p)}
	p.closers = append(p.closers, t, t.Conn)
	return t
}

// Socket opens a client's port, which several connections may share.
func (p *Path) Socket(port uint16) *quic.Transport {
	return p.end(netip.AddrPortFrom(netip.MustParseAddr("10.0.0.2"), port))
}

// Dial connects, with 0-RTT if an earlier connection left a ticket. Without a socket it has an empty connection ID, as browsers do.
func (p *Path) Dial(ctx context.Context, socket *quic.Transport) (*quic.Conn, error) {
	server, config := net.UDPAddrFromAddrPort(ServerEnd), &quic.Config{Versions: p.setup.ClientVersions, DisablePathMTUDiscovery: true}
	if socket == nil {
		return quic.DialEarly(ctx, p.Socket(40000).Conn, server, p.clientTLS, config)
	}
	return socket.DialEarly(ctx, server, p.clientTLS, config)
}

// Get makes one request, and reads all of its response.
func Get(conn *quic.Conn) error {
	stream, err := conn.OpenStream()
	if err != nil {
		return err
	}
	_, writeErr := io.WriteString(stream, "GET /a/path/that/no/ACK/is/as/long/as\r\n")
	closeErr := stream.Close()
	_, readErr := io.Copy(io.Discard, stream)
	return errors.Join(writeErr, closeErr, readErr)
}

// Fetch is Dial, Get and a close.
func (p *Path) Fetch(ctx context.Context, socket *quic.Transport) error {
	conn, err := p.Dial(ctx, socket)
	if err != nil {
		return err
	}
	return errors.Join(Get(conn), conn.CloseWithError(0, ""))
}

// Close stops both ends, and returns what was recorded.
func (p *Path) Close() (datagrams []Datagram, keyLog []byte) {
	time.Sleep(2 * RTT)
	for _, closer := range p.closers {
		_ = closer.Close() // nothing in memory fails to close
	}
	time.Sleep(RTT)
	p.mu.Lock()
	defer p.mu.Unlock()
	slices.SortStableFunc(p.datagrams, func(a, b Datagram) int { return a.At.Compare(b.At) })
	return slices.Clone(p.datagrams), p.keyLog.Bytes()
}

// AddNode makes a Path a simnet.Router.
func (p *Path) AddNode(address net.Addr, end simnet.PacketReceiver) { p.router.AddNode(address, end) }

// SendPacket records a datagram, and delivers it half a round trip later.
func (p *Path) SendPacket(packet simnet.Packet) error {
	d := Datagram{time.Now(), netip.MustParseAddrPort(packet.From.String()), netip.MustParseAddrPort(packet.To.String()), bytes.Clone(packet.Data)}
	if d.From == ServerEnd {
		d.At = d.At.Add(RTT / 2)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.datagrams, p.underway = append(p.datagrams, d), append(p.underway, packet)
	time.AfterFunc(RTT/2, p.deliverOldest)
	return nil
}

// deliverOldest keeps the order of datagrams whose timers fire together.
func (p *Path) deliverOldest() {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.router.SendPacket(p.underway[0]) // as with UDP, nobody learns of a port that is not there
	p.underway = p.underway[1:]
}
