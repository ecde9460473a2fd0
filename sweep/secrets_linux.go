package sweep

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture/tap/cleartext"
	"github.com/pqlab/pqlab/internal/secret"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/rig"
)

// handshakeSecret opens the handshake's messages, and no other key derives from it.
var handshakeSecret = regexp.MustCompile(`(?m)^(CLIENT|SERVER)_HANDSHAKE_TRAFFIC_SECRET .*\n`)

// Conceal keeps what a user's program said out of a request's keys and packets, and this machine's paths out of its record.
func (r *Session) Conceal(p *grid.Profile, result *rig.Result) {
	result.Record.Error, result.Record.Diagnosis = r.hideScratch(result.Record.Error), r.hideScratch(result.Record.Diagnosis)
	if p.HasCommand() && !r.Plan.Grid.KeepSecrets {
		result.KeyLog = bytes.Join(handshakeSecret.FindAll(result.KeyLog, -1), nil)
		result.ClientPackets, result.ServerPackets = cleartext.Erase(result.ClientPackets, result.ServerPackets)
	}
}

// conceal readies a batch for an archive that others may read.
func (r *Session) conceal(p *grid.Profile, batch *archive.Batch) {
	stored := func(ran, typed []string) []string {
		if typed != nil && len(ran) > 0 && !r.Plan.Grid.KeepSecrets {
			// The hash is of the arguments as typed, and so is the manifest's.
			return []string{r.hideScratch(ran[0]), secret.Hash(typed)}
		}
		return r.withoutScratch(ran)
	}
	batch.ClientCommand, batch.ServerCommand = stored(batch.ClientCommand, p.ClientCommand), stored(batch.ServerCommand, p.ServerCommand)
}

// hideScratch names the run's temporary folder, which says nothing once it is gone, by a variable.
func (r *Session) hideScratch(text string) string { return strings.ReplaceAll(text, r.scratch, "$TMP") }

func (r *Session) withoutScratch(argv []string) (hidden []string) {
	for _, argument := range argv {
		hidden = append(hidden, r.hideScratch(argument))
	}
	return hidden
}
