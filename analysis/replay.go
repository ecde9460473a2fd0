package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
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
	client, keyLog, clientErr := readCapture(clientPath)
	server, _, serverErr := readCapture(serverPath)
	if err := cmp.Or(clientErr, serverErr); err != nil {
		return nil, fmt.Errorf("request %d: %w; `pqlab archive verify %s` checks the archive", request.Index, err, a.Dir)
	}
	onPort := slices.DeleteFunc(capture.Pair(client, server, keyLog), func(c *capture.Connection) bool {
		return c.ClientBasis != "syn" || int(c.Client.Port()) != request.ClientPort.Value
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
	if slices.ContainsFunc(a.Manifest.Profiles, func(p archive.Profile) bool { return p.ID == batch.Profile && p.Axes["layout"] == "direct" }) {
		c.Breakdown = capture.Breakdown{}
	}
	return c, nil
}

// readCapture loads one tap's file, with the keys embedded in it.
func readCapture(path string) (packets []capture.Packet, keyLog []byte, err error) {
	if path == "" {
		return nil, nil, errors.New("a capture of its batch is missing")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	reader, err := capture.NewReader(file)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	defer func() { err = errors.Join(err, reader.Close()) }()
	reader.OnKeys = func(lines []byte) { keyLog = append(append(keyLog, lines...), '\n') }
	for {
		packet, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return packets, keyLog, nil
		} else if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
		packet.Data = slices.Clone(packet.Data)
		packets = append(packets, packet)
	}
}
