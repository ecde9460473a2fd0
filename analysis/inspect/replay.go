// Package inspect finds one request in an archive, and shows its packets and where its time went.
package inspect

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/tap"
)

// Replay analyses a request again from its batch's two captures, so it must be
// one whose Captured is true. The connection has its Ladder. In the direct
// layout, whose taps cannot see a loss, it has no Breakdown.
func Replay(a *archive.Archive, batch archive.Batch, request archive.Request) (*capture.Connection, error) {
	if !request.Captured {
		return nil, fmt.Errorf("the packets of request %d were not kept; `capture: all` in a grid keeps every request's", request.Index)
	}
	if !request.ClientPort.Known {
		return nil, fmt.Errorf("request %d opened no connection", request.Index)
	}
	if err := a.CheckCaptures(batch); err != nil {
		return nil, fmt.Errorf("request %d: %w", request.Index, err)
	}
	clientPath, serverPath := a.CapturePaths(batch)
	port := uint16(request.ClientPort.Value)
	client, server := &storedTap{path: clientPath}, &storedTap{path: serverPath}
	for range client.packets { //nolint:revive // this pass gathers the keys
	}
	connections := capture.PairStreams(tap.OnPort(port, client.packets), tap.OnPort(port, server.packets), client.keyLog)
	if err := cmp.Or(client.err, server.err); err != nil {
		return nil, fmt.Errorf("request %d: %w; `pqlab archive verify %s` checks the archive", request.Index, err, a.Dir)
	}
	onPort := slices.DeleteFunc(connections, func(c *capture.Connection) bool {
		return c.ClientBasis != "syn" && c.ClientBasis != "initial" || int(c.Client.Port()) != request.ClientPort.Value
	})
	slices.SortFunc(onPort, func(a, b *capture.Connection) int { return cmp.Compare(a.Stream, b.Stream) })
	// A port can recur in a batch, so the request's place among its users decides.
	var earlier, users int
	for _, other := range batch.Requests {
		if other.Captured && other.ClientPort == request.ClientPort {
			users++
			if other.Index < request.Index {
				earlier++
			}
		}
	}
	if len(onPort) != users || earlier == users {
		return nil, fmt.Errorf("request %d: %s holds %d connections from port %d where the records have %d; `pqlab archive verify %s` checks the archive",
			request.Index, clientPath, len(onPort), request.ClientPort.Value, users, a.Dir)
	}
	c := onPort[earlier]
	// The archive may lack the keys that told the response from what came before it.
	if request.TTFB.Known && request.Startup.Known {
		c.KnowFirstByte(time.Duration((request.TTFB.Value - request.Startup.Value) * float64(time.Millisecond)))
	}
	if slices.ContainsFunc(a.Manifest.Profiles, func(p archive.Profile) bool { return p.ID == batch.Profile && p.Axes["layout"] == "direct" }) {
		c.Breakdown = capture.Breakdown{}
	}
	return c, nil
}

// storedTap is a tap's file, which may be too large to hold.
type storedTap struct {
	path string
	// data stands in for a file.
	data []byte
	// keyLog holds the keys embedded in the file, once packets has run.
	keyLog []byte
	err    error
}

func (t *storedTap) packets(yield func(capture.Packet) bool) {
	if t.data != nil {
		t.err = t.readFrom(bytes.NewReader(t.data), yield)
	} else if t.path == "" {
		t.err = errors.New("a capture of its batch is missing")
	} else if err := t.read(yield); err != nil {
		t.err = fmt.Errorf("%s: %w", t.path, err)
	}
}

func (t *storedTap) read(yield func(capture.Packet) bool) error {
	file, err := os.Open(t.path)
	if err != nil {
		return err
	}
	return errors.Join(t.readFrom(file, yield), file.Close())
}

func (t *storedTap) readFrom(file io.Reader, yield func(capture.Packet) bool) (err error) {
	reader, err := capture.NewReader(file)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, reader.Close()) }()
	t.keyLog = nil
	reader.OnKeys = func(lines []byte) { t.keyLog = append(append(t.keyLog, lines...), '\n') }
	for {
		packet, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if !yield(packet) {
			return nil
		}
	}
}
