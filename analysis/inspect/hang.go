package inspect

import (
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
)

// ReplaySuspect analyses the failure that a loss map kept. It returns nil without its packets.
func ReplaySuspect(s archive.Suspect) *capture.Connection {
	client, server := &storedTap{data: s.ClientCapture}, &storedTap{data: s.ServerCapture}
	for range client.packets { //nolint:revive // this pass gathers the keys
	}
	connections := capture.PairStreams(client.packets, server.packets, client.keyLog)
	if client.err != nil || server.err != nil || len(connections) != 1 {
		return nil
	}
	return connections[0]
}

// Repeat is the command line that repeats a suspect's loss.
func Repeat(s archive.Suspect) string { return "sudo " + shellWords(s.Command) }
