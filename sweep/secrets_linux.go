package sweep

import (
	"bytes"
	"iter"
	"regexp"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/tap/cleartext"
	"github.com/pqlab/pqlab/internal/secret"
	"github.com/pqlab/pqlab/sweep/grid"
)

// handshakeSecret opens the handshake's messages, and no other key derives from it.
var handshakeSecret = regexp.MustCompile(`(?m)^(CLIENT|SERVER)_HANDSHAKE_TRAFFIC_SECRET .*\n`)

// archivedKeys is the part of a profile's key log that goes into the archive.
func archivedKeys(g *grid.Grid, p *grid.Profile, keyLog []byte) []byte {
	if g.KeepSecrets || !p.HasCommand() {
		return keyLog
	}
	return bytes.Join(handshakeSecret.FindAll(keyLog, -1), nil)
}

// archivedPackets is what goes into the archive of the packets at a profile's two taps.
func archivedPackets(g *grid.Grid, p *grid.Profile, client, server iter.Seq[capture.Packet]) (_, _ iter.Seq[capture.Packet]) {
	if g.KeepSecrets || !p.HasCommand() {
		return client, server
	}
	return cleartext.Erase(client, server)
}

// conceal readies a batch for an archive that others may read.
func (r *runner) conceal(p *grid.Profile, batch *archive.Batch) {
	stored := func(ran, typed []string) []string {
		if typed != nil && len(ran) > 0 && !r.plan.grid.KeepSecrets {
			// The hash is of the arguments as typed, and so is the manifest's.
			return []string{r.hideScratch(ran[0]), secret.Hash(typed)}
		}
		return r.withoutScratch(ran)
	}
	batch.ClientCommand, batch.ServerCommand = stored(batch.ClientCommand, p.ClientCommand), stored(batch.ServerCommand, p.ServerCommand)
	for i := range batch.Requests {
		request := &batch.Requests[i]
		request.Error, request.Diagnosis = r.hideScratch(request.Error), r.hideScratch(request.Diagnosis)
	}
}

// hideScratch names the run's temporary folder, which says nothing once it is gone, by a variable.
func (r *runner) hideScratch(text string) string { return strings.ReplaceAll(text, r.scratch, "$TMP") }

func (r *runner) withoutScratch(argv []string) (hidden []string) {
	for _, argument := range argv {
		hidden = append(hidden, r.hideScratch(argument))
	}
	return hidden
}
