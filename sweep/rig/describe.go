//go:build linux

package rig

import "github.com/pqlab/pqlab/archive"

// Describe notes in a batch what the rig runs.
func (r *Rig) Describe(batch *archive.Batch) {
	batch.ServerCommand, batch.ClientCommand = r.ServerCommand.Argv, r.ClientCommand.Argv
	batch.BrowserGroup = r.browserGroup
}
