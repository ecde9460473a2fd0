package capture

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/internal/capfile"
)

// ErrNotCapture is wrapped by the error for input that is no capture at all.
var ErrNotCapture = capfile.ErrNotCapture

// Reader reads a pcap or pcapng stream, plain or compressed with gzip or zstd.
type Reader struct {
	// OnKeys, if set, is given the TLS key log lines that a pcapng file embeds,
	// as they are met. They are valid only during the call.
	OnKeys func(keyLog []byte)

	file *capfile.Reader
}

// NewReader finds out the format from the first bytes. It does its own buffering.
func NewReader(in io.Reader) (*Reader, error) {
	file, err := capfile.Open(in)
	if err != nil {
		return nil, err
	}
	return &Reader{file: file}, nil
}

// Next returns the next packet, whose Data is valid until the next call. The
// error is io.EOF at a clean end, and a *CutError at a cut-off or damaged one.
// Any other is the stream's own, or says that a compressed stream expands over
// a limit of docs/captures.md. Every error is final.
func (r *Reader) Next() (Packet, error) {
	var packet Packet
	if err := r.file.Next(&packet, r.OnKeys); err != nil {
		return Packet{}, err
	}
	return packet, nil
}

// Close frees the decompressor. It does not close the stream.
func (r *Reader) Close() error {
	r.file.Close()
	return nil
}

// Read adds a capture's packets and embedded keys, and returns nil at a clean
// end. Packets that are somewhat out of order are sorted by time. After a *CutError
// everything before the cut has been added. Call Finish for the connections that remain.
func (a *Analyzer) Read(ctx context.Context, in io.Reader) error {
	defer a.drain()
	return a.read(ctx, in, a.lastPart)
}

// ReadPart is Read for the next file of a capture that was saved as several.
// Connections go on from one to the next, and each file numbers its streams from 0.
// A file that is no capture does not count as a part.
func (a *Analyzer) ReadPart(ctx context.Context, in io.Reader) error {
	return a.read(ctx, in, a.newPart)
}

// Follows reports whether a file that starts at a time can be the next part, and
// how long after the last it starts. Parts overlap only as far as packets are out of order.
func (a *Analyzer) Follows(start time.Time) (gap time.Duration, follows bool) {
	end := a.ends[1]
	if !a.ends[0].IsZero() && end.Sub(a.ends[0]) > time.Duration(mostDisorder) {
		end = a.ends[0] // the last time may be a stray
	}
	if a.sorter.tangled {
		a.sorter.untangle()
	}
	gap = start.Sub(end)
	return gap, end.Unix() > 0 && gap >= -time.Duration(min(2*a.sorter.disorder, usualDisorder)+jitter/10)
}

// delivery is what the goroutine that reads hands to the one that analyses.
type delivery struct {
	packets []*arrival
	keyLog  []byte
}

func (a *Analyzer) read(ctx context.Context, in io.Reader, partOf func() *part) error {
	file, err := capfile.Open(in)
	if err != nil {
		return err
	}
	defer file.Close()
	deliveries := make(chan delivery, 2)
	go func() {
		defer close(deliveries)
		err = a.readAhead(ctx, file, partOf(), deliveries)
	}()
	for d := range deliveries {
		a.keys.AddEmbedded(d.keyLog)
		a.followAll(d.packets)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// readAhead reads, decodes and sorts, while the caller's goroutine follows the connections.
func (a *Analyzer) readAhead(ctx context.Context, file *capfile.Reader, counts *part, deliveries chan<- delivery) error {
	var packet Packet // filled in place, since copies of it cost 5% of the time
	onKeys := func(lines []byte) { deliveries <- delivery{keyLog: bytes.Clone(lines)} }
	for ctx.Err() == nil {
		if err := file.Next(&packet, onKeys); err != nil {
			return err
		}
		if a.ends[0], a.ends[1] = a.ends[1], packet.Time; packet.Interface > 0 {
			a.sorter.disorder = max(a.sorter.disorder, usualDisorder)
		}
		if p := a.sorter.next(); a.decode(&packet, counts, p) {
			a.sorter.push(p)
		}
		if packets := a.sorter.due(); packets != nil {
			deliveries <- delivery{packets: packets}
		}
	}
	return ctx.Err()
}

func (a *Analyzer) followAll(packets []*arrival) {
	for group := range slices.Chunk(packets, 16) {
		a.warm(group)
		for i, p := range group {
			a.follow(p)
			a.sorter.recycle(p)
			group[i] = nil
		}
	}
}

// warm touches packets that have left the cache while they were held, so that their misses overlap.
func (a *Analyzer) warm(packets []*arrival) {
	var sum uint32
	for _, p := range packets {
		if sum += uint32(p.Src.Port()) + p.Seq + p.TSVal + p.place; len(p.Payload) > 0 {
			sum += uint32(p.Payload[0])
		}
	}
	a.warmth = sum
}

// drain follows the packets that are still held back.
func (a *Analyzer) drain() {
	if len(a.sorter.queue) > 0 {
		a.followAll(a.sorter.release(0))
	}
}
