package capture

import (
	"context"
	"errors"
	"io"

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
// end. After a *CutError everything before the cut has been added. Call Finish
// for the connections that remain.
func (a *Analyzer) Read(ctx context.Context, in io.Reader) error {
	reader, err := NewReader(in)
	if err != nil {
		return err
	}
	defer reader.file.Close()
	var packet Packet // filled in place, since copies of it cost 5% of the time
	onKeys := a.keys.AddEmbedded
	for ctx.Err() == nil {
		if err := reader.file.Next(&packet, onKeys); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		a.add(&packet)
	}
	return ctx.Err()
}
