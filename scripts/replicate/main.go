// Replicate makes a large pcap file for benchmarks. It plays the connections of
// a small lab capture over and over, each time from a new address and a little
// later, so that many are open at once. With -quic it makes its own connections.
package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"

	"github.com/pqlab/pqlab/capture"
)

// frame is one packet of a model connection.
type frame struct {
	after      time.Duration
	data       []byte
	fromClient bool
}

// replica is a connection in progress.
type replica struct {
	start   time.Duration
	address uint32
	frames  []frame
}

func (r replica) due() time.Duration { return r.start + r.frames[0].after }

func main() {
	count := flag.Int("connections", 10000, "how many connections to write")
	gap := flag.Duration("gap", time.Millisecond, "the time from one connection's start to the next")
	neverClose := flag.Bool("never-close", false, "leave out everything from the first FIN or RST on")
	quicKeys := flag.String("quic", "", "make QUIC connections, up to 10,000 of them distinct, and write their key log to this `file`")
	flag.Parse()
	log.SetFlags(0)
	var models [][]frame
	var err error
	switch {
	case *quicKeys != "":
		models, err = recordQUIC(min(*count, 10000), *quicKeys)
	case flag.NArg() == 1:
		models, err = readModels(flag.Arg(0), *neverClose)
	default:
		log.Fatal("usage: replicate [flags] SEED.pcapng > LARGE.pcap")
	}
	if err != nil {
		log.Fatal(err)
	}
	out := bufio.NewWriterSize(os.Stdout, 1<<20)
	if err := errors.Join(write(out, models, *count, *gap), out.Flush()); err != nil {
		log.Fatal(err)
	}
}

// readModels splits a capture of connections that ran one after another.
func readModels(path string, neverClose bool) ([][]frame, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	reader, err := capture.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	var models [][]frame
	var start time.Time
	var client layers.TCPPort
	for {
		packet, err := reader.Next()
		if errors.Is(err, io.EOF) && len(models) > 0 {
			return models, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading TCP connections over Ethernet and IPv4 from %s: %w", path, err)
		}
		decoded := gopacket.NewPacket(packet.Data, layers.LayerTypeEthernet, gopacket.Default)
		tcp, isTCP := decoded.TransportLayer().(*layers.TCP)
		switch {
		case !isTCP || decoded.Layer(layers.LayerTypeIPv4) == nil:
		case neverClose && (tcp.FIN || tcp.RST):
			client = 0
		case tcp.SYN && !tcp.ACK && tcp.SrcPort != client:
			models, start, client = append(models, []frame{{0, decoded.Data(), true}}), packet.Time, tcp.SrcPort
		case tcp.SrcPort == client || tcp.DstPort == client:
			last := &models[len(models)-1]
			*last = append(*last, frame{packet.Time.Sub(start), decoded.Data(), tcp.SrcPort == client})
		}
	}
}

func write(out io.Writer, models [][]frame, count int, gap time.Duration) error {
	const firstAddress = 10<<24 | 128<<16
	writer := pcapgo.NewWriter(out)
	if err := writer.WriteFileHeader(1<<18, layers.LinkTypeEthernet); err != nil {
		return err
	}
	epoch := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	var open []replica // by the time of their next packets
	schedule := func(r replica) {
		at, _ := slices.BinarySearchFunc(open, r.due(), func(other replica, due time.Duration) int { return int(other.due() - due) })
		open = slices.Insert(open, at, r)
	}
	for started := 0; started < count || len(open) > 0; {
		if start := time.Duration(started) * gap; started < count && (len(open) == 0 || start <= open[0].due()) {
			schedule(replica{start, firstAddress + uint32(started), models[started%len(models)]})
			started++
			continue
		}
		r := open[0]
		next := r.frames[0]
		next.setClient(r.address)
		info := gopacket.CaptureInfo{Timestamp: epoch.Add(r.due()), CaptureLength: len(next.data), Length: len(next.data)}
		if err := writer.WritePacket(info, next.data); err != nil {
			return err
		}
		if open, r.frames = open[1:], r.frames[1:]; len(r.frames) > 0 {
			schedule(r)
		}
	}
	return nil
}

// setClient changes the client's address and mends IP's checksum and TCP's (RFC 1624).
func (f frame) setClient(address uint32) {
	ip := f.data[14:]
	field := ip[16:]
	if f.fromClient {
		field = ip[12:]
	}
	removed := ^binary.BigEndian.Uint32(field)
	binary.BigEndian.PutUint32(field, address)
	checksums := [][]byte{ip[10:]}
	if layers.IPProtocol(ip[9]) == layers.IPProtocolTCP {
		checksums = append(checksums, ip[ip[0]&15*4+16:])
	}
	for _, checksum := range checksums {
		sum := uint32(^binary.BigEndian.Uint16(checksum)) + removed>>16 + removed&0xffff + address>>16 + address&0xffff
		sum = sum>>16 + sum&0xffff
		binary.BigEndian.PutUint16(checksum, ^uint16(sum+sum>>16))
	}
}
